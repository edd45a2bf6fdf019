"""AITER's hand-written kernels, from the folder that MLA_AITER_DIR names."""

import pytest
from aiter_gqa import GQA_KERNELS
from aiter_mla import MLA_KERNELS, balance
from aiter_objects import FOLDER
from aiter_prefill import PREFILL_KERNELS
from decode_problem import BF16, FP8, make_decode_problem, relative_error
from simdevice import Device, FaultError

from bench.aiter_calls import Aiter
from bench.simulator_published import RUNS

pytestmark = pytest.mark.skipif(FOLDER is None, reason="MLA_AITER_DIR is not set")
in_two_orders = pytest.mark.parametrize("shuffle", [0, 1])

# The kernels round the softmax weights to the cache's format. The fp8 GQA kernels round Q as well.
BOUNDS = {FP8: 0.03, BF16: 0.003}
GQA_BOUNDS = {FP8: 0.06, BF16: 0.003}
# Counted in the kernels' disassembly, without running them.
LOOP_COSTS = {"fp8": 11.45, "fp8-persistent": 10.83, "bf16": 26.53}


def worst_error(found, expected):
    return max(map(relative_error, found, expected))


@in_two_orders
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("name", PREFILL_KERNELS)
def test_prefill(name, causal, shuffle):
    kernel = PREFILL_KERNELS[name]
    problem = kernel.make_problem(2, 2, 1, 600, 777, causal=causal)
    with Device(strict=False, shuffle=shuffle) as device:
        assert worst_error(kernel.run(device, FOLDER, problem), problem.solve()) < BOUNDS[kernel.dtype]


@in_two_orders
@pytest.mark.parametrize("name", GQA_KERNELS)
def test_gqa_decode(name, shuffle):
    kernel = GQA_KERNELS[name]
    problem = kernel.make_problem(2, [1, 256, 300, 1500])
    with Device(strict=False, shuffle=shuffle) as device:
        assert worst_error(kernel.run(device, FOLDER, problem), problem.solve()) < GQA_BOUNDS[kernel.dtype]


@in_two_orders
@pytest.mark.parametrize(("lengths", "splits"), [([1, 127, 128, 129, 700], 1), ([384, 513, 1024, 1500], 3)])
@pytest.mark.parametrize("name", MLA_KERNELS)
def test_mla_decode(name, lengths, splits, shuffle):
    kernel = MLA_KERNELS[name]
    problem = make_decode_problem(kernel.dtype, lengths, heads=kernel.heads)
    with Device(strict=False, shuffle=shuffle) as device:
        found = kernel.run(device, FOLDER, problem, splits)
    assert worst_error(found, kernel.solve(problem)) < BOUNDS[kernel.dtype]


@pytest.mark.parametrize("name", [name for name, kernel in MLA_KERNELS.items() if kernel.persistent])
def test_mla_decode_with_several_pieces_in_a_workgroup(name):
    kernel = MLA_KERNELS[name]
    problem = make_decode_problem(kernel.dtype, [70, 900, 5, 300], heads=kernel.heads)
    with Device(strict=False) as device:
        found = kernel.run_plan(device, FOLDER, problem, balance(problem, kernel.tile, workgroups=3))
    assert worst_error(found, kernel.solve(problem)) < BOUNDS[kernel.dtype]


@pytest.mark.parametrize("name", LOOP_COSTS)
def test_loop_cost(name):
    kernel, counts = MLA_KERNELS[name], []
    for length in (2048, 6144):
        with Device(strict=False) as device:
            kernel.run(device, FOLDER, make_decode_problem(kernel.dtype, [length]), 1)
            counts.append(device.report()["wave_instructions"])
    assert (counts[1] - counts[0]) / 4096 == pytest.approx(LOOP_COSTS[name], abs=0.01)


@pytest.mark.parametrize("name", MLA_KERNELS)
def test_strict_mode_finds_what_they_leave_to_timing(name):
    kernel = MLA_KERNELS[name]
    with Device(strict=True) as device, pytest.raises(FaultError, match=r"missing wait|LDS race"):
        kernel.run(device, FOLDER, make_decode_problem(kernel.dtype, [512], heads=kernel.heads), 1)


@pytest.mark.parametrize("run", [run for run in RUNS if run.published_us < 60], ids=lambda run: run.name)
def test_the_model_is_near_the_short_published_runs(run):
    assert run.model(Aiter(FOLDER, sample_from=64)).microseconds == pytest.approx(run.published_us, rel=0.2)


def test_the_fastest_mla_call_balances_an_uneven_batch():
    aiter, lengths = Aiter(FOLDER), [64, 100, 4000]
    name, call = aiter.fastest_mla_decode(BF16, 64, lengths)
    assert MLA_KERNELS[name].persistent and call.second_launch_us > 0
    assert call.microseconds < aiter.mla_decode(MLA_KERNELS[name], lengths, 1).microseconds / 2
