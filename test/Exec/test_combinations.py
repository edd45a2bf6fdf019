"""Seeded draws over every option of decode and over lengths, against float64.

MLA_DRAWS=N runs the first N draws, and MLA_DRAWS=M:N those from M up to N.
"""

import os
import random

import pytest

from mlac.testing import SCORES, Kernel, make_problem

DRAWS = range(*map(int, os.environ.get("MLA_DRAWS", "40").split(":")))


def draw_numbers(rng):
    kv_format = rng.choice(["bf16", "fp16", "fp8", "mxfp4", "fp8-block"])
    precisions = ["accurate", "accurate", "fast", *(["fp4"] if kv_format == "mxfp4" else [])]
    options = {"kv_format": kv_format, "precision": rng.choice(precisions)}
    if kv_format != "fp8-block":
        options |= {"latent_dim": rng.choice([512, 256, 128]), "rope_dim": rng.choice([64, 32, 0])}
    return options | {"q_format": rng.choice(["same", "same", "fp8"])}


def draw_positions(rng):
    return {
        "max_q_len": rng.choice([1, 1, 2, 4, rng.randint(1, 32)]),
        "causal": rng.random() < 0.75,
        "window": rng.choice([0, 0, 0, rng.randint(1, 8), rng.randint(1, 200)]),
        "chunk": rng.choice([0, 0, 0, 64, rng.randint(1, 200)]),
        "alibi": rng.random() < 0.25,
    }


def draw_kernel(rng):
    layout = rng.choice(["ragged", "paged", "block-table", "sparse"])
    return Kernel(
        heads=rng.choice([16, 2 ** rng.randint(0, 7), rng.randint(1, 16), rng.randint(1, 128)]),
        layout=layout,
        page_size=1 if layout == "ragged" else rng.choice([1, 16, 64, rng.randint(2, 500)]),
        softcap=rng.choice([0, 0, 0, 2.5, 30]),
        sinks=rng.random() < 0.25,
        **draw_numbers(rng),
        **({} if layout == "sparse" else draw_positions(rng)),
    )


def draw_problem(rng, kernel):
    def length():
        near_a_border = rng.choice([32, 64, 128, kernel.page_size]) * rng.randint(1, 2) + rng.randint(-1, 1)
        return rng.choice([0, rng.randint(1, 8), rng.randint(1, 400), near_a_border])

    # The bounds of the lower precisions are for a whole result, so one request is always full.
    requests = [(rng.randint(100, 400), kernel.max_q_len)]
    requests += [(length(), rng.randint(0, kernel.max_q_len)) for _ in range(rng.randint(0, 4))]
    rng.shuffle(requests)
    return make_problem(
        kernel,
        *zip(*requests, strict=True),
        scores=rng.choice(list(SCORES)) if kernel.precision != "fp4" else "gaussian",
        seed=rng.getrandbits(32),
        scale_padding=rng.choice([0, 1, 6]),
        shared_pages=0 if kernel.layout == "ragged" else rng.choice([0, 0, 2]),
    )


@pytest.mark.parametrize("seed", DRAWS)
def test_draw(tools, seed):
    rng = random.Random(seed)
    problem = draw_problem(rng, draw_kernel(rng))
    if problem.kernel.precision == "fp4" and tools.target != "gfx950":
        pytest.skip("only gfx950 multiplies in fp4")
    flags = rng.choice([[], [], ["--batch-invariant"], ["--splits=1"], [f"--splits={rng.randint(2, 9)}"]])
    options = rng.choice(["", "", "", "schedule='launches = 1'"])
    print(problem.kernel, *flags, options)
    tools.check(problem, *flags, options=options)
