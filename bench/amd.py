"""Counted and modelled figures of our kernels for an AMD chip, beside AITER's.

AITER's come from simulator_aiter.py --json. Ours take the same kind of input: one-token pages, and fp8
queries with an fp8 cache.
"""

import argparse
import json
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

from mlac.testing import Kernel, Tools, make_problem
from mlac.tune.workload import BENCHMARK_SHAPES, Shape, cache_bytes, make_batch

COUNTED = [
    Kernel(),
    Kernel(kv_format="fp8", precision="fast"),
    Kernel(kv_format="fp8", precision="fast", layout="paged"),
    Kernel(kv_format="fp8"),
    Kernel(kv_format="mxfp4", precision="fast"),
    Kernel(kv_format="mxfp4"),
]
RIVALS = {
    ("fp8-persistent", "fp8"): Kernel(kv_format="fp8", precision="fast", q_format="fp8", layout="paged"),
    ("bf16",): Kernel(layout="paged"),
}
"""Each of our kernels is held against the fastest of these of AITER's."""
SHORT, LONG = Shape(1, 2048), Shape(1, 6144)
PRODUCTS_A_CYCLE = {"gfx950": 2048, "gfx942": 1024}
"""Of bf16, on one compute unit."""
FP8 = {"gfx950": "fp8", "gfx942": "fp8-fnuz"}
"""The fp8 that each chip multiplies."""


class Rival(NamedTuple):
    time: float
    splits: int


def with_native_fp8(kernel: Kernel, target: str) -> Kernel:
    formats: dict[str, Any] = {
        name: FP8[target] for name in ("kv_format", "q_format") if getattr(kernel, name) == "fp8"
    }
    return replace(kernel, **formats)


def simulate(kernel: Kernel, shape: Shape, *flags: str, target: str = "gfx950") -> dict[str, Any]:
    """The simulator's report, with the size of the cache as `cache_bytes`."""
    tools, tensors = Tools(target=target, device="sim"), make_batch(kernel, shape)
    return tools.report(tools.compile(kernel), tensors, *flags) | {"cache_bytes": cache_bytes(tensors)}


def count_prefill_loop(kernel: Kernel, target: str = "gfx950") -> dict[str, float]:
    """For each pair of a query and a key, from one block of rows at two lengths."""
    tools = Tools(target=target, device="sim")
    rows, fewer, more = 256, 1024, 2048
    problems = (make_problem(kernel, [keys], [rows], scores="gaussian") for keys in (fewer, more))
    short, long = (
        tools.report(tools.compile(kernel), each.tensors, "--splits=1")["launches"][-1] for each in problems
    )
    loop, pairs = long["hottest_loop"], rows * (more - fewer)
    cycles = long["modelled"]["cycles"] - short["modelled"]["cycles"]
    return {
        "instructions": (long["wave_instructions"] - short["wave_instructions"]) / pairs,
        "spilled_bytes": long["resources"]["scratch_bytes_per_lane"],
        "draining_waits": loop["draining_waits"],
        "conflicts": loop["lds_conflict_cycles"] / loop["lds_cycles"],
        "cycles": cycles / pairs,
        "matrix_busy": pairs * (kernel.key_dim + kernel.value_dim) / PRODUCTS_A_CYCLE[target] / cycles,
    }


def count_main_loop(kernel: Kernel, target: str = "gfx950") -> dict[str, float]:
    """Differences between two lengths leave out the prologue and the epilogue."""
    short, long = (simulate(kernel, shape, "--splits=1", target=target) for shape in (SHORT, LONG))
    before, launch = short["launches"][0], long["launches"][0]
    loop, cache = launch["hottest_loop"], long["cache_bytes"] - short["cache_bytes"]
    return {
        "instructions": (long["wave_instructions"] - short["wave_instructions"])
        / (LONG.tokens - SHORT.tokens),
        "spilled_bytes": launch["resources"]["scratch_bytes_per_lane"],
        "draining_waits": loop["draining_waits"],
        "conflicts": loop["lds_conflict_cycles"] / loop["lds_cycles"],
        "kib_ahead": loop["bytes_ahead_before_waits"] / 1024,
        "kib_left": loop["bytes_ahead_after_waits"] / 1024,
        "requested": (launch["bytes_read"] - before["bytes_read"]) / cache,
        "fetched": (launch["modelled"]["bytes_fetched"] - before["modelled"]["bytes_fetched"]) / cache,
        "fetched_in_all": launch["modelled"]["bytes_fetched"] / long["cache_bytes"],
    }


