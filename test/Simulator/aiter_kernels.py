"""Launches three of AITER's published MLA decode kernels (ROCm/aiter e4048607, hsa/gfx950/mla).

The objects are not part of this project. Each kernel leaves partial results, merged here on the host.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from decode_problem import BF16, FP8, HEADS, LATENT, SM_SCALE, WIDTH, DecodeProblem, merge_splits
from simdevice import Argument, Array, Device, poisoned

Q_SCALE, KV_SCALE = 0.75, 1.25
COMPUTE_UNITS = 256
NULL = np.uint64(0)


@dataclass(frozen=True)
class AiterKernel:
    file: str
    dtype: Any
    tile: int
    persistent: bool = False

    def solve(self, problem: DecodeProblem) -> Array:
        return problem.solve(Q_SCALE, KV_SCALE) if self.dtype is FP8 else problem.solve()

    def run(self, device: Device, folder: Path, problem: DecodeProblem, splits: int) -> Array:
        """Returns [request, head, latent]. Every request needs at least `splits` tiles."""
        image = (folder / self.file).read_bytes()
        partial = poisoned((problem.batch, splits, HEADS, LATENT), np.float32)
        lse = poisoned((problem.batch, splits, HEADS), np.float32)
        # With one split the fp8 kernels write the final result instead.
        final = poisoned((problem.batch, HEADS, LATENT), BF16)
        is_final = splits == 1 and self.dtype is FP8
        grid: tuple[int, ...]
        if self.persistent:
            arguments = _arguments(
                problem, splits, partial, lse, _plan(device, problem, splits, self.tile), final
            )
            grid = (COMPUTE_UNITS,)
        else:
            first_splits = np.arange(problem.batch + 1, dtype=np.int32) * splits
            arguments = _arguments(problem, splits, final if is_final else partial, lse, first_splits, NULL)
            grid = (1, problem.batch, splits)
        device.launch(image, arguments, grid=grid, block=256, slot=16)
        return final if is_final else np.stack(list(map(merge_splits, partial, lse)))


KERNELS = {
    "fp8": AiterKernel("mla_a8w8_qh16_qseqlen1_gqaratio16.co", FP8, 128),
    "fp8-persistent": AiterKernel("mla_a8w8_qh16_qseqlen1_gqaratio16_ps.co", FP8, 128, persistent=True),
    "bf16": AiterKernel("mla_dec_stage1_bf16_a16w16_subQ16_mqa16.co", BF16, 64),
}


def _arguments(
    problem: DecodeProblem, splits: int, result: Array, lse: Array, work: Array, final: Argument
) -> list[Argument]:
    """One for each 16-byte slot."""
    row_bytes = WIDTH * problem.kv.itemsize
    tensors = [
        result,
        lse,
        problem.q,
        problem.kv,
        problem.indptr,
        problem.pages,
        np.ones(problem.batch, np.int32),
    ]
    sizes = [np.uint32(size) for size in (HEADS, splits, HEADS * row_bytes, row_bytes, 0)]
    first_queries = np.arange(problem.batch + 1, dtype=np.int32)
    scales = [np.array([scale], np.float32) for scale in (Q_SCALE, KV_SCALE)]
    return [*tensors, np.float32(SM_SCALE), *sizes, first_queries, work, final, *scales, *[NULL] * 6]


def _plan(device: Device, problem: DecodeProblem, splits: int, tile: int) -> Array:
    """The persistent kernel's work: pointers to each workgroup's range of items, and to the items."""
    rows = []
    for request in range(problem.batch):
        start, end = problem.indptr[request : request + 2]
        tiles = -(-(end - start) // tile)
        cuts = [min(start + tiles * split // splits * tile, end) for split in range(splits + 1)]
        for split in range(splits):
            slot = -1 if splits == 1 else request * splits + split
            first, last = cuts[split : split + 2]
            rows.append([request, slot, request, request + 1, first, last, end - last, 0])
    items = np.array(rows, np.int32)
    each = -(-len(rows) // COMPUTE_UNITS)
    ranges = np.minimum(np.arange(COMPUTE_UNITS + 1) * each, len(rows)).astype(np.int32)
    device.register("work ranges", ranges)
    device.register("work items", items)
    return np.array([ranges.ctypes.data, items.ctypes.data], np.uint64)
