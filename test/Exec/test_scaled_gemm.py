"""The passes below `mla` on examples/scaled-gemm.mlir, against numpy."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mlac.testing import ToolError, load_tensors, save_tensors
from mlac.testing.formats import E2M1, E4M3, MX_BLOCK

SOURCE = (Path(__file__).parents[2] / "examples" / "scaled-gemm.mlir").read_text()

K = 1024
SHAPES = ((3, 64), (70, 128))


def scaled(rng, values):
    """A random e8m0 scale for each block of `values`, and the real numbers that both stand for."""
    exponents = rng.integers(-6, 7, (values.shape[0], values.shape[1] // MX_BLOCK))
    real = values.astype(np.float64) * np.exp2(exponents).repeat(MX_BLOCK, axis=1)
    return (exponents + 127).astype(np.uint8), real


def make_gemm(m, n):
    """The input tensors, and a function that checks a result."""
    rng = np.random.default_rng([m, n])
    a = rng.normal(size=(m, K)).astype(E4M3)
    nibbles = rng.integers(0, 16, (n, K), dtype=np.uint8)
    a_scale, lhs = scaled(rng, a)
    b_scale, rhs = scaled(rng, nibbles.view(E2M1))
    tensors = {"a": a, "a_scale": a_scale, "b": nibbles[:, ::2] | nibbles[:, 1::2] << 4, "b_scale": b_scale}

    def check(result):
        # Every product is exact, so only the f32 sum rounds: at most once for each 16 terms.
        bound = K / 16 * 2.0**-24 * (np.abs(lhs) @ np.abs(rhs).T)
        assert result["c"].shape == (m, n)
        assert np.all(np.abs(result["c"] - lhs @ rhs.T) <= bound)

    return tensors, check


@pytest.fixture
def gfx950(tools):
    return replace(tools, target="gfx950", device="sim")


# The loop makes four iterations, so with six slots even the prologue reaches past its end.
@pytest.mark.parametrize("schedule", ["mma = 16", "mma = 32", "depth = 1", "depth = 2", "depth = 6"])
def test_in_the_simulator(gfx950, schedule):
    code_object = gfx950.compile(SOURCE, f"schedule='{schedule}'")
    for shape in SHAPES:
        tensors, check = make_gemm(*shape)
        check(gfx950.run(code_object, tensors))


@pytest.mark.parametrize(("rows", "instruction"), [(16, "16x16x128"), (32, "32x32x64")])
def test_the_schedule_picks_the_instruction(gfx950, rows, instruction):
    lowered = gfx950.lower(SOURCE, f"schedule='mma = {rows}'")
    assembly = gfx950.call("mla-translate", "--mla-to-asm", stdin=lowered)
    products = {word for word in assembly.split() if word.startswith("v_mfma")}
    assert products == {f"v_mfma_scale_f32_{instruction}_f8f6f4"}


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_lanes_of_sm_90a(tools, tmp_path, shape):
    lanes = replace(tools, target="sm_90a").lower(SOURCE, "stop-after=lane-interleave")
    tensors, check = make_gemm(*shape)
    inputs, outputs = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
    save_tensors(inputs, tensors)
    tools.call("mla-eval", f"--input={inputs}", f"--output={outputs}", stdin=lanes)
    check(load_tensors(outputs))


def test_a_partial_block_of_columns_is_refused(gfx950):
    tensors, _ = make_gemm(1, 65)
    with pytest.raises(ToolError, match="tensor 'b': expected axis 0 to have size 64"):
        gfx950.run(gfx950.compile(SOURCE, "schedule='mma = 16'"), tensors)
