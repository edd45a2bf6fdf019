"""Holds the counted figures of the gfx950 main loops, which are the same in every run."""

import subprocess

import pytest

from bench.gfx950 import count_main_loop
from mlac.testing import Kernel

CEILINGS = {
    Kernel(): 13,
    Kernel(kv_format="fp8", precision="fast"): 6.5,
    Kernel(kv_format="fp8", precision="fast", layout="paged"): 8,
    Kernel(kv_format="fp8"): 10,
    Kernel(kv_format="mxfp4", precision="fast"): 14,
    Kernel(kv_format="mxfp4"): 18,
}
# Its transposing reads of nibbles reach only half of the banks; see docs/performance-gfx950.md.
KNOWN_CONFLICTS = {Kernel(kv_format="mxfp4", precision="fast"): 0.14}
# The four lanes that copy a row each ask for its page number.
KNOWN_REQUESTS = {Kernel(kv_format="fp8", precision="fast", layout="paged"): 1.03}


@pytest.fixture(autouse=True)
def only_in_the_simulator(tools):
    if tools.device != "sim":
        pytest.skip("only the simulator counts")


@pytest.mark.parametrize("kernel", CEILINGS, ids=str)
def test_main_loop(kernel):
    loop = count_main_loop(kernel)
    assert 0 < loop["instructions"] <= CEILINGS[kernel]
    assert loop["spilled_bytes"] == 0
    assert loop["draining_waits"] == 0
    assert loop["conflicts"] < KNOWN_CONFLICTS.get(kernel, 0.02)
    assert loop["kib_ahead"] >= 64
    assert 1 <= loop["fetched"] <= 1.02
    assert 1 <= loop["requested"] <= KNOWN_REQUESTS.get(kernel, 1.02)


def remarks(tools, kernel, schedule=""):
    lowered = tools.lower(tools.generate(kernel), f"schedule='{schedule}'")
    command = [tools.path("mla-translate"), "--mla-to-hsaco", "--mla-remarks"]
    done = subprocess.run(command, input=lowered.encode(), capture_output=True, check=True)
    return done.stderr.decode()


@pytest.mark.parametrize("layout", ["ragged", "paged"])
def test_only_a_drained_pipeline_is_warned_of(tools, layout):
    kernel = Kernel(layout=layout)
    assert "warning: decode_0 drains its pipeline" in remarks(tools, kernel, "depth = 1")
    sound = remarks(tools, kernel)
    assert "remark: decode_0: 256 threads" in sound
    assert "warning: " not in sound
