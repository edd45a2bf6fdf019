"""Runs a case with our kernel: measured on a GPU, modelled in the simulator."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from .._devices import NoGpuError, find_gpu
from .._kernels import open_device
from .._native import Kernel
from .._paths import PREFIX
from ..bundle import find_image
from ..testing import BOUNDS, ToolError, Tools
from .case import Case
from .inputs import Tensors, make_input_sets
from .outcome import Outcome, RefusedError
from .reference import Attention, attend, measure_error
from .sdpa import DenseAttention
from .timing import leave_default_stream
from .workload import Workload


@dataclass(frozen=True)
class Run:
    device: str
    ours: Outcome
    pytorch: Outcome | None
    """None in the simulator, whose modelled time compares with no measured one."""


def _parameters(tensors: Tensors) -> Tensors:
    return {name: tensor for name, tensor in tensors.items() if name != "cache"}


def _measure_pytorch(workload: Workload) -> Outcome:
    try:
        return workload.measure_fastest(DenseAttention(workload.case, workload.sets).settings())
    except (RefusedError, torch.OutOfMemoryError) as error:
        return Outcome("refused", reason=str(error).partition("\n")[0])


def measure(case: Case, splits: int, gpu: torch.device) -> Run:
    device = open_device(gpu)
    kernel = Kernel(device, find_image(case.kernel, device.target))
    leave_default_stream()
    workload = Workload(case)

    def call(tensors: Tensors) -> Attention:
        kernel.launch(_parameters(tensors), splits)
        return Attention(tensors["out"], tensors["lse"])

    return Run(device.name, workload.measure(call, case.kernel.precision), _measure_pytorch(workload))


def simulate(case: Case, splits: int) -> Run:
    """One run under the simulator's strict checks gives both the result and the time."""
    device = open_device(torch.device("cpu"))
    image = find_image(case.kernel, device.target)
    [tensors] = make_input_sets(case, "cpu", cold_bytes=0)
    with tempfile.TemporaryDirectory() as folder:
        code, inputs, outputs, report = (Path(folder, name) for name in ("code", "in", "out", "report"))
        code.write_bytes(image)
        save_file({name: tensor.clone() for name, tensor in _parameters(tensors).items()}, inputs)
        flags = [f"--input={inputs}", f"--output={outputs}", f"--report={report}"]
        try:
            Tools(PREFIX).call("mla-run", code, *flags, *([f"--splits={splits}"] if splits else []))
        except ToolError as failure:
            raise RuntimeError(str(failure)) from None
        error = measure_error(Attention(**load_file(outputs)), attend(case, tensors))
        microseconds = json.loads(report.read_text())["modelled_microseconds"]
    if not error.within(BOUNDS[case.kernel.precision]):
        return Run(device.name, Outcome("wrong", error=error, reason=str(error)), None)
    return Run(device.name, Outcome("right", microseconds, error), None)


def choose_gpu() -> torch.device | None:
    """Says why, if there is none."""
    try:
        return find_gpu()
    except NoGpuError as reason:
        print(f"mlac bench: using the simulator, because {reason}", file=sys.stderr)
        return None
