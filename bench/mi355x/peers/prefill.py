"""AITER's bf16 prefill: assembly, OPUS and Composable Kernel, each for a dense batch and a ragged one."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from mlac.bench.inputs import Tensors

from ..cases import Case
from .peer import Launch, Peers

_ASSEMBLY = {"how_v3_bf16_cvt": 1}  # the default of flash_attn_func
_CK = {"sink_size": 0}


def _dense(case: Case, tensors: Tensors) -> Tensors:
    """Views with the axes [batch, tokens, heads, channels]."""
    return {name: tensors[name].unflatten(0, (case.batch, -1)) for name in ("q", "k", "v", "out")}


def _ragged(case: Case, tensors: Tensors) -> dict[str, Any]:
    longest = {"max_seqlen_q": max(case.q_lens), "max_seqlen_k": max(case.kv_lens)}
    return {name: tensors[name] for name in ("q", "k", "v", "out")} | longest


def _plain_attention(case: Case) -> dict[str, Any]:
    return {
        "dropout_p": 0.0,
        "softmax_scale": case.scale,
        "is_causal": case.kernel.causal,
        "window_size_left": -1,
        "window_size_right": -1,
        "return_softmax_lse": False,
        "return_dropout_randval": False,
    }


def _fmha(name: str, own: Mapping[str, int], aiter: Any, case: Case, tensors: Tensors) -> Launch:
    return partial(getattr(aiter, name), **_dense(case, tensors), **_plain_attention(case), **own)


def _fmha_varlen(name: str, own: Mapping[str, int], aiter: Any, case: Case, tensors: Tensors) -> Launch:
    return partial(
        getattr(aiter, name),
        **_ragged(case, tensors),
        **_plain_attention(case),
        **own,
        cu_seqlens_q=tensors["qo_indptr"],
        cu_seqlens_k=tensors["kv_indptr"],
        min_seqlen_q=0,
        logits_soft_cap=0.0,
        zero_tensors=False,
    )


def _opus(aiter: Any, case: Case, tensors: Tensors) -> Launch:
    operands = _dense(case, tensors)
    return partial(
        aiter.fmha_fwd_bf16_opus_fwd, **operands, softmax_scale=case.scale, causal=case.kernel.causal
    )


def _opus_varlen(aiter: Any, case: Case, tensors: Tensors) -> Launch:
    return partial(
        aiter.fmha_fwd_bf16_opus_varlen_fwd,
        **_ragged(case, tensors),
        softmax_scale=case.scale,
        causal=case.kernel.causal,
        seqstart_q=tensors["qo_indptr"],
        seqstart_k=tensors["kv_indptr"],
    )


def peers(case: Case) -> Peers:
    if case.is_even:
        yield "asm", partial(_fmha, "fmha_v3_fwd", _ASSEMBLY)
        yield "OPUS", _opus
        yield "CK", partial(_fmha, "mha_fwd", _CK)
    yield "asm varlen", partial(_fmha_varlen, "fmha_v3_varlen_fwd", _ASSEMBLY)
    if case.key_dim == 192:
        yield "OPUS varlen", _opus_varlen
    yield "CK varlen", partial(_fmha_varlen, "mha_varlen_fwd", _CK)
