"""From 16-bit rows to a new cache of a narrow format."""

import operator
from typing import Any

import torch
from torch import Tensor

from ._caches import describe_format
from ._flags import RANGES
from ._kernels import load_kernel
from ._native import ArgumentError
from ._replay import forbid_replay, launch, replayed
from ._shapes import (
    BYTE_FORMATS,
    channels_of,
    check_head_size,
    choose_wide_format,
    heads_of,
    is_latent,
    refusal,
    shape_of,
)
from ._tracing import as_scalar, even_offsets, is_eager
from ._values import as_integer, as_text
from ._variants import variant_of
from .formats import DTYPE_NAMES

_BYTE_TYPES = {name: dtype for dtype, name in BYTE_FORMATS.items()}
_ALIGNMENT = 16
_MOST_TOKENS = RANGES["page_size"][-1]


def _quantize(
    x: Tensor,
    kv: Tensor,
    kv_scale: Tensor | None,
    kv_format: str,
    given_scale: bool,
    page_size: int = 0,
    per_head: bool = False,
) -> None:
    options: dict[str, Any] = {"layout": "paged", "page_size": page_size} if page_size else {}
    width, has_heads = x.shape[-1], kv.ndim == 3 + bool(page_size)
    if has_heads or (width in RANGES["head_dim"] and not is_latent(width)):
        if not has_heads:
            x, kv = x.unsqueeze(-2), kv.unsqueeze(-2)
            kv_scale = kv_scale.unsqueeze(-2) if kv_scale is not None and kv_scale.ndim > 1 else kv_scale
        options |= {"kv_heads": heads_of("x", x.shape), "head_dim": check_head_size("x", width, x.shape)}
    else:
        options["latent_dim"], options["rope_dim"] = channels_of("x", width)
    tensors = {"x": x, "kv": kv, "kv_scale": kv_scale}
    kernel = load_kernel(
        "x",
        x.device,
        op="quantize",
        kv_format=kv_format,
        wide_format=choose_wide_format(kv_format, x),
        scale="given" if given_scale else "dynamic",
        k_scale="head" if per_head else "tensor",
        **options,
        **variant_of(tensors),
    )
    launch(kernel, tensors)


def _quantize_blocks(
    x: Tensor, indptr: Tensor, kv: Tensor, kv_scale: Tensor, mean: Tensor | None, kv_format: str, block: int
) -> None:
    if indptr.is_cpu and indptr.ndim == 1 and len(indptr) > 1:
        forbid_replay()  # The runtime does not know this check.
        if (longest := int(indptr.diff().max())) > block * kv_scale.shape[-1]:
            raise ArgumentError(f"max_len: expected at least the {longest} tokens of a request")
    tensors = {"x": x, "kv_indptr": indptr, "kv": kv, "kv_scale": kv_scale, "mean": mean}
    kernel = load_kernel(
        "x",
        x.device,
        op="quantize-blocks",
        kv_format=kv_format,
        wide_format=choose_wide_format(kv_format, x),
        kv_heads=heads_of("x", x.shape),
        head_dim=check_head_size("x", x.shape[-1], x.shape),
        k_scale=str(block),
        smooth=mean is not None,
        **variant_of(tensors),
    )
    try:
        launch(kernel, tensors)
    except ArgumentError as error:
        raise ArgumentError(str(error).replace("'kv_indptr'", "'indptr'")) from None


_quantize_op = torch.library.custom_op("mlac::quantize", _quantize, mutates_args=("kv", "kv_scale"))
_quantize_blocks_op = torch.library.custom_op(
    "mlac::quantize_blocks", _quantize_blocks, mutates_args=("kv", "kv_scale", "mean")
)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _measure(kv_format: str, width: int) -> tuple[str, int, int, int, str]:
    """A pool's type and row, the bytes of a tail and of a row of scales, and what shares a scale."""
    described = describe_format("kv_format", kv_format, width)
    if described.pool_type not in ("f8E4M3FN", "f8E4M3FNUZ", "si8", "i8"):
        raise ArgumentError(f"kv_format: expected a narrow format, found {kv_format!r}")
    if described.scaling.isdigit():
        raise ArgumentError("kv_format: expected no scales by blocks of tokens, which quantize_blocks makes")
    sizes = described.sizes
    return described.pool_type, described.pool_row, sizes["tail"], sizes["scale"], described.scaling


