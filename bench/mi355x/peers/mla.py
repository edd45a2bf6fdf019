"""AITER's MLA decode, on one-token pages."""

import os
from functools import partial
from importlib import import_module
from typing import Any

import torch

from mlac.bench.inputs import Tensors

from ..cases import Case
from .peer import Launch, Peers

_MOST_SPLITS = 32
"""For each request, as in AITER's tests. Without a count, it may swap the persistent kernel for the other."""

_PLAN = "work_meta_data work_indptr work_info_set reduce_indptr reduce_final_map reduce_partial_map"
"""As mla_decode_fwd names them, in the order of get_mla_metadata_info_v1."""


def _decode(aiter: Any, case: Case, tensors: Tensors, **options: object) -> Launch:
    """Without options this is the split-KV kernel, and AITER chooses the count."""
    return partial(
        aiter.mla.mla_decode_fwd,
        tensors["q"],
        tensors["kv"].unsqueeze(2),
        tensors["out"],
        tensors["qo_indptr"],
        tensors["kv_indptr"],
        tensors["kv_indices"],
        tensors["kv_last_page_len"],
        max_seqlen_q=1,
        sm_scale=case.scale,
        **{name: tensors[name].view(1) for name in ("q_scale", "kv_scale") if name in tensors},
        **options,
    )


def _plan(aiter: Any, case: Case, tensors: Tensors) -> Tensors:
    heads, q, kv = case.kernel.heads, tensors["q"], tensors["kv"]
    kinds = aiter.get_mla_metadata_info_v1(
        case.batch, 1, heads, q.dtype, kv.dtype, is_sparse=False, max_split_per_batch=_MOST_SPLITS
    )
    buffers = (torch.empty(shape, dtype=dtype, device=q.device) for shape, dtype in kinds)
    plan = dict(zip(_PLAN.split(), buffers, strict=True))
    aiter.get_mla_metadata_v1(
        tensors["qo_indptr"],
        tensors["kv_indptr"],
        tensors["kv_last_page_len"],
        num_heads_per_head_k=heads,
        num_heads_k=1,
        is_causal=True,
        **{name.replace("work_meta_data", "work_metadata_ptrs"): buffer for name, buffer in plan.items()},
        kv_granularity=32 if _is_fp8_with_64_heads(case) else 16,
        max_seqlen_qo=1,
        uni_seqlen_qo=1,
        max_split_per_batch=_MOST_SPLITS,
        dtype_q=q.dtype,
        dtype_kv=kv.dtype,
    )
    return plan


def _persistent(aiter: Any, case: Case, tensors: Tensors, opus: bool = False) -> Launch:
    os.environ["AITER_MLA_USE_OPUS"] = str(int(opus))  # read at each call, and the only way to choose
    return _decode(aiter, case, tensors, **_plan(aiter, case, tensors), num_kv_splits=_MOST_SPLITS)


def _gluon(aiter: Any, case: Case, tensors: Tensors) -> Launch:
    return partial(
        import_module("aiter.ops.triton.gluon.mla_gluon").mla_gluon,
        *tensors["q"].split(case.value_dim, dim=-1),
        tensors["kv"].squeeze(1),
        tensors["out"],
        page_table=tensors["kv_indices"],
        seq_info=tensors["kv_indptr"],
        sm_scale=case.scale,
        use_2d_view=False,
        min_kv_seq_len=min(case.kv_lens),
    )


def _is_fp8_with_64_heads(case: Case) -> bool:
    """AITER has only a persistent kernel for that, which needs its work in multiples of 32 tokens."""
    return (case.kernel.kv_format, case.kernel.heads) == ("fp8", 64)


def peers(case: Case) -> Peers:
    if not _is_fp8_with_64_heads(case):
        yield "asm split-KV", _decode
    yield "asm persistent", _persistent
    if case.kernel.kv_format == "fp8":
        yield "OPUS", partial(_persistent, opus=True)
    elif case.kernel.heads == 16 or case.batch % 64 == 0:
        yield "Gluon", _gluon
