"""The simulator's C interface, on NumPy arrays."""

import ctypes
import json
import os
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Argument = Array | np.generic | bytes

BUILD_DIR = Path(os.environ.get("MLA_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve()
LIBRARY = BUILD_DIR / "lib" / "libmla_sim.so"
TARGETS = ("gfx950", "gfx942")
CHECKS = ("waits", "lds-races", "barriers", "hazards", "addresses", "coherence", "errata")


class RefusalError(Exception):
    """The simulator did not accept an object, a buffer or a launch."""


class FaultError(Exception):
    """A kernel failed a check."""


class _Options(ctypes.Structure):
    _fields_ = (
        ("disabled_checks", ctypes.c_uint32),
        ("threads", ctypes.c_uint32),
        ("shuffle_seed", ctypes.c_uint64),
        ("instruction_limit", ctypes.c_uint64),
        ("strict", ctypes.c_uint32),
    )


class _Launch(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.c_char_p),
        ("grid", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("lds", ctypes.c_uint32),
        ("arguments", ctypes.c_char_p),
        ("argument_bytes", ctypes.c_size_t),
    )


def pack(arguments: Sequence[Argument], slot: int = 1) -> bytes:
    """Lays out kernel arguments at their natural alignment, or at least at multiples of `slot`."""
    packed = b""
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            raw = struct.pack("Q", argument.ctypes.data)
        else:
            raw = argument if isinstance(argument, bytes) else argument.tobytes()
        packed += bytes(-len(packed) % max(slot, min(len(raw), 8))) + raw
    return packed + bytes(-len(packed) % slot)


def poisoned(shape: int | tuple[int, ...], dtype: Any) -> Array:
    """An output array of 0xFF bytes."""
    array = np.empty(shape, dtype)
    array.view(np.uint8).fill(0xFF)
    return array


def with_wrong_rule(name: str) -> Path:
    """One of the simulators that CMakeLists.txt builds with a wrong lane rule."""
    return BUILD_DIR / "test" / "Simulator" / f"libmla-sim-wrong-{name}.so"


def _extents(size: int | Sequence[int]) -> tuple[int, ...]:
    return (*((size,) if isinstance(size, int) else size), 1, 1)[:3]


class Device:
    def __init__(
        self,
        target: str = "gfx950",
        *,
        without: Sequence[str] = (),
        threads: int = 0,
        shuffle: int = 0,
        instruction_limit: int = 0,
        strict: bool = True,
        strict_errata: bool = False,
        library: Path = LIBRARY,
    ) -> None:
        self._api = ctypes.CDLL(str(library))
        self._api.mlaSimCreate.restype = ctypes.c_void_p
        for name in (
            "mlaSimLastError",
            "mlaSimReport",
            "mlaSimKernelName",
            "mlaSimUnsupported",
            "mlaSimTarget",
        ):
            getattr(self._api, name).restype = ctypes.c_char_p
        disabled = sum(1 << CHECKS.index(name) for name in without)
        options = _Options(disabled, threads, shuffle, instruction_limit, strict)
        with mock.patch.dict(os.environ, MLA_SIM_STRICT_ERRATA=str(int(strict_errata))):
            self._handle = ctypes.c_void_p(self._api.mlaSimCreate(ctypes.byref(options)))
        self._buffers: dict[int, Array] = {}
        self._modules: dict[bytes, ctypes.c_void_p] = {}
        self.set_target(target)

    def __enter__(self) -> "Device":
        return self

    def __exit__(self, *_: object) -> None:
        self._api.mlaSimDestroy(self._handle)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._api, name)(self._handle, *arguments):
            message = self._api.mlaSimLastError(self._handle).decode(errors="replace")
            raise (RefusalError if status == 1 else FaultError)(message)

    def set_target(self, target: str) -> None:
        self._call("mlaSimSetTarget", target.encode())

    @property
    def target(self) -> str:
        return str(self._api.mlaSimTarget(self._handle).decode())

    @property
    def compute_units(self) -> int:
        return int(self._api.mlaSimComputeUnits(self._handle))

    def set_model(self, name: str, value: float) -> None:
        self._call("mlaSimSetModelParameter", name.encode(), ctypes.c_double(value))

    def sample_from(self, workgroups: int) -> None:
        """Launches of at least this size then run only one XCD's workgroups."""
        self._api.mlaSimSetSampling(self._handle, workgroups)

    def register(self, name: str, array: Array) -> None:
        """Kernels may write the array unless NumPy may not."""
        address, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        self._call("mlaSimRegisterBuffer", name.encode(), address, size, int(array.flags.writeable))
        self._buffers[array.ctypes.data] = array

    def unregister(self, array: Array) -> None:
        self._call("mlaSimUnregisterBuffer", ctypes.c_void_p(array.ctypes.data))
        del self._buffers[array.ctypes.data]

    def load(self, image: bytes) -> ctypes.c_void_p:
        if image not in self._modules:
            module = ctypes.c_void_p()
            self._call("mlaSimLoadModule", image, ctypes.c_size_t(len(image)), ctypes.byref(module))
            self._modules[image] = module
        return self._modules[image]

    def unsupported(self, image: bytes) -> list[str]:
        """A line for each instruction of the object that the simulator cannot execute."""
        return str(self._api.mlaSimUnsupported(self._handle, self.load(image)).decode()).splitlines()

    def launch(
        self,
        image: bytes,
        arguments: Sequence[Argument] = (),
        *,
        kernel: str | None = None,
        grid: int | Sequence[int] = 1,
        block: int | Sequence[int] = 64,
        lds: int = 0,
        slot: int = 1,
    ) -> None:
        """Runs `kernel`, or the object's first. Arrays among the arguments are registered."""
        module = self.load(image)
        for index, argument in enumerate(arguments):
            if isinstance(argument, np.ndarray) and argument.ctypes.data not in self._buffers:
                self.register(f"argument {index}", argument)
        name = kernel.encode() if kernel else self._api.mlaSimKernelName(module, 0)
        packed = pack(arguments, slot)
        launch = _Launch(name, _extents(grid), _extents(block), lds, packed, len(packed))
        self._call("mlaSimLaunch", module, ctypes.byref(launch))

    def report(self) -> Any:
        return json.loads(self._api.mlaSimReport(self._handle, 0))

    def listing(self) -> str:
        return str(self._api.mlaSimReport(self._handle, 2).decode())

    def table(self) -> str:
        return str(self._api.mlaSimReport(self._handle, 1).decode())

    def timeline(self) -> Any:
        return json.loads(self._api.mlaSimReport(self._handle, 5))

    def executed(self) -> list[str]:
        """The text of every instruction that some wave has executed."""
        return re.findall(r"^ *[1-9]\d*  0x\w+  (.*?)(?:  ;.*)?$", self.listing(), re.MULTILINE)
