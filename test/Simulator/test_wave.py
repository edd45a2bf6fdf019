"""Directed tests of cross-lane, control, memory and matrix instructions."""

import pytest
from simdevice import Device
from wave_cases import CASES, GFX942_CASES, assemble_cases, check_case

CHIPS = {"gfx950": CASES, "gfx942": GFX942_CASES}


@pytest.fixture(scope="module")
def loaded():
    with Device("gfx950") as gfx950, Device("gfx942") as gfx942:
        yield {it.target: (it, assemble_cases(CHIPS[it.target], it.target)) for it in (gfx950, gfx942)}


@pytest.mark.parametrize(
    ("chip", "index"),
    [
        pytest.param(chip, index, id=f"{chip} {case.code[:100]}")
        for chip, cases in CHIPS.items()
        for index, case in enumerate(cases)
    ],
)
def test_instruction(loaded, chip, index):
    check_case(*loaded[chip], index, CHIPS[chip][index])
