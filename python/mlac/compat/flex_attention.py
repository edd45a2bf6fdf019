"""`torch.nn.attention.flex_attention`."""

import copy
import math
from typing import Any

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.nn.attention.flex_attention import (
    AuxOutput,
    AuxRequest,
    BlockMask,
    and_masks,
    create_block_mask,
    create_mask,
    noop_mask,
    or_masks,
)

from .._attention import attention
from .._native import ArgumentError
from .._shapes import refusal
from .._tracing import even_offsets, offsets_in_runs, repeated
from .._values import as_number
from ..mods.tracing import Traced, trace
from ..mods.variant import Mod, count_every_second_request, count_from_first_query
from ._batches import check_operands, unflatten_results
from ._gradients import Results, without_gradient
from ._refusals import renamed
from ._views import check_axes, conform, copy_as_slots, view_as_slots

__all__ = [
    "AuxOutput", "AuxRequest", "BlockMask", "and_masks", "create_block_mask", "create_mask", "flex_attention",
    "noop_mask", "or_masks",
]  # fmt: skip

_AUTOCAST = torch.float32, torch.float16, torch.bfloat16
_PAGE_SIZE = 128
_NO_BLOCKS = 1 << 30, 1 << 30
"""The BLOCK_SIZE of PyTorch's mask that hides nothing."""


def _as_batch(name: str, tensor: Tensor, query: Tensor) -> Tensor:
    """As [B, tokens, heads, channels], in the type of any autocast. A batch of 1 is broadcast."""
    batch = check_axes(name, tensor, "batch, heads, tokens, channels")[0]
    if batch not in (1, query.shape[0]):
        raise refusal(name, f"a batch of 1 or {query.shape[0]}", batch)
    tensor, kind = tensor.detach(), tensor.device.type
    if kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind) and tensor.dtype in _AUTOCAST:
        tensor = tensor.to(torch.get_autocast_dtype(kind))
    return tensor.expand(query.shape[0], -1, -1, -1).transpose(1, 2)


def _check_block_mask(mask: BlockMask, q: Tensor, k: Tensor) -> None:
    if not isinstance(mask, BlockMask):
        raise refusal("block_mask", "a BlockMask", type(mask).__name__)
    lengths = q.shape[1], k.shape[1]
    if tuple(mask.BLOCK_SIZE) != _NO_BLOCKS and tuple(mask.seq_lengths) != lengths:
        raise refusal(
            "block_mask", f"one made for {lengths[0]} queries and {lengths[1]} keys", mask.seq_lengths
        )
    if mask.kv_num_blocks.ndim == 3 and mask.kv_num_blocks.shape[0] not in (1, q.shape[0]):
        raise refusal("block_mask", f"a batch of 1 or {q.shape[0]}", mask.kv_num_blocks.shape[0])


def _share_keys(q: Tensor, k: Tensor, v: Tensor) -> dict[str, Any]:
    """Every request gets all pages of the one sequence."""
    batch, keys = q.shape[0], k.shape[1]
    size = math.gcd(keys, _PAGE_SIZE)
    pools = {name: torch.unflatten(conform(x[0]), 0, (-1, size)) for name, x in (("k", k), ("v", v))}
    table = even_offsets(keys // size - 1, 1, q).expand(batch, -1)
    return pools | {"block_table": table, "kv_len": repeated(keys, batch, q)}


def _lay_out(q: Tensor, k: Tensor, v: Tensor) -> tuple[dict[str, Any], bool]:
    """The pools and their index, and whether a request without queries lies between each two real ones.

    That takes the slots between sequences that lie apart.
    """
    (batch, queries), keys = q.shape[:2], k.shape[1]
    if batch > 1 and keys and k.stride(0) == v.stride(0) == 0:
        return _share_keys(q, k, v), False
    pools = conform(k), conform(v)
    slots = view_as_slots(*pools) or copy_as_slots(*pools)
    each = 1 if slots.pitch == keys else 2
    requests = max(each * (batch - 1) + 1, 0)
    index = {
        "qo_indptr": offsets_in_runs(requests + 1, each, queries, queries, q),
        "kv_indptr": offsets_in_runs(requests + 1, each, slots.pitch, keys, q),
    }
    return {"k": slots.k, "v": slots.v, **index}, each > 1


@_disable_dynamo
def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: Mod | None,
    block_mask: BlockMask | None,
    scale: float | None,
    enable_gqa: bool,
    schedule: str,
) -> Results:
    q, k, v = (_as_batch(name, x, query) for name, x in (("query", query), ("key", key), ("value", value)))
    check_operands(q, k, v, "key", "value")
    if not enable_gqa and k.shape[2] != q.shape[2]:
        raise refusal("key", f"the {q.shape[2]} heads of 'query', or enable_gqa", k.shape[2])
    cache, has_gaps = _lay_out(q, k, v)

    def adapt(kind: str, mod: Mod) -> Traced:
        traced = count_from_first_query(trace(kind, mod))
        return count_every_second_request(traced) if has_gaps else traced

    mods = {} if score_mod is None else {"score_mod": adapt("score_mod", score_mod)}
    variant: dict[str, Any] = dict(mods)
    if block_mask is not None:
        _check_block_mask(block_mask, q, k)
        mods["mask_mod"] = adapt("mask_mod", block_mask.mask_mod)
        if tuple(block_mask.BLOCK_SIZE) == _NO_BLOCKS:
            variant["mask_mod"] = mods["mask_mod"]
        else:
            variant["block_mask"] = copy.copy(block_mask)
            variant["block_mask"].mask_mod = mods["mask_mod"]

    batch, length = q.shape[:2]
    out, lse = attention(
        conform(q),
        sm_scale=q.shape[-1] ** -0.5 if scale is None else as_number("scale", scale),
        max_q_len=length or None,
        causal=False,
        schedule=schedule,
        **cache,
        **variant,
    )
    out, lse = unflatten_results((out[..., : v.shape[-1]], lse), batch, length)
    inputs = query, key, value, *(tensor for mod in mods.values() for tensor in mod.tensors.values())
    return without_gradient(out.transpose(1, 2), *inputs), without_gradient(lse, *inputs)


def flex_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: Mod | None = None,
    block_mask: BlockMask | None = None,
    scale: float | None = None,
    enable_gqa: bool = False,
    return_lse: bool = False,
    kernel_options: dict[str, Any] | None = None,
    *,
    return_aux: AuxRequest | None = None,
) -> Tensor | tuple[Tensor, Tensor] | tuple[Tensor, AuxOutput]:
    """`out` [B, H, L, Dv], for `query` [B, H, L, D]. Of `kernel_options`, only "schedule" counts."""
    if not isinstance(return_aux, AuxRequest | None):
        raise ArgumentError(f"return_aux: expected an AuxRequest, found {type(return_aux).__name__}")
    if return_aux is not None and (return_lse or return_aux.max_scores):
        raise ArgumentError(
            "return_aux: expected no return_lse beside it, and no max_scores, which mlac lacks"
        )
    schedule = (kernel_options or {}).get("schedule", "")
    try:
        out, lse = _attend(query, key, value, score_mod, block_mask, scale, enable_gqa, schedule)
    except ArgumentError as error:
        if type(error) is not ArgumentError:
            raise
        raise renamed(error, q="query", k="key", v="value", sm_scale="scale") from None
    if return_aux is not None:
        return out, AuxOutput(lse if return_aux.lse else None, None)
    return (out, lse) if return_lse else out
