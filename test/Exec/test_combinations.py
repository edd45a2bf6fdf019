"""Seeded draws over every option of decode and attention and over lengths, against float64.

MLA_DRAWS=N runs the first N draws, and MLA_DRAWS=M:N those from M up to N. Even draws are of decode,
and odd ones of attention.
"""

import os
import random
from dataclasses import replace

import numpy as np
import pytest
from strides import ARRANGEMENTS, solve_strided

from mlac.testing import SCORES, Kernel, check_result, make_problem

DRAWS = range(*map(int, os.environ.get("MLA_DRAWS", "60").split(":")))
LAYOUTS = ("ragged", "paged", "block-table")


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


def draw_common(rng, layouts):
    layout = rng.choice(layouts)
    return {
        "layout": layout,
        "page_size": 1 if layout == "ragged" else rng.choice([1, 16, 64, rng.randint(2, 500)]),
        "softcap": rng.choice([0, 0, 0, 2.5, 30]),
        "sinks": rng.random() < 0.25,
    } | ({} if layout == "sparse" else draw_positions(rng))


def draw_decode(rng):
    heads = rng.choice([16, 2 ** rng.randint(0, 7), rng.randint(1, 16), rng.randint(1, 160)])
    return Kernel(heads=heads, **draw_common(rng, [*LAYOUTS, "sparse"]), **draw_numbers(rng))


def draw_head_size(rng):
    return rng.choice([64, 128, 8 * rng.randint(4, 16), 8 * rng.randint(4, 64)])


