import torch

from ..plain import attend, require, spans


def _dense(q, k, v, out, scale, causal):
    require(torch.bfloat16, q, k, v, out)
    assert q.ndim == k.ndim == v.ndim == out.ndim == 4
    for request in range(len(q)):
        out[request] = attend(q[request], k[request], v[request], scale, causal)


def _ragged(q, k, v, out, scale, causal, q_indptr, k_indptr, longest_q, longest_k):
    require(torch.bfloat16, q, k, v, out)
    assert longest_q >= q_indptr.diff().max() and longest_k >= k_indptr.diff().max()
    for rows, keys in zip(spans(q_indptr), spans(k_indptr), strict=True):
        out[rows] = attend(q[rows], k[keys], v[keys], scale, causal)


# fmt: off
def fmha_v3_fwd(
    q, k, v, dropout_p, softmax_scale, is_causal, window_size_left, window_size_right, return_softmax_lse,
    return_dropout_randval, how_v3_bf16_cvt, out=None, bias=None, alibi_slopes=None, q_descale=None,
    k_descale=None, v_descale=None, gen=None,
):
    assert (dropout_p, window_size_left, window_size_right) == (0, -1, -1)
    _dense(q, k, v, out, softmax_scale, is_causal)


def mha_fwd(
    q, k, v, dropout_p, softmax_scale, is_causal, window_size_left, window_size_right, sink_size,
    return_softmax_lse, return_dropout_randval, cu_seqlens_q=None, cu_seqlens_kv=None, out=None, bias=None,
    alibi_slopes=None, q_descale=None, k_descale=None, v_descale=None, sink_ptr=None, gen=None,
):
    assert (dropout_p, window_size_left, window_size_right, sink_size) == (0, -1, -1, 0)
    _dense(q, k, v, out, softmax_scale, is_causal)


def fmha_fwd_bf16_opus_fwd(q, k, v, softmax_scale, causal, out=None):
    _dense(q, k, v, out, softmax_scale, causal)


def fmha_v3_varlen_fwd(
    q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, min_seqlen_q, dropout_p, softmax_scale,
    logits_soft_cap, zero_tensors, is_causal, window_size_left, window_size_right, return_softmax_lse,
    return_dropout_randval, how_v3_bf16_cvt, out=None, block_table=None, bias=None, alibi_slopes=None,
    q_descale=None, k_descale=None, v_descale=None, gen=None, cu_seqlens_q_padded=None,
    cu_seqlens_k_padded=None,
):
    assert (dropout_p, logits_soft_cap, window_size_left, window_size_right) == (0, 0, -1, -1)
    _ragged(q, k, v, out, softmax_scale, is_causal, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)


def mha_varlen_fwd(
    q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, min_seqlen_q, dropout_p, softmax_scale,
    logits_soft_cap, zero_tensors, is_causal, window_size_left, window_size_right, sink_size,
    return_softmax_lse, return_dropout_randval, out=None, block_table=None, bias=None, alibi_slopes=None,
    q_descale=None, k_descale=None, v_descale=None, gen=None, cu_seqlens_q_padded=None,
    cu_seqlens_k_padded=None, sink_ptr=None,
):
    assert (dropout_p, logits_soft_cap, window_size_left, window_size_right, sink_size) == (0, 0, -1, -1, 0)
    _ragged(q, k, v, out, softmax_scale, is_causal, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)


def fmha_fwd_bf16_opus_varlen_fwd(
    q, k, v, softmax_scale, causal, seqstart_q, seqstart_k, max_seqlen_q, max_seqlen_k, out=None,
    seqstart_q_pad=None, seqstart_k_pad=None,
):
    assert (q.shape[-1], v.shape[-1]) == (192, 128)
    _ragged(q, k, v, out, softmax_scale, causal, seqstart_q, seqstart_k, max_seqlen_q, max_seqlen_k)
