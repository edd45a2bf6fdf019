import os

import torch

from .plain import attend, require, spans

kernels_run = []


# fmt: off
def mla_decode_fwd(
    q, kv_buffer, o, qo_indptr, kv_indptr, kv_indices, kv_last_page_lens, max_seqlen_q, page_size=1,
    nhead_kv=1, sm_scale=None, logit_cap=0.0, num_kv_splits=None, num_kv_splits_indptr=None,
    work_meta_data=None, work_indptr=None, work_info_set=None, reduce_indptr=None, reduce_final_map=None,
    reduce_partial_map=None, q_scale=None, kv_scale=None, intra_batch_mode=False, return_logits=False,
    return_lse=False, g_kv_indptr=None, cp_world_size=1, cp_rank=0, causal=True,
):
    heads, is_fp8 = q.shape[1], q.dtype == torch.float8_e4m3fn
    assert kv_buffer.shape[1:] == (page_size, nhead_kv, 576) and max_seqlen_q == 1
    require(q.dtype, q, kv_buffer)
    require(torch.bfloat16, o)
    require(torch.int32, kv_indices, kv_last_page_lens)
    if work_meta_data is None:
        assert not (is_fp8 and heads == 64), "only the persistent kernel takes 64 heads in fp8"
        kernels_run.append("split-KV")
        work = zip(spans(qo_indptr), spans(kv_indptr), strict=True)
    else:
        assert work_meta_data.tolist() == [work_indptr.data_ptr(), work_info_set.data_ptr()]
        assert num_kv_splits, "without it, AITER may fall back to the split-KV kernel"
        require(torch.int32, reduce_indptr, reduce_final_map, reduce_partial_map)
        items = work_info_set[: work_indptr[-1]].tolist()
        assert all(item[7] == heads for item in items)
        kernels_run.append("OPUS" if is_fp8 and os.getenv("AITER_MLA_USE_OPUS") == "1" else "persistent")
        work = ((slice(*item[2:4]), slice(*item[4:6])) for item in items)
    q, pool = q.float(), kv_buffer[:, 0].float()
    if is_fp8:
        require(torch.float32, q_scale, kv_scale)
        q, pool = q * q_scale[0], pool * kv_scale[0]
    for rows, tokens in work:
        keys = pool[kv_indices[tokens]]
        o[rows] = attend(q[rows], keys, keys[..., :512], sm_scale)
