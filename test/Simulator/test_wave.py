"""Directed tests of cross-lane, control, memory and matrix instructions."""

import pytest
from directed import each_case, load_cases
from wave_cases import CASES, GFX942_CASES, assemble_cases, check_case

CHIPS = {"gfx950": CASES, "gfx942": GFX942_CASES}


@pytest.fixture(scope="module")
def loaded():
    yield from load_cases(CHIPS, assemble_cases)


@each_case(CHIPS)
def test_instruction(loaded, chip, index):
    check_case(*loaded[chip], index, CHIPS[chip][index])
