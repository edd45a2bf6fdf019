"""Attention over the tensors of transformers, [batch, heads, tokens, channels], which are used in place."""

import torch
from torch import Tensor

from .._attention import attention
from .._replay import replayed
from .._values import INT32_MAX
from ._views import conform


def pitch_of(k: Tensor, v: Tensor) -> int:
    """The tokens from one sequence to the next in both tensors, or 0 if there is no such number."""
    batch, _, length, _ = k.shape
    if batch == 1 or length == 1:
        return length
    (k_outer, _, k_inner, _), (v_outer, _, v_inner, _) = k.stride(), v.stride()
    pitch = k_outer // k_inner if k_inner else 0
    fits = k_outer == pitch * k_inner and v_outer == pitch * v_inner
    return pitch if fits and pitch >= length and batch * pitch <= INT32_MAX else 0


def index_sequences(bounds: Tensor, pitch: int, queries: int) -> tuple[Tensor, Tensor]:
    """`qo_indptr` and `kv_indptr`. The slots between two sequences go to a request without queries."""
    steps = torch.arange(bounds.numel() + 1, dtype=torch.int32, device=bounds.device) // 2
    return steps[1:] * queries, bounds.flatten().add(steps[:-1], alpha=pitch)


def _as_slots(tensor: Tensor, pitch: int) -> Tensor:
    batch, heads, length, channels = tensor.shape
    outer, across, inner, last = tensor.stride()
    strides = outer if length == 1 else inner, across, last
    return tensor.as_strided(((batch - 1) * pitch + length, heads, channels), strides)


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: Tensor | float,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    mask: Tensor | None,
    sinks: Tensor | None,
    pitch: int,
    causal: bool,
    window: int,
    window_right: int | None,
    chunk: int,
    softcap: float,
) -> tuple[Tensor]:
    """`out` [batch, tokens, heads, channels]. `mask` has a row for each query token."""
    if pitch_of(k, v) != pitch:
        raise RuntimeError(f"torch.compile gave the keys the strides {k.stride()}, which it had not traced")
    batch, heads, length, _ = q.shape
    v_dim, k, v = v.shape[-1], _as_slots(k, pitch), _as_slots(v, pitch)
    tokens, k, v = conform(q.transpose(1, 2).flatten(0, 1)), conform(k), conform(v)
    out = q.new_empty(batch, length, heads, v.shape[-1])
    attention(
        tokens,
        k,
        v,
        scale,
        qo_indptr=qo_indptr,
        kv_indptr=kv_indptr,
        max_q_len=length or 1,
        causal=causal,
        window=window,
        window_right=window_right,
        chunk=chunk,
        softcap=softcap,
        mask=mask,
        sinks=sinks,
        out=out.flatten(0, 1),
    )
    return (out if out.shape[-1] == v_dim else out[..., :v_dim].contiguous(),)


# One op, since a compiler would copy a whole cache to make the overlapping views.
attend_traced = torch.library.custom_op(
    "mlac::attend_sequences",
    lambda *arguments: _attend(*arguments)[0],
    mutates_args=(),
    schema="(Tensor q, Tensor k, Tensor v, Tensor scale, Tensor qo_indptr, Tensor kv_indptr, Tensor? mask,"
    " Tensor? sinks, SymInt pitch, bool causal, int window, int? window_right, int chunk, float softcap)"
    " -> Tensor",
)
attend_traced.register_fake(
    lambda q, k, v, *others: q.new_empty(q.shape[0], q.shape[2], q.shape[1], v.shape[3])
)

attend_eagerly = replayed(_attend)


def attend_continuously(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    slots: Tensor | None,
    sinks: Tensor | None,
    longest: int,
    scale: float,
    window: int,
    softcap: float,
) -> Tensor:
    """For tensors [tokens, heads, channels]. Without `slots`, the requests' keys lie end to end."""
    out, _ = attention(
        conform(q),
        conform(k),
        conform(v),
        scale,
        qo_indptr=qo_indptr,
        kv_indptr=kv_indptr,
        kv_indices=slots,
        max_q_len=max(longest, 1),
        window=window,
        softcap=softcap,
        sinks=sinks,
    )
    return out[..., : v.shape[-1]]
