"""Directed tests of the scalar and vector ALUs."""

import pytest
from alu_cases import CASES
from alu_harness import assemble_cases, check_case
from simdevice import Device


@pytest.fixture(scope="module")
def loaded():
    with Device() as device:
        yield device, assemble_cases(CASES)


@pytest.mark.parametrize("index", range(len(CASES)), ids=[case.code for case in CASES])
def test_instruction(loaded, index):
    check_case(*loaded, index, CASES[index])
