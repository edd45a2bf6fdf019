"""FlashAttention-3's calls for a case, in each of the settings that may be its fastest."""

from functools import partial
from itertools import product
from types import ModuleType
from typing import Any

import torch

from mlac.bench.inputs import Tensors
from mlac.bench.reference import Attention
from mlac.bench.workload import Attend

from .cases import Case
from .pages import Pages, has_mla_pages, pages_of

_SPLITS = {0: "its own splits", 1: "no splits"}


def supports(case: Case) -> bool:
    if case.is_mla:
        return has_mla_pages(case)
    return case.kernel.layout in ("block-table", "ragged") and case.kv_format != "int8"


def _descales(case: Case, tensors: Tensors) -> dict[str, Any]:
    """FA3 has one for each request and KV head."""
    names = "qkv" if case.kv_format == "fp8" else ""
    return {f"{name}_descale": tensors[f"{name}_scale"].expand(case.batch, case.kv_heads) for name in names}


def _mask(case: Case) -> dict[str, Any]:
    """FA3's window counts the keys before a token's own, and -1 is no limit."""
    return {"causal": case.kernel.causal, "window_size": (case.kernel.window - 1, -1)}


def _attend_dense(library: ModuleType, case: Case, tensors: Tensors) -> Attention:
    operands = (tensors[name].unflatten(0, (case.batch, -1)) for name in "qkv")
    out, lse = library.flash_attn_func(
        *operands, **_mask(case), **_descales(case, tensors), return_attn_probs=True
    )
    return Attention(out, lse.transpose(-1, -2))


def _attend_ragged(library: ModuleType, case: Case, packed: bool, tensors: Tensors) -> Attention:
    operands = (tensors[name] for name in ("q", "k", "v", "qo_indptr", "kv_indptr"))
    out, lse = library.flash_attn_varlen_func(
        *operands, max(case.q_lens), max(case.kv_lens), **_mask(case), pack_gqa=packed, return_attn_probs=True
    )
    return Attention(out, lse.transpose(-1, -2))


def _ragged_settings(library: ModuleType, case: Case) -> dict[str, Attend]:
    if case.is_even:
        return {"dense": partial(_attend_dense, library, case)}
    calls: dict[str, Attend] = {"varlen": partial(_attend_ragged, library, case, False)}
    if case.kv_heads < case.kernel.heads:
        calls["varlen, heads as rows"] = partial(_attend_ragged, library, case, True)
    return calls


def _attend_paged(
    library: ModuleType, case: Case, pages: Pages, options: dict[str, Any], tensors: Tensors
) -> Attention:
    q = tensors["q"] if "cu_seqlens_q" in options else tensors["q"].unflatten(0, (case.batch, -1))
    if case.is_mla:
        parts = case.kernel.latent_dim, case.kernel.rope_dim
        q_latent, q = q.split(parts, dim=-1)
        v, k = tensors["kv"].view(-1, pages.size, 1, case.key_dim).split(parts, dim=-1)
    else:
        q_latent, k, v = None, tensors["k"], tensors["v"]
    out, lse, *_ = library.flash_attn_with_kvcache(
        q,
        k,
        v,
        qv=q_latent,
        cache_seqlens=tensors.get("kv_len", pages.lengths),
        page_table=tensors.get("block_table", pages.table),
        max_seqlen_q=max(case.q_lens),
        softmax_scale=case.key_dim**-0.5,
        return_softmax_lse=True,
        **_descales(case, tensors),
        **options,
    )
    return Attention(out, lse.transpose(-1, -2))


def _plan(library: ModuleType, case: Case, pages: Pages, options: dict[str, Any]) -> torch.Tensor:
    longest = max(case.q_lens), pages.table.shape[1] * pages.size
    sizes = case.kernel.heads, case.kv_heads, case.kernel.rope_dim if case.is_mla else case.key_dim
    dtype = torch.float8_e4m3fn if case.kv_format == "fp8" else torch.bfloat16
    plan: torch.Tensor = library.get_scheduler_metadata(
        case.batch,
        *longest,
        *sizes,
        pages.lengths,
        dtype,
        headdim_v=case.value_dim,
        page_size=pages.size,
        **options,
    )
    return plan


def settings(library: ModuleType, case: Case, sample: Tensors) -> dict[str, Attend]:
    if not case.is_mla and case.kernel.layout == "ragged":
        return _ragged_settings(library, case)
    pages, calls = pages_of(case, sample), dict[str, Attend]()
    # With one query token the mask hides nothing, but for heads of 128 it chooses another tile.
    free_mask = max(case.q_lens) == 1 and case.key_dim == 128
    for splits, causal in product(_SPLITS, (True, False) if free_mask else (case.kernel.causal,)):
        options: dict[str, Any] = {"num_splits": splits, "causal": causal}
        if len(set(case.q_lens)) > 1:
            options["cu_seqlens_q"] = sample["qo_indptr"]
        name = _SPLITS[splits] + (", causal" if causal else "")
        planned = options | {"scheduler_metadata": _plan(library, case, pages, options)}
        calls[name] = partial(_attend_paged, library, case, pages, planned)
        if splits == 1:
            # A stored plan then needs a launch that clears its counter, which can cost more than planning.
            calls[f"{name}, plans in the call"] = partial(_attend_paged, library, case, pages, options)
    return calls
