"""The sm_90a kernels of 64 rows, lane by lane under mla-eval, against float64."""

from dataclasses import replace

import pytest

from mlac.testing import Kernel, ToolError, check_result, load_tensors, make_problem, save_tensors

LENGTHS = (0, 1, 65, 200)
SMALL = Kernel(heads=64, latent_dim=128, rope_dim=32)

DEFAULTS = (
    *(Kernel(heads=64, kv_format=kv_format) for kv_format in ("fp16", "fp8", "mxfp4")),
    Kernel(heads=128, kv_format="fp8-block", layout="sparse", page_size=64),
    Kernel(max_q_len=4, layout="paged", page_size=16),
    Kernel(heads=5, max_q_len=8, layout="block-table", page_size=5, window=70, alibi=True, sinks=True),
    replace(SMALL, kv_format="fp8", q_format="fp8", softcap=2),
)
SCHEDULES = (
    "waves = 4",
    "lead_waves = 8",
    "lead_waves = 8, k_waves = 2",
    "waves = 16, tile = 16",
    "tile = 32, depth = 4",
    "tile = 128, depth = 1",
    "launches = 1",
    "rows = 128, waves = 8, row_waves = 8, k_waves = 1, mma = 64",
)


@pytest.fixture
def sm_90a(tools):
    return replace(tools, target="sm_90a")


@pytest.fixture
def check_lanes(sm_90a, tmp_path):
    """Checks a kernel's results, with the waves in either order, and gives its IR."""

    def check(kernel, schedule=""):
        problem = make_problem(kernel, LENGTHS, [min(count, kernel.max_q_len) for count in (1, 1, 8, 3)])
        lanes = sm_90a.lower(sm_90a.generate(kernel), f"schedule='{schedule}' stop-after=lane-interleave")
        inputs, outputs = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
        save_tensors(inputs, problem.tensors)
        for flags in ((), ("--reverse", "--splits=2")):
            sm_90a.call("mla-eval", f"--input={inputs}", f"--output={outputs}", *flags, stdin=lanes)
            check_result(problem, load_tensors(outputs))
        return lanes

    return check


@pytest.mark.parametrize("kernel", DEFAULTS, ids=str)
def test_the_default_takes_both_products_from_shared_memory(check_lanes, kernel):
    lanes = check_lanes(kernel)
    assert "lane.mma_shared" in lanes and "lane.mma " not in lanes


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_other_schedules(check_lanes, schedule):
    assert "lane.mma_shared" in check_lanes(SMALL, schedule)


def test_lead_waves_mean_nothing_to_an_instruction_for_registers(check_lanes):
    lanes = check_lanes(SMALL, "mma = 16, lead_waves = 4")
    assert "lane.mma_shared" not in lanes
    assert lanes == check_lanes(SMALL, "mma = 16, lead_waves = 8")


@pytest.mark.parametrize(
    ("target", "kernel", "schedule", "cause"),
    [
        ("sm_90a", Kernel(), "rows = 16, mma = 64", "needs m, n and k of at least 64"),
        ("sm_90a", SMALL, "waves = 2", "needs 4 waves, but the schedule gives it 2"),
        ("sm_90a", Kernel(heads=64), "depth = 3", "bytes of shared memory"),
        ("gfx950", SMALL, "mma = 64", "gfx950 has no instruction of mma = 64 rows"),
    ],
)
def test_refusals(tools, target, kernel, schedule, cause):
    with pytest.raises(ToolError, match=cause):
        replace(tools, target=target).lower(tools.generate(kernel), f"schedule='{schedule}'")
