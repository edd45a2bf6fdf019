"""A caller of the C API, for what a tensor file cannot hold: strides, huge pools and reused memory."""

from contextlib import ExitStack
from ctypes import byref, c_size_t, c_void_p

import numpy as np

from bench.h100.runtime import Device, LoadedKernel, View

_GUARD_BYTES = 1 << 16


def _unwritten(count):
    return np.full(count, 0xFF, np.uint8)


class Caller(ExitStack):
    """Owns a device, and the memory and kernels on it."""

    def __init__(self, tools):
        super().__init__()
        self._tools = tools
        self._guards = []

    def __enter__(self):
        library = self._tools.path("mla-run").resolve().parents[1] / "lib/libmla_runtime.so"
        self._device = self.enter_context(Device(library, self._tools.device))
        return self

    def _call(self, function, *arguments):
        self._device.check(getattr(self._device.api, function)(self._device.handle, *arguments))

    def allocate(self, size):
        """The address of untouched memory. `launch` checks that the bytes after it stay as they are."""
        memory = c_void_p()
        self._call("mlaDeviceAllocate", c_size_t(size + _GUARD_BYTES), byref(memory))
        self.callback(self._device.api.mlaDeviceFree, self._device.handle, memory)
        self._guards.append(memory.value + size)
        self.write(self._guards[-1], _unwritten(_GUARD_BYTES))
        return memory.value

    def write(self, address, array):
        self._call("mlaDeviceUpload", c_void_p(address), array.tobytes(), c_size_t(array.nbytes))

    def read(self, address, like):
        array = np.empty(like.shape, like.dtype)
        self._call(
            "mlaDeviceDownload", c_void_p(array.ctypes.data), c_void_p(address), c_size_t(array.nbytes)
        )
        return array

    def place(self, whole, select=lambda whole: whole):
        """Copies an array to the device, and describes the part of it that `select` slices out."""
        whole = np.array(whole, order="C")
        part, address = select(whole), self.allocate(whole.nbytes)
        self.write(address, whole)
        strides = [stride // part.itemsize for stride in part.strides]
        return View(address + part.ctypes.data - whole.ctypes.data, part.dtype.name, part.shape, strides)

    def load(self, source, options=""):
        image = self._tools.compile(source, options).read_bytes()
        return self.enter_context(LoadedKernel(self._device, image))

    def workspace(self, loaded, views):
        return self.place(_unwritten(loaded.workspace_bytes(views)))

    def launch(self, loaded, views, workspace=None):
        loaded.launch(views, workspace or self.workspace(loaded, views))
        self._call("mlaDeviceSynchronize", None)
        guard = _unwritten(_GUARD_BYTES)
        assert all(np.array_equal(self.read(address, guard), guard) for address in self._guards)

    def prepare(self, problem, options="", source=None, **views):
        """A decode whose results start as NaN. `views` stand in for tensors of the problem."""
        return Decode(self, self.load(source or problem.kernel, options), problem, views)


class Decode:
    """Every call has the same addresses, sizes and workspace, as the replays of a graph do."""

    def __init__(self, caller, loaded, problem, views):
        kernel, rows = problem.kernel, problem.tensors["q"].shape[:2]
        self._results = {
            "out": np.full((*rows, kernel.latent_dim), np.nan, kernel.out_dtype),
            "lse": np.full(rows, np.nan, np.float32),
        }
        tensors = problem.tensors | self._results
        self.views = {name: caller.place(data) for name, data in tensors.items()} | views
        self.workspace = caller.workspace(loaded, self.views)
        self._caller, self._loaded = caller, loaded

    def __call__(self, **changes):
        """Overwrites the tensors in `changes`, then runs."""
        for name, data in (self._results | changes).items():
            self._caller.write(self.views[name].address, data)
        self._caller.launch(self._loaded, self.views, self.workspace)
        return {name: self._caller.read(self.views[name].address, x) for name, x in self._results.items()}