def _axes_before_row(x: Tensor, page_size: int, per_head: bool, may_have_heads: bool) -> list[int]:
    """Without heads, axes of size 1 are dropped."""
    heads = [x.shape[1]] if x.ndim == 3 and (per_head or may_have_heads) else []
    if per_head and not heads:
        raise refusal("x", "shape [tokens, heads, channels] with per_head", list(x.shape))
    tokens = x.shape[0] if heads else x.shape[:-1].numel()
    if page_size and tokens % page_size:
        raise refusal("x", f"whole pages of {page_size} tokens", tokens)
    return [tokens // page_size, page_size, *heads] if page_size else [tokens, *heads]


@replayed
def quantize(
    x: Tensor,
    kv_format: str,
    *,
    kv_scale: Tensor | float | None = None,
    per_head: bool = False,
    page_size: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    """The `kv` and `kv_scale` that hold the 16-bit rows of `x` [tokens, D] or [tokens, heads, D].

    A format with a scale by tensor takes the `kv_scale` given, or else the largest magnitude over that of
    its type; with `per_head`, each head has one. Blocks of channels choose their own scales. With a
    `page_size`, which a format with tails needs, the first axis is cut into pages.
    """
    if (width := operator.index(shape_of("x", x, 2)[-1])) <= RANGES["head_dim"][-1] and not is_latent(width):
        check_head_size("x", width, x.shape)
    pages = 0 if page_size is None else as_integer("page_size", page_size, 1, _MOST_TOKENS)
    kind, row, tail, scale_row, scaling = _measure(as_text("kv_format", kv_format), width)
    if per_head and not scaling:
        raise ArgumentError(f"per_head: expected False, since {kv_format!r} has no scale of whole rows")
    may_have_heads = width <= RANGES["head_dim"][-1] and not (tail and x.shape[1] == 1)
    axes = _axes_before_row(x, pages, per_head or scaling == "head", may_have_heads)
    if tail and (len(axes) != 2 or not pages):
        raise ArgumentError("page_size: expected a number, and x without heads, for a format with tails")
    if tail:  # Each page starts aligned.
        stride = pages * row + -(pages * row) % _ALIGNMENT
        kv = x.new_empty_strided((*axes, row), (stride, row, 1), dtype=getattr(torch, DTYPE_NAMES[kind]))
    else:
        kv = x.new_empty((*axes, row), dtype=getattr(torch, DTYPE_NAMES[kind]))

    scale, given = None, kv_scale is not None and bool(scaling)
    if given:
        scale = as_scalar("kv_scale", kv_scale, x)
        if scale is not None and not isinstance(kv_scale, Tensor):
            scale = scale.clone()  # The caller gets it, and may change it.
    elif scaling:
        scale = x.new_empty(axes[-1:] if per_head or scaling == "head" else (), dtype=torch.float32)
    elif scale_row:
        scale = x.new_empty((*axes, scale_row), dtype=torch.uint8)
    by_head = bool(per_head) and scaling != "head"
    (_quantize if is_eager(x) else _quantize_op)(x, kv, scale, kv_format, given, pages, by_head)
    return kv, scale


@replayed
def quantize_blocks(
    x: Tensor,
    kv_format: str,
    block: int,
    *,
    indptr: Tensor | None = None,
    max_len: int | None = None,
    smooth: bool = False,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`x` [T, H, D] in an 8-bit format, with scales [B, H, blocks] for each `block` of a request's tokens.

    `indptr` divides the tokens among B requests of at most `max_len`; by default there is one. `smooth`,
    which is for keys, first subtracts each request's mean [B, H, D], and makes that the third result.
    """
    if len(shape := shape_of("x", x, 3)) != 3:
        raise refusal("x", "shape [tokens, heads, channels]", list(shape))
    if kv_format not in BYTE_FORMATS.values():
        raise ArgumentError(f"kv_format: expected 'fp8', 'fp8-fnuz' or 'int8', found {kv_format!r}")
    tokens, heads, width = shape
    block = as_integer("block", block, 1, _MOST_TOKENS)
    longest = tokens if max_len is None else as_integer("max_len", max_len)
    offsets = even_offsets(1, tokens, x) if indptr is None else indptr
    requests = max(shape_of("indptr", offsets, 1)[0] - 1, 0)
    kv = x.new_empty(shape, dtype=_BYTE_TYPES[kv_format])
    scale = x.new_empty(requests, heads, max(-(-longest // block), 1), dtype=torch.float32)
    mean = x.new_empty(requests, heads, width, dtype=torch.float32) if smooth else None
    (_quantize_blocks if is_eager(x) else _quantize_blocks_op)(x, offsets, kv, scale, mean, kv_format, block)
    return kv, scale, mean
