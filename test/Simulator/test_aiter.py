"""AITER's hand-written kernels, from the folder that MLA_AITER_DIR names."""

import pytest
from aiter_gqa import GQA_KERNELS
from aiter_mla import MLA_KERNELS, balance
from aiter_objects import FOLDER, chip_folder
from aiter_prefill import PREFILL_KERNELS
from decode_problem import BF16, FNUZ, FP8, make_decode_problem, relative_error
from simdevice import Device, FaultError, with_wrong_rule

from bench.aiter_calls import Aiter
from bench.simulator_published import RUNS

in_two_orders = pytest.mark.parametrize("shuffle", [0, 1])

# The kernels round the softmax weights to the cache's format. The fp8 GQA kernels round Q as well.
BOUNDS = {FP8: 0.03, FNUZ: 0.03, BF16: 0.003}
GQA_BOUNDS = {FP8: 0.06, FNUZ: 0.06, BF16: 0.003}
# Counted in the kernels' disassembly, without running them.
LOOP_COSTS = {
    "gfx950": {"fp8": 11.45, "fp8-persistent": 10.83, "bf16": 26.53},
    "gfx942": {"fp8": 21.47, "fp8-persistent": 21.47, "bf16": 26.53},
}


@pytest.fixture(autouse=True)
def _needs_objects(target):
    if FOLDER is None or not chip_folder(FOLDER, target).is_dir():
        pytest.skip(f"MLA_AITER_DIR does not lead to AITER's objects for {target}")


def for_each(tables, where=lambda _: True):
    pairs = [(target, name) for target, table in tables.items() for name in table if where(table[name])]
    return pytest.mark.parametrize(("target", "name"), pairs)


def worst_error(found, expected):
    return max(map(relative_error, found, expected))


def prefill_error(device, kernel, causal):
    problem = kernel.make_problem(2, 2, 1, 600, 777, causal=causal)
    return worst_error(kernel.run(device, FOLDER, problem), problem.solve())


def mla_error(device, kernel, lengths, splits):
    problem = make_decode_problem(kernel.dtype, lengths, heads=kernel.heads)
    return worst_error(kernel.run(device, FOLDER, problem, splits), kernel.solve(problem))


@in_two_orders
@pytest.mark.parametrize("causal", [False, True])
@for_each(PREFILL_KERNELS)
def test_prefill(target, name, causal, shuffle):
    kernel = PREFILL_KERNELS[target][name]
    with Device(target, strict=False, shuffle=shuffle) as device:
        assert prefill_error(device, kernel, causal) < BOUNDS[kernel.dtype]


@in_two_orders
@for_each(GQA_KERNELS)
def test_gqa_decode(target, name, shuffle):
    kernel = GQA_KERNELS[target][name]
    problem = kernel.make_problem(2, [1, 256, 300, 1500])
    with Device(target, strict=False, shuffle=shuffle) as device:
        assert worst_error(kernel.run(device, FOLDER, problem), problem.solve()) < GQA_BOUNDS[kernel.dtype]


@in_two_orders
@pytest.mark.parametrize(("lengths", "splits"), [([1, 127, 128, 129, 700], 1), ([384, 513, 1024, 1500], 3)])
@for_each(MLA_KERNELS)
def test_mla_decode(target, name, lengths, splits, shuffle):
    kernel = MLA_KERNELS[target][name]
    with Device(target, strict=False, shuffle=shuffle) as device:
        assert mla_error(device, kernel, lengths, splits) < BOUNDS[kernel.dtype]


@for_each(MLA_KERNELS, lambda kernel: kernel.persistent)
def test_mla_decode_with_several_pieces_in_a_workgroup(target, name):
    kernel = MLA_KERNELS[target][name]
    problem = make_decode_problem(kernel.dtype, [70, 900, 5, 300], heads=kernel.heads)
    with Device(target, strict=False) as device:
        plan = balance(problem, kernel.tile, workgroups=3, units=device.compute_units)
        found = kernel.run_plan(device, FOLDER, problem, plan)
    assert worst_error(found, kernel.solve(problem)) < BOUNDS[kernel.dtype]


@pytest.mark.parametrize("target", ["gfx942"])
def test_a_wrong_lane_rule_is_noticed(target):
    with Device(target, strict=False, library=with_wrong_rule("result-row")) as device:
        assert prefill_error(device, PREFILL_KERNELS[target]["bf16-128"], causal=False) > 0.1
    for name in ("bf16", "fp8"):
        with Device(target, strict=False, library=with_wrong_rule("result-row-16")) as device:
            assert mla_error(device, MLA_KERNELS[target][name], [256], 1) > 0.1


@for_each(LOOP_COSTS)
def test_loop_cost(target, name):
    found = Aiter(FOLDER, target).instructions_a_token(MLA_KERNELS[target][name])
    assert found == pytest.approx(LOOP_COSTS[target][name], abs=0.01)


@for_each(MLA_KERNELS)
def test_strict_mode_finds_what_they_leave_to_timing(target, name):
    with Device(target, strict=True) as device, pytest.raises(FaultError, match=r"missing wait|LDS race"):
        mla_error(device, MLA_KERNELS[target][name], [512], 1)


@pytest.mark.parametrize(
    ("target", "run"),
    [
        pytest.param(target, run, id=f"{target} {run.name}")
        for target, runs in RUNS.items()
        for run in runs
        if run.published_us < 60
    ],
)
def test_the_model_is_near_the_short_published_runs(target, run):
    modelled = run.model(Aiter(FOLDER, target, sample_from=64)).microseconds
    assert modelled == pytest.approx(run.published_us, rel=0.2)


@pytest.mark.parametrize("target", ["gfx950"])
def test_the_fastest_mla_call_balances_an_uneven_batch(target):
    aiter, lengths = Aiter(FOLDER, target), [64, 100, 4000]
    name, call = aiter.fastest_mla_decode(BF16, 64, lengths)
    kernel = MLA_KERNELS[target][name]
    assert kernel.persistent and call.second_launch_us > 0
    assert call.microseconds < aiter.mla_decode(kernel, lengths, 1).microseconds / 2
