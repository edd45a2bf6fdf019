"""Attention in float64 on the device of its inputs, and a result's distance from it.

These follow mlac.testing, whose NumPy would need minutes for the larger cases.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from ..testing import Error
from .case import Case
from .inputs import Tensors
from .rows import read_rows

_MOST_SCORES = 1 << 26
"""At once, which bounds the memory that a long request needs."""

Index = Tensor | slice


class Attention(NamedTuple):
    """Both are ordered by query token and then head, however those axes are grouped."""

    out: Tensor
    lse: Tensor | None
    """None from a library that does not give it."""


class Request(NamedTuple):
    """Real values in float64: `q` is [n, H, D], `k` is [L, Hkv, D] and `v` is [L, Hkv, Dv]."""

    number: int
    first_token: int
    q: Tensor
    k: Tensor
    v: Tensor


def _slots(case: Case, tensors: Tensors) -> Iterator[Index]:
    """Where each request's tokens are in the pool. All query tokens of a sparse request have the same."""
    layout, size = case.kernel.layout, case.kernel.page_size
    within_page = torch.arange(size, device=tensors["q"].device)
    offsets = tensors["kv_indptr"].tolist() if "kv_indptr" in tensors else []
    for request, (length, q_end) in enumerate(zip(case.kv_lens, accumulate(case.q_lens), strict=True)):
        if layout == "ragged":
            yield slice(*offsets[request : request + 2])
        elif layout == "sparse":
            yield tensors["indices"][q_end - 1, :length] if case.q_lens[request] else slice(0)
        else:
            pages = tensors["kv_indices"][offsets[request] :] if offsets else tensors["block_table"][request]
            yield (pages[: -(-length // size), None] * size + within_page).flatten()[:length]


def _scaled(case: Case, tensors: Tensors, name: str, request: int, rows: Tensor) -> Tensor:
    """A request's [tokens, heads, channels], times the scales of whole rows."""
    if not (scaling := case.kernel.scaling_of(name)):
        return rows
    scales = tensors[f"{name}_scale"]
    if scaling.isdigit():
        return rows * scales[request].repeat_interleave(int(scaling), 1).T[: len(rows), :, None]
    return rows * scales.repeat_interleave(rows.shape[1] // scales.numel())[:, None]


def _real_rows(case: Case, tensors: Tensors, name: str, request: int, slots: Index) -> Tensor:
    pool = tensors[name]
    where: tuple[Index, ...] = (slots,)
    if case.kernel.layout != "ragged" and isinstance(slots, Tensor):
        where = slots // pool.shape[1], slots % pool.shape[1]
    rows = read_rows(case.pools[name], pool, tensors.get(f"{name}_scale"), where)
    return _scaled(case, tensors, name, request, rows.view(-1, case.kv_heads, rows.shape[-1]))


def _within(tokens: Sequence[int], begin: int, end: int) -> Sequence[int]:
    return tokens[bisect_left(tokens, begin) : bisect_left(tokens, end)]


def requests(case: Case, tensors: Tensors, sample: Sequence[int] | None = None) -> Iterator[Request]:
    """Those that have a query token, or one of the ascending `sample`."""
    q = torch.cat([tensors[name].double() for name in ("q", "q_rope") if name in tensors], dim=-1)
    for number, (end, slots) in enumerate(zip(accumulate(case.q_lens), _slots(case, tensors), strict=True)):
        begin = end - case.q_lens[number]
        if _within(range(len(q)) if sample is None else sample, begin, end):
            rows = [
                _real_rows(case, tensors, name, number, slots) for name in case.pools if name != "extra_kv"
            ]
            if case.extra_keys:
                extra = _real_rows(case, tensors, "extra_kv", number, tensors["extra_indices"][end - 1])
                rows = [torch.cat([rows[0], extra])]
            queries = _scaled(case, tensors, "q", number, q[begin:end])
            yield Request(number, begin, queries, rows[0], rows[-1][..., : case.value_dim])


def score_bias(case: Case, tensors: Tensors, request: Request, tokens: Index) -> Tensor:
    """What masks and ALiBi add to the scores of some of a request's tokens, as [tokens, H or 1, L]."""
    kernel, q_len, kv_len = case.kernel, len(request.q), len(request.k)
    keys = torch.arange(kv_len, device=request.q.device)
    positions = torch.arange(kv_len - q_len, kv_len, device=keys.device)[tokens, None, None]
    ahead = keys - positions
    bias = torch.zeros_like(ahead, dtype=torch.float64)
    if kernel.alibi:
        slopes = tensors["alibi_slopes"][request.number] if kernel.request_slopes else tensors["alibi_slopes"]
        bias = slopes.double()[:, None] * (ahead if case.is_mla else -ahead.abs())
    if kernel.causal and kernel.layout != "sparse":
        bias.masked_fill_(ahead > 0, -torch.inf)
    if kernel.window_right >= 0:
        bias.masked_fill_(ahead > kernel.window_right, -torch.inf)
    if kernel.window:
        bias.masked_fill_(ahead <= -kernel.window, -torch.inf)
    if kernel.chunk:
        bias.masked_fill_(keys < positions - positions % kernel.chunk, -torch.inf)
    if kernel.chunk and kernel.chunk_end:
        bias.masked_fill_(keys >= positions - positions % kernel.chunk + kernel.chunk, -torch.inf)
    if kernel.mask:
        rows = tensors["mask"][request.first_token :][:q_len]
        bias.masked_fill_(rows[tokens, None, :kv_len] == 0, -torch.inf)
    return bias


def _attend_tokens(case: Case, tensors: Tensors, request: Request, tokens: Index) -> tuple[Tensor, Tensor]:
    kernel, groups = case.kernel, (case.kv_heads, -1)
    q = request.q[tokens].unflatten(1, groups) * tensors["sm_scale"]
    scores = torch.einsum("nhgd,lhd->nhgl", q, request.k).flatten(1, 2)
    if kernel.softcap:
        scores = kernel.softcap * (scores / kernel.softcap).tanh()
    scores = scores + score_bias(case, tensors, request, tokens)
    lse = scores.logsumexp(dim=-1)
    if kernel.sinks:
        lse = lse.logaddexp(tensors["sinks"].double())
    weights = (scores - lse.nan_to_num(neginf=0)[..., None]).exp_().unflatten(1, groups)
    return torch.einsum("nhgl,lhd->nhgd", weights, request.v).flatten(1, 2), lse


def _batches(case: Case, request: Request, sample: Sequence[int] | None) -> Sequence[Index]:
    """The request's tokens, as many at once as memory allows."""
    step = max(_MOST_SCORES // (case.kernel.heads * max(len(request.k), 1)), 1)
    first, count = request.first_token, len(request.q)
    if sample is None or len(chosen := _within(sample, first, first + count)) == count:
        return [slice(begin, begin + step) for begin in range(0, count, step)]
    return list((torch.tensor(chosen, device=request.q.device) - first).split(step))


def attend(case: Case, tensors: Tensors, sample: Sequence[int] | None = None) -> Attention:
    """Over the cache as stored, so that its own rounding is no error. `sample` lists query tokens to keep."""
    parts = [
        _attend_tokens(case, tensors, request, tokens)
        for request in requests(case, tensors, sample)
        for tokens in _batches(case, request, sample)
    ]
    return Attention(*map(torch.cat, zip(*parts, strict=True)))


def _distance(found: Tensor, expected: Tensor) -> Tensor:
    """Zero between equal infinities."""
    found = found.reshape(expected.shape)
    return torch.where(found == expected, 0, found - expected).abs()


def _relative(miss: Tensor, norm: Tensor) -> float:
    return float(torch.where(miss == 0, 0, miss / norm).max())


def _sampled(found: Tensor, expected: Tensor, sample: Sequence[int]) -> Tensor:
    """A NaN at any token spoils the whole sample, so that a row that was never written shows."""
    rows = found.reshape(-1, *expected.shape[1:])[torch.tensor(sample, device=found.device)]
    return rows.masked_fill(found.isnan().any(), torch.nan)


def measure_error(result: Attention, expected: Attention, sample: Sequence[int] | None = None) -> Error:
    """A NaN in the result gives a NaN here, which is within no bound. `sample` is that of `expected`."""
    if sample is not None:
        logs = None if result.lse is None else _sampled(result.lse, expected.out[..., 0], sample)
        result = Attention(_sampled(result.out, expected.out, sample), logs)
    misses, norms = _distance(result.out, expected.out).norm(dim=-1), expected.out.norm(dim=-1)
    lse = 0.0
    if result.lse is not None and expected.lse is not None:
        lse = float(_distance(result.lse, expected.lse).max())
    return Error(_relative(misses, norms), _relative(misses.norm(), norms.norm()), lse)
