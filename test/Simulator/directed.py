"""Runs a table of directed cases, by chip, on each chip's simulator."""

from contextlib import ExitStack

import pytest
from simdevice import Device


def load_cases(chips, assemble):
    """For a fixture: each chip's device, and the image of its cases."""
    with ExitStack() as stack:
        yield {
            chip: (stack.enter_context(Device(chip)), assemble(cases, chip)) for chip, cases in chips.items()
        }


def each_case(chips):
    named = [
        pytest.param(chip, index, id=f"{chip} {case.code[:100]}")
        for chip, cases in chips.items()
        for index, case in enumerate(cases)
    ]
    return pytest.mark.parametrize(("chip", "index"), named)
