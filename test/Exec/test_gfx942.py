"""What is particular to gfx942: its fp8, its copies through registers, and the cost of its main loops."""

from dataclasses import replace

import pytest
from test_scaled_gemm import SOURCE, make_gemm

from bench.amd import count_main_loop, count_prefill_loop
from mlac.testing import Kernel, ToolError, make_problem

FAST = Kernel(kv_format="fp8-fnuz", q_format="fp8-fnuz", precision="fast", layout="paged")
GQA = replace(FAST, op="attention", heads=4, kv_heads=2, layout="ragged")


@pytest.fixture
def gfx942(tools):
    return replace(tools, target="gfx942", device="sim")


@pytest.mark.parametrize(
    "kernel",
    [
        FAST,
        replace(FAST, heads=64, q_format="same"),
        replace(FAST, q_format="fp8", precision="accurate"),
        replace(GQA, out_format="fp8-fnuz"),
        replace(GQA, kv_format="int8", q_format="int8", q_scale="64", k_scale="32", v_scale="128"),
    ],
    ids=str,
)
def test_8_bits(gfx942, kernel):
    q_lens = (1, 1, 1) if kernel.is_latent else (1, 3, 70)
    gfx942.check(make_problem(kernel, (150, 0, 301), q_lens, scores="ascending"))


def test_results_may_reuse_a_buffer_that_the_loop_reads_ahead(gfx942):
    kernel = Kernel(op="attention", heads=2, head_dim=256, v_dim=64, v_format="32 x si8, 32 x f16")
    gfx942.check(make_problem(kernel, (201,), (270,)))


@pytest.mark.parametrize(("kernel", "ceiling"), [(Kernel(layout="paged"), 22), (FAST, 16)], ids=str)
def test_main_loop(kernel, ceiling):
    loop = count_main_loop(kernel, "gfx942")
    assert 0 < loop["instructions"] <= ceiling
    assert loop["spilled_bytes"] == 0
    assert loop["conflicts"] < 0.02


def test_prefill_loop():
    loop = count_prefill_loop(Kernel(op="attention", heads=1, causal=False), "gfx942")
    assert loop["spilled_bytes"] == 0
    assert loop["conflicts"] < 0.02
    assert loop["matrix_busy"] > 0.8


def test_scaled_gemm(gfx942):
    tensors, check = make_gemm(70, 128)
    check(gfx942.run(gfx942.compile(SOURCE), tensors))


def test_fp4_arithmetic_is_refused(gfx942):
    with pytest.raises(ToolError, match="needs fp4 arithmetic, which gfx942 lacks"):
        gfx942.compile(Kernel(kv_format="mxfp4", precision="fp4"))


@pytest.mark.parametrize(
    "kernel",
    [
        Kernel(heads=8, rope_dim=0, layout="sparse", kv_format="fp8", extra_format="512 x si8 at 3, row 515"),
        Kernel(
            op="attention",
            heads=2,
            kv_format="fp16",
            v_dim=128,
            v_format="32 x f16, 96 x f8E4M3FN by bf16 per 96, row 176",
        ),
    ],
    ids=["unaligned second cache", "a scale for two runs"],
)
def test_the_default_tile_fits(gfx942, kernel):
    gfx942.check(make_problem(kernel, (150, 70), (1, 1) if kernel.is_latent else (1, 70)))
