"""Measures the time from `mla` IR to a code object: mla-opt and mla-translate, start-up included."""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

from mlac.testing import Kernel, Tools

OBJECT_FLAGS = {"gfx950": "--mla-to-hsaco", "sm_90a": "--mla-to-cubin"}
GQA = Kernel(op="attention", heads=32, kv_heads=8, head_dim=128)
KERNELS = {
    "bf16": Kernel(kv_format="bf16"),
    "fp8": Kernel(kv_format="fp8"),
    "fp8, fast": Kernel(kv_format="fp8", precision="fast"),
    "MXFP4": Kernel(kv_format="mxfp4"),
    "MXFP4, fast": Kernel(kv_format="mxfp4", precision="fast"),
    "fp8, 32 heads": Kernel(kv_format="fp8", heads=32),
    "fp8, 128 heads, paged": Kernel(kv_format="fp8", heads=128, layout="paged", page_size=64),
    "MXFP4, 128 heads, paged": Kernel(kv_format="mxfp4", heads=128, layout="paged", page_size=64),
    "bf16, 128 heads, paged": Kernel(heads=128, layout="paged", page_size=64),
    "GQA decode, heads of 128, paged": replace(GQA, max_q_len=1, layout="paged", page_size=16),
    "GQA prefill and decode, heads of 128": GQA,
    "The same, paged": replace(GQA, layout="paged", page_size=16),
    "Prefill and decode, heads of 256": replace(GQA, head_dim=256),
}


class Seconds(NamedTuple):
    lowering: float
    translation: float
    cpu: float
    wall: float


def cpu_time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compile_once(tools: Tools, source: str, output: Path) -> Seconds:
    wall_start, start = time.perf_counter(), cpu_time_of_children()
    lowered = tools.lower(source)
    middle = cpu_time_of_children()
    tools.call("mla-translate", OBJECT_FLAGS[tools.target], "-o", output, stdin=lowered)
    end = cpu_time_of_children()
    return Seconds(middle - start, end - middle, end - start, time.perf_counter() - wall_start)


def median_seconds(tools: Tools, kernel: Kernel, repeats: int) -> Seconds:
    source = tools.generate(kernel)
    with tempfile.TemporaryDirectory() as folder:
        runs = [compile_once(tools, source, Path(folder, "object")) for _ in range(repeats)]
    return Seconds(*map(statistics.median, zip(*runs, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=OBJECT_FLAGS, default="gfx950")
    parser.add_argument("--repeats", type=int, default=5, help="runs to take the median of")
    parser.add_argument("--limit", type=float, default=2, help="fail above this many CPU seconds")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")

    tools, too_slow = Tools(target=arguments.target), []
    print("| Kernel | `mla-opt`, CPU s | `mla-translate`, CPU s | Both, CPU s | Both, wall s |")
    print("|---|---|---|---|---|")
    for name, kernel in KERNELS.items():
        seconds = median_seconds(tools, kernel, arguments.repeats)
        print("|", name, *(f"| {figure:.2f}" for figure in seconds), "|", flush=True)
        if seconds.cpu > arguments.limit:
            too_slow.append(name)
    if too_slow:
        sys.exit(f"over {arguments.limit} CPU seconds: {'; '.join(too_slow)}")


if __name__ == "__main__":
    main()
