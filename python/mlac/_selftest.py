"""Compiles, runs and checks a decode kernel of each main format."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from ._paths import PREFIX
from ._torch import require_torch
from .bundle import find_image
from .spec import Spec
from .testing import Error, Kernel, Problem, ToolError, Tools, check_result, make_problem

_SIMULATED = os.environ.get("MLAC_SIM_TARGET") or "gfx950"


def _check_with_tools(problem: Problem) -> Error:
    with tempfile.NamedTemporaryFile() as file:
        code = Path(file.name)
        code.write_bytes(find_image(Spec(kv_format=problem.kernel.kv_format), _SIMULATED))
        try:
            return check_result(problem, Tools(PREFIX, _SIMULATED, "sim").run(code, problem.tensors))
        except ToolError as error:
            raise RuntimeError(str(error)) from None


def _choose_check() -> tuple[str, Callable[[Problem], Error]]:
    """The name of the best device, and how to check a problem on it."""
    if find_spec("torch") is None:
        print("Using the simulator, through mla-run, because PyTorch is not installed.")
        return f"{_SIMULATED} simulator", _check_with_tools
    require_torch()
    import torch

    from ._devices import NoGpuError, find_gpu
    from ._kernels import open_device
    from .testing.pytorch import check_decode

    try:
        device = find_gpu()
    except NoGpuError as reason:
        print(f"Using the simulator, because {reason}.")
        device = torch.device("cpu")
    return open_device(device).name, partial(check_decode, device=device)


def run(kv_formats: tuple[str, ...]) -> None:
    """Raises AssertionError if a result is wrong."""
    name, check = _choose_check()
    print(f"Decode on the {name}, against float64:")
    for kv_format in kv_formats:
        problem = make_problem(Kernel(kv_format=kv_format), kv_lens=[300, 0, 17])
        print(f"  {kv_format:<6} {check(problem)}", flush=True)
    print("The self-test passed.")
