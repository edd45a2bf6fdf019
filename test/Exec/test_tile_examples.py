"""The kernels that docs/tile.md teaches with, against float64."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from ways import WAYS, run_in

from mlac.testing import ToolError, load_tensors

EXAMPLES = Path(__file__).parents[2] / "examples"
NORM, ROPE, GEMM = ((EXAMPLES / f"{name}.mlir").read_text() for name in ("rms-norm", "rope", "gemm"))

BF16_ROUNDING = 2.0**-8
every_way = pytest.mark.parametrize("way", WAYS)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(bfloat16)


def assert_rounded(found, exact, slack):
    """`slack` is for the arithmetic in f32 that comes before the rounding to bf16."""
    assert found.shape == exact.shape
    assert np.all(np.abs(found.astype(np.float64) - exact) <= BF16_ROUNDING * np.abs(exact) + slack)


def test_the_first_kernel_runs_as_the_page_says(tools, tmp_path):
    page = (EXAMPLES.parent / "docs/tile.md").read_text()
    [source], [script] = (re.findall(rf"```{kind}\n(.*?)```", page, re.S) for kind in ("mlir", "sh"))
    (tmp_path / "scale.mlir").write_text(source)
    path = os.pathsep.join(
        [str(tools.build_dir / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    command = ["bash", "-eo", "pipefail", "-c", script]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "remark" not in done.stderr, done.stderr
    for name in "checked", "out":
        assert np.array_equal(load_tensors(tmp_path / f"{name}.safetensors")["y"], np.full((20, 200), 3))


@every_way
@pytest.mark.parametrize("entry", ["rms_norm", "add_rms_norm"])
def test_rms_norm(tools, way, entry):
    # The last token is so small that eps decides its norm.
    sizes = np.array([[1], [30], [1e-3]], bfloat16)
    x, residual, weight = normal(0, 3, 7168) * sizes, normal(1, 3, 7168) * sizes, normal(2, 7168)
    tensors = {"x": x, "residual": residual, "weight": weight, "eps": np.float32(1e-5)}
    result = run_in(way, tools, NORM, tensors, f"--entry={entry}")

    total = x.astype(np.float64)
    if entry == "add_rms_norm":
        total += residual.astype(np.float64)
        assert_rounded(result["residual"], total, 2.0**-23 * np.abs(total))
    exact = total / np.sqrt(np.mean(total**2, axis=1, keepdims=True) + 1e-5) * weight.astype(np.float64)
    assert_rounded(result["y"], exact, 2.0**-18 * np.abs(exact))


@every_way
def test_rope(tools, way):
    x, positions = normal(3, 4, 37, 128), np.array([0, 1, 4095, 77], np.int64)
    rotated = np.array([True, True, True, False])
    tensors = {"x": x, "positions": positions, "rotated": rotated, "base": np.float32(10000)}
    y = run_in(way, tools, ROPE, tensors)["y"]

    angles = (positions * rotated)[:, None, None] * 10000.0 ** (-np.arange(64) / 64)
    pairs = x[..., :64].astype(np.float64) + 1j * x[..., 64:].astype(np.float64)
    turned = pairs * np.exp(1j * angles)
    # An angle in f32 is off by a few units in its last place.
    slack = np.abs(pairs) * (1 + angles) * 2.0**-20
    assert_rounded(y[..., :64], turned.real, slack)
    assert_rounded(y[..., 64:], turned.imag, slack)
    assert y[3].tobytes() == x[3].tobytes()


def operands(m, n, k):
    return {"a": normal(4, m, k), "b": normal(5, n, k)}


def check_gemm(tensors, result):
    a, b = (tensors[name].astype(np.float64) for name in "ab")
    # Every product is exact, so only the f32 sum rounds: at most once for each 8 terms.
    bound = a.shape[1] / 8 * 2.0**-23 * (np.abs(a) @ np.abs(b).T)
    assert result["c"].shape == (len(a), len(b))
    assert np.all(np.abs(result["c"] - a @ b.T) <= bound)


@every_way
@pytest.mark.parametrize("shape", [(130, 36, 200), (1, 132, 8), (3, 4, 0)], ids=str)
def test_gemm(tools, way, shape):
    tensors = operands(*shape)
    check_gemm(tensors, run_in(way, tools, GEMM, tensors))


@pytest.mark.parametrize("way", ["sm_90a", "gpu"])
def test_gemm_with_a_producer(tools, way):
    if way == "gpu" and tools.target != "sm_90a":
        pytest.skip("only sm_90a has roles")
    tensors = operands(70, 36, 200)
    options = "schedule='mma = 64, row_waves = 8, roles = 2, copy = 2, depth = 3'"
    check_gemm(tensors, run_in(way, tools, GEMM, tensors, options=options))


UNALIGNED_GEMM = GEMM.replace(", host.align = 16", "").replace("%b_rows, 4", "%b_rows, 1")


@every_way
def test_gemm_of_any_size_needs_no_alignment(tools, way):
    tensors = operands(5, 7, 67)
    check_gemm(tensors, run_in(way, tools, UNALIGNED_GEMM, tensors))


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("source", "axis 0 of a has a stride of 408 bytes, but needs a multiple of 16"),
        ("gfx950", r"expected a multiple of 8, found 204 \(the size of axis 1 of 'a'\)"),
    ],
)
def test_a_size_that_breaks_the_alignment_is_refused(tools, way, message):
    with pytest.raises(ToolError, match=message):
        run_in(way, tools, GEMM, operands(2, 4, 204))


def test_a_dynamic_k_costs_few_instructions(tools):
    gfx950 = replace(tools, target="gfx950", device="sim")
    fixed = GEMM.replace("?x?xbf16", "?x1024xbf16").replace(" columns %k_left", "")
    tensors = operands(128, 128, 1024)
    dynamic, static = (gfx950.report(gfx950.compile(x), tensors)["wave_instructions"] for x in (GEMM, fixed))
    assert dynamic <= 1.3 * static
