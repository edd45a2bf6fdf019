"""Counted and modelled figures of AITER's MLA decode kernels, each at its best split count.

The modelled time includes a second launch wherever AITER's `mla_decode_fwd` makes one. Its own planning
and merging kernels are not among its published objects, so a Triton kernel stands in for the merge.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "test" / "Simulator"))

from aiter_mla import MLA_KERNELS as KERNELS
from aiter_mla import MlaKernel
from aiter_objects import COMPUTE_UNITS
from decode_problem import FP8, DecodeProblem, make_decode_problem
from simdevice import Device
from triton_cases import time_merge

SHAPES = [f"{batch}x{length}" for batch in (4, 32, 64, 256) for length in (1024, 8192)]


def split_counts(kernel: MlaKernel, batch: int, length: int) -> list[int]:
    """Powers of two that give from half a workgroup to two for each compute unit, if there are tiles."""
    most = min(length // kernel.tile, max(2 * COMPUTE_UNITS // batch, 1))
    return [1 << power for power in range(most.bit_length())][-3:]


def second_launch(kernel: MlaKernel, batch: int, splits: int, launch_us: float) -> float:
    """With one split, only the bf16 kernel leaves f32 results. The persistent one gets an idle launch."""
    if splits > 1 or kernel.dtype is not FP8:
        return time_merge(batch, splits)
    return launch_us if kernel.persistent else 0


def measure(kernel: MlaKernel, folder: Path, problem: DecodeProblem, splits: int) -> dict[str, Any]:
    with Device(strict=False) as device:
        kernel.run(device, folder, problem, splits)
        launch = device.report()["launches"][0]
    attend = launch["modelled"]["microseconds"]
    return {
        "splits": splits,
        "instructions_per_token": launch["wave_instructions"] / len(problem.kv),
        "bytes_read_per_cache_byte": launch["bytes_read"] / problem.kv.nbytes,
        "modelled_attend_us": attend,
        "modelled_us": attend
        + second_launch(kernel, problem.batch, splits, launch["modelled"]["parameters"]["launch_us"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=Path, default=os.environ.get("MLA_AITER_DIR"), help="their folder")
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=["fp8", "fp8-persistent", "bf16"])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES, help="batch x tokens")
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    options = parser.parse_args()
    if not options.objects:
        parser.error("--objects or MLA_AITER_DIR must name a copy of AITER's hsa/gfx950")

    print(
        "| Kernel | Shape | Splits | Instructions a token (counted) | Bytes read / cache (counted) ", end=""
    )
    print("| Attend, us (modelled) | With merge, us (modelled) |\n|---|---|---|---|---|---|---|")
    rows = []
    for name in options.kernels:
        kernel = KERNELS[name]
        for shape in options.shapes:
            batch, length = map(int, shape.split("x"))
            problem = make_decode_problem(kernel.dtype, [length] * batch, heads=kernel.heads, shuffled=False)
            tried = [
                measure(kernel, options.objects, problem, n) for n in split_counts(kernel, batch, length)
            ]
            best = min(tried, key=lambda row: row["modelled_us"])
            figures = " | ".join(
                f"{value:.2f}" if isinstance(value, float) else str(value) for value in best.values()
            )
            print(f"| {name} | {shape} | {figures} |", flush=True)
            rows.append({"kernel": name, "shape": shape, **best})
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
