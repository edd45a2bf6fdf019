"""The times that the simulator models."""

import numpy as np
import pytest
from simdevice import Device, RefusalError
from small_kernels import MFMA, cycles, launch, repeat, stream
from toolchain import assemble_kernel

STEADY_CLOCK = {"matrix_clock_drop": 1e-6}
CHUNK = 2**18


def test_modelled_issue_and_matrix_rates():
    def per_iteration(body, **options):
        options["model"] = STEADY_CLOCK
        return round(cycles(repeat(200, body), **options) - cycles(repeat(100, body), **options)) / 100

    assert per_iteration("v_mov_b32 v5, 0") == 4 * 4
    assert per_iteration(f"{MFMA}; {MFMA}") == 2 * 32
    assert per_iteration(f"{MFMA}; v_mov_b32 v5, 0") == 32
    assert per_iteration(f"{MFMA}; {MFMA}", block=512) == pytest.approx(4 * 32, rel=0.01)
    assert per_iteration("ds_read_b128 v[8:11], v1; s_waitcnt 0") == 4 + 64 + 4 * 4


def test_modelled_latency_is_hidden_by_loads_in_flight():
    assert cycles(stream(1, 0)) == pytest.approx(51 * 790, rel=0.06)
    assert cycles(stream(1, 0), model={"memory_latency": 1580}) == pytest.approx(51 * 1580, rel=0.06)
    assert cycles(stream(1, 9)) == pytest.approx(6 * 790, rel=0.1)


def test_modelled_bandwidth_is_shared():
    report = launch(stream(16, 32, count=16), grid=256, megabytes=64)
    transfer = 64 * 2**20 / 6.9e12 * 2.4e9
    assert report["modelled"]["bytes_fetched"] == pytest.approx(64 * 2**20, rel=0.001)
    assert transfer < report["modelled"]["cycles"] < transfer + 2 * 790
    assert report["modelled"]["microseconds"] == pytest.approx(2.2 + report["modelled"]["cycles"] / 2400)


def test_modelled_workgroups_queue_for_compute_units():
    code = repeat(100, "v_mov_b32 v5, 0")
    alone = cycles(code, lds=100_000)
    assert [cycles(code, grid=grid, lds=100_000) / alone for grid in (256, 257)] == pytest.approx(
        [1, 2], rel=0.01
    )


def read_chunk(number):
    """Each workgroup reads the 256 KiB whose number the code leaves in s2."""
    return f"{number}; {stream(16, 32, count=16)}"


@pytest.mark.parametrize(
    ("number", "chunks"),
    [("s_mov_b32 s2, 0", 8), ("s_and_b32 s2, s2, 7", 8), ("s_lshr_b32 s2, s2, 3", 64)],
    ids=["all the same", "the same on an XCD", "the same across XCDs"],
)
def test_each_xcd_has_an_l2_of_its_own(number, chunks):
    modelled = launch(read_chunk(number), grid=64, megabytes=2, model={"memory_tb_per_s": 0.1})["modelled"]
    assert modelled["bytes_fetched"] == pytest.approx(64 * CHUNK, rel=0.001)
    assert modelled["bytes_from_memory"] == pytest.approx(chunks * CHUNK, rel=0.001)
    transfer = chunks * CHUNK / 0.1e12 * 2.4e9
    assert transfer < modelled["cycles"] < transfer + cycles(read_chunk(number))


@pytest.mark.parametrize(("l2_bytes", "passes"), [(4 * CHUNK, 1), (CHUNK / 4, 2)])
def test_a_second_pass_hits_only_if_l2_holds_the_first(l2_bytes, passes):
    code = repeat(2, "v_lshlrev_b32 v1, 4, v0;" + stream(16, 32, count=16) + "s_nop 0", "s21")
    modelled = launch(code, model={"l2_bytes": l2_bytes})["modelled"]
    assert modelled["bytes_from_memory"] == pytest.approx(passes * CHUNK, rel=0.001)


