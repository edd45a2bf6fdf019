"""Which copy of HIP the runtime takes. Each copy is the stand-in, and only its path tells it apart."""

import os
import re
import subprocess
import sys

import pytest
from handmade import DECREMENT, rows

OPEN_A_DEVICE = """
import ctypes, sys
runtime, *loaded = map(ctypes.CDLL, sys.argv[1:])
runtime.mlaLastError.restype = ctypes.c_char_p
device = ctypes.c_void_p()
if runtime.mlaDeviceOpen(1, 0, ctypes.byref(device)):
    sys.exit(runtime.mlaLastError().decode())
runtime.mlaDeviceClose(device)
print(open("/proc/self/maps").read())
"""


@pytest.fixture
def copy_hip(tools, tmp_path):
    """With a soname that the runtime does not know, as PyTorch's copy may have."""

    def copy(name):
        (path := tmp_path / name).parent.mkdir(parents=True)
        image = (tools.build_dir / "lib/fake-hip/libamdhip64.so.7").read_bytes()
        path.write_bytes(image.replace(b"libamdhip64.so.7\0", b"libamdhip64.so.9\0"))
        return path

    return copy


@pytest.fixture
def copies_used(tools):
    def run(*loaded, **environment):
        environment = os.environ | {"LD_LIBRARY_PATH": str(tools.build_dir / "lib/fake-hip")} | environment
        command = [sys.executable, "-c", OPEN_A_DEVICE, tools.build_dir / "lib/libmla_runtime.so", *loaded]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return set(re.findall(r"/.*libamdhip64.*", done.stdout))

    return run


@pytest.mark.parametrize("name", ["libamdhip64.so", "libamdhip64-1a2b3c4d.so.7"])
def test_the_loaded_copy_comes_first(copy_hip, copies_used, tmp_path, name):
    loaded = copy_hip(f"torch/lib/{name}")
    copy_hip("rocm/lib/libamdhip64.so.7")
    assert copies_used(loaded, ROCM_PATH=str(tmp_path / "rocm")) == {str(loaded)}


@pytest.mark.parametrize("name", ["libamdhip64.so", "libamdhip64.so.6", "libamdhip64.so.7"])
def test_rocm_path_comes_before_the_loaders_path(copy_hip, copies_used, tmp_path, name):
    path = copy_hip(f"rocm/lib/{name}")
    assert copies_used(ROCM_PATH=str(tmp_path / "rocm")) == {str(path)}


def test_a_rocm_path_without_hip_is_passed_over(tools, copies_used, tmp_path):
    assert copies_used(ROCM_PATH=str(tmp_path)) == {str(tools.build_dir / "lib/fake-hip/libamdhip64.so.7")}


@pytest.mark.parametrize(("gpus", "reason"), [("gfx942", "(Fake GPU 0) runs gfx942"), ("", "no device")])
def test_falling_back_to_the_simulator_has_a_reason(run, tools, gpus, reason):
    run.environment = {"LD_LIBRARY_PATH": str(tools.build_dir / "lib/fake-hip"), "FAKE_HIP_GPUS": gpus}
    run.results(DECREMENT, {"x": rows(1)}, device=None)
    assert "running on the simulator" in run.last.stderr and reason in run.last.stderr
