"""Small MLA decode problems for other people's kernels, with one-token pages."""

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from simdevice import Array

HEADS, LATENT, WIDTH = 16, 512, 576
SM_SCALE = 1 / 24
FP8, FNUZ, BF16 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.bfloat16


def is_fp8(dtype: Any) -> bool:
    return dtype in (FP8, FNUZ)


@dataclass
class DecodeProblem:
    q: Array
    kv: Array
    indptr: Array
    pages: Array

    @property
    def batch(self) -> int:
        return len(self.q)

    def solve(self, q_scale: float = 1.0, kv_scale: float = 1.0) -> Array:
        """Attention in float64."""
        rows = []
        for request, q in enumerate(self.q.astype(np.float64)):
            pages = self.pages[self.indptr[request] : self.indptr[request + 1]]
            keys = self.kv[pages].astype(np.float64) * kv_scale
            rows.append(attend(q * (q_scale * SM_SCALE), keys, keys[:, :LATENT]))
        return np.stack(rows)


def attend(q: Array, k: Array, v: Array, visible: Array | bool = True) -> Array:
    """Each is [..., token, width], and `q` is already scaled."""
    scores = np.where(visible, q @ k.swapaxes(-1, -2), -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights @ v / weights.sum(axis=-1, keepdims=True))


def gaussian(rng: np.random.Generator, shape: tuple[int, ...], dtype: Any) -> Array:
    """A read-only array. A large one repeats its rows, which keeps it quick to make."""
    rows = min(math.prod(shape[:-1]), 4099)
    array = np.resize(rng.standard_normal((rows, shape[-1])).astype(dtype), shape)
    array.flags.writeable = False
    return array


def make_decode_problem(
    dtype: Any, lengths: list[int], *, heads: int = HEADS, shuffled: bool = True
) -> DecodeProblem:
    rng = np.random.default_rng(sum(lengths))
    tokens = sum(lengths)
    return DecodeProblem(
        kv=gaussian(rng, (tokens, WIDTH), dtype),
        q=gaussian(rng, (len(lengths), heads, WIDTH), dtype),
        indptr=np.cumsum([0, *lengths], dtype=np.int32),
        pages=(rng.permutation(tokens) if shuffled else np.arange(tokens)).astype(np.int32),
    )


def merge_splits(partial: Array, lse: Array) -> Array:
    """Combines [split, head, latent] by the [split, head] natural-log sums of exponentials."""
    weights = np.exp(lse.astype(np.float64) - lse.max(axis=0))
    return np.asarray(np.einsum("sh,shd->hd", weights / weights.sum(axis=0), partial))


def relative_error(found: Array, expected: Array) -> float:
    return float(np.linalg.norm(found.astype(np.float64) - expected) / np.linalg.norm(expected))
