"""Chooses among the copies of NVIDIA's assembler that a machine has."""

import importlib.util
import os
import re
import runpy
import sys
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from . import _process

Release = tuple[int, int]

_OLDEST = 12, 3
"""The first to take PTX 8.3, which the compiler writes."""
_PACKAGES = "nvidia/cu13/bin", "nvidia/cuda_nvcc/bin", "torch/bin", "triton/backends/nvidia/bin"


def _candidates() -> Iterator[Path]:
    """Where mla-translate looks, and then in the packages that come with PyTorch for CUDA."""
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "bin")
    packages = [Path(root, name) for name in _PACKAGES for root in sys.path]
    folders = *map(Path, os.get_exec_path()), toolkit, *packages
    paths = dict.fromkeys(folder / "ptxas" for folder in folders)
    return (path.absolute() for path in paths if os.path.isfile(path) and os.access(path, os.X_OK))


@cache
def describe(ptxas: str) -> str:
    """What it prints for --version, or nothing if it does not run."""
    try:
        return _process.run([ptxas, "--version"]).stdout.decode(errors="replace")
    except OSError:
        return ""


def _parse_release(text: str) -> Release | None:
    found = re.search(r"release (\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else None


@cache
def _torch_cuda() -> int | None:
    """The major version that PyTorch is built for, read without the seconds that importing it takes."""
    if (package := importlib.util.find_spec("torch")) is None or package.origin is None:
        return None
    version = runpy.run_path(str(Path(package.origin).with_name("version.py"))).get("cuda")
    return int(version.split(".")[0]) if version else None


def find_ptxas() -> str:
    """The one that MLA_PTXAS names, or else the first that is new enough and of PyTorch's CUDA.

    A driver loads the cubins of its own major version and of older ones. So an older ptxas than PyTorch's is
    the second choice, and a newer one the last. Raises FileNotFoundError if there is none.
    """
    if named := os.environ.get("MLA_PTXAS"):
        return named
    wanted = _torch_cuda()
    usable: dict[str, int] = {}
    refused = []
    for path in map(str, _candidates()):
        if (release := _parse_release(describe(path))) is None:
            refused.append(f"; {path} does not tell its version")
        elif release < _OLDEST:
            refused.append(f"; {path} is {release[0]}.{release[1]}")
        elif wanted in (None, release[0]):
            return path
        else:
            usable[path] = release[0]
    package = "nvidia-cuda-nvcc-cu12" if wanted == 12 else "nvidia-cuda-nvcc"
    advice = f"Install {package} with pip, or set MLA_PTXAS or CUDA_HOME."
    if not usable or wanted is None:
        needed = f"sm_90a needs NVIDIA's ptxas {_OLDEST[0]}.{_OLDEST[1]} or later"
        raise FileNotFoundError(f"{needed}{''.join(refused) or ', and there is none'}. {advice}")
    path = min(usable, key=lambda each: usable[each] > wanted)
    if usable[path] > wanted:
        warnings.warn(
            f"{path} is of CUDA {usable[path]} and PyTorch of CUDA {wanted}, "
            f"so the driver may refuse mlac's kernels. {advice}",
            stacklevel=2,
        )
    return path
