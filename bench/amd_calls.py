"""Modelled times of whole calls on an AMD chip, beside AITER's fastest kernel for each job.

Pages are shuffled for both sides of GQA decode. In MLA they hold one token, and only ours are shuffled.
"""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mlac import Spec
from mlac.bench.case import Case
from mlac.bench.inputs import make_input_sets
from mlac.bench.lengths import parse_lengths
from mlac.testing import Tools
from mlac.testing.pytorch import to_numpy

from .aiter_calls import GQA_KERNELS, MLA_KERNELS, PREFILL_KERNELS, TARGETS, Aiter
from .amd import FP8

SAMPLE_FROM = 64
"""A prefill is modelled on one XCD. A decode is not, since its merge needs every partial result."""
ODD_BATCHES = ("1x7000", 12), ("3x2500", 20), ("6x~1500", 16)
"""With their heads. These do not fill the chip evenly, so one XCD would be no fair sample."""


class Job(NamedTuple):
    name: str
    case: Case
    sample_from: int = 0


def _prefill(name: str, kernel: Spec, batch: str, sample_from: int = SAMPLE_FROM) -> Job:
    lengths, mask = parse_lengths(batch), "causal" if kernel.causal else "full"
    return Job(f"prefill {name} {mask} h{kernel.heads} {batch}", Case(kernel, lengths, lengths), sample_from)


def _decode(kernel: Spec, batch: str) -> Case:
    lengths = parse_lengths(batch)
    return Case(kernel, lengths, (1,) * len(lengths))


def all_jobs(target: str) -> Iterator[Job]:
    wide = Spec(op="attention")
    fp8 = replace(wide, kv_format=FP8[target], q_format=FP8[target], precision="fast")
    prefills = {
        "d128": wide,
        "d192/128": replace(wide, head_dim=192, v_dim=128),
        FP8[target]: fp8,
        "mxfp4": replace(fp8, kv_format="mxfp4", q_format="same"),
    }
    for name, kernel in prefills.items():
        for causal in False, True:
            for batch, heads in ("16x1k", 16), ("4x4k", 16), ("1x16k", 8):
                yield _prefill(name, replace(kernel, heads=heads, causal=causal), batch)
    for batch, heads in ODD_BATCHES:
        yield _prefill("d128", replace(wide, heads=heads), batch, sample_from=0)
    gqa = Spec(op="attention", heads=64, kv_heads=8, layout="block-table", page_size=16, max_q_len=1)
    for batch in "4x8k", "32x2k", "128x512", "64x~1k":
        yield Job(f"gqa h64/8 {batch}", _decode(gqa, batch))
    bf16 = Spec(layout="paged")
    for kernel in bf16, replace(bf16, kv_format=FP8[target], q_format=FP8[target], precision="fast"):
        for heads in sorted({theirs.heads for theirs in MLA_KERNELS[target].values()}):
            for batch in "8x4k", "256x1k", "128x~2k":
                name = f"mla {kernel.kv_format} h{heads} {batch}"
                yield Job(name, _decode(replace(kernel, heads=heads), batch))


def simulate(target: str, case: Case, *flags: str) -> list[Any]:
    """The launches in the simulator's report."""
    tools = Tools(target=target, device="sim")
    [tensors] = make_input_sets(case, "cpu", cold_bytes=0)
    arrays = {name: to_numpy(tensor) for name, tensor in tensors.items() if name != "cache"}
    return list(
        tools.report(tools.compile(tuple(case.kernel.flags())), arrays, "--no-check=all", *flags)["launches"]
    )


def _is_prefill(case: Case) -> bool:
    return case.q_lens == case.kv_lens


def model_aiter(folder: Path, target: str, job: Job) -> float | None:
    """None for uneven prompts, which our launcher of its kernels does not take."""
    case = job.case
    kernel, lengths = case.kernel, list(case.kv_lens)
    width = "bf16" if kernel.kv_format == "bf16" else "fp8"
    if case.is_mla:
        dtype = MLA_KERNELS[target][width].dtype
        return Aiter(folder, target).fastest_mla_decode(dtype, kernel.heads, lengths)[1].microseconds
    if not _is_prefill(case):
        theirs = GQA_KERNELS[target][f"bf16-{kernel.heads // case.kv_heads}"]
        return Aiter(folder, target).gqa_decode(theirs, case.kv_heads, lengths).microseconds
    if len(set(lengths)) > 1:
        return None
    sizes = case.batch, kernel.heads, case.kv_heads, lengths[0]
    prefill = PREFILL_KERNELS[target][f"{width}-{case.key_dim}"]
    return Aiter(folder, target, job.sample_from).prefill(prefill, *sizes, causal=kernel.causal).microseconds


def compare(folder: Path | None, target: str, job: Job) -> str:
    """A row of the table."""
    flags = [f"--sample={job.sample_from}"] if job.sample_from else []
    launches = [launch["modelled"] for launch in simulate(target, job.case, *flags)]
    ours = sum(launch["microseconds"] for launch in launches)
    longest = max(launches, key=lambda launch: launch["microseconds"])
    cells = [job.name, f"{ours:.1f}", f"{longest['microseconds']:.1f}", longest["bound"].replace("_", " ")]
    if folder:
        theirs = model_aiter(folder, target, job)
        cells += [f"{theirs:.1f}", f"{theirs / ours:.3f}"] if theirs else ["", ""]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.amd_calls", description=__doc__)
    parser.add_argument("--objects", type=Path, metavar="DIR", help="AITER's hsa; else only ours run")
    parser.add_argument("--target", choices=TARGETS, default=TARGETS[0])
    parser.add_argument(
        "--jobs", nargs="+", default=["*"], metavar="PATTERN", help="such as 'mla fp8* h16 *'"
    )
    options = parser.parse_args()
    jobs = [
        job for job in all_jobs(options.target) if any(fnmatch(job.name, pattern) for pattern in options.jobs)
    ]
    if not jobs:
        parser.error(f"--jobs matches none of: {', '.join(job.name for job in all_jobs(options.target))}")

    head = ["Job (modelled, us)", "mlac", "Its longest launch", "Bound by"]
    head += ["AITER", "AITER / mlac"] if options.objects else []
    print(f"| {' | '.join(head)} |\n{'|---' * len(head)}|")
    with ProcessPoolExecutor() as pool:
        for row in pool.map(partial(compare, options.objects, options.target), jobs):
            print(row, flush=True)


if __name__ == "__main__":
    try:
        main()
    except FileNotFoundError as error:
        sys.exit(f"error: {error}")
