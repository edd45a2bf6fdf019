"""Launches and tunes the Triton split-KV peer."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
import triton

from mlac.bench.inputs import Tensors, make_input_sets
from mlac.bench.reference import Attention
from mlac.bench.timing import Graph

from .cases import Case
from .results import Outcome
from .triton_kernels import attend_split, merge_splits
from .triton_settings import Settings, candidates
from .workload import Workload

_MERGE_ELEMENTS = 8192
"""Of the partial results, for each program of the merge."""
_FINALISTS = 5


class SplitKV:
    """With `compile_only`, a call compiles its kernels and launches nothing."""

    def __init__(self, case: Case, settings: Settings, compile_only: bool = False) -> None:
        self._case, self._settings, self._compile_only = case, settings, compile_only
        parts = case.batch * case.kernel.heads * settings.splits
        self._partials = (
            torch.empty(parts, case.kernel.latent_dim, device="cuda"),
            torch.empty(parts, device="cuda"),
        )

    def __call__(self, tensors: Tensors) -> Attention:
        result = Attention(tensors["out"], tensors["lse"])
        self._attend(tensors, result)
        if self._settings.splits > 1:
            self._merge(result)
        return result

    def _attend(self, tensors: Tensors, result: Attention) -> None:
        kernel, settings = self._case.kernel, self._settings
        self._launch(
            attend_split,
            (settings.splits, self._case.batch),
            *map(tensors.get, ("q", "kv", "kv_indptr", "sm_scale", "kv_scale")),
            *result,
            *self._partials,
            HEADS=kernel.heads,
            LATENT=kernel.latent_dim,
            ROPE=kernel.rope_dim,
            TILE=settings.tile,
            TRANSPOSED=settings.transposed,
            WIDENED=settings.widened,
            num_warps=settings.warps,
            num_stages=settings.stages,
        )

    def _merge(self, result: Attention) -> None:
        latent, splits = self._case.kernel.latent_dim, self._settings.splits
        max_splits = triton.next_power_of_2(splits)
        channels = min(_MERGE_ELEMENTS // max_splits, latent)
        self._launch(
            merge_splits,
            (self._case.batch * self._case.kernel.heads, latent // channels),
            *self._partials,
            *result,
            splits,
            LATENT=latent,
            MAX_SPLITS=max_splits,
            CHANNELS=channels,
            launch_pdl=True,
        )

    def _launch(self, function: Any, grid: tuple[int, int], *arguments: Any, **options: Any) -> None:
        function.run(*arguments, grid=grid, warmup=self._compile_only, **options)


def compile_ahead(jobs: Iterable[tuple[Case, Settings]]) -> None:
    """Compiles on every core what would otherwise be compiled launch by launch."""
    samples: dict[str, Tensors] = {}
    with ThreadPoolExecutor() as pool, triton.AsyncCompileMode(pool):
        for case, settings in jobs:
            tiny = replace(case, kv_lens=(1,), q_lens=(1,))
            if case.kv_format not in samples:
                samples[case.kv_format] = make_input_sets(tiny, "cuda", cold_bytes=0)[0]
            SplitKV(tiny, settings, compile_only=True)(samples[case.kv_format])


def measure_triton(settings: Settings, workload: Workload) -> Outcome:
    precision = "fast" if workload.case.kv_format == "fp8" else "accurate"
    return workload.measure(SplitKV(workload.case, settings), precision)


def tuning_candidates(case: Case) -> list[Settings]:
    return list(candidates(case, torch.cuda.get_device_properties().multi_processor_count))


def tune(workload: Workload) -> Settings:
    """Ranks every candidate by a short timing, then measures the first few in full."""
    rough: dict[Settings, float] = {}
    for settings in tuning_candidates(workload.case):
        with suppress(triton.OutOfResources):
            call = SplitKV(workload.case, settings)
            call(workload.sets[0])
            rough[settings] = Graph(call, workload.sets, min_calls=2).microseconds(replays=3, rest_seconds=0)
    finalists = sorted(rough, key=rough.__getitem__)[:_FINALISTS]
    return min(finalists, key=lambda settings: measure_triton(settings, workload).microseconds or torch.inf)
