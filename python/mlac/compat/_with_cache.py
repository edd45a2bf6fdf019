"""The steps of `flash_attn_with_kvcache`: rotate, append, attend."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._native import ArgumentError
from .._replay import replayed
from .._shapes import refusal
from .._tracing import even_offsets
from .._values import as_integer
from ._batches import (
    BATCH_AXES,
    TOKEN_AXES,
    attend_tokens,
    check_operands,
    check_slopes,
    unflatten_results,
)
from ._cache import Cache, check_table
from ._gradients import Results, forward_only
from ._refusals import renamed
from ._rotary import check_angles, rotate
from ._scoring import Scoring
from ._views import check_axes, check_entries, check_list, conform, view_as_tokens


class _Tokens(NamedTuple):
    """A batch's tensor as [T, H, D], and where each request's tokens start."""

    rows: Tensor
    offsets: Tensor

    def locate(self, firsts: Tensor) -> tuple[Tensor, Tensor]:
        """Each token's request and position. Tokens after the last request's get request B and position 0."""
        tokens = torch.arange(self.rows.shape[0], dtype=torch.int32, device=self.rows.device)
        if torch.compiler.is_compiling():  # Inductor 2.11 cannot search a slice on a GPU, and fuses this.
            requests = (self.offsets[1:] <= tokens[:, None]).sum(1, dtype=torch.int32)
        else:
            requests = torch.searchsorted(self.offsets[1:], tokens, right=True, out_int32=True)
        shifts = torch.nn.functional.pad(firsts - self.offsets[:-1], (0, 1))
        return requests, (tokens + shifts[requests]) * (requests < firsts.shape[0])


def _tokens_of(name: str, tensor: Tensor, offsets_name: str, offsets: Tensor | None) -> _Tokens:
    if offsets is not None:
        check_axes(name, tensor, TOKEN_AXES)
        return _Tokens(tensor, check_list(offsets_name, offsets, tensor))
    batch, length = check_axes(name, tensor, BATCH_AXES)[:2]
    return _Tokens(tensor.flatten(0, 1), even_offsets(batch, length, tensor))


def _open_cache(
    q: Tensor, k_cache: Tensor, v_cache: Tensor, batch: int, table: Tensor | None, rows: Tensor | None
) -> Cache:
    count = k_cache.shape[0] if table is None else check_table(table, q)
    if rows is not None:
        rows = check_list("cache_batch_idx", rows, q, batch)
        check_entries("cache_batch_idx", rows, count - 1, str(count - 1))
    elif count != batch:
        raise refusal("k_cache" if table is None else "block_table", f"a batch of {batch}, as 'q' has", count)
    return Cache(conform(k_cache), conform(v_cache), batch, table, rows)


def _read_lengths(cache_seqlens: Tensor | int | None, cache: Cache) -> Tensor:
    if isinstance(cache_seqlens, Tensor):
        return check_list("cache_seqlens", cache_seqlens, cache.k, cache.batch)
    length = cache.capacity if cache_seqlens is None else as_integer("cache_seqlens", cache_seqlens)
    if length > cache.capacity:
        raise ArgumentError(f"cache_seqlens: expected at most the cache's {cache.capacity}, found {length}")
    return torch.full((cache.batch,), length, dtype=torch.int32, device=cache.k.device)


def _read_new_tokens(
    k: Tensor, v: Tensor, offsets: Tensor | None, k_cache: Tensor, v_cache: Tensor, batch: int
) -> tuple[_Tokens, Tensor]:
    keys, values = (_tokens_of(name, x, "cu_seqlens_k_new", offsets) for name, x in (("k", k), ("v", v)))
    if (found := keys.offsets.shape[0] - 1) != batch:
        raise refusal(
            "k" if offsets is None else "cu_seqlens_k_new", f"a batch of {batch}, as 'q' has", found
        )
    for name, new, pool in ("k", k, k_cache), ("v", v, v_cache):
        shape = [*k.shape[:-2], *pool.shape[2:]]
        if list(new.shape) != shape or new.dtype != pool.dtype or new.device != pool.device:
            expected = f"{pool.dtype} {shape} on {pool.device}, to go into '{name}_cache'"
            raise refusal(name, expected, f"{new.dtype} {list(new.shape)} on {new.device}")
    return keys, values.rows


def _rotate_tokens(
    tokens: _Tokens, firsts: Tensor, advancing: bool, cos: Tensor, sin: Tensor, interleaved: bool
) -> _Tokens:
    """Unless they are `advancing`, all of a request's tokens stand at its first position."""
    requests, positions = tokens.locate(firsts)
    if not advancing:
        positions = torch.nn.functional.pad(firsts, (0, 1))[requests]
    check_entries("cache_seqlens", positions, cos.shape[0] - 1, "the last position of 'rotary_cos'")
    return _Tokens(rotate(tokens.rows, cos, sin, positions, interleaved), tokens.offsets)


