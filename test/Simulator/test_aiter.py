"""AITER's hand-written kernels, from the folder that MLA_AITER_DIR names."""

import os
from pathlib import Path

import pytest
from aiter_kernels import KERNELS
from decode_problem import make_decode_problem, relative_error
from simdevice import Device, FaultError

FOLDER = Path(os.environ.get("MLA_AITER_DIR", ""))
pytestmark = [
    pytest.mark.skipif("MLA_AITER_DIR" not in os.environ, reason="MLA_AITER_DIR is not set"),
    pytest.mark.parametrize("name", KERNELS),
]

# The kernels round the softmax weights to the cache's format.
BOUNDS = {"fp8": 0.03, "fp8-persistent": 0.03, "bf16": 0.003}
# Counted in the kernels' disassembly, without running them.
LOOP_COSTS = {"fp8": 11.45, "fp8-persistent": 10.83, "bf16": 26.53}


@pytest.mark.parametrize("shuffle", [0, 1])
@pytest.mark.parametrize(("lengths", "splits"), [([1, 127, 128, 129, 700], 1), ([384, 513, 1024, 1500], 3)])
def test_result(name, lengths, splits, shuffle):
    kernel = KERNELS[name]
    problem = make_decode_problem(kernel.dtype, lengths)
    with Device(strict=False, shuffle=shuffle) as device:
        found = kernel.run(device, FOLDER, problem, splits)
    assert max(map(relative_error, found, kernel.solve(problem))) < BOUNDS[name]


def test_loop_cost(name):
    kernel, counts = KERNELS[name], []
    for length in (2048, 6144):
        with Device(strict=False) as device:
            kernel.run(device, FOLDER, make_decode_problem(kernel.dtype, [length]), 1)
            counts.append(device.report()["wave_instructions"])
    assert (counts[1] - counts[0]) / 4096 == pytest.approx(LOOP_COSTS[name], abs=0.01)


def test_strict_mode_finds_what_they_leave_to_timing(name):
    kernel = KERNELS[name]
    with Device(strict=True) as device, pytest.raises(FaultError, match=r"missing wait|LDS race"):
        kernel.run(device, FOLDER, make_decode_problem(kernel.dtype, [512]), 1)
