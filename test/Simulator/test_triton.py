"""Triton's kernels give right answers, and no check objects to them."""

import multiprocessing
import re

import pytest
from simdevice import Device, with_wrong_rule
from triton_cases import CASES, compiler_for


@pytest.mark.parametrize(("target", "name"), [(target, name) for target in CASES for name in CASES[target]])
def test_kernel(target, name):
    case = CASES[target][name]
    with Device(target, strict=True, shuffle=1) as device:
        assert case.run(device) <= case.bound
        executed = "\n".join(device.executed())
    assert [pattern for pattern in case.executes if not re.search(pattern, executed, re.MULTILINE)] == []


@pytest.mark.parametrize(
    ("mutant", "target", "name"),
    [
        ("fp8-order", "gfx950", "scaled-fp8-fp4-16"),
        ("fp8-order", "gfx950", "scaled-fp8-fp4-32"),
        ("scale-lane", "gfx950", "scaled-fp4-fp4-16"),
        ("scale-lane", "gfx950", "scaled-fp8-fp8-32"),
        ("result-row", "gfx950", "bf16-32"),
        ("transpose-b16", "gfx950", "bf16-16"),
        ("transpose-b8", "gfx950", "fp8-16"),
        ("transpose-b4", "gfx950", "scaled-fp8-fp4-along-n-16"),
        ("result-row", "gfx942", "e4m3fnuz-32"),
        ("result-row", "gfx942", "int8-32"),
        ("result-row-16", "gfx942", "bf16-16"),
        ("result-row-16", "gfx942", "decode-fp8"),
    ],
)
def test_a_wrong_lane_rule_is_noticed(mutant, target, name):
    with Device(target, library=with_wrong_rule(mutant)) as device:
        assert CASES[target][name].run(device) > 0.1


def start_compiler():
    compiler_for("gfx950").submit(int).result()


def test_a_benchmarks_worker_can_end_after_compiling():
    worker = multiprocessing.get_context("spawn").Process(target=start_compiler)
    worker.start()
    worker.join(120)
    worker.kill()
    assert worker.exitcode == 0