@forward_only
@replayed
def attend_with_cache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    cos: Tensor | None,
    sin: Tensor | None,
    cache_seqlens: Tensor | int | None,
    cache_batch_idx: Tensor | None,
    cache_leftpad: Tensor | None,
    block_table: Tensor | None,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k_new: Tensor | None,
    rotary_seqlens: Tensor | None,
    slopes: Tensor | None,
    sinks: Tensor | None,
    out: Tensor | None,
    longest: int,
    interleaved: bool,
    *options: Any,
) -> Results:
    """For `k` and `v` that come together, as do `cos` and `sin`, which need them."""
    scoring, queries = Scoring(*options), _tokens_of("q", q, "cu_seqlens_q", cu_seqlens_q)
    batch = queries.offsets.shape[0] - 1
    check_axes("k_cache", k_cache, BATCH_AXES)
    check_axes("v_cache", v_cache, BATCH_AXES)
    check_operands(q, k_cache, v_cache, "k_cache", "v_cache")
    check_slopes(slopes, batch, q.shape[-2])
    rows = out
    if out is not None and cu_seqlens_q is None:
        rows = view_as_tokens("out", out, (*q.shape[:3], v_cache.shape[-1]))
    cache = _open_cache(q, k_cache, v_cache, batch, block_table, cache_batch_idx)
    ends = lengths = _read_lengths(cache_seqlens, cache)
    room = f"the {cache.capacity} tokens of a row of '{'k_cache' if block_table is None else 'block_table'}'"
    if k is not None or block_table is None:  # Otherwise the runtime checks them.
        check_entries("cache_seqlens", lengths, cache.capacity, room)
    if cache_leftpad is not None:
        cache_leftpad = check_list("cache_leftpad", cache_leftpad, q, batch)
        check_entries("cache_leftpad", cache_leftpad, lengths, "the same entry of 'cache_seqlens'")

    if k is not None and v is not None:
        keys, values = _read_new_tokens(k, v, cu_seqlens_k_new, k_cache, v_cache, batch)
        ends = lengths + keys.offsets.diff()
        check_entries("cache_seqlens", ends, cache.capacity, f"{room}, with the new tokens")
        if cos is not None and sin is not None:
            check_angles(cos, sin, q)
            firsts = (
                lengths if rotary_seqlens is None else check_list("rotary_seqlens", rotary_seqlens, q, batch)
            )
            keys = _rotate_tokens(keys, firsts, True, cos, sin, interleaved)
            queries = _rotate_tokens(queries, firsts, scoring.is_positional, cos, sin, interleaved)
        cache.write(conform(keys.rows), conform(values), *keys.locate(lengths))
        for given, written in (k_cache, cache.k), (v_cache, cache.v):
            if written is not given:
                given.copy_(written[..., : given.shape[-1]])

    k_pool, v_pool, index = cache.index(queries.offsets, cache_leftpad, ends, slopes)
    longest = q.shape[1] if cu_seqlens_q is None else longest
    try:
        rows, lse = attend_tokens(
            queries.rows, k_pool, v_pool, v_cache.shape[-1], longest, scoring, rows, sinks=sinks, **index
        )
    except ArgumentError as error:
        raise renamed(error, k="k_cache", v="v_cache", kv_len="cache_seqlens") from None
    if cu_seqlens_q is not None:
        return rows, lse.t()
    rows, lse = unflatten_results((rows, lse), batch, q.shape[1])
    return rows if out is None else out, lse
