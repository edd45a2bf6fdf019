"""Sets the timing model beside times that AITER's authors have published for its kernels.

docs/timing-model.md gives the source of each. All of them take about ten minutes on one core.
"""

import argparse
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench.aiter_calls import GQA_KERNELS, MLA_KERNELS, PREFILL_KERNELS, Aiter, Call

MI350X = {"clock_ghz": 2.2}
"""The model's defaults are those of the MI355X."""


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
        lambda aiter: aiter.prefill(PREFILL_KERNELS["bf16-128"], batch, heads, 8, tokens, causal=causal),
    )


def gqa_decode(tokens: int, microseconds: float) -> Run:
    kernel = GQA_KERNELS["bf16-8"]
    return Run(f"GQA decode bf16, 1 x {tokens}", microseconds, lambda it: it.gqa_decode(kernel, 1, [tokens]))


def bf16_mla_decode(heads: int, batch: int, teraflops: float) -> Run:
    """AITER's host code splits these so that there is one workgroup for each compute unit."""
    kernel, tokens = MLA_KERNELS[f"bf16-{heads}"], 16384
    return Run(
        f"MLA bf16, {heads} heads, {batch} x {tokens}, MI350X",
        batch * tokens * heads * (576 + 512) * 2 / teraflops / 1e6,
        lambda aiter: replace(aiter, model={**MI350X, **aiter.model}).mla_decode(
            kernel, [tokens] * batch, 256 // batch, shuffled=True
        ),
        older=True,
    )


def fp8_mla_decode(aiter: Aiter) -> Call:
    kernel = replace(MLA_KERNELS["fp8-128"], file="mla_a8w8_qh128_m32x4_n16x2_msk0_ps.co")
    return aiter.mla_decode(kernel, [23333] * 256, 1, shuffled=True)


RUNS = [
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


def assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    return name, float(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--objects", type=Path, default=os.environ.get("MLA_AITER_DIR"), help="hsa/gfx950 at e4048607"
    )
    parser.add_argument("--older", type=Path, help="hsa/gfx950 at d35d35b4; without it, MLA is left out")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for the names of runs")
    parser.add_argument("--model", type=assignment, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--sample", type=int, default=64, help="as for mla-run; 0 runs every workgroup")
    options = parser.parse_args()
    if not options.objects:
        parser.error("--objects or MLA_AITER_DIR must name a copy of AITER's hsa/gfx950")

    print("| Run | Published, us | Modelled, us | Error |\n|---|---|---|---|")
    for run in RUNS:
        folder = options.older if run.older else options.objects
        if folder is None or not options.only.search(run.name):
            continue
        try:
            modelled = run.model(Aiter(folder, options.sample, dict(options.model))).microseconds
        except FileNotFoundError as error:
            parser.error(str(error))
        cells = f"{run.published_us:.1f} | {modelled:.1f} | {modelled / run.published_us - 1:+.0%}"
        print(f"| {run.name}{' (fitted)' * run.fitted} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
