"""Holds the counted figures of the gfx950 main loops, which are the same in every run."""

import subprocess
from dataclasses import replace

import pytest

from bench.amd import count_main_loop, count_prefill_loop, simulate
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


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("head_dim", "instructions"), [(128, 0.149), (192, 0.162)])
def test_prefill_loop(head_dim, instructions, causal):
    loop = count_prefill_loop(Kernel(op="attention", heads=1, head_dim=head_dim, v_dim=128, causal=causal))
    assert loop["instructions"] == pytest.approx(instructions, rel=0.03)
    assert head_dim > 128 or loop["instructions"] <= 0.150
    assert loop["spilled_bytes"] == loop["draining_waits"] == 0
    assert loop["conflicts"] < 0.02
    assert loop["matrix_busy"] > 0.88


def test_narrow_prefill_loops():
    kernel = Kernel(op="attention", heads=1, causal=False, precision="fast")
    fp8, mxfp4 = (count_prefill_loop(replace(kernel, kv_format=name)) for name in ("fp8", "mxfp4"))
    assert fp8["instructions"] < 0.095
    assert mxfp4["instructions"] < 0.113
    assert mxfp4["cycles"] < 1.2 * fp8["cycles"]
    for loop in fp8, mxfp4:
        assert loop["spilled_bytes"] == 0
        assert loop["conflicts"] < 0.02


def test_128_heads_read_the_cache_once():
    report = simulate(Kernel(heads=128, kv_format="fp8", precision="fast"), Shape(8, 1024), "--splits=1")
    modelled = report["launches"][0]["modelled"]
    queries = 8 * 128 * 576 * 2
    assert modelled["bytes_fetched"] >= 2 * report["cache_bytes"]
    assert modelled["bytes_from_memory"] - queries <= 1.02 * report["cache_bytes"]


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
