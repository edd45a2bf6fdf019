"""Checks variants of attention against eager FlexAttention, and times them beside its compiled form.

Run it as `python -m bench.h100.flex`.
"""

import argparse
import contextlib
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import geometric_mean
from threading import Barrier, Lock, Semaphore
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._inductor.exc import InductorError
from torch.nn.attention import flex_attention as theirs

import mlac
from mlac.bench.timing import Graph, leave_default_stream
from mlac.compat.flex_attention import flex_attention
from mlac.testing.variants import VARIANTS, Sizes, causal, eager_flex_attention, worst_row

HEADS, HEAD_DIM, ROW_BOUND = 16, 128, 0.01
SHAPES = {"4x4k": (4, 4096), "1x16k": (1, 16384), "3x2500": (3, 2500)}
"""No schedule is chosen by the last, and it is in no mean."""
MAKERS = VARIANTS | {"causal": causal}
SETTINGS: list[dict[str, Any]] = [
    {},
    {"BLOCK_M": 128, "BLOCK_N": 128, "num_stages": 3, "num_warps": 8},
    {"BLOCK_M": 64, "BLOCK_N": 64, "num_stages": 3, "num_warps": 4},
    {"BLOCK_M": 128, "BLOCK_N": 64, "num_stages": 3, "num_warps": 8, "USE_TMA": True},
]
"""Of compiled FlexAttention. The first is its default, and the fastest counts."""


class Case:
    def __init__(self, variant: str, shape: str) -> None:
        batch, length = SHAPES[shape]
        sizes = Sizes(batch, HEADS, length, torch.device("cuda"))
        self.mods = MAKERS[variant](sizes)
        self.block_mask = self.mods.block_mask(sizes)
        torch.manual_seed(0)
        self.tensors = [torch.randn(batch, HEADS, length, HEAD_DIM, device="cuda").bfloat16() for _ in "qkv"]

    def call(self, function: Callable[..., Any], options: dict[str, Any]) -> Tensor:
        out: Tensor = function(*self.tensors, self.mods.score_mod, self.block_mask, kernel_options=options)
        return out

    def expected(self) -> Tensor:
        """A head at a time, since eager attention holds all its scores."""
        mod, first, parts = self.mods.score_mod, torch.zeros((), dtype=torch.int64, device="cuda"), []
        shifted = mod and (lambda score, b, h, q, kv: mod(score, b, h + first, q, kv))
        for q, k, v in zip(*(x.split(1, 1) for x in self.tensors), strict=True):
            parts.append(eager_flex_attention(q, k, v, shifted, self.block_mask)[0])
            first += 1
        return torch.cat(parts, 1)


class Row(NamedTuple):
    variant: str
    shape: str
    ours: list[float]
    theirs: list[float]
    error: float
    built_in: float


def microseconds(call: Callable[[], object]) -> float:
    call()
    return Graph(lambda _: call(), [{}], min_calls=4).microseconds()


def seconds_to_first_result(case: Case) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    case.call(flex_attention, {})
    torch.cuda.synchronize()
    return time.perf_counter() - start


class Turns(NamedTuple):
    """The cases compile side by side, each in a process. Then they take turns on the GPU."""

    memory: Semaphore
    compiled: Barrier
    gpu: Lock


def compile_theirs(case: Case, settings: list[dict[str, Any]]) -> list[Callable[[], Tensor]]:
    """Leaves out a setting whose tiles do not fit."""
    compiled = torch.compile(theirs.flex_attention, dynamic=False, fullgraph=True)
    calls: list[Callable[[], Tensor]] = []
    for options in settings:
        with contextlib.suppress(*[InductorError] if options else []):
            case.call(compiled, options)
            calls.append(partial(case.call, compiled, options))
    return calls


def measure(
    variant: str, shape: str, schedules: list[str], settings: list[dict[str, Any]], turns: Turns
) -> Row:
    try:
        leave_default_stream()
        with turns.memory:
            case = Case(variant, shape)
            torch.cuda.empty_cache()
        calls = [partial(case.call, flex_attention, {"schedule": schedule}) for schedule in schedules]
        results = [call() for call in calls]
        with turns.memory:
            error = worst_row(torch.stack(results), case.expected())
            del results
            torch.cuda.empty_cache()
        others = compile_theirs(case, settings)
    finally:
        turns.compiled.wait()
    with turns.gpu:
        our_times, their_times = ([microseconds(call) for call in each] for each in (calls, others))
        built_in = built_in_causal(case) if variant == "causal" else 0
        row = Row(variant, shape, our_times, their_times, error, built_in)
        report(row)
        torch.cuda.empty_cache()
    return row


def built_in_causal(case: Case) -> float:
    """On the same values, in the layout that it takes without a copy."""
    q, k, v = (x.transpose(1, 2).flatten(0, 1).contiguous() for x in case.tensors)
    offsets = torch.arange(0, len(q) + 1, case.tensors[0].shape[2], dtype=torch.int32, device="cuda")
    return microseconds(lambda: mlac.attention(q, k, v, HEAD_DIM**-0.5, kv_indptr=offsets))


def report(row: Row) -> None:
    ours, others = (", ".join(f"{each:.0f}" for each in times) for times in (row.ours, row.theirs))
    ratio = f"{min(row.theirs) / min(row.ours):.2f}" if row.theirs else ""
    print(f"| {row.variant} | {row.shape} | {ours} | {others} | {ratio} | {row.error:.2%} |", flush=True)


def run(variants: list[str], shapes: list[str], schedules: list[str], settings: list[dict[str, Any]]) -> bool:
    print(torch.cuda.get_device_name())
    for variant in variants:
        print(f"{variant}: first result after {seconds_to_first_result(Case(variant, shapes[0])):.2f} s")
    cases = [(variant, shape) for variant in variants for shape in shapes]
    torch.cuda.empty_cache()
    print(
        "\n| Variant | Shape | mlac, us | FlexAttention, us | Speed-up | Worst row |",
        "|---" * 6 + "|",
        sep="\n",
    )
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(cases), context) as pool:
        turns = Turns(manager.Semaphore(5), manager.Barrier(len(cases)), manager.Lock())
        jobs = [pool.submit(measure, *case, schedules, settings, turns) for case in cases]
        rows = [job.result() for job in jobs]
    counted = [row for row in rows if row.variant in VARIANTS and row.shape != "3x2500" and row.theirs]
    if ratios := [min(row.theirs) / min(row.ours) for row in counted]:
        print(f"\nGeometric mean {geometric_mean(ratios):.2f}, at worst {min(ratios):.2f}")
    for row in rows:
        if row.built_in:
            ratio = min(row.ours) / row.built_in
            print(f"{row.shape}: a causal mask_mod takes {ratio:.3f} times the built-in")
    return all(row.error <= ROW_BOUND for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", nargs="+", choices=MAKERS, default=list(MAKERS))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--schedule", action="append", help="may be repeated; '' is the compiler's choice")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as empty:
        os.environ.update(MLAC_CACHE_DIR=empty, TORCHINDUCTOR_COMPILE_THREADS="1")
        return not run(
            options.variants, options.shapes, options.schedule or [""], [] if options.no_peers else SETTINGS
        )


if __name__ == "__main__":
    sys.exit(main())
