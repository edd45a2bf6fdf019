import torch

from ..plain import decode_pages, decode_shuffled, require, spans

_UNITS = 8


def _partitions(context_lens, max_context_len, partition_size):
    assert max_context_len >= context_lens.max()
    return -(-max_context_len // partition_size)


# fmt: off
def pa_fwd_asm(
    Q, K, V, block_tables, context_lens, block_tables_stride0, max_qlen=1, K_QScale=None, V_QScale=None,
    out_=None, qo_indptr=None, high_precision=1, kernelName=None,
):
    assert (Q.shape[2], K.shape[3], block_tables_stride0) == (128, 16, block_tables.stride(0))
    decode_shuffled(out_, Q, K, V, block_tables, context_lens, 128**-0.5)


def paged_attention_rocm(
    out, exp_sums, max_logits, tmp_out, query, key_cache, value_cache, num_kv_heads, scale, block_tables,
    context_lens, block_size, max_context_len, alibi_slopes, kv_cache_dtype, k_scale, v_scale,
    fp8_out_scale=None, partition_size=256, mtp=1, q_scale=None,
):
    rows = *query.shape[:2], _partitions(context_lens, max_context_len, partition_size)
    assert exp_sums.shape == max_logits.shape == rows and tmp_out.shape == (*rows, query.shape[2])
    assert (num_kv_heads, block_size, kv_cache_dtype) == (key_cache.shape[1], key_cache.shape[3], "auto")
    require(torch.float32, exp_sums, max_logits, k_scale, v_scale)
    require(out.dtype, tmp_out)
    decode_shuffled(out, query, key_cache, value_cache, block_tables, context_lens, scale)


def paged_attention_v1(
    out, workspace_buffer, query, key_cache, value_cache, scale, block_tables, cu_query_lens, context_lens,
    max_context_len, alibi_slopes, kv_cache_dtype, kv_cache_layout, logits_soft_cap, k_scale, v_scale,
    fp8_out_scale=None, partition_size=256, mtp=1, sliding_window=0,
):
    rows = query.shape[:2].numel() * _partitions(context_lens, max_context_len, partition_size)
    assert workspace_buffer.nbytes >= rows * (query[0, 0].nbytes + 8)
    assert (kv_cache_dtype, kv_cache_layout, logits_soft_cap) == ("auto", "NHD", 0)
    assert len(spans(cu_query_lens)) == len(query)
    require(torch.float32, k_scale, v_scale)

    def read_token(page, slot):
        return key_cache[page, slot], value_cache[page, slot]

    decode_pages(out, query, block_tables, context_lens, scale, read_token, key_cache.shape[1])


def get_mla_metadata_info_v1(
    batch_size, max_seqlen_qo, num_head_qo, q_dtype, kv_dtype, is_sparse, fast_mode=True, num_kv_splits=32,
    intra_batch_mode=False, max_split_per_batch=-1,
):
    assert max_seqlen_qo == 1 and not is_sparse
    works = batch_size + _UNITS - 1
    shapes = _UNITS + 1, (works, 8), batch_size + 1, (batch_size, 2), works
    return (2, torch.uint64), *((shape, torch.int32) for shape in shapes)


def get_mla_metadata_v1(
    seqlens_qo_indptr, seqlens_kv_indptr, kv_last_page_lens, num_heads_per_head_k, num_heads_k, is_causal,
    work_metadata_ptrs, work_info_set, work_indptr, reduce_indptr, reduce_final_map, reduce_partial_map,
    page_size=1, kv_granularity=16, max_seqlen_qo=-1, uni_seqlen_qo=-1, fast_mode=True, topk=-1,
    max_split_per_batch=-1, intra_batch_mode=False, is_cp_round_robin=False, mla_version=0,
    dtype_q_nope=None, dtype_q_rope=None, dtype_kv_nope=None, dtype_kv_rope=None, dtype_q=None, dtype_kv=None,
):
    """One work item for each request, all on the first unit. An item's last word is spare in AITER."""
    batch = len(kv_last_page_lens)
    assert (reduce_indptr.shape, reduce_final_map.shape) == ((batch + 1,), (batch, 2))
    assert num_heads_k == 1 and dtype_q == dtype_kv is not None
    if (num_heads_per_head_k, dtype_kv) == (64, torch.float8_e4m3fn):
        assert kv_granularity % 32 == 0
    work_metadata_ptrs.view(torch.int64)[:] = torch.tensor([work_indptr.data_ptr(), work_info_set.data_ptr()])
    work_indptr[0], work_indptr[1:] = 0, batch
    for request, (q, kv) in enumerate(zip(spans(seqlens_qo_indptr), spans(seqlens_kv_indptr), strict=True)):
        item = request, -1, q.start, q.stop, kv.start, kv.stop, 0, num_heads_per_head_k
        work_info_set[request] = torch.tensor(item)