def modelled(target: str, kernel: Kernel, shape: Shape, *flags: str) -> float:
    report = simulate(with_native_fp8(kernel, target), shape, "--no-check=all", *flags, target=target)
    return float(report["modelled_microseconds"])


def print_row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def print_head(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def print_counts(target: str) -> None:
    print_head(
        "Kernel (counted)", "Instructions a token", "Spilled bytes", "Draining waits", "Bank conflicts",
        "KiB ahead, before / after a wait", "Bytes requested / fetched, over the cache's",
    )  # fmt: skip
    for kernel in (with_native_fp8(each, target) for each in COUNTED):
        loop = count_main_loop(kernel, target)
        print_row(
            f"{kernel.kv_format} `{kernel.precision}`, {kernel.layout}",
            *(loop[name] for name in ("instructions", "spilled_bytes", "draining_waits")),
            f"{loop['conflicts']:.1%}",
            f"{loop['kib_ahead']:.0f} / {loop['kib_left']:.0f}",
            f"{loop['requested']:.3f} / {loop['fetched']:.3f}",
        )


def print_prefill(target: str) -> None:
    print_head(
        "Prefill",
        "Instructions a pair (counted)",
        "Spilled bytes",
        "Bank conflicts",
        "Matrix cores busy (modelled)",
        "Cycles a pair (modelled)",
    )
    for head_dim, causal in product((128, 192), (False, True)):
        loop = count_prefill_loop(
            Kernel(op="attention", heads=1, head_dim=head_dim, v_dim=128, causal=causal), target
        )
        print_row(
            f"{head_dim}/128, {'causal' if causal else 'full'}",
            f"{loop['instructions']:.4f}",
            loop["spilled_bytes"],
            *(f"{loop[name]:.1%}" for name in ("conflicts", "matrix_busy")),
            f"{loop['cycles']:.4f}",
        )


def print_comparison(
    target: str, aiter: dict[tuple[str, str], Rival], shapes: list[Shape], same_splits: bool
) -> None:
    print_head("Shape (modelled, us)", "Our fp8", "AITER's", "Ratio", "Our bf16", "AITER's", "Ratio")
    for shape in shapes:
        cells: list[object] = []
        for names, kernel in RIVALS.items():
            theirs = min(
                (aiter[name, str(shape)] for name in names if (name, str(shape)) in aiter), default=None
            )
            ours = modelled(
                target, kernel, shape, *([f"--splits={theirs.splits}"] if theirs and same_splits else [])
            )
            cells += [ours, theirs.time, f"{ours / theirs.time:.3f}"] if theirs else [ours, "", ""]
        print_row(shape, *cells)


def print_formats(target: str, shape: Shape) -> None:
    print_head(f"Kernel at {shape}, ragged (modelled)", "us", "Speed over fp8")
    fp8 = modelled(target, Kernel(kv_format="fp8", precision="fast"), shape)
    print_row("fp8 `fast`", fp8, 1.0)
    for precision in ("fast", "accurate"):
        time = modelled(target, Kernel(kv_format="mxfp4", precision=precision), shape)
        print_row(f"mxfp4 `{precision}`", time, fp8 / time)


def main() -> None:
    tables, shapes = (
        ("counts", "prefill", "aiter", "formats"),
        {str(shape): shape for shape in BENCHMARK_SHAPES},
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--aiter", type=Path, metavar="FILE", help="AITER's figures; else its columns are empty"
    )
    parser.add_argument("--target", choices=FP8, default="gfx950")
    parser.add_argument("--same-splits", action="store_true", help="give ours AITER's split counts")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--shapes", nargs="+", choices=shapes, default=list(shapes), help="batch x tokens")
    options = parser.parse_args()
    try:
        rows = json.loads(options.aiter.read_text()) if options.aiter else []
        aiter = {
            (row["kernel"], row["shape"]): Rival(float(row["modelled_us"]), row["splits"]) for row in rows
        }
        others = {row.get("target", "gfx950") for row in rows} - {options.target}
    except (KeyError, OSError, TypeError, ValueError) as error:
        parser.error(f"--aiter: expected what simulator_aiter.py --json writes: {error!r}")
    if others:
        parser.error(f"--aiter: expected figures for {options.target}, found those for {others.pop()}")

    if "counts" in options.tables:
        print_counts(options.target)
    if "prefill" in options.tables:
        print_prefill(options.target)
    if "aiter" in options.tables:
        print_comparison(
            options.target, aiter, [shapes[name] for name in options.shapes], options.same_splits
        )
    if "formats" in options.tables:
        print_formats(options.target, shapes[options.shapes[-1]])


if __name__ == "__main__":
    main()
