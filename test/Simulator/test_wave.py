"""Directed tests of cross-lane, control, memory and matrix instructions."""

import pytest
from simdevice import Device
from wave_cases import CASES, assemble_cases, check_case


@pytest.fixture(scope="module")
def loaded():
    with Device() as device:
        yield device, assemble_cases(CASES)


@pytest.mark.parametrize("index", range(len(CASES)), ids=[case.code[:100] for case in CASES])
def test_instruction(loaded, index):
    check_case(*loaded, index, CASES[index])
