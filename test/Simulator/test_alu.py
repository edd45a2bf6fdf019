"""Directed tests of the scalar and vector ALUs."""

import pytest
from alu_cases import CASES, GFX942_CASES
from alu_harness import assemble_cases, check_case
from directed import each_case, load_cases

CHIPS = {"gfx950": CASES, "gfx942": GFX942_CASES}


@pytest.fixture(scope="module")
def loaded():
    yield from load_cases(CHIPS, assemble_cases)


@each_case(CHIPS)
def test_instruction(loaded, chip, index):
    check_case(*loaded[chip], index, CHIPS[chip][index])
