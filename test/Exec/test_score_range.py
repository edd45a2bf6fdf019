"""Softmax scales and scores far from the usual, for short requests and for long ones."""

from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import BOUNDS, Kernel, make_problem, measure_error

KERNELS = (
    Kernel(heads=4, latent_dim=128, rope_dim=32, max_q_len=2),
    Kernel(op="attention", heads=4, kv_heads=2, head_dim=64),
)
KV_LENS, Q_LENS = (900, 300, 5), (1, 140, 9)

each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=["decode", "attention"])


def problem_with_scale(kernel, sm_scale):
    problem = make_problem(kernel, KV_LENS, Q_LENS, scores="gaussian")
    return problem.with_tensors(sm_scale=np.array(sm_scale, np.float32))


@each_kernel
@pytest.mark.parametrize("sm_scale", [-0.2, 0.0, -0.0])
def test_a_scale_that_is_not_positive(tools, kernel, sm_scale):
    """A hidden score of -inf must not be multiplied by it."""
    tools.check(problem_with_scale(kernel, sm_scale))


@each_kernel
@pytest.mark.parametrize("sm_scale", [1.3 * 2**28, -1.3 * 2**28, 1e20])
def test_scores_past_2_to_the_30(tools, kernel, sm_scale):
    """One key takes all the weight. A step of f32 is now over 100, so `lse` is judged against its size."""
    problem = problem_with_scale(kernel, sm_scale)
    result, lse = tools.solve(problem), problem.expected["lse"]
    largest = np.abs(lse[np.isfinite(lse)]).max()
    assert largest > 2**30
    error = measure_error(result, problem.expected)
    assert error.within(replace(BOUNDS["accurate"], lse=1e-6 * largest)), error


@each_kernel
def test_f16_keeps_the_small_weights_beside_a_large_one(tools, kernel):
    tools.check(make_problem(replace(kernel, kv_format="fp16"), KV_LENS, Q_LENS, scores="outlier"))


@each_kernel
@pytest.mark.parametrize("lead", [12, 40, 200])
def test_f16_weights_do_not_overflow_at_a_sudden_peak(tools, kernel, lead):
    """From 12 nats up, a weight that is taken against an earlier maximum is past the range of f16."""
    kernel = replace(kernel, kv_format="fp16")
    problem = make_problem(kernel, KV_LENS, Q_LENS, scores="gaussian")
    q, keys = problem.tensors["q"], problem.tensors["kv" if kernel.is_latent else "k"]
    q[..., -1], keys[..., -1] = 8, 0
    peaks = problem.tensors["kv_indptr"][:-1] + np.array([700, 200, 2])
    keys[peaks, ..., -1] = lead / 8 / problem.tensors["sm_scale"]
    tools.check(problem)


@pytest.mark.parametrize("kv_format", ["bf16", "fp16"])
def test_a_row_with_one_key_gives_its_value_exactly(tools, kv_format):
    kernel = replace(KERNELS[1], kv_format=kv_format, causal=False)
    problem = make_problem(kernel, (1, 1), (2, 140), scores="gaussian")
    out = tools.solve(problem)["out"]
    np.testing.assert_array_equal(out.astype(np.float64), problem.expected["out"])
