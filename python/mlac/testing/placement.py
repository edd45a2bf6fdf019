"""Where the requests of a problem lie in their pool."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .formats import Array, Tensors
from .kernel import Kernel
from .reference import slots_of


@dataclass
class Placement:
    """Which slots of a pool each request owns, and the tensors that say so."""

    pool_shape: tuple[int, ...]
    slots: list[Array]
    tensors: Tensors


def offsets_of(counts: Sequence[int], start: int = 0) -> Array:
    return np.cumsum([start, *counts], dtype=np.int32)


def _table(rows: Sequence[Array]) -> Array:
    """Pads the rows with -1, every one by at least an entry."""
    table = np.full((len(rows), max(map(len, rows), default=0) + 1), -1, np.int32)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table


def place_ragged(kv_lens: Sequence[int]) -> Placement:
    margin = 5
    offsets = offsets_of(kv_lens, start=margin)
    slots = [start + np.arange(length) for start, length in zip(offsets[:-1], kv_lens, strict=True)]
    return Placement((int(offsets[-1]) + margin,), slots, {"kv_indptr": offsets})


def _draw_pages(rng: Generator, counts: Sequence[int], shared: int) -> tuple[list[Array], int]:
    """Scattered pages for each request, and the pool's size. Page 0 and two others stay unowned."""
    own_counts = [max(count - shared, 0) for count in counts]
    pool_pages = shared + sum(own_counts) + 3
    common, *own, _ = np.split(rng.permutation(np.arange(1, pool_pages)), offsets_of(own_counts, shared))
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


def place_pages(
    rng: Generator, kernel: Kernel, kv_lens: Sequence[int], q_lens: Sequence[int], shared: int
) -> Placement:
    size = kernel.page_size
    counts = [(length + size - 1) // size for length in kv_lens]
    pages, pool_pages = _draw_pages(rng, counts, shared)
    slots = [slots_of(owned, size, length) for owned, length in zip(pages, kv_lens, strict=True)]
    if kernel.layout == "paged":
        last = [length - max(count - 1, 0) * size for length, count in zip(kv_lens, counts, strict=True)]
        tensors = {
            "kv_indptr": offsets_of(counts),
            "kv_indices": np.concatenate([*pages, np.full(3, -1)]).astype(np.int32),
            "kv_last_page_len": np.array(last, np.int32),
        }
    elif kernel.layout == "block-table":
        tensors = {"block_table": _table(pages), "kv_len": np.array(kv_lens, np.int32)}
    else:
        tensors = {"indices": _sparse_indices(rng, slots, q_lens)}
    return Placement((pool_pages, size), slots, tensors)
