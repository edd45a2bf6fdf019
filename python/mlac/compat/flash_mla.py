"""The package `flash_mla`, with what its forks in vLLM and SGLang add."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._shapes import shape_of
from ._flash_mla_decode import attend_pages
from ._flash_mla_prefill import flash_attn_varlen_func as flash_attn_varlen_func
from ._flash_mla_prefill import flash_attn_varlen_kvpacked_func as flash_attn_varlen_kvpacked_func
from ._flash_mla_prefill import flash_attn_varlen_qkvpacked_func as flash_attn_varlen_qkvpacked_func
from ._flash_mla_prefill import flash_mla_sparse_fwd as flash_mla_sparse_fwd
from ._refusals import refuse_others

_PART_FIELDS = 8
"""The width of FlashMLA's plan, which has a row for each part of the work."""


@dataclass(eq=False)
class FlashMLASchedMeta:
    """Stays as the caller leaves it: the kernel divides the work itself, so no plan can go stale."""

    have_initialized: bool = False
    config: object = None
    tile_scheduler_metadata: Tensor | None = None
    num_splits: Tensor | None = None


def get_mla_metadata(*args: object, **kwargs: object) -> tuple[FlashMLASchedMeta, None]:
    return FlashMLASchedMeta(), None


def get_mla_metadata_dense_fp8(
    cache_seqlens: Tensor, *args: object, **kwargs: object
) -> tuple[Tensor, Tensor]:
    """A plan of no parts and an unwritten `num_splits` [B + 1], which an engine may copy to its buffers."""
    batch = shape_of("cache_seqlens", cache_seqlens, 1)[0]
    return (
        cache_seqlens.new_empty(0, _PART_FIELDS, dtype=torch.int32),
        cache_seqlens.new_empty(batch + 1, dtype=torch.int32),
    )


def get_mla_decoding_metadata(seqlens_k: Tensor, *args: object, **kwargs: object) -> tuple[Tensor, Tensor]:
    """SGLang's name for `get_mla_metadata_dense_fp8`, which it uses with every cache."""
    return get_mla_metadata_dense_fp8(seqlens_k)


def _has_one_part(plan: object) -> bool:
    """Such a plan splits no request. vLLM writes one to ask for batch invariance."""
    if not isinstance(plan, Tensor):
        plan = getattr(plan, "tile_scheduler_metadata", None)
    return isinstance(plan, Tensor) and plan.shape == (1, _PART_FIELDS)


def flash_mla_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    block_table: Tensor | None,
    cache_seqlens: Tensor | None,
    head_dim_v: int,
    tile_scheduler_metadata: object,
    num_splits: object = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    is_fp8_kvcache: bool | None = False,
    indices: Tensor | None = None,
    attn_sink: Tensor | None = None,
    extra_k_cache: Tensor | None = None,
    extra_indices_in_kvcache: Tensor | None = None,
    topk_length: Tensor | None = None,
    extra_topk_length: Tensor | None = None,
    out: Tensor | None = None,
    enable_batch_invariant: bool = False,
    *,
    descale_q: Tensor | None = None,
    descale_k: Tensor | None = None,
    **others: object,
) -> tuple[Tensor, Tensor]:
    """`out` [B, q, H, head_dim_v] and `lse` [B, H, q], for `q` [B, q, H, D] and pages [N, P, Hkv, row]."""
    if others:
        refuse_others(others, ("use_legacy",), kv_format="V32", heads_per_group=0)
    # fmt: off
    return attend_pages(
        q, k_cache, block_table, cache_seqlens, head_dim_v, softmax_scale, causal, is_fp8_kvcache, indices,
        attn_sink, topk_length, descale_q, descale_k, out,
        enable_batch_invariant or _has_one_part(tile_scheduler_metadata),
        extra_k_cache, extra_indices_in_kvcache, extra_topk_length,
    )
    # fmt: on


def flash_mla_with_kvcache_fp8(
    q: Tensor,
    k_cache: Tensor,
    block_table: Tensor,
    cache_seqlens: Tensor,
    head_dim_v: int,
    tile_scheduler_metadata: object,
    num_splits: object,
    softmax_scale: float | None = None,
    causal: bool = False,
    descale_q: Tensor | None = None,
    descale_k: Tensor | None = None,
    **others: object,
) -> tuple[Tensor, Tensor]:
    """vLLM's function for an fp8 `q` and an fp8 cache, each with one scale."""
    refuse_others(others)
    # fmt: off
    return attend_pages(
        q, k_cache, block_table, cache_seqlens, head_dim_v, softmax_scale, causal, True, None, None, None,
        descale_q, descale_k, None, _has_one_part(tile_scheduler_metadata),
    )
    # fmt: on
