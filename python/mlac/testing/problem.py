"""Seeded random inputs for any kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from .formats import E4M3_MAX, MX_BLOCK, Array, Tensors, encode_rows, to_fp8
from .kernel import Kernel
from .reference import attend, slots_of

SCORES = {
    "gaussian": "unit Gaussian queries and keys, so scores of about unit variance",
    "peaked": "the same at DeepSeek V3's softmax scale: a few tokens take most of the weight",
    "blocky": "each block of 32 channels has a magnitude of its own",
    "ascending": "scores climb along the request, so the running maximum never settles",
    "descending": "scores fall along the request, so late tiles and splits hardly count",
    "negative": "every score is far below zero",
    "outlier": "one token without a value outweighs each of the others 10,000 times",
}
"""The distributions of scores that `make_problem` offers."""

# In these, the queries' last block is zero but for its last channel, which holds _LEVER. That channel
# of a key then moves the token's score by a chosen amount.
_STEERED = ("ascending", "descending", "negative", "outlier")
_LEVER = 32.0

_DEEPSEEK_SM_SCALE = 0.1352
_KV_FP8_SCALE = 0.0573  # no power of two, so that dropping or rounding it shows


@dataclass(frozen=True, eq=False)
class Problem:
    kernel: Kernel
    tensors: Tensors

    @cached_property
    def expected(self) -> Tensors:
        return attend(self.kernel, self.tensors)

    def with_tensors(self, **tensors: Array) -> "Problem":
        return Problem(self.kernel, self.tensors | tensors)


@dataclass
class _Placement:
    """Which slots of a pool each request owns, and the tensors that say so."""

    pool_shape: tuple[int, ...]
    slots: list[Array]
    tensors: Tensors


def _offsets(counts: Sequence[int], start: int = 0) -> Array:
    return np.cumsum([start, *counts], dtype=np.int32)


def _table(rows: Sequence[Array]) -> Array:
    """Pads the rows with -1, every one by at least an entry."""
    table = np.full((len(rows), max(map(len, rows), default=0) + 1), -1, np.int32)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table


def _place_ragged(kv_lens: Sequence[int]) -> _Placement:
    margin = 5
    offsets = _offsets(kv_lens, start=margin)
    slots = [start + np.arange(length) for start, length in zip(offsets[:-1], kv_lens, strict=True)]
    return _Placement((int(offsets[-1]) + margin,), slots, {"kv_indptr": offsets})


def _draw_pages(rng: Generator, counts: Sequence[int], shared: int) -> tuple[list[Array], int]:
    """Scattered pages for each request, and the pool's size. Page 0 and two others stay unowned."""
    own_counts = [max(count - shared, 0) for count in counts]
    pool_pages = shared + sum(own_counts) + 3
    common, *own, _ = np.split(rng.permutation(np.arange(1, pool_pages)), _offsets(own_counts, shared))
    return [np.append(common[:count], rest) for count, rest in zip(counts, own, strict=True)], pool_pages


def _sparse_indices(rng: Generator, slots: list[Array], q_lens: Sequence[int]) -> Array:
    """A request's first query token selects all of it, and later ones about half."""
    rows = [
        owned[rng.random(len(owned)) < (0.5 if token else 1)]
        for owned, count in zip(slots, q_lens, strict=True)
        for token in range(count)
    ]
    gaps = np.full((len(rows), 40), -1, np.int32)
    return rng.permuted(np.hstack([_table(rows), gaps]), axis=1)


