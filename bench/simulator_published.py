"""Sets the timing model beside times that AITER's authors have published for its kernels.

docs/timing-model.md gives the source of each. Those of one chip take about ten minutes on one core.
"""

import argparse
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench.aiter_calls import GQA_KERNELS, MLA_KERNELS, PREFILL_KERNELS, TARGETS, Aiter, Call

MI350X = {"clock_ghz": 2.2}
"""The model's defaults for gfx950 are those of the MI355X."""


@dataclass(frozen=True)
class Run:
    name: str
    published_us: float
    model: Callable[[Aiter], Call]
    fitted: bool = False
    older: bool = False
    """It needs the objects of May 2026."""


def prefill(batch: int, heads: int, tokens: int, teraflops: float, *, causal: bool = False) -> Run:
    operations = batch * heads * tokens**2 * 128 * (2 if causal else 4)
    return Run(
        f"Prefill {batch} x {heads} heads x {tokens}{', causal' * causal}",
        operations / teraflops / 1e6,
        lambda it: it.prefill(PREFILL_KERNELS[it.target]["bf16-128"], batch, heads, 8, tokens, causal=causal),
    )


def gqa_decode(tokens: int, microseconds: float) -> Run:
    kernel = GQA_KERNELS["gfx950"]["bf16-8"]
    return Run(f"GQA decode bf16, 1 x {tokens}", microseconds, lambda it: it.gqa_decode(kernel, 1, [tokens]))


def bf16_mla_decode(heads: int, batch: int, teraflops: float) -> Run:
    """AITER's host code splits these so that there is one workgroup for each compute unit."""
    kernel, tokens = MLA_KERNELS["gfx950"][f"bf16-{heads}"], 16384
    return Run(
        f"MLA bf16, {heads} heads, {batch} x {tokens}, MI350X",
        batch * tokens * heads * (576 + 512) * 2 / teraflops / 1e6,
        lambda aiter: replace(aiter, model={**MI350X, **aiter.model}).mla_decode(
            kernel, [tokens] * batch, 256 // batch, shuffled=True
        ),
        older=True,
    )


def fp8_mla_decode(aiter: Aiter) -> Call:
    kernel = replace(MLA_KERNELS["gfx950"]["fp8-128"], file="mla_a8w8_qh128_m32x4_n16x2_msk0_ps.co")
    return aiter.mla_decode(kernel, [23333] * 256, 1, shuffled=True)


def fp8_64_heads(batch: int, tokens: int, teraflops: float) -> Run:
    file = "mla_a8w8_qh64_qseqlen1_gqaratio64_v3_ps.co"
    kernel = replace(MLA_KERNELS["gfx942"]["fp8-128"], file=file, heads=64)
    return Run(
        f"MLA fp8, 64 heads, {batch} x {tokens}",
        batch * tokens * 64 * (576 + 512) * 2 / teraflops / 1e6,
        lambda aiter: aiter.balanced_mla_decode(kernel, [tokens] * batch, aiter.compute_units),
    )


MI355X_RUNS = [
    replace(prefill(1, 32, 8192, 1396), fitted=True),
    replace(prefill(1, 64, 4096, 1305.83), fitted=True),
    prefill(1, 32, 1024, 613.48),
    prefill(1, 32, 2048, 1194.46),
    prefill(1, 32, 4096, 1177.11),
    prefill(1, 64, 1024, 1003.73),
    prefill(8, 32, 1024, 891.28),
    prefill(1, 64, 16384, 1437.62),
    prefill(1, 32, 1024, 233.12, causal=True),
    prefill(1, 32, 2048, 577.28, causal=True),
    prefill(1, 32, 4096, 949.325, causal=True),
    prefill(8, 32, 1024, 623.93, causal=True),
    prefill(4, 64, 8192, 1319.225, causal=True),
    gqa_decode(8192, 45.3),
    gqa_decode(32768, 169.2),
    Run("MLA fp8, 128 heads, 256 x 23333", 1422, fp8_mla_decode, older=True),
    bf16_mla_decode(128, 128, 476.7),
    bf16_mla_decode(64, 128, 368.1),
]
MI300X_RUNS = [
    replace(prefill(1, 32, 8192, 558.17), fitted=True),
    replace(prefill(1, 64, 4096, 546.34), fitted=True),
    prefill(1, 32, 1024, 338.07),
    prefill(1, 32, 2048, 513.45),
    prefill(1, 32, 4096, 527.73),
    prefill(1, 64, 1024, 418.36),
    prefill(8, 32, 1024, 459.43),
    prefill(1, 64, 8192, 591.37),
    prefill(1, 32, 1024, 130.62, causal=True),
    prefill(1, 32, 2048, 255.105, causal=True),
    prefill(1, 32, 4096, 467.805, causal=True),
    prefill(8, 32, 1024, 311.385, causal=True),
    prefill(1, 64, 8192, 518.29, causal=True),
    fp8_64_heads(128, 32768, 367),
]
RUNS = {"gfx950": MI355X_RUNS, "gfx942": MI300X_RUNS}


def assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    return name, float(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--objects", type=Path, default=os.environ.get("MLA_AITER_DIR"), help="hsa at e4048607"
    )
    parser.add_argument("--target", choices=TARGETS, default=TARGETS[0])
    parser.add_argument("--older", type=Path, help="hsa/gfx950 at d35d35b4; without it, its MLA is left out")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for the names of runs")
    parser.add_argument("--model", type=assignment, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--sample", type=int, default=64, help="as for mla-run; 0 runs every workgroup")
    options = parser.parse_args()
    if not options.objects:
        parser.error("--objects or MLA_AITER_DIR must name a copy of AITER's hsa")

    print("| Run | Published, us | Modelled, us | Error |\n|---|---|---|---|")
    for run in RUNS[options.target]:
        folder = options.older if run.older else options.objects
        if folder is None or not options.only.search(run.name):
            continue
        try:
            modelled = run.model(
                Aiter(folder, options.target, options.sample, dict(options.model))
            ).microseconds
        except FileNotFoundError as error:
            parser.error(str(error))
        cells = f"{run.published_us:.1f} | {modelled:.1f} | {modelled / run.published_us - 1:+.0%}"
        print(f"| {run.name}{' (fitted)' * run.fitted} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
