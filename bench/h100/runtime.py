"""The runtime's C API (mla/Runtime/Runtime.h), through ctypes."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import NamedTuple

from .results import RefusedError

_DEVICE_KINDS = ("sim", "hip", "cuda")
_TYPES = (
    "bfloat16", "float16", "float32", "int32", "float8_e4m3fn", "uint8", "float64", "int64", "int8",
    "float8_e4m3fnuz", "bool",
)  # fmt: skip
_MAX_RANK = 6
_OK, _INVALID_ARGUMENT, _INVALID_OBJECT, _WRONG_TARGET = range(4)


class View(NamedTuple):
    """A tensor in the device's memory. `dtype` is named as in NumPy and torch; strides count elements."""

    address: int
    dtype: str
    shape: Sequence[int]
    strides: Sequence[int]


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int),
        ("rank", c_uint32),
        ("shape", c_int64 * _MAX_RANK),
        ("strides", c_int64 * _MAX_RANK),
    )


class _Arguments(ctypes.Structure):
    _fields_ = (
        ("tensors", POINTER(_Tensor)),
        ("tensor_count", c_uint32),
        ("splits", c_uint32),
        ("batch_invariant", c_bool),
    )


class Device:
    def __init__(self, library: Path, kind: str) -> None:
        self.api = ctypes.CDLL(str(library.resolve()))
        self.api.mlaLastError.restype = c_char_p
        self.api.mlaObjectParameter.restype = POINTER(c_char_p)  # an MlaParameter starts with its name
        self.handle = c_void_p()
        self.check(self.api.mlaDeviceOpen(_DEVICE_KINDS.index(kind), 0, byref(self.handle)))

    def __enter__(self) -> "Device":
        return self

    def __exit__(self, *_: object) -> None:
        self.api.mlaDeviceClose(self.handle)

    def check(self, status: int) -> None:
        if status != _OK:
            refused = status in (_INVALID_ARGUMENT, _INVALID_OBJECT, _WRONG_TARGET)
            raise (RefusedError if refused else RuntimeError)(self.api.mlaLastError().decode())


class LoadedKernel:
    """A code object on a device. It takes its tensors by name and ignores any others."""

    def __init__(self, device: Device, image: bytes, splits: int = 0) -> None:
        self._api, self._check, self._splits = device.api, device.check, splits
        self._object, self._kernel = c_void_p(), c_void_p()
        self._check(self._api.mlaObjectCreate(image, c_size_t(len(image)), byref(self._object)))
        status = self._api.mlaKernelLoad(device.handle, self._object, byref(self._kernel))
        if status != _OK:
            self._api.mlaObjectDestroy(self._object)
        self._check(status)
        self.names: list[str] = [
            self._api.mlaObjectParameter(self._object, index)[0].decode()
            for index in range(self._api.mlaObjectParameterCount(self._object))
        ]

    def __enter__(self) -> "LoadedKernel":
        return self

    def __exit__(self, *_: object) -> None:
        self._api.mlaKernelUnload(self._kernel)
        self._api.mlaObjectDestroy(self._object)

    def workspace_bytes(self, views: Mapping[str, View]) -> int:
        size = c_size_t()
        self._check(self._api.mlaKernelWorkspaceSize(self._kernel, byref(self._pack(views)), byref(size)))
        return size.value

    def launch(self, views: Mapping[str, View], workspace: View, stream: int = 0) -> None:
        """`workspace` is a row of bytes."""
        memory = c_void_p(workspace.address), c_size_t(workspace.shape[0])
        arguments = self._pack(views)
        self._check(self._api.mlaKernelLaunch(self._kernel, byref(arguments), *memory, c_void_p(stream)))

    def _pack(self, views: Mapping[str, View]) -> _Arguments:
        tensors = (_Tensor * len(self.names))()
        for index, name in enumerate(self.names):
            if name not in views:
                raise RefusedError(f"the object takes a tensor '{name}', but there are only {list(views)}")
            address, dtype, shape, strides = views[name]
            tensors[index] = _Tensor(address, _TYPES.index(dtype), len(shape), tuple(shape), tuple(strides))
        return _Arguments(tensors, len(tensors), self._splits)
