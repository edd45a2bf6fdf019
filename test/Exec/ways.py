"""The ways in which a program of the tile dialect can be run."""

from dataclasses import replace
from functools import cache

import pytest

WAYS = "source", "gfx950", "gfx942", "sm_90a", "gpu"
"""mla-eval on the source; the simulator; mla-eval on the lanes of sm_90a; and the GPU of MLA_DEVICE."""


@cache
def _lanes(tools, source, options):
    return replace(tools, target="sm_90a").lower(source, f"{options} stop-after=lane-schedule".strip())


def run_in(way, tools, source, tensors, *flags, options=""):
    if way == "source":
        return tools.evaluate(source, tensors, *flags)
    if way == "sm_90a":
        return tools.evaluate(_lanes(tools, source, options), tensors, *flags)
    if way != "gpu":
        tools = replace(tools, target=way, device="sim")
    elif tools.device == "sim":
        pytest.skip("MLA_DEVICE names no GPU")
    return tools.run(tools.compile(source, options), tensors, *flags)
