"""A call as files for the command-line tools."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from safetensors.torch import save_file

from ._kernels import spec_of
from ._native import ArgumentError
from ._replay import watch_launches
from .compiler import generate


def save_call(stem: str | PathLike[str], call: Callable[[], object]) -> None:
    """Makes `call`, which launches one kernel. `stem`.mlir gets its IR, and `stem`.safetensors its inputs."""
    with watch_launches() as seen:
        call()
    if len(launches := [each for each in seen if each is not None]) != 1:
        raise ArgumentError(f"call: expected one call of a kernel, found {len(launches)}")
    kernel, tensors = launches[0].kernel, launches[0].tensors
    inputs = {
        name: tensor.detach().cpu().contiguous().clone()
        for name, tensor in tensors.items()
        if tensor is not None and name not in kernel.result_names
    }
    Path(f"{stem}.mlir").write_bytes(generate(spec_of(kernel)))
    save_file(inputs, f"{stem}.safetensors")