@pytest.mark.parametrize(("delay", "reads"), [(1, 1), (4000, 2)])
def test_workgroups_share_only_what_they_read_at_about_the_same_time(delay, reads):
    """Workgroups 0 and 8 are on one XCD, and the second starts late. The others do nothing."""
    idle = "s_and_b32 s3, s2, 7; s_cbranch_scc0 1f; s_endpgm; 1:"
    late = f"s_cmp_eq_u32 s2, 0; s_cbranch_scc1 2f; {repeat(delay, 's_nop 0', 's21')} 2: s_mov_b32 s2, 0"
    modelled = launch(idle + read_chunk(late), grid=9, model={"l2_bytes": CHUNK / 2})["modelled"]
    assert modelled["bytes_from_memory"] == pytest.approx(reads * CHUNK, rel=0.01)


def test_an_xcd_does_not_take_over_anothers_workgroups():
    """Only the 33 workgroups of the first XCD have work, and it has 32 compute units."""
    code = "s_and_b32 s3, s2, 7; s_cbranch_scc0 1f; s_endpgm; 1:" + repeat(2000, "v_mov_b32 v5, 0")
    assert cycles(code, grid=257, lds=100_000) / cycles(code) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("grid", [64, 256])
def test_busy_matrix_cores_slow_the_clock(grid):
    code, model = repeat(50, f"{MFMA}; {MFMA}"), {"matrix_clock_drop": 0.5}
    steady = cycles(code, grid=grid, model=STEADY_CLOCK)
    modelled = launch(code, grid=grid, model=model)["modelled"]
    busy = grid * 100 * 32 / (256 * 4 * steady)
    assert modelled["cycles"] == pytest.approx(steady * (1 + 0.5 * busy))
    assert modelled["mean_clock_ghz"] == pytest.approx(2.4 / (1 + 0.5 * busy))


def test_the_wave_with_the_higher_priority_issues_first():
    """Waves 0 and 4 share a VALU. Only wave 4 then idles, so it pays to let it go first."""

    def time(priority):
        wave = "v_readfirstlane_b32 s3, v2; s_cmp_eq_u32 s3, 256;"
        work = "v_mov_b32 v5, 0;" * 100
        code = f"{wave} s_cbranch_scc1 1f; s_barrier; {work} s_endpgm; 1: s_setprio {priority}; s_barrier;"
        image = assemble_kernel(f"v_mov_b32 v2, v0; s_nop 1; {code} {work}" + "s_nop 9;" * 10)
        with Device() as device:
            device.launch(image, block=320)
            return device.report()["launches"][0]["modelled"]["cycles"]

    assert time(0) - time(1) == pytest.approx(100 * 4, abs=8)


def test_a_sample_of_one_xcd_stands_for_the_launch():
    code = read_chunk("s_lshr_b32 s2, s2, 4") + "s_waitcnt 0;" + repeat(20, MFMA, "s21")
    options = {"grid": 64, "model": {"memory_tb_per_s": 0.5}}
    whole, too_small, sampled = (launch(code, sample_from=size, **options) for size in (0, 65, 64))
    assert whole == too_small
    assert (sampled["workgroups_run"], 8 * sampled["wave_instructions"]) == (8, whole["wave_instructions"])
    for figure in ("cycles", "bytes_from_memory", "mean_clock_ghz"):
        assert sampled["modelled"][figure] == pytest.approx(whole["modelled"][figure], rel=0.01)


@pytest.mark.parametrize("value", [1e-6, 1e12])
def test_extreme_parameters_give_a_time(value):
    for name in launch("")["modelled"]["parameters"]:
        assert 0 < cycles(stream(16, 0, count=4) + MFMA, grid=2, model={name: value}) < np.inf


@pytest.mark.parametrize(
    ("name", "value", "reason"), [("speed", 1, "no parameter"), ("clock_ghz", 0, "expected")]
)
def test_a_bad_model_parameter_is_refused(name, value, reason):
    with Device() as device, pytest.raises(RefusalError, match=reason):
        device.set_model(name, value)
