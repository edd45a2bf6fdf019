"""Runs each kind of sm_90a kernel under compute-sanitizer, and checks its result against float64."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

from mlac.testing import Kernel, Problem, ToolError, Tools, make_problem

CHECKS = "memcheck", "racecheck", "synccheck"

_GQA = Kernel(op="attention", heads=8, kv_heads=2, head_dim=128)
KERNELS = (
    _GQA,
    replace(_GQA, layout="block-table", page_size=16),
    replace(_GQA, head_dim=64, causal=False, kv_format="fp16"),
    replace(_GQA, head_dim=192, v_dim=128, layout="paged", page_size=128, window=200),
    replace(_GQA, head_dim=256, mask=True),
    Kernel(kv_format="mxfp4"),
    Kernel(heads=32, kv_format="fp8", layout="paged", page_size=16),
    Kernel(heads=16, max_q_len=2, kv_format="mxfp4"),
    replace(_GQA, head_dim=64, causal=False),
    Kernel(heads=128, max_q_len=2, layout="block-table", page_size=64),
    Kernel(heads=64, kv_format="fp8"),
    Kernel(heads=64, layout="sparse", page_size=64),
    Kernel(heads=128, kv_format="fp8-block", layout="sparse", page_size=64),
    replace(_GQA, kv_format="fp8", q_format="fp8", precision="fast"),
    replace(_GQA, kv_format="fp8", layout="block-table", page_size=16),
    Kernel(heads=64, kv_format="deepseek-v4", rope_dim=0, layout="sparse", page_size=64),
)


def problem_for(kernel: Kernel) -> Problem:
    """Long enough for each ring to wrap."""
    q_lens = (1, 1, 1, kernel.max_q_len) if kernel.is_latent else (1, 0, 70, 300)
    return make_problem(kernel, (1, 0, 129, 700), q_lens)


def find_fault(tools: Tools, kernel: Kernel, check: str) -> str:
    """Empty if there is none."""
    launcher = "compute-sanitizer", f"--tool={check}", "--error-exitcode=1", "--log-file=/dev/stderr"
    try:
        replace(tools, launcher=launcher).check(problem_for(kernel))
    except (ToolError, AssertionError) as error:
        return str(error)
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.h100.sanitize", description=__doc__)
    parser.add_argument("--compile-only", action="store_true", help="fill the build's folder of objects")
    options, tools = parser.parse_args(), Tools(target="sm_90a", device="cuda")
    runs = [] if options.compile_only else list(product(KERNELS, CHECKS))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(tools.compile, KERNELS))
        faults = list(pool.map(lambda run: find_fault(tools, *run), runs))
    for (kernel, check), fault in zip(runs, faults, strict=True):
        print(f"{check} {kernel}: {fault or 'clean'}")
    return int(any(faults))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FileNotFoundError as error:
        sys.exit(f"error: {error.filename} is missing")
