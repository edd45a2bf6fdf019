"""What the shapes and types of tensors with KV heads say about the kernel that takes them."""

from typing import Any

import torch
from torch import Tensor

from ._shapes import head_size_of, heads_of, refusal, wide_format_of


def _describe(shape: torch.Size, last: object) -> str:
    return f"[{', '.join(map(str, [*shape[:-1], last]))}]"


def check_type(name: str, tensor: Tensor, like_name: str, like: Tensor) -> None:
    if tensor.dtype is not like.dtype:
        raise refusal(name, f"dtype {like.dtype}, as '{like_name}' has", tensor.dtype)


def options_of_pools(k: Tensor, v: Tensor, paged: bool) -> dict[str, Any]:
    """The flags of a kernel over these pools of keys and values."""
    if k.ndim != 3 + paged or (paged and k.shape[1] == 0):
        axes = "pages, page size" if paged else "slots"
        raise refusal("k", f"shape [{axes}, KV heads, channels] for this layout", list(k.shape))
    kv_format = wide_format_of("k", k)
    if v.shape[:-1] != k.shape[:-1]:
        raise refusal("v", f"shape {_describe(k.shape, '?')}, as 'k' has", list(v.shape))
    check_type("v", v, "k", k)
    return {
        "kv_format": kv_format,
        "kv_heads": heads_of("k", k.shape),
        "head_dim": head_size_of("k", k.shape),
        "v_dim": head_size_of("v", v.shape),
        "page_size": k.shape[1] if paged else 1,
    }


def check_queries(q: Tensor, k: Tensor) -> None:
    """For a `k` whose own shape is right."""
    if q.ndim != 3:
        raise refusal("q", "shape [tokens, heads, channels]", list(q.shape))
    check_type("q", q, "k", k)
    if q.shape[-1] != k.shape[-1]:
        raise refusal("q", f"heads of {k.shape[-1]} channels, as 'k' has", f"shape {list(q.shape)}")
    if heads_of("q", q.shape) % k.shape[-2]:
        raise refusal("k", f"a number of heads that divides the {q.shape[-2]} of 'q'", k.shape[-2])