def _place_pages(
    rng: Generator, kernel: Kernel, kv_lens: Sequence[int], q_lens: Sequence[int], shared: int
) -> _Placement:
    size = kernel.page_size
    counts = [(length + size - 1) // size for length in kv_lens]
    pages, pool_pages = _draw_pages(rng, counts, shared)
    slots = [slots_of(owned, size, length) for owned, length in zip(pages, kv_lens, strict=True)]
    if kernel.layout == "paged":
        last = [length - max(count - 1, 0) * size for length, count in zip(kv_lens, counts, strict=True)]
        tensors = {
            "kv_indptr": _offsets(counts),
            "kv_indices": np.concatenate([*pages, np.full(3, -1)]).astype(np.int32),
            "kv_last_page_len": np.array(last, np.int32),
        }
    elif kernel.layout == "block-table":
        tensors = {"block_table": _table(pages), "kv_len": np.array(kv_lens, np.int32)}
    else:
        tensors = {"indices": _sparse_indices(rng, slots, q_lens)}
    return _Placement((pool_pages, size), slots, tensors)


def _draw_rows(rng: Generator, count: int, width: int, scores: str) -> Array:
    rows = rng.standard_normal((count, width // MX_BLOCK, MX_BLOCK), np.float32)
    if scores == "blocky":
        rows *= 2 ** rng.uniform(-3, 1, (count, width // MX_BLOCK, 1))
    return rows.reshape(count, width)


def _draw_keys(rng: Generator, kernel: Kernel, count: int, scores: str) -> Array:
    keys = _draw_rows(rng, count, kernel.key_dim, scores)
    one_nat = kernel.key_dim**0.5 / _LEVER
    if scores in ("ascending", "descending"):
        keys[:, -1] = np.linspace(-18, 18, count) * (one_nat if scores == "ascending" else -one_nat)
    elif scores == "negative":
        # One-byte formats share a scale between this channel and the others, which limits its range.
        keys[:, -1] = one_nat * (-3000 if kernel.kv_format in ("bf16", "fp16") else -20)
    elif scores == "outlier" and count:
        outlier = rng.integers(count)
        keys[:, -1] = keys[outlier] = 0
        keys[outlier, -1] = one_nat * np.log(10_000)
    return keys


def _make_cache(
    rng: Generator, kernel: Kernel, placement: _Placement, scores: str, scale_padding: int
) -> Tensors:
    cache = {}
    for name, sample in encode_rows(kernel.kv_format, np.zeros((1, kernel.key_dim), np.float32)).items():
        row_bytes = sample.nbytes + (scale_padding if name == "kv_scale" else 0)
        cache[name] = np.full((*placement.pool_shape, row_bytes), 0xFF, np.uint8).view(sample.dtype)
    for slots in placement.slots:
        keys = _draw_keys(rng, kernel, len(slots), scores)
        for name, stored in encode_rows(kernel.kv_format, keys, _KV_FP8_SCALE).items():
            cache[name].reshape(-1, cache[name].shape[-1])[slots, : stored.shape[1]] = stored
    if kernel.kv_format == "fp8":
        cache["kv_scale"] = np.array(_KV_FP8_SCALE, np.float32)
    return cache


def _make_queries(rng: Generator, kernel: Kernel, tokens: int, scores: str, q_gain: float) -> Tensors:
    q = _draw_rows(rng, tokens * kernel.heads, kernel.key_dim, scores)
    if scores in _STEERED:
        q[:, -MX_BLOCK:] = [0] * (MX_BLOCK - 1) + [_LEVER]
    q = q_gain * q.reshape(tokens, kernel.heads, kernel.key_dim)
    sm_scale = _DEEPSEEK_SM_SCALE if scores == "peaked" else kernel.key_dim**-0.5
    tensors = {"sm_scale": np.array(sm_scale / q_gain, np.float32)}
    if kernel.q_format == "fp8":
        scale = np.array(np.abs(q).max(initial=q_gain) / E4M3_MAX, np.float32)
        return tensors | {"q": to_fp8(q, scale), "q_scale": scale}
    return tensors | {"q": q.astype(kernel.out_dtype)}


def make_problem(
    kernel: Kernel,
    kv_lens: Sequence[int],
    q_lens: Sequence[int] | None = None,
    *,
    scores: str = "blocky",
    seed: int = 0,
    q_gain: float = 1.0,
    scale_padding: int = 0,
    shared_pages: int = 0,
) -> Problem:
    """A batch with one request for each of `kv_lens`.

    Every byte of the cache that no request owns is 0xFF, which is NaN in each format, and every
    unused entry of a table is -1.

    Args:
        q_lens: the query tokens of each request; one each by default.
        scores: a key of `SCORES`.
        q_gain: multiplies `q` and divides `sm_scale`, which leaves the answer alone.
        scale_padding: unused bytes after each row of MXFP4 scales.
        shared_pages: how many leading pages all requests have in common.
    """
    q_lens = [1] * len(kv_lens) if q_lens is None else q_lens
    if len(q_lens) != len(kv_lens):
        raise ValueError(f"q_lens: expected {len(kv_lens)} lengths, found {len(q_lens)}")
    if scores not in SCORES:
        raise ValueError(f"scores: expected one of {list(SCORES)}, found {scores!r}")
    if shared_pages and kernel.layout == "ragged":
        raise ValueError("shared_pages: the ragged layout has no pages")

    rng = np.random.default_rng(seed)
    if kernel.layout == "ragged":
        placement = _place_ragged(kv_lens)
    else:
        placement = _place_pages(rng, kernel, kv_lens, q_lens, shared_pages)
    tensors = placement.tensors | _make_queries(rng, kernel, sum(q_lens), scores, q_gain)
    tensors |= _make_cache(rng, kernel, placement, scores, scale_padding)
    if kernel.layout != "sparse":
        tensors["qo_indptr"] = _offsets(q_lens)
    if kernel.alibi:
        tensors["alibi_slopes"] = np.geomspace(0.5, 0.002, kernel.heads, dtype=np.float32)
    if kernel.sinks:
        tensors["sinks"] = rng.normal(4, 2, kernel.heads).astype(np.float32)
    return Problem(kernel, tensors)
