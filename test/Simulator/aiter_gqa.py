"""Launches AITER's published GQA decode kernels (ROCm/aiter e4048607, hsa/*/pa)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from aiter_objects import NULL, read_object
from decode_problem import BF16, FNUZ, FP8, attend, gaussian, is_fp8
from simdevice import Argument, Array, Device, poisoned

WIDTH, PAGE = 128, 16


@dataclass(frozen=True)
class GqaProblem:
    q: Array
    """[request, KV head, head of its group, width]"""
    k: Array
    v: Array
    """Both [page, KV head, token, width]."""
    scales: tuple[Array, Array]
    """Of K and V, for fp8: [page, KV head, token]."""
    pages: Array
    """[request, place]"""
    lengths: Array

    def solve(self) -> Array:
        """Attention in float64."""
        rows = []
        for q, pages, length in zip(self.q, self.pages, self.lengths, strict=True):
            k, v = (
                np.hstack(list(cache[pages].astype(np.float64) * scale[pages, ..., None]))[:, :length]
                for cache, scale in zip((self.k, self.v), self.scales, strict=True)
            )
            rows.append(attend(q.astype(np.float64) * WIDTH**-0.5, k, v))
        return np.stack(rows)


@dataclass(frozen=True)
class GqaKernel:
    file: str
    dtype: Any
    group: int
    """Query heads for each KV head."""

    def make_problem(self, kv_heads: int, lengths: list[int]) -> GqaProblem:
        """Pages are shuffled."""
        rng = np.random.default_rng(sum(lengths))
        counts = [-(-length // PAGE) for length in lengths]
        pages = np.zeros((len(lengths), max(counts)), np.int32)
        pages[np.arange(max(counts)) < np.array(counts)[:, None]] = rng.permutation(sum(counts))
        shape = (sum(counts), kv_heads, PAGE)
        spread = 0.5 if is_fp8(self.dtype) else 0
        k_scale, v_scale = rng.uniform(1 - spread, 1 + spread, (2, *shape)).astype(np.float32)
        return GqaProblem(
            q=gaussian(rng, (len(lengths), kv_heads, self.group, WIDTH), BF16),
            k=gaussian(rng, (*shape, WIDTH), self.dtype),
            v=gaussian(rng, (*shape, WIDTH), self.dtype),
            scales=(k_scale, v_scale),
            pages=pages,
            lengths=np.array(lengths, np.int32),
        )

    def run(self, device: Device, folder: Path, problem: GqaProblem) -> Array:
        batch, kv_heads, _, _ = problem.q.shape
        # The kernels load 16 bytes into a lane: a run of one token for K, and of one column for V.
        run = 16 // problem.k.itemsize
        k = problem.k.reshape(-1, kv_heads, PAGE, WIDTH // run, run).swapaxes(2, 3).copy()
        v = problem.v.reshape(-1, kv_heads, PAGE // run, run, WIDTH).swapaxes(3, 4).copy()
        out = poisoned(problem.q.shape, BF16)
        sizes = [problem.pages.shape[1], kv_heads, problem.q.strides[0], *k.strides[:2], 0, self.group]
        arguments: list[Argument] = [out, problem.q, k, v, problem.pages, problem.lengths, *problem.scales]
        arguments += [np.float32(np.log2(np.e) * WIDTH**-0.5), *map(np.uint32, sizes), NULL]
        image = read_object(folder, device.target, "pa", self.file)
        device.launch(image, arguments, grid=(kv_heads, batch), block=256, slot=16)
        return out


GQA_KERNELS = {
    target: {
        "bf16-8": GqaKernel("pa_bf16_noquant_gqa8_1tg_4w.co", BF16, 8),
        "bf16-16": GqaKernel("pa_bf16_noquant_gqa16_1tg_4w.co", BF16, 16),
        "fp8-8": GqaKernel("pa_bf16_pertokenFp8_gqa8_2tg_4w.co", fp8, 8),
        "fp8-16": GqaKernel("pa_bf16_pertokenFp8_gqa16_2tg_4w.co", fp8, 16),
    }
    for target, fp8 in (("gfx950", FP8), ("gfx942", FNUZ))
}
