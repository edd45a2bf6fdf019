"""AITER's paged attention for one query token."""

from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from mlac.bench.inputs import Tensors

from ..cases import Case
from .peer import Launch, Peers

_PARTITION = 256
"""Tokens that one workgroup of the HIP kernels takes."""


def _shuffled(tensors: Tensors) -> tuple[Tensor, Tensor]:
    """Copies of K as [pages, heads, channels / x, slots, x] and V as [pages, heads, slots / x, channels, x].

    Ours are [pages, slots, heads, channels], and x elements are 16 bytes.
    """
    x = 16 // tensors["k"].itemsize
    k = tensors["k"].unflatten(3, (-1, x)).permute(0, 2, 3, 1, 4)
    v = tensors["v"].unflatten(1, (-1, x)).permute(0, 3, 1, 4, 2)
    return k.contiguous(), v.contiguous()


def _partial_rows(case: Case) -> torch.Size:
    return torch.Size((case.batch, case.kernel.heads, -(-max(case.kv_lens) // _PARTITION)))


def _hip_arguments(case: Case, tensors: Tensors) -> dict[str, Any]:
    one = torch.ones_like(tensors["sm_scale"])
    return {
        "out": tensors["out"],
        "query": tensors["q"],
        "scale": case.scale,
        "block_tables": tensors["block_table"],
        "context_lens": tensors["kv_len"],
        "max_context_len": max(case.kv_lens),
        "alibi_slopes": None,
        "kv_cache_dtype": "auto",
        "k_scale": one,
        "v_scale": one,
        "partition_size": _PARTITION,
    }


def _assembly(aiter: Any, case: Case, tensors: Tensors) -> Launch:
    """It takes no scale, and uses the one that the inputs have."""
    table = tensors["block_table"]
    operands = tensors["q"], *_shuffled(tensors), table, tensors["kv_len"], table.stride(0)
    return partial(aiter.pa_fwd_asm, *operands, out_=tensors["out"])


def _hip_shuffled(aiter: Any, case: Case, tensors: Tensors) -> Launch:
    (k, v), rows = _shuffled(tensors), _partial_rows(case)
    return partial(
        aiter.paged_attention_rocm,
        **_hip_arguments(case, tensors),
        exp_sums=tensors["lse"].new_empty(rows),
        max_logits=tensors["lse"].new_empty(rows),
        tmp_out=tensors["out"].new_empty((*rows, case.value_dim)),
        key_cache=k,
        value_cache=v,
        num_kv_heads=case.kv_heads,
        block_size=case.kernel.page_size,
    )


def _hip(aiter: Any, case: Case, tensors: Tensors) -> Launch:
    out = tensors["out"]
    row_bytes = case.value_dim * out.itemsize + 2 * torch.float32.itemsize  # with its sum and its maximum
    return partial(
        aiter.paged_attention_v1,
        **_hip_arguments(case, tensors),
        workspace_buffer=out.new_empty(_partial_rows(case).numel() * row_bytes, dtype=torch.uint8),
        key_cache=tensors["k"],
        value_cache=tensors["v"],
        cu_query_lens=tensors["qo_indptr"],
        kv_cache_layout="NHD",
        logits_soft_cap=0.0,
    )


def _gluon(aiter: Any, case: Case, tensors: Tensors) -> Launch:
    gluon = import_module("aiter.ops.triton.gluon.pa_decode_gluon")
    return partial(
        gluon.pa_decode_gluon,
        tensors["out"],
        tensors["q"],
        *_shuffled(tensors),
        context_lengths=tensors["kv_len"],
        block_tables=tensors["block_table"],
        softmax_scale=case.scale,
        query_length=1,
        max_context_partition_num=gluon.get_recommended_splits(case.batch, case.kv_heads),
    )


def peers(case: Case) -> Peers:
    yield from {"asm": _assembly, "HIP shuffled": _hip_shuffled, "HIP": _hip, "Gluon": _gluon}.items()
