"""Kernels loaded on PyTorch's devices."""

import os
import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch

from ._devices import note_cpu_tensors
from ._native import ArgumentError, Device, DeviceKind, Kernel
from .bundle import find_image
from .spec import Spec

_loaded: dict[tuple[torch.device, Spec], Kernel] = {}
_loading = threading.Lock()


def _renew_lock() -> None:
    """A thread that was compiling does not exist in a forked child, and would never release it."""
    global _loading
    _loading = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


class _Rehearsed(Exception):
    """Ends a call on meta tensors. Its arguments are the kernels that the call could launch."""


_rehearsing = ContextVar("rehearsing", default=False)


def rehearse(call: Callable[[], object]) -> set[Spec]:
    """The kernels that serve a `call` of one of our functions at any length. Its tensors are meta tensors."""
    token = _rehearsing.set(True)
    try:
        call()
    except _Rehearsed as end:
        return set(end.args)
    finally:
        _rehearsing.reset(token)
    raise AssertionError("the call needed no kernel")


def end_rehearsal(device: torch.device, specs: Iterable[Spec]) -> None:
    if device.type == "meta" and _rehearsing.get():
        raise _Rehearsed(*specs)


@cache
def open_device(device: torch.device) -> Device:
    if device.type == "cpu":
        return Device(DeviceKind.SIM, 0, torch.Tensor)
    return Device(DeviceKind.HIP if torch.version.hip else DeviceKind.CUDA, device.index, torch.Tensor)


def find_target(name: str, device: torch.device) -> str:
    """That of the device of the tensor `name`."""
    if device.type not in ("cpu", "cuda"):
        raise ArgumentError(f"tensor '{name}': expected device cpu or cuda, found {device}")
    return open_device(device).target


def make_spec(**options: Any) -> Spec:
    try:
        return Spec(**options)
    except ValueError as error:
        raise ArgumentError(error) from None


def is_loaded(device: torch.device, spec: Spec) -> bool:
    return (device, spec) in _loaded


def spec_of(kernel: Kernel) -> Spec:
    return next(spec for (_, spec), loaded in list(_loaded.items()) if loaded is kernel)


def load_image(device: torch.device, spec: Spec, find: Callable[[], bytes]) -> Kernel:
    """Calls `find` unless the kernel is loaded. It is never unloaded, since a graph may hold it."""
    key = device, spec
    with _loading:
        if key not in _loaded:
            if device.type == "cpu" and not any(other.type == "cpu" for other, _ in _loaded):
                note_cpu_tensors()
            _loaded[key] = Kernel(open_device(device), find())
        return _loaded[key]


@cache
def load_kernel(name: str, device: torch.device, **options: Any) -> Kernel:
    """The kernel on the device of the tensor `name`."""
    spec = make_spec(**options)
    end_rehearsal(device, [spec])
    target = find_target(name, device)
    return load_image(device, spec, lambda: find_image(spec, target))
