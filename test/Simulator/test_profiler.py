"""The profiler finds the known cause of small kernels' slowness."""

import re
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from simdevice import Device
from small_kernels import MFMA, SETUP, device_after, launch, repeat, stream
from toolchain import assemble_kernel

MOVE = "v_mov_b32 v5, 0;"
READ = "ds_read_b128 v[8:11], v1; s_waitcnt lgkmcnt(0)"
CONFLICTS = "v_lshlrev_b32 v5, 8, v0;" + repeat(50, "ds_read_b32 v8, v5")
FIRST_WAVE_IDLES = "v_readfirstlane_b32 s3, v2; s_cmp_lg_u32 s3, 0; s_cbranch_scc1 1f; s_nop 9; 1: s_barrier"
QUICK_LAUNCH = {"launch_us": 0.01}


def stalls(region):
    cycles = region["modelled"]["wave_cycles"]
    return {cause: value for cause, value in cycles.items() if value and cause != "issue"}


@pytest.mark.parametrize(
    ("code", "instruction", "cause", "cycles"),
    [
        (f"{MFMA}; {MFMA}", "v_mfma", "matrix_core", 32 - 4),
        (f"{MFMA}; v_pk_mul_f32 v[6:7], v[6:7], v[6:7]", "v_pk_mul", "matrix_core", 32 - 4),
        ("v_exp_f32 v6, v0;" + MOVE, "v_mov", "vector_alu", 8 - 4),
        (READ, "s_waitcnt", "lds", 4 + 64 - 4),
        ("global_load_dwordx4 v[8:11], v1, s[4:5]; s_waitcnt vmcnt(0)", "s_waitcnt", "memory", 24 + 790 - 4),
        ("global_store_dword v1, v1, s[4:5]", "s_endpgm", "memory", 6 + 200 - 8),
    ],
)
def test_a_stall_is_charged_to_its_instruction_and_cause(code, instruction, cause, cycles):
    modelled = launch(code)["modelled"]
    arguments, stall = sorted(modelled["stalls"], key=lambda entry: entry["address"])
    assert arguments["wave_cycles"]["scalar_load"] == 790 - 3 * 4
    assert stall["instruction"].startswith(instruction) and stall["executed"] == 1
    assert stalls({"modelled": stall}) == {cause: cycles}
    # In a launch, even an empty phase takes a cycle.
    assert sum(modelled["wave_cycles"].values()) == pytest.approx(modelled["cycles"], abs=3)


def test_waves_stall_at_a_barrier_for_the_slowest():
    with Device() as device:
        device.launch(assemble_kernel("v_mov_b32 v2, v0; s_nop 0;" + FIRST_WAVE_IDLES), block=256)
        (stall,) = device.report()["launches"][0]["modelled"]["stalls"]
    assert (stall["instruction"], stall["wave_cycles"]["barrier"]) == ("s_barrier", 3 * 10 * 4)


def test_each_loop_has_its_own_stalls():
    first, second = launch(repeat(30, READ) + repeat(10, "v_exp_f32 v6, v0;" + MOVE, "s21"))["loops"]
    assert (stalls(first), stalls(second)) == ({"lds": 30 * 64}, {"vector_alu": 10 * 4})
    assert first["modelled"]["wave_cycles"]["issue"] == 30 * 5 * 4


