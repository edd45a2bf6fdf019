"""Finds a GPU for which there are kernels, or the reason why the simulator must stand in."""

import logging
from pathlib import Path

import torch

_DRIVERS = {"AMD": Path("/dev/kfd"), "NVIDIA": Path("/dev/nvidiactl")}


class NoGpuError(Exception):
    """Says why there is none."""


def _vendors_present() -> list[str]:
    """Asks no driver, since a process that has done so cannot use the GPU in a forked child."""
    return [vendor for vendor, node in _DRIVERS.items() if node.exists()]


def _explain_build() -> str | None:
    """If this PyTorch is for none of the machine's GPUs, says so."""
    vendor = "AMD" if torch.version.hip else "NVIDIA" if torch.version.cuda else None
    if not (present := _vendors_present()) or vendor in present:
        return None
    build = f"{vendor}'s GPUs" if vendor else "the CPU alone"
    return f"this machine has an {present[0]} GPU, but PyTorch {torch.__version__} is built for {build}"


def find_gpu() -> torch.device:
    """PyTorch's current GPU. Raises NoGpuError if it has none, or mlac has no kernels for it."""
    from ._kernels import open_device
    from ._targets import OBJECT_FORMATS

    if not torch.cuda.is_available():
        raise NoGpuError(_explain_build() or f"PyTorch {torch.__version__} finds no GPU")
    device = torch.device("cuda", torch.cuda.current_device())
    if (found := open_device(device)).target not in OBJECT_FORMATS:
        raise NoGpuError(f"{found.name} is {found.target}, for which mlac has no kernels")
    return device


def note_cpu_tensors() -> None:
    """Beside a GPU, tensors on the CPU are usually a mistake, which would show only as a very slow call."""
    if _vendors_present():
        cause = _explain_build()
        logging.getLogger("mlac").warning(
            "mlac: running in the simulator, because the tensors are on the CPU%s",
            f"; {cause}" if cause else "",
        )
