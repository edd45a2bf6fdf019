"""Counted and modelled figures of AITER's main loops, and of MLA decode at its best split count."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench.aiter_calls import MLA_KERNELS, PREFILL_KERNELS, TARGETS, Aiter, MlaKernel

SHAPES = [f"{batch}x{length}" for batch in (4, 32, 64, 256) for length in (1024, 8192)]
WIDTH = 576


def measure(aiter: Aiter, kernel: MlaKernel, batch: int, length: int, splits: int) -> dict[str, Any]:
    call, tokens = aiter.mla_decode(kernel, [length] * batch, splits), batch * length
    cache_bytes = tokens * WIDTH * np.dtype(kernel.dtype).itemsize
    return {
        "splits": splits,
        "instructions_per_token": call.launch["wave_instructions"] / tokens,
        "bytes_read_per_cache_byte": call.launch["bytes_read"] / cache_bytes,
        "modelled_attend_us": call.launch["modelled"]["microseconds"],
        "modelled_us": call.microseconds,
    }


def print_loops(aiter: Aiter, names: list[str]) -> None:
    print("| MLA decode | Instructions a token in the main loop (counted) |\n|---|---|")
    for name in names:
        print(f"| {name} | {aiter.instructions_a_token(MLA_KERNELS[aiter.target][name]):.2f} |")
    print("\n| Prefill | Instructions a pair (counted) | Cycles a pair (modelled) |\n|---|---|---|")
    for name, kernel in PREFILL_KERNELS[aiter.target].items():
        instructions, cycles = aiter.prefill_loop(kernel)
        print(f"| {name} | {instructions:.4f} | {cycles:.4f} |")


def print_calls(aiter: Aiter, names: list[str], shapes: list[str]) -> list[dict[str, Any]]:
    """Returns the rows."""
    print(
        "\n| Kernel | Shape | Splits | Instructions a token (counted) | Bytes read / cache (counted) ", end=""
    )
    print("| Attend, us (modelled) | With merge, us (modelled) |\n|---|---|---|---|---|---|---|")
    rows = []
    for name in names:
        kernel = MLA_KERNELS[aiter.target][name]
        for shape in shapes:
            batch, length = map(int, shape.split("x"))
            counts = aiter.split_counts(kernel, batch, length)
            tried = [measure(aiter, kernel, batch, length, splits) for splits in counts]
            best = min(tried, key=lambda row: row["modelled_us"])
            figures = " | ".join(
                f"{value:.2f}" if isinstance(value, float) else str(value) for value in best.values()
            )
            print(f"| {name} | {shape} | {figures} |", flush=True)
            rows.append({"target": aiter.target, "kernel": name, "shape": shape, **best})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=Path, default=os.environ.get("MLA_AITER_DIR"), help="their folder")
    parser.add_argument("--target", choices=TARGETS, default=TARGETS[0])
    parser.add_argument("--kernels", nargs="+", default=["fp8", "fp8-persistent", "bf16"], help="of MLA")
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=SHAPES, help="batch x tokens")
    parser.add_argument("--json", type=Path, help="also write the rows of the shapes to this file")
    options = parser.parse_args()
    if not options.objects:
        parser.error("--objects or MLA_AITER_DIR must name a copy of AITER's hsa")
    known = MLA_KERNELS[options.target]
    if unknown := [name for name in options.kernels if name not in known]:
        parser.error(f"--kernels: {options.target} has no '{unknown[0]}'; it has {', '.join(known)}")

    aiter = Aiter(options.objects, options.target)
    try:
        print_loops(aiter, options.kernels)
        rows = print_calls(aiter, options.kernels, options.shapes) if options.shapes else []
    except FileNotFoundError as error:
        parser.error(str(error))
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
