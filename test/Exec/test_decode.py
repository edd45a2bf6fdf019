"""Decode over a ragged cache, from mla-gen's flags to mla-run's result, against float64."""

import numpy as np
import pytest

from mlac.testing import SCORES, Kernel, check_result, make_problem
from mlac.testing.formats import E8M0, decode_rows

FORMATS = ("bf16", "fp8", "mxfp4")
# Empty, shorter than any tile, and on either side of the usual tile sizes.
AWKWARD_LENGTHS = (0, 1, 15, 33, 63, 64, 65, 0, 128, 257, 641)

each_format = pytest.mark.parametrize("kv_format", FORMATS)
each_precision = pytest.mark.parametrize("precision", ["accurate", "fast"])


@each_format
@each_precision
@pytest.mark.parametrize("heads", [16, 32])
def test_any_length(tools, kv_format, precision, heads):
    kernel = Kernel(heads=heads, kv_format=kv_format, precision=precision)
    tools.check(make_problem(kernel, AWKWARD_LENGTHS))


@each_format
@each_precision
@pytest.mark.parametrize("scores", SCORES)
def test_score_distributions(tools, kv_format, precision, scores):
    kernel = Kernel(kv_format=kv_format, precision=precision)
    tools.check(make_problem(kernel, [900, 70, 400, 130], scores=scores))


@each_format
@pytest.mark.parametrize("scores", ["ascending", "descending", "outlier"])
def test_online_softmax_within_one_split(tools, kv_format, scores):
    tools.check(make_problem(Kernel(kv_format=kv_format), [1300], scores=scores), "--splits=1")


@each_format
@each_precision
@pytest.mark.parametrize("q_gain", [1 / 3000, 3000])
def test_magnitude_of_q_does_not_matter(tools, kv_format, precision, q_gain):
    kernel = Kernel(kv_format=kv_format, precision=precision)
    tools.check(make_problem(kernel, [200, 90], scores="gaussian", q_gain=q_gain))


@each_format
@pytest.mark.parametrize("splits", [1, 2, 7, 100])
def test_any_split_count(tools, kv_format, splits):
    tools.check(make_problem(Kernel(kv_format=kv_format), [1100, 0, 3, 300]), f"--splits={splits}")


@each_format
def test_long_request(tools, kv_format):
    tools.check(make_problem(Kernel(kv_format=kv_format), [8192], scores="gaussian"))


@each_format
def test_more_requests_than_compute_units(tools, kv_format):
    lengths = np.random.default_rng(1).integers(0, 20, 300).tolist()
    tools.check(make_problem(Kernel(kv_format=kv_format), lengths))


@each_format
@pytest.mark.parametrize("kv_lens", [[], [0], [0, 0, 0]], ids=str)
def test_nothing_to_attend_to(tools, kv_format, kv_lens):
    tools.check(make_problem(Kernel(kv_format=kv_format), kv_lens))


@each_format
def test_requests_without_a_query_token(tools, kv_format):
    tools.check(make_problem(Kernel(kv_format=kv_format), [50, 200, 9, 70], q_lens=[0, 1, 0, 1]))


@pytest.mark.parametrize("padding", [1, 6, 14])
def test_padded_mxfp4_scales(tools, padding):
    tools.check(make_problem(Kernel(kv_format="mxfp4"), [1, 130, 300], scale_padding=padding))


def test_fp4_precision(tools):
    if tools.target != "gfx950":
        pytest.skip("only gfx950 multiplies in fp4")
    tools.check(make_problem(Kernel(kv_format="mxfp4", precision="fp4"), [700, 0, 260], scores="gaussian"))


@each_format
@pytest.mark.parametrize("token", [0, 63, 64, 511, 699])
def test_every_token_can_decide_the_result(tools, kv_format, token):
    """Every head's query is one token's key, which then takes nearly all of the weight."""
    problem = make_problem(Kernel(kv_format=kv_format), [700], scores="gaussian")
    key = decode_rows(kv_format, problem.tensors, problem.tensors["kv_indptr"][:1] + token)
    q = np.broadcast_to(key, problem.tensors["q"].shape).astype(problem.kernel.out_dtype)
    tools.check(problem.with_tensors(q=q))


@each_format
def test_order_of_workgroups_and_waves_does_not_matter(tools, kv_format):
    if tools.device != "sim":
        pytest.skip("only the simulator can shuffle")
    problem = make_problem(Kernel(kv_format=kv_format), [600, 0, 130])
    in_order = tools.solve(problem, "--splits=3")
    check_result(problem, in_order)
    for seed in (1, 2):
        shuffled = tools.solve(problem, "--splits=3", f"--shuffle={seed}")
        assert all(shuffled[name].tobytes() == in_order[name].tobytes() for name in ("out", "lse"))


@each_format
def test_tensors_as_people_save_them(tools, kv_format):
    problem = make_problem(Kernel(kv_format=kv_format), [100, 37])
    saved = dict(problem.tensors, unrelated=np.ones(3))
    saved["kv"] = saved["kv"][:, None] if kv_format == "bf16" else saved["kv"][:, None].view(np.uint8)
    saved["sm_scale"] = saved["sm_scale"].reshape(1)
    saved["kv_indptr"] = saved["kv_indptr"].astype(np.int64)
    if kv_format == "mxfp4":
        saved["kv_scale"] = saved["kv_scale"][:, None].view(E8M0)
    check_result(problem, tools.run(tools.compile(problem.kernel), saved))


def test_fp8_block_scales_do_not_round_the_keys(tools):
    """Peaked scores magnify an error in the keys: rounded to bf16, they put lse 0.013 off."""
    kernel = Kernel(kv_format="fp8-block", heads=32)
    tools.check(make_problem(kernel, [64, 65, 200, 500], scores="peaked"))


@each_format
@pytest.mark.parametrize("schedule", ["mma = 32", "tile = 64, waves = 2, depth = 1"])
def test_schedule_changes_no_result(tools, kv_format, schedule):
    if tools.target != "gfx950":
        pytest.skip("these are choices of gfx950")
    problem = make_problem(Kernel(kv_format=kv_format), [0, 1, 300, 129])
    tools.check(problem, options=f"schedule='{schedule}'")
