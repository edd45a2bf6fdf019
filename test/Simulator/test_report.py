"""Counters and modelled times of kernels small enough to work out by hand."""

import numpy as np
import pytest
from simdevice import Device, RefusalError
from toolchain import assemble_kernel

SETUP = "s_load_dwordx2 s[4:5], s[0:1], 0; v_and_b32 v0, 63, v0; v_lshlrev_b32 v1, 4, v0; s_waitcnt 0;"
MFMA = "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[12:19], v[20:27], v[8:11]"


def repeat(count, body, counter="s20"):
    step = f"s_sub_u32 {counter}, {counter}, 1; s_cmp_lg_u32 {counter}, 0"
    return f"s_mov_b32 {counter}, {count}; .L{counter}: {body}; {step}; s_cbranch_scc1 .L{counter};"


def launch(code, *, grid=1, block=64, megabytes=1, model=None, **kernel):
    memory = np.zeros(megabytes << 20, np.uint8)
    with Device() as device:
        for name, value in (model or {}).items():
            device.set_model(name, value)
        device.launch(assemble_kernel(SETUP + code, **kernel), [memory], grid=grid, block=block)
        return device.report()["launches"][0]


def cycles(code, **options):
    return launch(code, **options)["modelled"]["cycles"]


def test_instructions_by_class_in_the_launch_and_its_hottest_loop():
    inner = repeat(10, f"{MFMA}; ds_read_b128 v[28:31], v1; s_barrier; s_waitcnt lgkmcnt(0)")
    report = launch(repeat(3, inner + "global_store_dword v1, v0, s[4:5]; s_nop 0", "s21"), grid=5, block=128)
    each_wave = {"mfma": 30, "valu": 2, "lds": 30, "vmem": 3, "smem": 1, "wait": 31, "nop": 3, "barrier": 30}
    each_wave["salu"] = 1 + 3 * (1 + 10 * 3 + 3) + 1
    assert report["instructions"] == {name: 10 * count for name, count in each_wave.items()}
    assert report["wave_instructions"] == 10 * sum(each_wave.values())
    assert (report["mfma_cycles"], report["bytes_read"], report["bytes_written"]) == (
        300 * 32,
        10 * 8,
        30 * 256,
    )
    loop = report["hottest_loop"]
    assert (loop["wave_iterations"], loop["wave_instructions"], loop["bytes_written"]) == (300, 300 * 7, 0)
    assert [loop["wave_iterations"] for loop in report["loops"]] == [300, 30]


def test_a_loop_includes_blocks_placed_out_of_line():
    body = "s_bitcmp1_b32 s20, 0; s_cbranch_scc1 2f; 1: s_nop 0"
    loops = launch(repeat(10, body) + "s_endpgm; 2: v_mov_b32 v5, 0; s_branch 1b")["loops"]
    assert [(loop["wave_iterations"], loop["instructions"]["valu"]) for loop in loops] == [(10, 5)]


@pytest.mark.parametrize(
    ("access", "stride", "total", "conflicts"),
    [
        ("ds_read_b32 v8, v5", 4, 1, 0),
        ("ds_read_b32 v8, v5", 0, 1, 0),
        ("ds_read_b32 v8, v5", 8, 2, 1),
        ("ds_read_b32 v8, v5", 256, 64, 63),
        ("ds_read_b64_tr_b8 v[8:9], v5", 8, 2, 0),
        ("ds_read_b64 v[8:9], v5", 32, 8, 6),
        ("ds_read_b128 v[8:11], v5", 16, 4, 0),
        ("ds_read_b128 v[8:11], v5", 272, 4, 0),
        ("ds_read_b128 v[8:11], v5", 128, 32, 28),
        ("ds_write_b64 v5, v[8:9]", 8, 4, 0),
        ("ds_write_b64 v5, v[8:9]", 16, 8, 4),
    ],
)
def test_bank_conflicts(access, stride, total, conflicts):
    report = launch(f"v_mul_u32_u24 v5, {stride}, v0; {access}", lds=32768)
    assert (report["lds_cycles"], report["lds_conflict_cycles"]) == (total, conflicts)


def stream(depth, left, count=50):
    """Each wave reads its own MiB / 4, `depth` KiB at a time, and waits until `left` are in flight."""
    loads = "global_load_dwordx4 v[8:11], v1, s[4:5]; v_add_u32 v1, 1024, v1;" * depth
    return f"v_lshl_add_u32 v1, s2, 18, v1; {repeat(count, f'{loads} s_waitcnt vmcnt({left})')}"


def test_bytes_ahead_and_draining_waits():
    drained, kept = (launch(stream(4, left), block=128)["hottest_loop"] for left in (0, 4))
    assert (drained["draining_waits"], drained["bytes_ahead_after_waits"]) == (100, 0)
    assert (kept["draining_waits"], kept["load_waits"], kept["bytes_read"]) == (0, 98, 400 * 1024)
    assert (kept["bytes_ahead_before_waits"], kept["bytes_ahead_after_waits"]) == (2 * 8192, 2 * 4096)


def test_a_wait_that_leaves_a_clipped_load_in_flight_does_not_drain():
    empty_buffer = "s_mov_b64 s[6:7], 0; buffer_load_dword v6, off, s[4:7], 0"
    report = launch(f"global_load_dword v5, v1, s[4:5]; {empty_buffer}; s_waitcnt vmcnt(1)")
    assert (report["load_waits"], report["draining_waits"]) == (1, 0)


def test_scratch_accesses():
    assert launch(repeat(7, "scratch_store_dword off, v0, off"))["hottest_loop"]["scratch_accesses"] == 7


@pytest.mark.parametrize(
    ("registers", "lds", "workgroups"),
    [(64, 0, 8), (128, 4096, 4), (176, 0, 2), (64, 81920, 2), (64, 81921, 1)],
)
def test_occupancy(registers, lds, workgroups):
    resources = launch("", block=256, registers=registers, lds=lds)["resources"]
    assert (resources["workgroups_per_cu"], resources["vgprs"] + resources["agprs"]) == (
        workgroups,
        registers,
    )


def test_modelled_issue_and_matrix_rates():
    def per_iteration(body, **options):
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


def test_totals_cover_all_launches_whatever_the_threads():
    reports = []
    for threads in (1, 3):
        with Device(threads=threads, shuffle=threads) as device:
            memory = np.zeros(4 << 20, np.uint8)[threads:]
            for grid in (2, 7):
                device.launch(assemble_kernel(SETUP + stream(2, 2)), [memory], grid=grid)
            reports.append(device.report())
    assert reports[0] == reports[1]
    assert reports[0]["wave_instructions"] == 9 * (7 + 50 * 8)


@pytest.mark.parametrize(
    ("name", "value", "reason"), [("speed", 1, "no parameter"), ("clock_ghz", 0, "expected")]
)
def test_a_bad_model_parameter_is_refused(name, value, reason):
    with Device() as device, pytest.raises(RefusalError, match=reason):
        device.set_model(name, value)
