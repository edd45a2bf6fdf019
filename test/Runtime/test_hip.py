"""The HIP device, on the stand-in that FakeHip.cpp builds."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from handmade import DECREMENT, make_object, rows

# 64 MB of input that no kernel reads, so that --time needs few copies.
PADDED = "tensor padding in u8 1 ?\n" + DECREMENT
PADDED_INPUTS = {"x": rows(1), "padding": np.zeros(64_000_000, np.uint8)}


@pytest.fixture
def run(run, tools):
    run.environment["LD_LIBRARY_PATH"] = str(tools.build_dir / "lib/fake-hip")
    return run


def test_result(run):
    assert np.array_equal(run.results(DECREMENT, {"x": rows(3)}, device="hip")["y"], rows(3) - 1)
    assert run.last.stderr == ""


def test_compute_units_come_from_the_gpu(run):
    manifest = """tensor r out i32 8 3\nlet %0 option units
    launch record grid 1 1 1 block 1 shared 0 args ptr:r i32:%0 i64:5"""
    assert run.results(manifest, {}, device="hip")["r"].tolist() == [5, 0, 77]


@pytest.mark.parametrize(
    ("target", "gpus", "choice"),
    [
        ("gfx950", "gfx950", "Fake GPU 0"),
        ("gfx950", "gfx942,gfx950", "Fake GPU 1"),
        ("gfx950", "gfx942", "the simulator"),
        ("gfx950", "", "the simulator"),
        ("gfx942", "gfx940,gfx950,gfx942", "Fake GPU 2"),
        ("gfx942", "gfx941", "the simulator"),
    ],
)
def test_the_default_is_a_matching_gpu_or_else_the_simulator(run, target, gpus, choice):
    run.environment["FAKE_HIP_GPUS"] = gpus
    results = run.results(make_object(DECREMENT, target), {"x": rows(1)}, device=None)
    assert np.array_equal(results["y"], rows(1) - 1)
    assert f"running on {choice}" in run.last.stderr


@pytest.mark.parametrize(
    ("target", "gpus", "reason"),
    [
        ("gfx950", "gfx942", "(Fake GPU 0) runs gfx942\n"),
        ("gfx942", "gfx950", "(Fake GPU 0) runs gfx950\n"),
        ("gfx942", "gfx940", "(Fake GPU 0) runs gfx940\n"),
        ("gfx942", "gfx90a", "(Fake GPU 0) runs gfx90a\n"),
        ("gfx950", "", "no device"),
    ],
)
def test_no_matching_gpu(run, target, gpus, reason):
    run.environment["FAKE_HIP_GPUS"] = gpus
    message = run.refusal(make_object(DECREMENT, target), {"x": rows(1)}, device="hip")
    assert f"expected a GPU that runs {target}" in message and reason in message


def test_a_fault_in_a_kernel_is_reported(run):
    assert "cannot finish" in run.refusal(
        DECREMENT.replace("copy %2 zeroed", "copy 4"), {"x": rows(4)}, device="hip"
    )


def test_time(run):
    """Each launch takes the stand-in a microsecond, and a call has two and one that clears its scratch."""
    assert np.array_equal(run.results(PADDED, PADDED_INPUTS, "--time", device="hip")["y"], rows(1) - 1)
    assert run.last.stdout.startswith("3.00 us per call on Fake GPU 0 (median of 9 replays")
    assert "16 calls over 4 copies of the inputs, 256.00 MB" in run.last.stdout
    assert run.last.stderr == ""


def assert_failure_is_clean(run, failure, *arguments):
    run.environment["FAKE_HIP_FAIL"] = failure
    message = run.refusal(*arguments, device="hip")
    assert "injected failure" in message and "leaked" not in message, (failure, message)


def test_a_failure_of_any_call_is_reported_and_leaks_nothing(run):
    arguments = DECREMENT, {"x": rows(2)}
    run.environment |= {"FAKE_HIP_TRACE": "1"}
    run.results(*arguments, device="hip")
    trace = run.last.stderr.split()
    calls = Counter(trace[: trace.index("hipFree") - 1])
    assert calls["hipModuleLaunchKernel"] == 3
    for function, count in calls.items():
        for nth in range(1, count + 1):
            assert_failure_is_clean(run, f"{function}:{nth}", *arguments)


@pytest.mark.parametrize(
    "failure",
    [
        "hipEventCreateWithFlags:2",
        "hipStreamBeginCapture:1",
        "hipModuleLaunchKernel:5",
        "hipStreamEndCapture:1",
        "hipGraphInstantiateWithFlags:1",
        "hipGraphLaunch:3",
        "hipEventElapsedTime:10",
    ],
)
def test_a_failure_while_timing(run, failure):
    assert_failure_is_clean(run, failure, PADDED, PADDED_INPUTS, "--time")


def test_a_launch_neither_allocates_nor_waits(run, tools):
    run.object.write_bytes(make_object(DECREMENT))
    run.command = [tools.path("mla-launch-cost")]
    run.environment |= {"FAKE_HIP_IDLE": "1", "FAKE_HIP_TRACE": "1"}
    done = run.raw(run.object, "hip")
    assert done.stdout.startswith("0 allocations")
    repeated = {function for function, count in Counter(done.stderr.split()).items() if count > 100}
    assert repeated == {"hipGetDevice", "hipModuleLaunchKernel"}


def test_the_real_library_has_every_function_that_the_runtime_looks_up(tools):
    wanted = set(re.findall(rb"hip[A-Z]\w+", (tools.build_dir / "lib/libmla_runtime.so").read_bytes()))
    (real,) = Path("/usr/lib").glob("*/libamdhip64.so")
    symbols = subprocess.check_output(["llvm-nm-22", "-D", "--defined-only", real])
    assert len(wanted) > 20
    assert wanted <= set(re.findall(rb"hip[A-Z]\w+", symbols))
