"""Batches that are quick to make at any size: one request, many times over."""

from typing import NamedTuple

import numpy as np

from ..testing import Kernel, Tensors, make_problem
from ..testing.formats import Array


class Shape(NamedTuple):
    batch: int
    tokens: int

    def __str__(self) -> str:
        return f"{self.batch}x{self.tokens}"


BENCHMARK_SHAPES = [Shape(batch, tokens) for batch in (4, 32, 64, 256) for tokens in (1024, 8192)]


def make_batch(kernel: Kernel, shape: Shape) -> Tensors:
    """Each request has the same values, in rows of the cache that are its own."""
    one = make_problem(kernel, [shape.tokens], [kernel.max_q_len], scores="gaussian").tensors
    owned = slice(*one["kv_indptr"]) if kernel.layout == "ragged" else slice(None)

    def repeat(name: str, tensor: Array) -> Array:
        if name in ("kv", "kv_scale") and tensor.ndim:
            return np.concatenate([tensor[owned]] * shape.batch)
        if name in ("kv_indptr", "qo_indptr"):
            return np.asarray(np.arange(shape.batch + 1) * int(tensor[1] - tensor[0]), tensor.dtype)
        if name in ("kv_indices", "block_table", "indices"):
            pages = tensor[tensor >= 0] if name == "kv_indices" else tensor
            pool = len(one["kv"]) * (kernel.page_size if name == "indices" else 1)
            return np.concatenate([pages + (pages >= 0) * np.int32(n * pool) for n in range(shape.batch)])
        return (
            np.concatenate([tensor] * shape.batch) if name in ("q", "kv_len", "kv_last_page_len") else tensor
        )

    return {name: repeat(name, tensor) for name, tensor in one.items()}


def cache_bytes(tensors: Tensors) -> int:
    return sum(tensors[name].nbytes for name in ("kv", "kv_scale") if name in tensors)
