"""Softmax scales, scores, sinks, soft caps and sums far from the usual, in short requests and long ones."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from mlac.testing import BOUNDS, Kernel, Tools, make_problem, measure_error
from mlac.testing.formats import BF16

KERNELS = (
    Kernel(heads=4, latent_dim=128, rope_dim=32, max_q_len=2),
    Kernel(op="attention", heads=4, kv_heads=2, head_dim=64),
)
KV_LENS, Q_LENS = (900, 300, 5), (1, 140, 9)
LARGEST = float(np.finfo(np.float32).max)

each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=["decode", "attention"])


@dataclass(frozen=True)
class InterpretedSm90a(Tools):
    schedule: str = ""

    def solve(self, problem, *flags, options=""):
        options = f"schedule='{self.schedule}' {options} stop-after=convert-tile-to-lane"
        return self.evaluate(self.lower(self.generate(problem.kernel), options), problem.tensors, *flags)


@pytest.fixture(params=["device", "", "speculate = 3"], ids=["device", "sm_90a", "sm_90a lazy"])
def tools(tools, request):
    """By default only sm_90a's long requests take the speculative softmax. It runs under mla-eval."""
    return tools if request.param == "device" else InterpretedSm90a(target="sm_90a", schedule=request.param)


def with_far_lse(precision, expected):
    """A step of f32 may be far above the usual bound on `lse`."""
    largest = np.abs(expected["lse"][np.isfinite(expected["lse"])]).max(initial=0)
    return replace(BOUNDS[precision], lse=max(1e-6 * largest, BOUNDS[precision].lse))


def check_far(problem, result):
    error = measure_error(result, problem.expected)
    assert error.within(with_far_lse(problem.kernel.precision, problem.expected)), error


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
    """One key takes all the weight."""
    problem = problem_with_scale(kernel, sm_scale)
    assert problem.expected["lse"].max() > 2**30
    check_far(problem, tools.solve(problem))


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


def with_equal_scores(kernel, score):
    """Every key has the same score, so a row's answer is the mean of the values that it sees."""
    problem = make_problem(kernel, KV_LENS, Q_LENS, scores="gaussian")
    q, keys = problem.tensors["q"], problem.tensors["kv" if kernel.is_latent else "k"]
    q[:], q[..., -1], keys[..., -1] = 0, 1, 1
    return problem.with_tensors(sm_scale=np.array(score, np.float32), kv_scale=np.array(1, np.float32))


@pytest.mark.parametrize(
    "kernel", [*KERNELS, replace(KERNELS[0], kv_format="fp8"), replace(KERNELS[1], kv_format="fp16")], ids=str
)
@pytest.mark.parametrize(
    ("score", "splits"), [(-1e9, 200), (3e7, 3), (-1e30, 7), (LARGEST, 2), (-LARGEST, 5)]
)
def test_equal_scores_far_from_zero_weigh_equally_in_every_split(tools, kernel, score, splits):
    problem = with_equal_scores(kernel, score)
    check_far(problem, tools.solve(problem, f"--splits={splits}"))


@each_kernel
@pytest.mark.parametrize("key", [-1e9, 5e4, -3e38])
def test_equal_products_far_from_zero(tools, kernel, key):
    problem = with_equal_scores(kernel, 0.7)
    problem.tensors["kv" if kernel.is_latent else "k"][..., -1] = key
    check_far(problem, tools.solve(problem))


MASK = """score {
^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):
  %mask = arith.constant MASK : f32
  %masked = arith.addf %score, %mask : f32
  %keep = arith.constant true
  mla.yield %masked, %keep
}
  return"""


@pytest.mark.parametrize("kv_format", ["bf16", "fp16", "fp8"])
@pytest.mark.parametrize("mask", [-1e7, -LARGEST])
@pytest.mark.parametrize("tools", ["device"], indirect=True)
def test_a_mask_that_is_added_to_every_score(tools, kv_format, mask):
    """Whole scores stay exact beside -1e7, and all vanish beside the lowest float."""
    problem = with_equal_scores(replace(KERNELS[0], kv_format=kv_format), 1 if mask > -LARGEST else 0)
    keys = problem.tensors["kv"]
    keys[:, -1] = np.random.default_rng(0).integers(-4, 5, len(keys))
    expected = problem.expected | {"lse": problem.expected["lse"] + mask}
    source = tools.generate(problem.kernel).replace("  return", MASK.replace("MASK", f"{mask:.8e}"))
    error = measure_error(tools.run(tools.compile(source), problem.tensors), expected)
    assert error.within(with_far_lse("accurate", expected)), error


@each_kernel
@pytest.mark.parametrize("sinks_in_lse", [True, False])
def test_sinks_of_any_size(tools, kernel, sinks_in_lse):
    """The second request's first query tokens see no key, so their lse is their sink."""
    problem = make_problem(replace(kernel, sinks=True, sinks_in_lse=sinks_in_lse), (900, 3), (1, 40))
    for sinks in [-1e30, -np.inf, np.inf, -LARGEST], [1e10, LARGEST, -1e10, 0]:
        posed = problem.with_tensors(sinks=np.array(sinks, np.float32))
        result = tools.solve(posed)
        np.testing.assert_allclose(result["lse"], posed.expected["lse"], rtol=1e-6, atol=0.01)
        check_far(posed, result)


@pytest.mark.parametrize("softcap", [1e-44, 1e6, 1e15, 3e38, 1e300, np.inf])
def test_soft_caps_of_any_size(tools, softcap):
    tools.check(make_problem(replace(KERNELS[0], softcap=softcap), (200, 5), scores="peaked"))


@pytest.mark.parametrize("tools", ["device"], indirect=True)
def test_merging_sides_whose_lse_is_far_from_zero(tools):
    sides = [
        (-1e9, -1e9), (LARGEST, LARGEST), (-LARGEST, -LARGEST), (1e7, 1e7 + 1), (LARGEST, -LARGEST),
        (np.inf, -LARGEST), (3, np.inf), (np.inf, -np.inf),
    ]  # fmt: skip
    shares = [0.5, 0.5, 0.5, 1 / (1 + np.e), 1, 0, 1, None]
    lse_a, lse_b = np.array(sides, np.float32).T[:, None]
    out_a, out_b = (np.full((1, len(sides), 64), value, BF16) for value in (3, 1))
    tensors = {"out_a": out_a, "lse_a": lse_a, "out_b": out_b, "lse_b": lse_b}
    flags = "--op=merge", f"--heads={len(sides)}", "--v-dim=64"
    for result in tools.run(tools.compile(flags), tensors), tools.evaluate(tools.generate(flags), tensors):
        out = [0 if share is None else 1 + 2 * share for share in shares]
        np.testing.assert_allclose(result["out"][0, :, 7].astype(np.float64), out, rtol=2**-8)
        lse = [-1e9, LARGEST, -LARGEST, 1e7 + 1.3, LARGEST, -LARGEST, 3, -np.inf]
        np.testing.assert_allclose(result["lse"][0], lse, rtol=1e-7)
