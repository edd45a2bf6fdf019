"""The bounds hold as far as docs/serving.md says under "When the bounds hold"."""

from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import Kernel, check_result, make_problem

SMALL = Kernel(heads=4, latent_dim=128, rope_dim=32)


def beside_a_key_without_a_value(kv_format, lead):
    problem = make_problem(replace(SMALL, kv_format=kv_format), [100, 400], scores="outlier")
    q = problem.tensors["q"].copy()
    q[..., -1] *= lead / np.log(10_000)
    return problem.with_tensors(q=q)


@pytest.mark.parametrize(("kv_format", "lead"), [("fp8", 11), ("fp16", 15), ("bf16", 30), ("mxfp4", 30)])
def test_a_leading_key_without_a_value(tools, kv_format, lead):
    tools.check(beside_a_key_without_a_value(kv_format, lead))


@pytest.mark.parametrize("lead", [13, 15, 30])
def test_past_that_lead_the_error_is_small_beside_the_values(tools, lead):
    problem = beside_a_key_without_a_value("fp8", lead)
    out = tools.solve(problem)["out"].astype(np.float64)
    np.testing.assert_allclose(out, problem.expected["out"], rtol=0, atol=1e-4)


@pytest.mark.parametrize("kv_format", ["fp8", "mxfp4"])
@pytest.mark.parametrize(("precision", "nats"), [("fast", 5), ("accurate", 100)])
def test_large_scores(tools, kv_format, precision, nats):
    kernel = replace(SMALL, kv_format=kv_format, precision=precision)
    problem = make_problem(kernel, [400] * 8, scores="gaussian")
    tools.check(problem.with_tensors(sm_scale=problem.tensors["sm_scale"] * np.float32(nats)))


@pytest.mark.parametrize(("precision", "byte"), [("accurate", 5), ("fast", 1)])
def test_tiny_mxfp4_scales(tools, precision, byte):
    problem = make_problem(replace(SMALL, kv_format="mxfp4", precision=precision), [40], scores="gaussian")
    scales = np.full_like(problem.tensors["kv_scale"], byte)
    replace(tools, target="gfx950", device="sim").check(problem.with_tensors(kv_scale=scales))


@pytest.mark.parametrize("head_dim", [64, 128, 256])
def test_mxfp4_values_beside_far_larger_ones(tools, head_dim):
    """The last key, which only the last query sees, gets scales 2^14 times the others."""
    kernel = Kernel(op="attention", heads=1, head_dim=head_dim, kv_format="mxfp4", precision="fast")
    problem = make_problem(kernel, [155], [155], scores="gaussian")
    tools, scales = (
        replace(tools, target="gfx950", device="sim"),
        np.full_like(problem.tensors["v_scale"], 120),
    )
    even = problem.with_tensors(v_scale=scales.copy())
    scales[problem.tensors["kv_indptr"][1] - 1] += 14
    raised = problem.with_tensors(v_scale=scales)
    before, after = tools.solve(even), tools.solve(raised)
    check_result(even, before)
    check_result(raised, after)
    assert (before["out"] != after["out"]).any(axis=(1, 2)).sum() == 1
