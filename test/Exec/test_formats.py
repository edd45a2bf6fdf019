"""Attention over declared formats and random ones: AMD's code in the simulator, sm_90a's in mla-eval."""

from dataclasses import replace

import numpy as np
import pytest
from random_formats import SEEDS, draw_format, pick

from mlac.formats import read_format
from mlac.testing import Kernel, check_result, make_problem

V4 = Kernel(heads=64, rope_dim=0, kv_format="deepseek-v4", layout="sparse", page_size=16, sinks=True)
GQA = Kernel(op="attention", heads=4, kv_heads=2)
FP8, INT8 = (replace(GQA, kv_format=kind, q_format=kind) for kind in ("fp8", "int8"))
SAGE = {"q_scale": "64", "k_scale": "32", "v_scale": "128"}

DECLARED = (
    replace(V4, extra_format="deepseek-v4", extra_page_size=2, extra_topk_len=True, topk_len=True),
    replace(V4, heads=16, kv_format="deepseek-v4.1", extra_format="deepseek-v4.1-fp4", extra_page_size=64),
    replace(V4, kv_format="fp8", extra_format="bf16", softcap=3.0),
    replace(V4, heads=16, layout="block-table", precision="fast"),
    Kernel(rope_dim=0, kv_format="fp8-block-nope"),
    Kernel(rope_dim=0, kv_format="mxfp4-mla", layout="paged", page_size=16),
    Kernel(heads=64, latent_dim=1024),
    Kernel(latent_dim=1024, kv_format="fp8"),
    Kernel(kv_format="int8", q_format="int8"),
)
NARROW = (
    replace(FP8, precision="fast", out_format="fp8"),
    replace(FP8, head_dim=72, q_scale="head", k_scale="head", v_scale="head"),
    replace(FP8, **SAGE, window=100),
    replace(INT8, precision="fast", out_format="int8", head_dim=192, v_dim=128),
    replace(INT8, **SAGE, precision="fast", layout="block-table", page_size=16),
    replace(INT8, v_format="fp16", q_scale="48", k_scale="100", head_dim=64),
    replace(GQA, kv_format="fp8", wide_format="fp16", layout="paged", page_size=16),
    replace(GQA, kv_format="mxfp4", precision="fast"),
)


def check_on_both_vendors(tools, kernel, also_gfx942=False):
    q_lens = (1, 1, 1) if kernel.is_latent else (1, 3, 70)
    problem = make_problem(kernel, (150, 0, 201), q_lens)
    tools.check(problem)
    if also_gfx942:
        replace(tools, target="gfx942", device="sim").check(problem)
    sm_90a = replace(tools, target="sm_90a")
    source = sm_90a.generate(kernel)
    lanes = sm_90a.lower(source, "stop-after=lane-schedule")
    for stage in source, sm_90a.lower(source, "stop-after=mla-tile"), lanes:
        check_result(problem, sm_90a.evaluate(stage, problem.tensors, "--units=3"))
    assert sm_90a.compile(kernel).exists()


@pytest.mark.parametrize("kernel", DECLARED + NARROW, ids=str)
def test_named_formats(tools, kernel):
    check_on_both_vendors(tools, kernel)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_latent_formats(tools, seed):
    rng = np.random.default_rng(seed)
    latent, rope = pick(rng, (128, 256, 512)), pick(rng, (0, 32, 64))
    layout = pick(rng, ("ragged", "block-table", "sparse", "sparse"))
    kernel = Kernel(
        heads=pick(rng, (8, 32, 64)),
        latent_dim=latent,
        rope_dim=rope,
        kv_format=draw_format(rng, latent + rope, tails=layout != "ragged"),
        wide_format=pick(rng, ("bf16", "fp16")),
        precision=pick(rng, ("accurate", "accurate", "fast")),
        layout=layout,
        page_size=1 if layout == "ragged" else pick(rng, (16, 48)),
    )
    if layout == "sparse":
        extra = pick(rng, ("none", kernel.kv_format, draw_format(rng, latent + rope, tails=True)))
        kernel = replace(kernel, extra_format=extra, extra_page_size=1 if extra == "none" else 32)
    check_on_both_vendors(tools, with_fitting_queries(kernel), seed % 3 == 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_formats_with_heads(tools, seed):
    rng = np.random.default_rng(seed)
    widths = [pick(rng, (40, 64, 96, 128, 128, 192, 256)) for _ in "kv"]
    scalings = "tensor", "head", f"{pick(rng, (1, 24, 64, 512))} tokens"
    kernel = replace(
        GQA,
        head_dim=widths[0],
        v_dim=widths[1],
        kv_format=draw_format(rng, widths[0], scalings),
        v_format=draw_format(rng, widths[1], scalings),
        precision=pick(rng, ("accurate", "accurate", "fast")),
        **pick(rng, ({}, {"layout": "paged", "page_size": 16})),
    )
    check_on_both_vendors(tools, with_fitting_queries(kernel), seed % 3 == 0)


def with_fitting_queries(kernel):
    """Keys of one 16-bit type need queries, and such values, of that type."""
    segments = read_format(*kernel.format_of("k")).segments
    if len(segments) > 1 or (kind := segments[0].values.type) not in ("bf16", "f16"):
        return kernel
    other = " x bf16" if kind == "f16" else " x f16"
    v_format = kernel.v_format.replace(other, f" x {kind}")
    return replace(kernel, wide_format="fp16" if kind == "f16" else "bf16", v_format=v_format)
