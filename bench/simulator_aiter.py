"""Counted and modelled figures of AITER's MLA decode kernels, each at its best split count."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench.aiter_calls import MLA_KERNELS, Aiter, MlaKernel, split_counts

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=Path, default=os.environ.get("MLA_AITER_DIR"), help="their folder")
    parser.add_argument(
        "--kernels", nargs="+", choices=MLA_KERNELS, default=["fp8", "fp8-persistent", "bf16"]
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES, help="batch x tokens")
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    options = parser.parse_args()
    if not options.objects:
        parser.error("--objects or MLA_AITER_DIR must name a copy of AITER's hsa/gfx950")

    print(
        "| Kernel | Shape | Splits | Instructions a token (counted) | Bytes read / cache (counted) ", end=""
    )
    print("| Attend, us (modelled) | With merge, us (modelled) |\n|---|---|---|---|---|---|---|")
    aiter, rows = Aiter(options.objects), []
    for name in options.kernels:
        kernel = MLA_KERNELS[name]
        for shape in options.shapes:
            batch, length = map(int, shape.split("x"))
            try:
                tried = [
                    measure(aiter, kernel, batch, length, n) for n in split_counts(kernel, batch, length)
                ]
            except FileNotFoundError as error:
                parser.error(str(error))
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
