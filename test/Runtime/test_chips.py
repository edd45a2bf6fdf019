"""Which chip the simulator device is, and the two types of fp8."""

from ctypes import byref, c_char_p

import numpy as np
import pytest
from handmade import DECREMENT, make_object, rows
from test_c_api import INVALID_ARGUMENT, OK, WRONG_TARGET, Runtime, aligned, arguments_of

E4M3, E4M3FNUZ = 4, 9
UNITS = """tensor r out i32 8 3\nlet %0 option units
launch record grid 1 1 1 block 1 shared 0 args ptr:r i32:%0 i64:5"""


@pytest.mark.parametrize(
    ("named", "target", "units"), [("", "gfx950", 256), ("", "gfx942", 304), ("gfx942", "gfx942", 304)]
)
def test_mla_run_simulates_the_objects_chip(run, named, target, units):
    run.environment["MLAC_SIM_TARGET"] = named
    assert run.results(make_object(UNITS, target), {})["r"].tolist() == [5, 0, units]


@pytest.mark.parametrize(
    ("named", "target", "message"),
    [
        ("gfx950", "gfx942", "compiled for gfx942, but the device (gfx950 simulator) runs gfx950"),
        ("gfx942", "gfx950", "compiled for gfx950, but the device (gfx942 simulator) runs gfx942"),
        (
            "sm_90a",
            "gfx950",
            "MLAC_SIM_TARGET: the simulator has no chip 'sm_90a'; expected gfx950 or gfx942",
        ),
    ],
)
def test_mla_run_keeps_to_the_chip_that_is_named(run, named, target, message):
    run.environment["MLAC_SIM_TARGET"] = named
    assert message in run.refusal(make_object(DECREMENT, target), {"x": rows(1)})


@pytest.fixture
def open_runtime(tools, monkeypatch):
    opened = []

    def open_one(named):
        monkeypatch.setenv("MLAC_SIM_TARGET", named)
        opened.append(Runtime(tools))
        return opened[-1]

    yield open_one
    for runtime in opened:
        runtime.unload()
        runtime.api.mlaDeviceClose(runtime.device)


def test_devices_of_both_chips_in_one_process(open_runtime):
    runtimes = {"gfx950": open_runtime(""), "gfx942": open_runtime("gfx942")}
    for (target, runtime), other in zip(runtimes.items(), reversed(runtimes), strict=True):
        runtime.api.mlaDeviceTarget.restype = c_char_p
        assert runtime.api.mlaDeviceTarget(runtime.device).decode() == target
        assert runtime.load(make_object(DECREMENT, other)) == WRONG_TARGET
        assert runtime.load(make_object(DECREMENT, target)) == OK
        x, y = np.add(rows(2), 1, out=aligned(2, 64)), aligned(2, 64)
        assert runtime.launch(arguments_of(x, y)) == OK
        assert np.array_equal(y, x)


def test_an_unknown_chip_opens_no_device(open_runtime, monkeypatch):
    runtime, device = open_runtime(""), c_char_p(b"stale")
    monkeypatch.setenv("MLAC_SIM_TARGET", "gfx940")
    assert runtime.api.mlaDeviceOpen(0, 0, byref(device)) == INVALID_ARGUMENT
    assert device.value is None and "MLAC_SIM_TARGET" in runtime.error()


@pytest.mark.parametrize(("name", "right", "wrong"), [("e4m3", E4M3, E4M3FNUZ), ("e4m3fnuz", E4M3FNUZ, E4M3)])
def test_the_c_api_takes_no_fp8_for_the_other(open_runtime, name, right, wrong):
    runtime, memory = open_runtime(""), aligned(16)
    assert runtime.load(make_object(f"tensor t in {name} 16 16")) == OK
    arguments = arguments_of(memory)
    arguments.tensors[0].type = right
    assert runtime.launch(arguments) == OK
    arguments.tensors[0].type = wrong
    assert runtime.launch(arguments) == INVALID_ARGUMENT
    assert f"expected type {name}, found e4m3" in runtime.error()


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [("e4m3", "float8_e4m3fn", "float8_e4m3fnuz"), ("e4m3fnuz", "float8_e4m3fnuz", "float8_e4m3fn")],
)
def test_python_takes_no_fp8_for_the_other(monkeypatch, name, right, wrong):
    torch, native = pytest.importorskip("torch"), pytest.importorskip("mlac._native")
    monkeypatch.setenv("MLAC_SIM_TARGET", "gfx942")
    device = native.Device(native.DeviceKind.SIM, 0, torch.Tensor)
    assert device.target == "gfx942"
    kernel = native.Kernel(device, make_object(f"tensor t in {name} 16 16", "gfx942"))
    for dtype in (right, "uint8"):
        kernel.launch({"t": torch.zeros(16, dtype=getattr(torch, dtype))})
    with pytest.raises(ValueError, match=f"expected dtype {right}, found {wrong}$"):
        kernel.launch({"t": torch.zeros(16, dtype=getattr(torch, wrong))})


def test_the_safetensors_library_agrees_on_fnuz(run):
    torch, files = pytest.importorskip("torch"), pytest.importorskip("safetensors.torch")
    codes = torch.arange(256, dtype=torch.uint8)
    given = files.save({"t": codes.view(torch.float8_e4m3fnuz)})
    done = run.call("tensor t inout e4m3fnuz 16 256\ntensor u out e4m3fnuz 16 16", given)
    assert done.returncode == 0, done.stderr
    results = files.load_file(run.output)
    assert results["t"].dtype == results["u"].dtype == torch.float8_e4m3fnuz
    assert torch.equal(results["t"].view(torch.uint8), codes)
