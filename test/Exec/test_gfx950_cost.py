"""Holds the counted figures of the gfx950 main loops, which are the same in every run."""

import subprocess

import pytest

from bench.gfx950 import count_main_loop, simulate
from mlac.testing import Kernel
from mlac.tune.space import all_kernels
from mlac.tune.workload import Shape

CEILINGS = {
    Kernel(): 13,
    Kernel(kv_format="fp8", precision="fast"): 6.5,
    Kernel(kv_format="fp8", precision="fast", layout="paged"): 8,
    Kernel(kv_format="fp8"): 10,
    Kernel(kv_format="mxfp4", precision="fast"): 14,
    Kernel(kv_format="mxfp4"): 18,
}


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
    assert loop["conflicts"] < 0.02
    assert loop["kib_ahead"] >= loop["kib_left"] >= 64
    # The two lengths differ by a few conflict misses either way, so only a whole run has a floor.
    assert loop["fetched"] <= 1.02
    assert 1 <= loop["fetched_in_all"] <= 1.02
    assert 1 <= loop["requested"] <= 1.02


# Page numbers and scales wait in registers for their iteration, so these are the first to suffer from a lack.
GATHERED = [
    k for k in all_kernels("gfx950") if k.layout == "paged" and k.heads != 32 and k.kv_format != "fp16"
]


@pytest.mark.parametrize("kernel", GATHERED, ids=str)
def test_default_schedules_neither_spill_nor_drain(kernel):
    launch = simulate(kernel, Shape(1, 1024), "--splits=1")["launches"][0]
    assert launch["resources"]["scratch_bytes_per_lane"] == 0
    assert launch["hottest_loop"]["load_waits"] > 0
    assert launch["hottest_loop"]["draining_waits"] == 0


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
