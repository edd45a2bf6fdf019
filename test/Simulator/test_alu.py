"""Directed tests of the scalar and vector ALUs."""

import pytest
from alu_cases import CASES, GFX942_CASES
from alu_harness import assemble_cases, check_case
from simdevice import Device

CHIPS = {"gfx950": CASES, "gfx942": GFX942_CASES}


@pytest.fixture(scope="module")
def loaded():
    with Device("gfx950") as gfx950, Device("gfx942") as gfx942:
        yield {it.target: (it, assemble_cases(CHIPS[it.target], it.target)) for it in (gfx950, gfx942)}


@pytest.mark.parametrize(
    ("chip", "index"),
    [
        pytest.param(chip, index, id=f"{chip} {case.code}")
        for chip, cases in CHIPS.items()
        for index, case in enumerate(cases)
    ],
)
def test_instruction(loaded, chip, index):
    check_case(*loaded[chip], index, CHIPS[chip][index])
