"""Kernels loaded on PyTorch's devices."""

import threading
from functools import cache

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


def load_kernel(spec: Spec, name: str, tensor: torch.Tensor) -> Kernel:
    """The kernel on the device of `tensor`. It is never unloaded, since a graph may hold it."""
    key = tensor.device, spec
    if kernel := _loaded.get(key):
        return kernel
    if tensor.device.type not in ("cpu", "cuda"):
        raise ArgumentError(f"tensor '{name}': expected device cpu or cuda, found {tensor.device}")
    with _loading:
        if key not in _loaded:
            device = open_device(tensor.device)
            _loaded[key] = Kernel(device, find_image(spec, device.target))
        return _loaded[key]
