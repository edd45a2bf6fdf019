"""What the simulator counts."""

import numpy as np
import pytest
from simdevice import Device
from small_kernels import MFMA, SETUP, launch, repeat, stream
from toolchain import assemble_kernel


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
