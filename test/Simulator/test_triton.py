"""Triton's kernels give right answers, and no check objects to them."""

import re

import pytest
from simdevice import BUILD_DIR, Device
from triton_cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_kernel(name):
    case = CASES[name]
    with Device(strict=True, shuffle=1) as device:
        assert case.run(device) <= case.bound
        executed = "\n".join(device.executed())
    assert [pattern for pattern in case.executes if not re.search(pattern, executed, re.MULTILINE)] == []


@pytest.mark.parametrize(
    ("mutant", "name"),
    [
        ("fp8-order", "scaled-fp8-fp4-16"),
        ("fp8-order", "scaled-fp8-fp4-32"),
        ("scale-lane", "scaled-fp4-fp4-16"),
        ("scale-lane", "scaled-fp8-fp8-32"),
        ("result-row", "bf16-32"),
        ("transpose-b16", "bf16-16"),
        ("transpose-b8", "fp8-16"),
        ("transpose-b4", "scaled-fp8-fp4-along-n-16"),
    ],
)
def test_a_wrong_lane_rule_is_noticed(mutant, name):
    """CMakeLists.txt builds one simulator for each wrong rule."""
    with Device(library=BUILD_DIR / "test" / "Simulator" / f"libmla-sim-wrong-{mutant}.so") as device:
        assert CASES[name].run(device) > 0.1
