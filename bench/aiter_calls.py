"""Modelled times of whole calls of AITER's kernels, for benchmarks to set beside ours.

A call includes a second launch wherever AITER makes one. Its planning and merging kernels are not among
its published objects, so planning is free here, and a Triton kernel stands in for the merge.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "test" / "Simulator"))

from aiter_gqa import GQA_KERNELS, GqaKernel
from aiter_mla import MLA_KERNELS, MlaKernel, balance
from aiter_objects import COMPUTE_UNITS
from aiter_prefill import PREFILL_KERNELS, PrefillKernel
from decode_problem import HEADS, make_decode_problem
from simdevice import CHECKS, TARGETS, Array, Device
from triton_cases import time_merge

__all__ = ["GQA_KERNELS", "MLA_KERNELS", "PREFILL_KERNELS", "TARGETS", "Aiter", "Call", "MlaKernel"]


@dataclass(frozen=True)
class Call:
    launch: Any
    """The attention kernel's entry in the simulator's report."""
    second_launch_us: float = 0

    @property
    def microseconds(self) -> float:
        return float(self.launch["modelled"]["microseconds"]) + self.second_launch_us


@dataclass(frozen=True)
class Aiter:
    folder: Path
    """A copy of hsa/, or of the target's folder in it."""
    target: str = "gfx950"
    sample_from: int = 0
    """As for `mla-run --sample`. Give our kernels the same."""
    model: Mapping[str, float] = field(default_factory=dict)

    @property
    def compute_units(self) -> int:
        return COMPUTE_UNITS[self.target]

    def prefill(
        self, kernel: PrefillKernel, batch: int, heads: int, kv_heads: int, tokens: int, *, causal: bool
    ) -> Call:
        problem = kernel.make_problem(batch, heads, kv_heads, tokens, tokens, causal=causal)
        return Call(self._launch(lambda device: kernel.run(device, self.folder, problem)))

    def gqa_decode(self, kernel: GqaKernel, kv_heads: int, lengths: list[int]) -> Call:
        problem = kernel.make_problem(kv_heads, lengths)
        return Call(self._launch(lambda device: kernel.run(device, self.folder, problem)))

    def mla_decode(
        self, kernel: MlaKernel, lengths: list[int], splits: int, *, shuffled: bool = False
    ) -> Call:
        """Cuts every request into `splits` pieces."""
        problem = make_decode_problem(kernel.dtype, lengths, heads=kernel.heads, shuffled=shuffled)
        launch = self._launch(lambda device: kernel.run(device, self.folder, problem, splits))
        return self._with_merge(kernel, launch, np.full(len(lengths), splits))

    def balanced_mla_decode(self, kernel: MlaKernel, lengths: list[int], workgroups: int) -> Call:
        """Gives that many workgroups of a persistent kernel the same number of tiles."""
        problem = make_decode_problem(kernel.dtype, lengths, heads=kernel.heads, shuffled=False)
        plan = balance(problem, kernel.tile, workgroups, self.compute_units)
        launch = self._launch(lambda device: kernel.run_plan(device, self.folder, problem, plan))
        return self._with_merge(
            kernel, launch, np.bincount([piece.request for work in plan for piece in work])
        )

    def fastest_mla_decode(self, dtype: Any, heads: int, lengths: list[int]) -> tuple[str, Call]:
        """Tries each kernel for the job, with several ways to cut the requests."""
        # With little work, fewer and longer pieces can save more in the merge than they cost.
        workgroups = [self.compute_units >> power for power in range(3 if sum(lengths) < 2**18 else 1)]
        calls = []
        for name, kernel in MLA_KERNELS[self.target].items():
            if (kernel.dtype, kernel.heads) != (dtype, heads):
                continue
            if kernel.persistent:
                calls += [(name, self.balanced_mla_decode(kernel, lengths, count)) for count in workgroups]
            else:
                counts = self.split_counts(kernel, len(lengths), min(lengths))
                calls += [(name, self.mla_decode(kernel, lengths, splits)) for splits in counts]
        return min(calls, key=lambda named: named[1].microseconds)

    def split_counts(self, kernel: MlaKernel, batch: int, length: int) -> list[int]:
        """Those that give from half a workgroup to two for each compute unit, if there are tiles.

        They are powers of two, and the most that give no compute unit a second workgroup.
        """
        tiles = max(length // kernel.tile, 1)
        most = max(min(tiles, 2 * self.compute_units // batch), 1)
        powers = [1 << power for power in range(most.bit_length())][-3:]
        filling = self.compute_units // batch
        return sorted({*powers, filling}) if 1 <= filling <= tiles else powers

    def instructions_a_token(self, kernel: MlaKernel) -> float:
        """Of the main loop: a difference between two lengths leaves out the prologue and the epilogue."""
        fewer, more = 2048, 6144
        short, long = (self.mla_decode(kernel, [length], 1).launch for length in (fewer, more))
        return float(long["wave_instructions"] - short["wave_instructions"]) / (more - fewer)

    def prefill_loop(self, kernel: PrefillKernel) -> tuple[float, float]:
        """Instructions and modelled cycles for each pair of a query and a key, likewise."""
        fewer, more = 1024, 2048
        problems = (kernel.make_problem(1, 1, 1, kernel.rows, keys, causal=False) for keys in (fewer, more))
        short, long = (self._launch(partial(kernel.run, folder=self.folder, problem=it)) for it in problems)
        pairs = kernel.rows * (more - fewer)
        return (
            (long["wave_instructions"] - short["wave_instructions"]) / pairs,
            (long["modelled"]["cycles"] - short["modelled"]["cycles"]) / pairs,
        )

    def _launch(self, run: Callable[[Device], object]) -> Any:
        # A sampled launch leaves most results unwritten, which the host then merges.
        with Device(self.target, strict=False, without=CHECKS) as device, np.errstate(invalid="ignore"):
            device.sample_from(self.sample_from)
            for name, value in self.model.items():
                device.set_model(name, value)
            run(device)
            return device.report()["launches"][0]

    def _with_merge(self, kernel: MlaKernel, launch: Any, pieces: Array) -> Call:
        """`pieces` counts those of each request."""
        merged = pieces[pieces > 1] if kernel.finishes_one_split else pieces
        if len(merged) == 0:  # A persistent kernel is followed by a reduction with nothing to do.
            return Call(launch, launch["modelled"]["parameters"]["launch_us"] if kernel.persistent else 0)
        # The stand-in merges a power of two of pieces. Rounding down favours AITER.
        splits = 1 << int(np.log2(merged.mean()))
        return Call(launch, time_merge(self.target, len(merged) * kernel.heads // HEADS, splits))
