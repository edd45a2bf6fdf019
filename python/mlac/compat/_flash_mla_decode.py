"""FlashMLA's decode, dense or sparse, as one call of `mlac.decode`."""

from typing import Any

import torch
from torch import Tensor

from .._decode import decode
from .._native import ArgumentError
from .._replay import replayed
from .._shapes import channels_of, refusal, shape_of
from ._batches import unflatten_results
from ._refusals import renamed
from ._views import check_axes, view_as_tokens

_NAMES = {
    "kv": "k_cache",
    "sm_scale": "softmax_scale",
    "sinks": "attn_sink",
    "q_scale": "descale_q",
    "kv_scale": "descale_k",
    "extra_kv": "extra_k_cache",
    "extra_indices": "extra_indices_in_kvcache",
    "extra_kv_len": "extra_topk_length",
}
_SCALED_FORMATS = {
    (576, 656): "fp8-block",
    (512, 584): "deepseek-v4",
    (512, 528): "deepseek-v4.1",
    (512, 288): "deepseek-v4.1-fp4",
}
"""By the channels of `q` and the bytes of a row."""


def check_latent(name: str, size: object, q: Tensor) -> int:
    """That `size` is the latent part of the rows of `q`."""
    if size != (latent_dim := channels_of("q", q.shape[-1])[0]):
        raise ArgumentError(f"{name}: expected {latent_dim}, found {size!r}")
    return latent_dim


def _read_cache(
    name: str, k_cache: Tensor, heads: int, width: int, is_fp8_kvcache: bool | None
) -> tuple[Tensor, str]:
    """The pool and its format. Plain fp8 needs no `is_fp8_kvcache`, and None leaves all to the cache."""
    shape = check_axes(name, k_cache, "pages, page size, heads, row")
    if shape[1] == 0 or shape[2] == 0 or heads % shape[2]:
        expected = f"pages that are not empty, and a number of heads that divides the {heads} of 'q'"
        raise refusal(name, expected, f"shape {list(shape)}")
    if isinstance(is_fp8_kvcache, Tensor):  # SGLang has `descale_q` in this place.
        raise ArgumentError("is_fp8_kvcache: expected True or False, found a tensor")
    has_bytes = k_cache.element_size() == 1
    if is_fp8_kvcache and not has_bytes:
        raise refusal(name, "one-byte elements with is_fp8_kvcache=True", k_cache.dtype)
    scaled = {row: text for (channels, row), text in _SCALED_FORMATS.items() if channels == width}
    may_be_scaled = has_bytes and (is_fp8_kvcache or is_fp8_kvcache is None)
    if shape[3] != width and not (may_be_scaled and shape[3] in scaled):
        others = f", or of {' or '.join(map(str, scaled))} bytes with is_fp8_kvcache=True" if scaled else ""
        raise refusal(name, f"rows of {width} elements{others}", f"{k_cache.dtype} {list(shape)}")
    return k_cache.view(torch.uint8) if k_cache.dtype is torch.int8 else k_cache, scaled.get(shape[3], "")


def _scale_of(tensor: Tensor, width: int, descale: Tensor | None) -> Tensor | float | None:
    """Only rows of plain fp8 have one."""
    if tensor.element_size() != 1 or tensor.shape[-1] != width:
        return None
    return 1.0 if descale is None else descale


def _index_pages(block_table: Tensor | None, cache_seqlens: Tensor | None, batch: int) -> dict[str, Any]:
    if (rows := shape_of("block_table", block_table, 2)[0]) != batch:
        raise refusal("block_table", f"a row for each of the {batch} requests of 'q'", rows)
    return {"block_table": block_table, "kv_len": cache_seqlens}


def _index_slots(
    indices: Tensor | None, lengths: Tensor | None, batch: int, tokens: int, prefix: str = ""
) -> dict[str, Any]:
    name = _NAMES.get(f"{prefix}indices", "indices")
    if (shape := shape_of(name, indices, 3))[:-1] != (batch, tokens) or indices is None:
        raise refusal(name, f"shape [{batch}, {tokens}, topk]", list(shape))
    if lengths is not None and (shape := shape_of(f"{prefix}topk_length", lengths, 1)) != (batch,):
        raise refusal(f"{prefix}topk_length", f"shape [{batch}]", list(shape))
    return {f"{prefix}indices": indices.flatten(0, 1), f"{prefix}kv_len": lengths}


@replayed
def attend_pages(
    q: Tensor,
    k_cache: Tensor,
    block_table: Tensor | None,
    cache_seqlens: Tensor | None,
    head_dim_v: int,
    softmax_scale: float | None,
    causal: bool,
    is_fp8_kvcache: bool | None,
    indices: Tensor | None,
    attn_sink: Tensor | None,
    topk_length: Tensor | None,
    descale_q: Tensor | None,
    descale_k: Tensor | None,
    out: Tensor | None,
    batch_invariant: bool,
    extra_k_cache: Tensor | None = None,
    extra_indices: Tensor | None = None,
    extra_topk_length: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    if indices is None and topk_length is not None:
        raise ArgumentError("topk_length: expected None without indices")
    if indices is not None and causal:
        raise ArgumentError("causal: expected False with indices, which have no positions")
    batch, tokens, heads, width = check_axes("q", q, "batch, tokens, heads, channels")
    latent_dim = check_latent("head_dim_v", head_dim_v, q)
    kv, kv_format = _read_cache("k_cache", k_cache, heads, width, is_fp8_kvcache)
    if indices is None:
        index = _index_pages(block_table, cache_seqlens, batch)
        index["causal"] = causal
    else:
        index = _index_slots(indices, topk_length, batch, tokens)
    if not (extra_k_cache is extra_indices is extra_topk_length is None):
        if extra_k_cache is None or indices is None:
            raise ArgumentError("extra_k_cache: the extra_ arguments need it, and indices")
        index["extra_kv"], index["extra_kv_format"] = _read_cache(
            "extra_k_cache", extra_k_cache, heads, width, is_fp8_kvcache
        )
        index["extra_kv_scale"] = _scale_of(extra_k_cache, width, descale_k)
        index |= _index_slots(extra_indices, extra_topk_length, batch, tokens, "extra_")
    try:
        rows, lse = decode(
            q.flatten(0, 1),
            kv,
            width**-0.5 if softmax_scale is None else softmax_scale,
            q_scale=_scale_of(q, width, descale_q),
            kv_scale=_scale_of(k_cache, width, descale_k),
            kv_format=kv_format,
            kv_heads=k_cache.shape[2],
            sinks=attn_sink,
            sinks_in_lse=False,
            batch_invariant=batch_invariant,
            out=None if out is None else view_as_tokens("out", out, (batch, tokens, heads, latent_dim)),
            **index,
        )
    except ArgumentError as error:
        raise renamed(error, **_NAMES, kv_len="cache_seqlens" if indices is None else "topk_length") from None
    rows, lse = unflatten_results((rows, lse), batch, tokens)
    return rows if out is None else out, lse
