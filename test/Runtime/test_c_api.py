"""What only a caller of the C API can do: strides, its own workspace, and threads."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_bool, c_int, c_int64, c_size_t, c_uint32, c_void_p

import numpy as np
import pytest
from handmade import DECREMENT, make_object, rows

OK, INVALID_ARGUMENT, INVALID_OBJECT, WRONG_TARGET, NO_DEVICE = range(5)
F32, I32 = 2, 3


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int),
        ("rank", c_uint32),
        ("shape", c_int64 * 6),
        ("strides", c_int64 * 6),
    )


class Arguments(ctypes.Structure):
    _fields_ = (
        ("tensors", POINTER(Tensor)),
        ("count", c_uint32),
        ("splits", c_uint32),
        ("batch_invariant", c_bool),
    )


def arguments_of(*arrays):
    tensors = [Tensor(a.ctypes.data, I32, a.ndim, a.shape, tuple(s // 4 for s in a.strides)) for a in arrays]
    return Arguments((Tensor * len(tensors))(*tensors), len(tensors))


def aligned(*shape):
    """Zeros at a multiple of 256 bytes."""
    memory = np.zeros(np.prod(shape) + 64, np.int32)
    return memory[-memory.ctypes.data % 256 // 4 :][: np.prod(shape)].reshape(shape)


class Runtime:
    def __init__(self, tools):
        self.api = ctypes.CDLL(tools.build_dir / "lib/libmla_runtime.so")
        self.api.mlaLastError.restype = ctypes.c_char_p
        self.device, self.object, self.kernel = c_void_p(), c_void_p(), c_void_p()
        assert self.api.mlaDeviceOpen(0, 0, byref(self.device)) == OK, self.error()

    def load(self, image):
        self.unload()
        status = self.api.mlaObjectCreate(image, c_size_t(len(image)), byref(self.object))
        return status or self.api.mlaKernelLoad(self.device, self.object, byref(self.kernel))

    def unload(self):
        self.api.mlaKernelUnload(self.kernel)
        self.api.mlaObjectDestroy(self.object)
        self.object, self.kernel = c_void_p(), c_void_p()

    def launch(self, arguments, workspace=None):
        workspace = aligned(1024) if workspace is None else workspace
        memory = c_void_p(workspace.ctypes.data), c_size_t(workspace.nbytes)
        return self.api.mlaKernelLaunch(self.kernel, byref(arguments), *memory, None)

    def error(self):
        return self.api.mlaLastError().decode()


@pytest.fixture
def runtime(tools):
    runtime = Runtime(tools)
    assert runtime.load(make_object(DECREMENT)) == OK, runtime.error()
    yield runtime
    runtime.unload()
    runtime.api.mlaDeviceClose(runtime.device)


@pytest.mark.parametrize(
    "view",
    [lambda a: a[::2, 4:68], lambda a: np.broadcast_to(a[1, :64], (3, 64))],
    ids=["slice", "broadcast"],
)
def test_free_strides(runtime, view):
    x, y = view(np.add(rows(12).reshape(6, 128), 1, out=aligned(6, 128))), aligned(3, 64)
    assert runtime.launch(arguments_of(x, y)) == OK, runtime.error()
    assert np.array_equal(y, x)


def test_an_axis_of_size_one_may_have_any_stride(runtime):
    x, y = np.add(rows(1), 1, out=aligned(1, 64)), aligned(1, 64)
    arguments = arguments_of(x, y)
    arguments.tensors[0].strides[0] = arguments.tensors[1].strides[0] = -7
    assert runtime.launch(arguments) == OK, runtime.error()
    assert np.array_equal(y, x)


def test_interleaved_views_of_one_allocation(runtime):
    manifest = """tensor a in i32 4 2:free 64\ntensor b in i32 4 2:free 64\ntensor y out i32 4 2 64
    launch add_rows grid 2 1 1 block 64 shared 0 args ptr:y ptr:a i64:128
    launch add_rows grid 2 1 1 block 64 shared 0 args ptr:y ptr:b i64:128"""
    assert runtime.load(make_object(manifest)) == OK
    both, y = rows(4), aligned(2, 64)
    assert runtime.launch(arguments_of(both[0::2], both[1::2], y)) == OK, runtime.error()
    assert np.array_equal(y, both[0::2] + both[1::2])


@pytest.mark.parametrize(
    ("x", "y", "complaint"),
    [
        (aligned(2, 128)[:, ::2], aligned(2, 64), "'x': expected stride 1 on axis 1, found 2"),
        (aligned(2, 66)[:, :64], aligned(2, 64), "non-negative multiple of 16 bytes, found 66"),
        (aligned(2, 64)[::-1], aligned(2, 64), "non-negative multiple of 16 bytes, found -64"),
        (aligned(2, 16388)[:, :64], aligned(2, 64), "at most 65536 bytes, found 65552"),
        (aligned(2, 68)[:, 1:65], aligned(2, 64), "'x': expected an address that is a multiple of 16"),
        (aligned(2, 64), aligned(2, 128)[:, :64], "'y': expected stride 64 on axis 0, found 128"),
        (aligned(2, 64), aligned(3, 64), "size 2 (the size of axis 0 of 'x'), found shape [3, 64]"),
    ],
)
def test_bad_views(runtime, x, y, complaint):
    assert runtime.launch(arguments_of(x, y)) == INVALID_ARGUMENT
    assert complaint in runtime.error()


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("data", None, "found null"),
        ("type", F32, "expected type i32, found f32"),
        ("type", 99, "an unknown type"),
        ("rank", 99, "expected rank 2, found 99"),
        ("shape", (-1, 64), "expected shape [?, 64], found [-1, 64]"),
    ],
)
def test_bad_descriptions(runtime, field, value, complaint):
    x, y = aligned(2, 64), aligned(2, 64)
    arguments = arguments_of(x, y)
    setattr(arguments.tensors[0], field, value)
    assert runtime.launch(arguments) == INVALID_ARGUMENT
    assert complaint in runtime.error()


def test_queries_need_only_shapes(runtime):
    arguments = arguments_of(aligned(5, 64), aligned(1))
    arguments.tensors[0].data = arguments.tensors[1].data = None
    size = c_size_t()
    assert runtime.api.mlaKernelInferOutputs(runtime.kernel, byref(arguments)) == OK
    assert runtime.api.mlaKernelWorkspaceSize(runtime.kernel, byref(arguments), byref(size)) == OK
    y = arguments.tensors[1]
    assert (y.shape[: y.rank], y.strides[: y.rank], size.value) == ([5, 64], [64, 1], 256 + 5 * 256)


def test_workspace(runtime):
    x, y, memory = aligned(2, 64), aligned(2, 64), aligned(256)
    memory[:] = 9
    assert runtime.launch(arguments_of(x, y), memory[:191]) == INVALID_ARGUMENT
    assert runtime.error() == "workspace: expected at least 768 bytes, found 764"
    assert runtime.launch(arguments_of(x, y), memory[4:]) == INVALID_ARGUMENT
    assert "multiple of 256" in runtime.error()
    assert runtime.launch(arguments_of(x, y), memory[:192]) == OK
    assert memory.tolist() == [9] * 64 + [0] * 128 + [9] * 64


def test_statuses(runtime):
    assert runtime.launch(arguments_of(aligned(1, 64))) == INVALID_ARGUMENT
    assert runtime.error() == "'test' takes 2 tensors, found 1"
    assert runtime.api.mlaKernelCheckContents(runtime.kernel, None) == INVALID_ARGUMENT
    assert runtime.error() == "mlaKernelCheckContents: 'arguments' is null"
    assert runtime.load(b"junk") == INVALID_OBJECT
    assert runtime.load(make_object(DECREMENT, "sm_90a")) == WRONG_TARGET
    assert runtime.api.mlaDeviceOpen(0, 1, byref(c_void_p())) == NO_DEVICE


def test_threads_share_a_kernel_and_keep_their_own_errors(runtime):
    def work(number):
        x, y, wrong = np.add(rows(3), number, out=aligned(3, 64)), aligned(3, 64), aligned(1, 100 + number)
        assert runtime.launch(arguments_of(wrong, y)) == INVALID_ARGUMENT
        for _ in range(20):
            assert runtime.launch(arguments_of(x, y)) == OK
        assert np.array_equal(y, 20 * x)
        assert f"found [1, {100 + number}]" in runtime.error()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
