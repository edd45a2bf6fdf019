"""The machine, and the versions and commits of what runs on it."""

import platform
import subprocess
from datetime import datetime, timezone
from importlib import import_module, metadata
from pathlib import Path

import mlac

ROOT = Path(__file__).resolve().parents[2]


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "unknown"


def _commit(checkout: Path) -> str:
    """Only of a checkout's own root: an installed package may lie within another project's."""
    command = ["git", "-C", str(checkout), "describe", "--always", "--abbrev=12", "--dirty", "--exclude=*"]
    try:
        return (
            subprocess.check_output(command, text=True).strip() if (checkout / ".git").exists() else "unknown"
        )
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def describe_host() -> dict[str, str]:
    return {
        "Date": f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC",
        "System": f"{platform.system()} {platform.release()}, {' '.join(platform.libc_ver())}",
        "Python": platform.python_version(),
        "PyTorch": _version("torch"),
        "mlac": f"{mlac.__version__}, commit {_commit(ROOT)}",
    }


def describe_gpu() -> str:
    import torch

    gpu = torch.cuda.get_device_properties(0)
    size = f"{gpu.multi_processor_count} compute units, {gpu.total_memory >> 30} GiB"
    return f"{gpu.name} ({gpu.gcnArchName}), {size}, HIP {torch.version.hip}"


def describe_aiter() -> str:
    """Imports it, which may compile, fail or crash."""
    checkout, triton = Path(import_module("aiter").__path__[0]).parent, import_module("triton").__version__
    return f"{_version('amd-aiter')}, commit {_commit(checkout)}, with Triton {triton}"
