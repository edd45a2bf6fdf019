"""Measures the simulator's own speed and memory on the compiler's kernels, with all checks on."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

from mlac.testing import Kernel, Tools, make_problem, save_tensors


def write_input(kernel: Kernel, batch: int, length: int, path: Path) -> None:
    """Every request has its own copy of one request's data, which is quick to make."""
    tensors = dict(make_problem(kernel, [length]).tensors)
    first = tensors["kv_indptr"][0]
    for name in ["kv", "kv_scale"] if kernel.kv_format == "mxfp4" else ["kv"]:
        tensors[name] = np.tile(tensors[name][first : first + length], (batch, 1))
    tensors["q"] = np.tile(tensors["q"], (batch, 1, 1))
    tensors["qo_indptr"] = np.arange(batch + 1, dtype=np.int32)
    tensors["kv_indptr"] = tensors["qo_indptr"] * length
    save_tensors(path, tensors)


def measure(tools: Tools, kernel: Kernel, batch: int, length: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder, "in.safetensors")
        # A child starts with its parent's peak memory, so the input is made in another process.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_input, kernel, batch, length, inputs).result()
        files = [f"--input={inputs}", f"--output={folder}/out.safetensors"]
        command = [str(tools.path("mla-run")), str(tools.compile(kernel)), "--device=sim", *files]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        seconds = time.perf_counter() - start
        if status != 0:
            sys.exit("mla-run failed")
        memory = usage.ru_maxrss * 1024 / inputs.stat().st_size
    busy = usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} | {busy / seconds:.1f} | {batch * length / busy:,.0f} | {memory:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", default=["fp8", "bf16", "mxfp4"])
    parser.add_argument("--precision", default="accurate")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--length", type=int, default=8192)
    options = parser.parse_args()
    tools = Tools(target="gfx950", device="sim")
    print("| Cache | Seconds | Cores busy | Tokens a second per core | Peak memory / input |")
    print("|---" * 5 + "|")
    for kv_format in options.formats:
        kernel = Kernel(kv_format=kv_format, precision=options.precision)
        print(f"| {kv_format} | {measure(tools, kernel, options.batch, options.length)} |", flush=True)


if __name__ == "__main__":
    main()
