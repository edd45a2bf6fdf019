"""Attention over batches of equal or of varying length, for the stand-ins of FlashAttention and PyTorch."""

from typing import Any

import torch
from torch import Tensor

from .._attention import attention
from .._heads import check_type
from .._native import ArgumentError
from .._replay import replayed
from .._shapes import refusal, shape_of, wide_format_of
from .._tracing import even_offsets
from ._gradients import Results, forward_only
from ._refusals import renamed
from ._scoring import Scoring
from ._views import check_axes, check_entries, check_list, conform, copy_as_slots, view_as_slots

BATCH_AXES, TOKEN_AXES = "batch, tokens, heads, channels", "tokens, heads, channels"
PAGE_AXES = "pages, page size, heads, channels"


def check_operands(q: Tensor, k: Tensor, v: Tensor, k_name: str = "k", v_name: str = "v") -> None:
    """What padding or a view would hide from `attention`, and what must hold before a cache is written."""
    wide_format_of("q", q)
    for name, tensor in (k_name, k), (v_name, v):
        check_type(name, tensor, "q", q)
        if tensor.device != q.device:
            raise refusal(name, f"device {q.device}, as 'q' has", tensor.device)
    if k.shape[-1] != q.shape[-1] or q.shape[-1] == 0:
        raise refusal(
            k_name, f"heads of {q.shape[-1] or 'some'} channels, like 'q'", f"shape {list(k.shape)}"
        )
    if v.shape[:-1] != k.shape[:-1]:
        raise refusal(v_name, f"the leading axes {list(k.shape[:-1])} of '{k_name}'", list(v.shape))
    if k.shape[-2] == 0 or q.shape[-2] % k.shape[-2]:
        raise refusal(k_name, f"a number of heads that divides the {q.shape[-2]} of 'q'", k.shape[-2])


def check_slopes(slopes: Tensor | None, batch: int, heads: int) -> None:
    if slopes is not None and (
        not isinstance(slopes, Tensor) or slopes.shape not in ((heads,), (batch, heads))
    ):
        found = list(slopes.shape) if isinstance(slopes, Tensor) else type(slopes).__name__
        raise refusal("alibi_slopes", f"shape [{heads}] or [{batch}, {heads}]", found)


def index_spans(
    offsets: Tensor, starts: Tensor, ends: Tensor, slopes: Tensor | None, used: Tensor | None = None
) -> dict[str, Any]:
    """Keywords for requests whose keys are the slots from `starts` to `ends`, in rising order.

    The slots between two of them go to a request without queries, which costs no work. Likewise the query
    tokens after a request's first `used` go to one without keys.
    """
    queries, keys = [offsets[:-1], offsets[1:]], [starts, ends]
    if starts.shape[0] == 0:
        return {"qo_indptr": offsets, "kv_indptr": torch.zeros_like(offsets)}
    if used is not None:
        queries.insert(1, offsets[:-1] + used)
        keys.append(ends)
    if slopes is not None and slopes.ndim == 2:
        slopes = slopes.repeat_interleave(len(keys), 0)[:-1]
    qo_indptr, kv_indptr = torch.stack(queries, 1).flatten(), torch.stack(keys, 1).flatten()
    return {"qo_indptr": qo_indptr, "kv_indptr": kv_indptr, "alibi_slopes": slopes}


def attend_tokens(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    v_dim: int,
    longest: int,
    scoring: Scoring,
    out: Tensor | None = None,
    **index: Any,
) -> Results:
    """For `q` [T, H, D] and pools that conform. `v_dim` is V's size before that, and `longest` a hint."""
    scale = q.shape[-1] ** -0.5 if scoring.scale is None else scoring.scale
    if out is not None and (shape := shape_of("out", out, 0)) != (*q.shape[:2], v_dim):
        raise refusal("out", f"shape {[*q.shape[:2], v_dim]}", list(shape))
    padded = v.shape[-1] != v_dim
    try:
        result, lse = attention(
            conform(q),
            k,
            v,
            scale,
            max_q_len=longest if longest > 0 else None,
            causal=scoring.causal,
            window=scoring.window,
            window_right=scoring.window_right,
            chunk=scoring.chunk,
            chunk_end=scoring.chunk > 0 and not scoring.causal,
            softcap=scoring.softcap,
            splits=scoring.splits,
            out=None if padded else out,
            **index,
        )
    except ArgumentError as error:
        raise renamed(error, sm_scale="softmax_scale", qo_indptr="cu_seqlens_q") from None
    if padded:
        result = result[..., :v_dim] if out is None else out.copy_(result[..., :v_dim])
    return result, lse


