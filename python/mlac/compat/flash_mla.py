"""FlashMLA's decode functions."""

import torch
from torch import Tensor

from .._decode import decode
from .._native import ArgumentError
from .._replay import replayed
from .._shapes import FP8_BLOCK_BYTES, channels_of, refusal, shape_of
from ._refusals import refuse_given, renamed


class FlashMLASchedMeta:
    """Empty: the kernel divides the work itself, so no plan can go stale."""


def get_mla_metadata(*args: object, **kwargs: object) -> tuple[FlashMLASchedMeta, None]:
    return FlashMLASchedMeta(), None


def _check_shapes(shape: torch.Size, pool: torch.Size, head_dim_v: int, is_fp8_kvcache: bool) -> None:
    if len(shape) != 4:
        raise refusal("q", "shape [batch, tokens, heads, channels]", list(shape))
    if pool[2] != 1 or pool[1] == 0:
        raise refusal("k_cache", "shape [pages, page size, 1, row]", list(pool))
    if head_dim_v != (latent_dim := channels_of("q", shape[3])[0]):
        raise ArgumentError(f"head_dim_v: expected {latent_dim}, found {head_dim_v!r}")
    if pool[3] != (row := FP8_BLOCK_BYTES if is_fp8_kvcache else shape[3]):
        raise refusal("k_cache", f"rows of {row} with is_fp8_kvcache={is_fp8_kvcache}", f"shape {list(pool)}")


def _decode_dense(
    q: Tensor, k_cache: Tensor, block_table: Tensor | None, kv_len: Tensor | None, scale: float, causal: bool
) -> tuple[Tensor, Tensor]:
    batch = q.shape[0]
    if (rows := shape_of("block_table", block_table, 2)[0]) != batch:
        raise refusal("block_table", f"a row for each of the {batch} requests of 'q'", rows)
    return decode(q.flatten(0, 1), k_cache, scale, block_table=block_table, kv_len=kv_len, causal=causal)


def _selection(indices: Tensor, topk_length: Tensor | None, shape: torch.Size) -> Tensor:
    """One row of slots for each query token."""
    found = shape_of("indices", indices, 3)
    if found[:-1] != shape[:2]:
        raise refusal("indices", f"shape [{shape[0]}, {shape[1]}, topk]", list(found))
    if topk_length is not None:
        if shape_of("topk_length", topk_length, 1) != shape[:1] or topk_length.device != indices.device:
            raise refusal("topk_length", f"shape [{shape[0]}] on {indices.device}", list(topk_length.shape))
        indices = indices.where(
            torch.arange(found[2], device=indices.device) < topk_length[:, None, None], -1
        )
    return indices.flatten(0, 1)


def _apply_sink(out: Tensor, lse: Tensor, attn_sink: Tensor) -> None:
    """Unlike our own sinks, FlashMLA's leave `lse` alone."""
    if shape_of("attn_sink", attn_sink, 1) != lse.shape[1:2] or attn_sink.device != lse.device:
        raise refusal("attn_sink", f"shape [{lse.shape[1]}] on {lse.device}", list(attn_sink.shape))
    out.mul_(torch.sigmoid(lse.transpose(1, 2) - attn_sink).nan_to_num().unsqueeze(-1))


@replayed
def _attend(
    q: Tensor,
    k_cache: Tensor,
    block_table: Tensor | None,
    cache_seqlens: Tensor | None,
    head_dim_v: int,
    softmax_scale: float | None,
    causal: bool,
    is_fp8_kvcache: bool,
    indices: Tensor | None,
    topk_length: Tensor | None,
) -> tuple[Tensor, Tensor]:
    if indices is None and topk_length is not None:
        raise ArgumentError("topk_length: expected None without indices")
    if indices is not None and causal:
        raise ArgumentError("causal: expected False with indices, which have no positions")
    shape = shape_of("q", q, 4)
    _check_shapes(shape, shape_of("k_cache", k_cache, 4), head_dim_v, is_fp8_kvcache)
    scale = shape[3] ** -0.5 if softmax_scale is None else softmax_scale
    if is_fp8_kvcache and k_cache.dtype is torch.int8:
        k_cache = k_cache.view(torch.uint8)
    try:
        if indices is None:
            out, lse = _decode_dense(q, k_cache, block_table, cache_seqlens, scale, causal)
        else:
            out, lse = decode(
                q.flatten(0, 1), k_cache, scale, indices=_selection(indices, topk_length, shape)
            )
    except ArgumentError as error:
        raise renamed(error, kv="k_cache", kv_len="cache_seqlens", sm_scale="softmax_scale") from None
    return out.unflatten(0, shape[:2]), lse.unflatten(0, shape[:2]).transpose(1, 2)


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
    is_fp8_kvcache: bool = False,
    indices: Tensor | None = None,
    attn_sink: Tensor | None = None,
    extra_k_cache: Tensor | None = None,
    extra_indices_in_kvcache: Tensor | None = None,
    topk_length: Tensor | None = None,
    extra_topk_length: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """`out` [B, q, H, head_dim_v] and `lse` [B, H, q], for `q` [B, q, H, D] and pages [N, P, 1, row]."""
    if not (extra_k_cache is extra_indices_in_kvcache is extra_topk_length is None):
        refuse_given(
            extra_k_cache=extra_k_cache,
            extra_indices_in_kvcache=extra_indices_in_kvcache,
            extra_topk_length=extra_topk_length,
        )
    # fmt: off
    out, lse = _attend(
        q, k_cache, block_table, cache_seqlens, head_dim_v, softmax_scale, causal, is_fp8_kvcache,
        indices, topk_length,
    )
    # fmt: on
    if attn_sink is not None:
        _apply_sink(out, lse, attn_sink)
    return out, lse
