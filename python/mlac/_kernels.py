"""Kernels loaded on PyTorch's devices."""

import threading
from functools import cache
from typing import Any

import torch

from ._native import ArgumentError, Device, DeviceKind, Kernel
from .bundle import find_image
from .spec import Spec

_loaded: dict[tuple[torch.device, Spec], Kernel] = {}
_loading = threading.Lock()


@cache
def open_device(device: torch.device) -> Device:
    if device.type == "cpu":
        return Device(DeviceKind.SIM, 0, torch.Tensor)
    return Device(DeviceKind.HIP if torch.version.hip else DeviceKind.CUDA, device.index, torch.Tensor)


@cache
def load_kernel(name: str, device: torch.device, **options: Any) -> Kernel:
    """The kernel on the device of the tensor `name`. It is never unloaded, since a graph may hold it."""
    if device.type not in ("cpu", "cuda"):
        raise ArgumentError(f"tensor '{name}': expected device cpu or cuda, found {device}")
    try:
        spec = Spec(**options)
    except ValueError as error:
        raise ArgumentError(error) from None
    key = device, spec
    with _loading:
        if key not in _loaded:
            opened = open_device(device)
            _loaded[key] = Kernel(opened, find_image(spec, opened.target))
        return _loaded[key]
