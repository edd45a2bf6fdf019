"""`torch.nn.functional.scaled_dot_product_attention`."""

import torch
from torch import Tensor

from .._native import ArgumentError
from .._shapes import refusal, shape_of
from ._batches import attend_batch
from ._refusals import renamed
from ._scoring import read_scoring


def _as_batch(name: str, tensor: Tensor, query: Tensor, enable_gqa: bool) -> Tensor:
    """As [B, tokens, heads, channels]. A batch of 1 is broadcast."""
    shape = shape_of(name, tensor, 0)
    if len(shape) not in (3, 4) or len(shape) != query.ndim:
        expected = "shape [batch, heads, tokens, channels] or [batch, tokens, channels]"
        raise refusal(name, expected if tensor is query else f"{query.ndim} axes, like 'query'", list(shape))
    if len(shape) == 3 and enable_gqa:
        return tensor.transpose(0, 1).unsqueeze(0)
    if shape[0] == 1 and query.shape[0] != 1:
        tensor = tensor.expand(query.shape[0], *shape[1:])
    return tensor.unsqueeze(2) if len(shape) == 3 else tensor.transpose(1, 2)


def _mask_rows(mask: Tensor, q: Tensor, keys: int, has_batch: bool, has_heads: bool) -> Tensor:
    """A row for each query token."""
    shape = shape_of("attn_mask", mask, 2)
    if mask.dtype is not torch.bool:
        raise refusal("attn_mask", "dtype torch.bool, since mlac does not support an added mask", mask.dtype)
    if has_heads and len(shape) > 2:
        if shape[-3] != 1 and mask.stride(-3) != 0:
            raise refusal("attn_mask", "one mask, since mlac does not support one for each head", list(shape))
        mask = mask.select(-3, 0)
    whole = q.shape[0], q.shape[1], keys
    sizes = zip(reversed(mask.shape), reversed(whole), strict=False)
    if mask.ndim > 2 + has_batch or any(size not in (1, needed) for size, needed in sizes):
        raise refusal("attn_mask", f"a shape that broadcasts to {whole[1]} by {keys} scores", list(shape))
    rows = mask.expand(whole).flatten(0, 1)
    return rows if rows.stride(1) == 1 else rows.contiguous()


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`out` [B, H, L, Dv], for `query` [B, H, L, D]. With `is_causal`, query i sees keys 0 to i."""
    q = _as_batch("query", query, query, enable_gqa)
    k, v = _as_batch("key", key, query, enable_gqa), _as_batch("value", value, query, enable_gqa)
    if not enable_gqa and k.shape[2] not in (1, q.shape[2]):
        raise refusal("key", f"the {q.shape[2]} heads of 'query', or enable_gqa", k.shape[2])
    if v.shape[1] != k.shape[1]:
        raise refusal("value", f"the {k.shape[1]} tokens of 'key'", v.shape[1])
    queries, keys, mask = q.shape[1], k.shape[1], None
    has_heads = query.ndim == 4 or enable_gqa
    if attn_mask is not None:
        if is_causal:
            raise ArgumentError("attn_mask: expected None with is_causal")
        mask = _mask_rows(attn_mask, q, keys, query.ndim == 4 or not enable_gqa, has_heads)
    # Our causal mask ends at the last key, and PyTorch's starts at the first.
    if is_causal and queries > keys:
        mask = torch.ones(queries, keys, dtype=torch.bool, device=q.device).tril().repeat(q.shape[0], 1)
    elif is_causal and queries < keys:
        k, v = k[:, :queries], v[:, :queries]
    scoring = read_scoring(dropout_p, scale, is_causal and mask is None, (-1, -1), 0.0)
    try:
        out, _ = attend_batch(q, k, v, None, mask, *scoring)
    except ArgumentError as error:
        raise renamed(error, q="query", k="key", v="value", mask="attn_mask", softmax_scale="scale") from None
    if not has_heads:
        return out.squeeze(2)
    return out.transpose(1, 2) if query.ndim == 4 else out[0].transpose(0, 1)