def draw_attention(rng):
    options = draw_common(rng, LAYOUTS) | {"causal": rng.random() < 0.5}
    if rng.random() < 0.5:
        options["max_q_len"] = rng.choice([0, 0, 0, 4096])
    kv_heads = rng.choice([1, 2, 3, rng.randint(1, 8)])
    return Kernel(
        op="attention",
        heads=kv_heads * rng.choice([1, 1, 4, rng.randint(1, 24 // kv_heads)]),
        kv_heads=kv_heads,
        head_dim=draw_head_size(rng),
        v_dim=rng.choice([0, draw_head_size(rng)]),
        kv_format=rng.choice(["bf16", "fp16"]),
        out_format=rng.choice(["same", "same", "same", "bf16"]),
        window_right=rng.choice([-1, -1, 0, rng.randint(1, 100)]),
        chunk_end=options["chunk"] > 0 and rng.random() < 0.5,
        mask=rng.random() < 0.25,
        request_slopes=options["alibi"] and rng.random() < 0.5,
        **options,
    )


def draw_call(rng, kernel):
    """The ways in which a caller may pass the same tensors."""
    lists = {
        "ragged": ["qo_indptr", "kv_indptr"],
        "paged": ["qo_indptr", "kv_indptr", "kv_indices", "kv_last_page_len"],
        "block-table": ["qo_indptr", "block_table", "kv_len"],
        "sparse": ["indices"],
    }[kernel.layout]
    floats = {
        "sm_scale": True,
        "q_scale": kernel.q_format == "fp8",
        "kv_scale": kernel.kv_format == "fp8",
        "sinks": kernel.sinks,
        "alibi_slopes": kernel.alibi,
    }
    types = [f"{name}:i64" for name in lists]
    types += [f"{name}:{rng.choice(['bf16', 'f16', 'f64'])}" for name, used in floats.items() if used]
    options = {
        "types": ",".join(choice for choice in types if rng.random() < 0.4),
        "strided": rng.random() < 0.3,
        "sinks_in_lse": not kernel.sinks or rng.random() < 0.5,
        "lse_base_2": kernel.precision == "accurate" and rng.random() < 0.2,
    }
    if kernel.is_latent:
        plain, sparse = kernel.kv_format in ("bf16", "fp16", "fp8"), kernel.layout == "sparse"
        divisors = [count for count in (1, 2, 3, 4) if kernel.heads % count == 0]
        options |= {
            "wide_format": "bf16" if kernel.kv_format in ("bf16", "fp16") else rng.choice(["bf16", "fp16"]),
            "kv_heads": rng.choice([0, divisors[-1]]) if plain else 0,
            "kv_rope": plain and kernel.rope_dim > 0 and rng.random() < 0.5,
            "topk_len": sparse and rng.random() < 0.5,
            "pad": "none" if sparse else rng.choice(["none", "both"]),
        }
    return replace(kernel, **options)


def draw_problem(rng, kernel):
    def length():
        near_a_border = rng.choice([32, 64, 128, kernel.page_size]) * rng.randint(1, 2) + rng.randint(-1, 1)
        return rng.choice([0, rng.randint(1, 8), rng.randint(1, 400), near_a_border])

    def request():
        cached = length()
        return cached, min(longest, rng.choice([0, 1, 1, rng.randint(1, 8), rng.randint(1, longest), cached]))

    # As many query tokens as keep a draw quick, or as the hint says, which is then right.
    longest = max(2, min(300, 200_000 // (kernel.heads * kernel.key_dim)))
    if 0 < kernel.max_q_len <= 32 and (kernel.layout == "sparse" or rng.random() < 0.6):
        longest = kernel.max_q_len
    # The bounds of the lower precisions are for a whole result, so one request is always full.
    requests = [(rng.randint(100, 400), longest), *(request() for _ in range(rng.randint(0, 5)))]
    rng.shuffle(requests)
    return make_problem(
        kernel,
        *zip(*requests, strict=True),
        scores=rng.choice(list(SCORES)) if kernel.precision != "fp4" else "gaussian",
        seed=rng.getrandbits(32),
        scale_padding=rng.choice([0, 1, 6]),
        padding=0 if kernel.is_latent and kernel.pad == "none" else rng.choice([0, 0, 1, 70]),
        shared_pages=0 if kernel.layout == "ragged" else rng.choice([0, 0, 2]),
    )


def underflows(problem):
    """Whether a row of the exact answer is too small for the type of `out`, as under a large sink in f16."""
    sizes = np.sqrt(np.mean(problem.expected["out"] ** 2, axis=-1))
    return problem.kernel.out_dtype == np.float16 and ((sizes > 0) & (sizes < 2**-16)).any()


def draw(seed):
    """A problem, flags for its run, and options for its lowering."""
    rng = random.Random(seed)
    draw_kernel = draw_attention if seed % 2 else draw_decode
    while True:
        kernel = draw_kernel(rng)
        if seed % 5 == 4 and kernel.layout != "sparse":
            kernel = replace(kernel, cp_size=rng.choice([2, 3, 8]), cp_interleave=rng.choice([1, 5, 16]))
        problem = draw_problem(rng, draw_call(rng, kernel) if rng.random() < 0.5 else kernel)
        if not underflows(problem):
            break
    flags = rng.choice([[], [], ["--batch-invariant"], ["--splits=1"], [f"--splits={rng.randint(2, 9)}"]])
    options = rng.choice(["", "", "", "schedule='launches = 1'"])
    print(problem.kernel, problem.tensors.get("qo_indptr"), *flags, options)
    return problem, flags, options


def skip_unless_supported(problem, target):
    if problem.kernel.precision == "fp4" and target != "gfx950":
        pytest.skip("only gfx950 multiplies in fp4")


@pytest.mark.parametrize("seed", DRAWS)
def test_draw(tools, caller, seed):
    problem, flags, options = draw(seed)
    skip_unless_supported(problem, tools.target)
    tools.check(problem, *flags, options=options)
    if not problem.kernel.is_latent:
        check_result(*solve_strided(caller, problem, ARRANGEMENTS[seed % len(ARRANGEMENTS)], options))


@pytest.mark.parametrize("seed", DRAWS)
def test_the_plan_of_a_draw_on_any_number_of_compute_units(tools, seed):
    problem, flags, options = draw(seed)
    skip_unless_supported(problem, tools.target)
    planned = tools.lower(tools.generate(problem.kernel), f"stop-after=mla-split-kv {options}")
    units = (1, 2, 7, 132, 304)[seed % 5]
    check_result(problem, tools.evaluate(planned, problem.tensors, *flags, f"--units={units}", "--reverse"))


@pytest.mark.parametrize("seed", [seed for seed in DRAWS if seed % 7 == 4])
def test_draw_on_gfx942(tools, seed):
    problem, flags, options = draw(seed)
    skip_unless_supported(problem, "gfx942")
    replace(tools, target="gfx942", device="sim").check(problem, *flags, options=options)


@pytest.mark.parametrize("seed", [seed for seed in DRAWS if seed % 3 == 0])
def test_draw_for_sm_90a_in_the_interpreter(tools, seed):
    problem, flags, options = draw(seed)
    tools = replace(tools, target="sm_90a")
    skip_unless_supported(problem, tools.target)
    lowered = tools.lower(tools.generate(problem.kernel), f"stop-after=convert-tile-to-lane {options}")
    check_result(problem, tools.evaluate(lowered, problem.tensors, *flags))
