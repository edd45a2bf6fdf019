"""Our kernels, launched through the runtime on torch's tensors."""

from dataclasses import dataclass

import torch

from mlac.bench.inputs import Tensors
from mlac.bench.reference import Attention
from mlac.bench.workload import Attend

from .objects import Objects
from .results import OURS, Outcome, RefusedError
from .runtime import Device, LoadedKernel, View
from .workload import Workload


@dataclass(frozen=True)
class Variant:
    """An empty schedule and zero splits leave those choices to the compiler and the object."""

    schedule: str
    splits: int

    def __str__(self) -> str:
        choices = self.schedule, f"splits = {self.splits}" if self.splits else ""
        return "; ".join(filter(None, choices)) or OURS


def _view(tensor: torch.Tensor) -> View:
    return View(tensor.data_ptr(), str(tensor.dtype).removeprefix("torch."), tensor.shape, tensor.stride())


def _views(tensors: Tensors) -> dict[str, View]:
    return {name: _view(tensor) for name, tensor in tensors.items()}


def bind(kernel: LoadedKernel, sample: Tensors) -> Attend:
    """The kernel with a workspace for inputs like `sample`."""
    size = kernel.workspace_bytes(_views(sample))
    workspace = torch.full((size,), 0xFF, dtype=torch.uint8, device="cuda")
    stream = torch.cuda.current_stream().cuda_stream

    def call(tensors: Tensors) -> Attention:
        kernel.launch(_views(tensors), _view(workspace), stream)
        return Attention(tensors["out"], tensors["lse"])

    return call


def measure_ours(device: Device, objects: Objects, variant: Variant, workload: Workload) -> Outcome:
    try:
        image = objects.image(workload.case.kernel, variant.schedule)
        with LoadedKernel(device, image, variant.splits) as kernel:
            return workload.measure(bind(kernel, workload.sets[0]), workload.case.kernel.precision)
    except RefusedError as refusal:
        return Outcome("refused", reason=str(refusal))
