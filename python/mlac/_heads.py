"""What the shapes and types of tensors with KV heads say about the kernel that takes them."""

from typing import Any

import torch
from torch import Tensor

from ._caches import describe_format, pool_of
from ._native import ArgumentError
from ._shapes import NARROW_FORMATS, WIDE_FORMATS, check_head_size, heads_of, refusal
from .formats import BYTE_NAMES


def _describe(shape: torch.Size, last: object) -> str:
    return f"[{', '.join(map(str, [*shape[:-1], last]))}]"


def check_type(name: str, tensor: Tensor, like_name: str, like: Tensor) -> None:
    if tensor.dtype is not like.dtype:
        raise refusal(name, f"dtype {like.dtype}, as '{like_name}' has", tensor.dtype)


def scaling_of(name: str, scale: Tensor | None, block: int) -> str:
    """The flag that says what shares an entry of `scale`. Without a `block`, tokens cannot."""
    if scale is None or (scale.numel() == 1 and not (block and scale.ndim == 3)):
        return "tensor"
    if scale.ndim == 3 and not block:
        raise ArgumentError(f"scale_block: expected the tokens in a block of '{name}', found None")
    return str(block) if scale.ndim == 3 else "head"


def options_of_pools(
    tensors: dict[str, Any], paged: bool, formats: tuple[str, str], blocks: tuple[int, int] = (0, 0)
) -> dict[str, Any]:
    """The flags of a kernel over `k` and `v`. A `k_scale` or `v_scale` that it does not read becomes None."""
    k, v = tensors["k"], tensors["v"]
    if k.ndim != 3 + paged or (paged and k.shape[1] == 0):
        axes = "pages, page size" if paged else "slots"
        raise refusal("k", f"shape [{axes}, KV heads, channels] for this layout", list(k.shape))
    if v.shape[:-1] != k.shape[:-1]:
        raise refusal("v", f"shape {_describe(k.shape, '?')}, as 'k' has", list(v.shape))
    if k.dtype in WIDE_FORMATS and v.dtype in WIDE_FORMATS:
        check_type("v", v, "k", k)
    options: dict[str, Any] = {"kv_heads": heads_of("k", k.shape), "page_size": k.shape[1] if paged else 1}
    flags = ("k", "kv_format", "head_dim"), ("v", "v_format", "v_dim")
    for (name, format_flag, size_flag), block in zip(flags, blocks, strict=True):
        scale = f"{name}_scale"
        text, width = pool_of(name, tensors[name], tensors[scale], *formats)
        check_head_size(name, width, tensors[name].shape)
        options |= {format_flag: text, size_flag: width}
        described = describe_format(format_flag, text, width)
        if not described.has_scale:
            tensors[scale] = None
        elif described.scaling == "tensor":
            options[scale] = scaling_of(scale, tensors[scale], block)
    return options


def format_of_queries(q: Tensor, k: Tensor, pools: dict[str, Any]) -> str:
    """The flag `q_format`."""
    if q.ndim > 4:
        raise refusal("q", "shape [tokens, heads, channels], or two axes of tokens", list(q.shape))
    if k.dtype in WIDE_FORMATS:
        check_type("q", q, "k", k)
    width = pools["head_dim"]
    stored = describe_format("kv_format", pools["kv_format"], width).segments[0].values.type
    q_format = "same" if q.dtype in WIDE_FORMATS else NARROW_FORMATS.get(q.dtype, "")
    if q_format not in ("same", BYTE_NAMES.get(stored)):
        raise refusal("q", "dtype bfloat16, float16, or the 8-bit type of 'k'", q.dtype)
    if q.shape[-1] != width:
        raise refusal("q", f"heads of {width} channels, as 'k' has", f"shape {list(q.shape)}")
    if heads_of("q", q.shape) % k.shape[-2]:
        raise refusal("k", f"a number of heads that divides the {q.shape[-2]} of 'q'", k.shape[-2])
    return q_format