@pytest.mark.parametrize(
    ("code", "options", "bound", "workgroup_bound"),
    [
        (MOVE, {"model": {}}, "launch_overhead", "scalar_load_latency"),
        (repeat(200, MFMA), {"grid": 8}, "idle_compute_units", "matrix_core"),
        (repeat(200, MFMA), {}, "matrix_core", "matrix_core"),
        (repeat(100, MOVE * 20), {}, "vector_alu", "vector_alu"),
        (repeat(200, "s_nop 0"), {}, "instruction_issue", "instruction_issue"),
        (CONFLICTS, {"lds": 16384}, "lds_port", "lds_port"),
        (repeat(50, READ), {}, "lds_latency", "lds_latency"),
        (repeat(100, READ), {"grid": 2048, "registers": 64}, "lds_port", "lds_latency"),
        (stream(1, 0), {"block": 64}, "memory_latency", "memory_latency"),
        (stream(16, 32, count=16), {"block": 64}, "memory_bandwidth", "memory_port"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_bounds_a_launch(code, options, bound, workgroup_bound):
    usual = {"grid": 256, "block": 256, "megabytes": 64, "model": QUICK_LAUNCH, "sample_from": 256}
    with device_after(code, **usual | options) as device:
        modelled, table = device.report()["launches"][0]["modelled"], device.table()
    assert (modelled["bound"], modelled["workgroup_bound"]) == (bound, workgroup_bound)
    assert f"bound by {bound}; a workgroup alone, by {workgroup_bound}".replace("_", " ") in table


def test_utilization_and_what_sharing_costs():
    """Half the compute units have a workgroup, whose four waves each run 100 MFMAs of 32 cycles."""
    alone = launch(repeat(100, MFMA), block=256, model={"matrix_clock_drop": 1e-6})["modelled"]["cycles"]
    modelled = launch(repeat(100, MFMA), grid=128, block=256)["modelled"]
    assert modelled["utilization"]["compute_units"] == pytest.approx(0.5)
    assert modelled["utilization"]["matrix_core"] == pytest.approx(0.5 * 3200 / alone)
    share = alone / modelled["cycles"]
    expected = {"alone": share, "shared_compute_unit": 0, "lower_clock": 1 - share, "memory_bandwidth": 0}
    assert modelled["workgroup_time"] == pytest.approx(expected, abs=1e-3)


def test_memory_utilization_counts_what_reaches_memory():
    modelled = launch(stream(16, 32, count=16), grid=256, megabytes=64, sample_from=256)["modelled"]
    seconds = modelled["cycles"] / 2.4e9
    assert modelled["utilization"]["memory_bandwidth"] == pytest.approx(2**26 / seconds / 6.9e12, rel=0.001)
    assert modelled["workgroup_time"]["memory_bandwidth"] > 0.5


def test_the_listing_labels_branches_and_loops():
    with device_after(repeat(3, READ) + "s_branch 1f; s_nop 0; 1:") as device:
        listing = device.listing()
    assert re.search(
        r"\.L(\w+):\n; loop: 3 wave iterations of 84.0 modelled cycles, with stalls for lds 64.0\n"
        r" +3  0x0*\1  ds_read_b128 .*\n.* s_waitcnt lgkmcnt\(0\)  ; stalls for lds 64.0\n"
        r".*\n.*\n.* s_cbranch_scc1 \.L\1  ; taken 2\n"
        r".* s_branch \.L(\w+)  ; taken 1\n +0 .* s_nop 0\n\.L\2:\n +1  0x0*\2  s_endpgm\n$",
        listing,
    )


def test_the_table_names_the_longest_stall_first():
    with device_after(repeat(30, READ)) as device:
        first, second = device.table().split("longest stalls")[1].splitlines()[1:]
    assert re.search(r"`s_waitcnt lgkmcnt\(0\)` at 0x\w+: lds 64.0$", first)
    assert second.endswith("scalar load 778.0")


def tracks_of(timeline):
    """The slices of each track, under the names of its group and itself."""
    events, tracks = timeline["traceEvents"], defaultdict(list)
    names = {(event["pid"], event["tid"]): event["args"]["name"] for event in events if event["ph"] == "M"}
    for event in events:
        if event["ph"] == "X":
            pid, tid = event["pid"], event["tid"]
            tracks[names[pid, 0].split()[0], names[pid, tid], tid].append(event)
    return tracks


def test_the_timeline_agrees_with_the_report():
    """Workgroup 5 is the longest, and compute units hold several at once."""
    code = "s_cmp_eq_u32 s2, 5; s_cbranch_scc0 1f; s_nop 15; 1: s_mov_b32 s2, 0;" + stream(2, 0, count=3)
    image, memory = assemble_kernel(SETUP + code), np.zeros(2**20, np.uint8)
    with Device(threads=2) as device:
        for grid in (600, 6):
            device.launch(image, [memory], grid=grid, block=128)
        report, timeline = device.report(), device.timeline()
    tracks = tracks_of(timeline)
    for slices in tracks.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-9 for a, b in pairwise(slices))

    def slices_of(group):
        return [event for key, slices in tracks.items() if key[0] == group for event in slices]

    times = [launch["modelled"]["microseconds"] for launch in report["launches"]]
    assert [event["dur"] for event in slices_of("chip")] == pytest.approx(times, abs=0.002)
    workgroups = sorted(int(event["name"].split()[1]) for event in slices_of("XCD"))
    assert workgroups == sorted([*range(600), *range(6)])
    assert {event["args"]["workgroup"] for event in slices_of("waves")} == {5}
    assert sum(event["name"] == "global_load_dwordx4" for event in slices_of("waves")) == 2 * 2 * 6

    rates = [event for event in timeline["traceEvents"] if event["name"] == "memory"]
    moved = sum(a["args"]["TB/s"] * (b["ts"] - a["ts"]) * 1e6 for a, b in pairwise(rates))
    from_memory = sum(launch["modelled"]["bytes_from_memory"] for launch in report["launches"])
    assert moved == pytest.approx(from_memory, rel=0.02)


def test_a_long_run_has_a_timeline_of_bounded_size():
    with device_after(repeat(40_000, "s_nop 0")) as device:
        (wave,) = (slices for key, slices in tracks_of(device.timeline()).items() if key[0] == "waves")
    assert len(wave) == 2**16