def unflatten_results(results: Results, batch: int, length: int) -> Results:
    """`out` [B, S, H, Dv] and `lse` [B, H, S]."""
    out, lse = results
    return torch.unflatten(out, 0, (batch, length)), torch.unflatten(lse, 0, (batch, length)).transpose(1, 2)


@forward_only
@replayed
def attend_batch(
    q: Tensor, k: Tensor, v: Tensor, slopes: Tensor | None, mask: Tensor | None, *scoring: Any
) -> Results:
    """For tensors [B, S, H, D], and a `mask` [B * S, keys]."""
    batch, length, heads, _ = check_axes("q", q, BATCH_AXES)
    for name, tensor in ("k", k), ("v", v):
        if check_axes(name, tensor, BATCH_AXES)[0] != batch:
            raise refusal(name, f"a batch of {batch}, as 'q' has", f"shape {list(tensor.shape)}")
    check_operands(q, k, v)
    check_slopes(slopes, batch, heads)
    pools = conform(k), conform(v)
    slots = view_as_slots(*pools) or copy_as_slots(*pools)
    offsets, starts = even_offsets(batch, length, q), even_offsets(batch, slots.pitch, q)
    if slots.pitch == k.shape[1]:
        index = {"qo_indptr": offsets, "kv_indptr": starts, "alibi_slopes": slopes}
    else:
        index = index_spans(offsets, starts[:-1], starts[:-1] + k.shape[1], slopes)
    results = attend_tokens(
        q.flatten(0, 1), slots.k, slots.v, v.shape[-1], length, Scoring(*scoring), mask=mask, **index
    )
    return unflatten_results(results, batch, length)


@forward_only
@replayed
def attend_varlen(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor | None,
    seqused_q: Tensor | None,
    seqused_k: Tensor | None,
    block_table: Tensor | None,
    slopes: Tensor | None,
    sinks: Tensor | None,
    out: Tensor | None,
    longest: int,
    *scoring: Any,
) -> Results:
    """`out` [T, H, Dv] and `lse` [H, T]."""
    heads = check_axes("q", q, TOKEN_AXES)[1]
    for name, tensor in ("k", k), ("v", v):
        check_axes(name, tensor, TOKEN_AXES if block_table is None else PAGE_AXES)
    check_operands(q, k, v)
    offsets = check_list("cu_seqlens_q", cu_seqlens_q, q)
    batch = offsets.shape[0] - 1
    check_slopes(slopes, batch, heads)
    lengths = None if seqused_k is None else check_list("seqused_k", seqused_k, q, batch)
    index: dict[str, Any] = {"qo_indptr": offsets, "alibi_slopes": slopes}
    if block_table is not None:
        if seqused_q is not None:
            raise ArgumentError("seqused_q: expected None with block_table, since mlac does not support both")
        if lengths is None:
            lengths = check_list("cu_seqlens_k", cu_seqlens_k, q, batch + 1).diff()
        index |= {"block_table": block_table, "kv_len": lengths}
    else:
        index["kv_indptr"] = starts = check_list("cu_seqlens_k", cu_seqlens_k, q, batch + 1)
        if seqused_q is not None or lengths is not None:
            used = None if seqused_q is None else check_list("seqused_q", seqused_q, q, batch)
            for name, counts, bounds in ("seqused_q", used, offsets), ("seqused_k", lengths, starts):
                if counts is not None and counts.is_cpu:
                    check_entries(name, counts, bounds.diff(), "the length of its sequence")
            ends = starts[1:] if lengths is None else starts[:-1] + lengths
            index = index_spans(offsets, starts[:-1], ends, slopes, used)
    try:
        out, lse = attend_tokens(
            q, conform(k), conform(v), v.shape[-1], longest, Scoring(*scoring), out, sinks=sinks, **index
        )
    except ArgumentError as error:
        lengths_name = "cu_seqlens_k" if seqused_k is None else "seqused_k"
        raise renamed(error, kv_indptr=lengths_name, kv_len=lengths_name) from None
    return out, lse.t()
