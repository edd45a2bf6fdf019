"""The H100 benchmark's binding of the C API, on the simulator."""

import numpy as np
import pytest
from handmade import DECREMENT, make_object, rows
from test_c_api import aligned

from bench.h100.results import RefusedError
from bench.h100.runtime import Device, LoadedKernel, View


def view(array):
    return View(
        array.ctypes.data, array.dtype.name, array.shape, [s // array.itemsize for s in array.strides]
    )


@pytest.fixture
def device(tools):
    with Device(tools.build_dir / "lib/libmla_runtime.so", "sim") as device:
        yield device


def test_tensors_are_passed_by_name(device):
    x, y = np.add(rows(6), 1, out=aligned(6, 64))[::2], aligned(3, 64)
    views = {"y": view(y), "unused": view(y), "x": view(x)}
    with LoadedKernel(device, make_object(DECREMENT)) as kernel:
        workspace = aligned(kernel.workspace_bytes(views) // 4).view(np.uint8)
        kernel.launch(views, view(workspace))
    assert np.array_equal(y, x)


def test_the_split_limit_reaches_the_object(device):
    manifest = DECREMENT + "let %3 option splits\nlet %4 mul %3 256\nscratch parts %4"
    tensor = aligned(1, 64)

    def workspace_bytes(splits):
        with LoadedKernel(device, make_object(manifest), splits) as kernel:
            return kernel.workspace_bytes({"x": view(tensor), "y": view(tensor)})

    assert workspace_bytes(5) - workspace_bytes(1) == 4 * 256


def test_refusals_give_their_reason(device):
    tensor = aligned(1, 64)
    with pytest.raises(RefusedError, match="sm_90a"):
        LoadedKernel(device, make_object(DECREMENT, "sm_90a"))
    with LoadedKernel(device, make_object(DECREMENT)) as kernel:
        with pytest.raises(RefusedError, match="'y'"):
            kernel.workspace_bytes({"x": view(tensor)})
        with pytest.raises(RefusedError, match="'x'"):
            kernel.workspace_bytes({"x": view(tensor.view(np.float32)), "y": view(tensor)})
