"""Launches AITER's published MLA decode kernels (ROCm/aiter e4048607, hsa/*/mla).

The objects are not part of this project. Partial results are merged here, on the host.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from aiter_objects import NULL, read_object
from decode_problem import BF16, FNUZ, FP8, LATENT, SM_SCALE, WIDTH, DecodeProblem, is_fp8, merge_splits
from simdevice import Argument, Array, Device, poisoned

Q_SCALE, KV_SCALE = 0.75, 1.25


class Piece(NamedTuple):
    """A range of the page indices, all of one request."""

    request: int
    start: int
    end: int


Plan = list[list[Piece]]
"""The work of each workgroup of a persistent kernel."""


@dataclass(frozen=True)
class MlaKernel:
    file: str
    dtype: Any
    heads: int
    tile: int

    @property
    def persistent(self) -> bool:
        return self.file.endswith("_ps.co")

    @property
    def finishes_one_split(self) -> bool:
        """Whether a request in one piece gets its final result, and needs no merge."""
        return self.persistent or is_fp8(self.dtype) or self.heads > 16

    def solve(self, problem: DecodeProblem) -> Array:
        return problem.solve(Q_SCALE, KV_SCALE) if is_fp8(self.dtype) else problem.solve()

    def run(self, device: Device, folder: Path, problem: DecodeProblem, splits: int) -> Array:
        """Returns [request, head, latent]. Every request needs at least `splits` tiles."""
        if self.persistent:
            plan = split_evenly(problem, splits, self.tile, device.compute_units)
            return self.run_plan(device, folder, problem, plan)
        partial, lse, final = self._outputs(problem, problem.batch * splits)
        is_final = splits == 1 and self.finishes_one_split
        first_splits = np.arange(problem.batch + 1, dtype=np.int32) * splits
        arguments = self._arguments(problem, splits, final if is_final else partial, lse, first_splits, NULL)
        image = read_object(folder, device.target, "mla", self.file)
        device.launch(image, arguments, grid=(1, problem.batch, splits), block=256, slot=16)
        if is_final:
            return final
        return np.stack([merge_splits(partial[a:b], lse[a:b]) for a, b in pairwise(first_splits)])

    def run_plan(self, device: Device, folder: Path, problem: DecodeProblem, plan: Plan) -> Array:
        """For a persistent kernel."""
        pieces = [piece for work in plan for piece in work]
        requests = np.array([piece.request for piece in pieces])
        counts = np.bincount(requests)
        items = []
        for index, (request, start, end) in enumerate(pieces):
            slot, later_tokens = index if counts[request] > 1 else -1, problem.indptr[request + 1] - end
            items.append([request, slot, request, request + 1, start, end, later_tokens, 0])
        tables = [np.cumsum([0, *map(len, plan)], dtype=np.int32), np.array(items, np.int32)]
        for name, table in zip(("work ranges", "work items"), tables, strict=True):
            device.register(name, table)
        work = np.array([table.ctypes.data for table in tables], np.uint64)
        partial, lse, final = self._outputs(problem, len(pieces))
        arguments = self._arguments(problem, 1, partial, lse, work, final)
        device.launch(
            read_object(folder, device.target, "mla", self.file),
            arguments,
            grid=len(plan),
            block=256,
            slot=16,
        )
        result = final.astype(np.float32)
        for request in np.flatnonzero(counts > 1).tolist():
            result[request] = merge_splits(partial[requests == request], lse[requests == request])
        return result

    def _outputs(self, problem: DecodeProblem, slots: int) -> tuple[Array, Array, Array]:
        return (
            poisoned((slots, self.heads, LATENT), np.float32),
            poisoned((slots, self.heads), np.float32),
            poisoned((problem.batch, self.heads, LATENT), BF16),
        )

    def _arguments(
        self, problem: DecodeProblem, splits: int, result: Array, lse: Array, work: Array, final: Argument
    ) -> list[Argument]:
        """One for each 16-byte slot."""
        row_bytes = WIDTH * problem.kv.itemsize
        last_page_lengths = np.ones(problem.batch, np.int32)
        tensors = [result, lse, problem.q, problem.kv, problem.indptr, problem.pages, last_page_lengths]
        sizes = [np.uint32(size) for size in (self.heads, splits, self.heads * row_bytes, row_bytes, 0)]
        first_queries = np.arange(problem.batch + 1, dtype=np.int32)
        scales = [np.array([scale], np.float32) for scale in (Q_SCALE, KV_SCALE)]
        return [*tensors, np.float32(SM_SCALE), *sizes, first_queries, work, final, *scales, *[NULL] * 6]


_GFX950 = {
    "fp8": MlaKernel("mla_a8w8_qh16_qseqlen1_gqaratio16.co", FP8, 16, 128),
    "fp8-persistent": MlaKernel("mla_a8w8_qh16_qseqlen1_gqaratio16_ps.co", FP8, 16, 128),
    "bf16": MlaKernel("mla_dec_stage1_bf16_a16w16_subQ16_mqa16.co", BF16, 16, 64),
    "bf16-persistent": MlaKernel("mla_a16w16_qh64_qseqlen1_gqaratio64_v3_ps.co", BF16, 16, 32),
    "fp8-64-persistent": MlaKernel("mla_a8w8_qh16_qseqlen4_gqaratio16_v3_ps.co", FP8, 64, 64),
    "bf16-64": MlaKernel("mla_a16w16_qh64_qseqlen1_gqaratio64_v3.co", BF16, 64, 32),
    "bf16-64-persistent": MlaKernel("mla_a16w16_qh64_qseqlen1_gqaratio64_v3_ps.co", BF16, 64, 32),
    "fp8-128": MlaKernel("mla_a8w8_qh128_m32x4_n16x2_msk1.co", FP8, 128, 32),
    "fp8-128-persistent": MlaKernel("mla_a8w8_qh32_qseqlen4_gqaratio32_ps.co", FP8, 128, 64),
    "bf16-128": MlaKernel("mla_dec_stage1_bf16_a16w16_subQ128_mqa128.co", BF16, 128, 16),
    "bf16-128-persistent": MlaKernel("mla_a16w16_qh32_qseqlen4_gqaratio32_ps.co", BF16, 128, 32),
}
_GFX942 = {
    "fp8": MlaKernel("mla_a8w8_qh16_qseqlen1_gqaratio16.co", FNUZ, 16, 64),
    "fp8-persistent": MlaKernel("mla_a8w8_qh16_qseqlen1_gqaratio16_ps.co", FNUZ, 16, 64),
    "bf16": MlaKernel("mla_dec_stage1_bf16_a16w16_subQ16_mqa16.co", BF16, 16, 64),
    "bf16-persistent": MlaKernel("mla_a16w16_qh16_m16x4_n16x1_coex0_mask1_ps.co", BF16, 16, 16),
    "fp8-128": MlaKernel("mla_a8w8_qh128_m32x4_n16x2_msk1.co", FNUZ, 128, 32),
    "fp8-128-persistent": MlaKernel("mla_a8w8_qh128_m32x4_n16x2_msk0_ps.co", FNUZ, 128, 32),
    "bf16-128": MlaKernel("mla_dec_stage1_bf16_a16w16_subQ128_mqa128.co", BF16, 128, 16),
}
MLA_KERNELS = {"gfx950": _GFX950, "gfx942": _GFX942}


def split_evenly(problem: DecodeProblem, splits: int, tile: int, units: int) -> Plan:
    """Cuts every request into as many pieces."""
    pieces = []
    for request, (start, end) in enumerate(pairwise(problem.indptr.tolist())):
        tiles = -(-(end - start) // tile)
        cuts = [min(start + tiles * split // splits * tile, end) for split in range(splits + 1)]
        pieces += [Piece(request, *bounds) for bounds in pairwise(cuts)]
    each = -(-len(pieces) // units)
    return [pieces[unit * each : (unit + 1) * each] for unit in range(units)]


def balance(problem: DecodeProblem, tile: int, workgroups: int, units: int) -> Plan:
    """Gives `workgroups` of the `units` the same number of tiles, and cuts requests where it must."""
    share = -(-int(np.sum(-(-np.diff(problem.indptr) // tile))) // workgroups)
    plan: Plan = [[] for _ in range(units)]
    given = 0
    for request, (start, end) in enumerate(pairwise(problem.indptr.tolist())):
        while start < end:
            tiles = min(share - given % share, -(-(end - start) // tile))
            plan[given // share].append(Piece(request, start, min(start + tiles * tile, end)))
            given += tiles
            start += tiles * tile
    return plan
