"""Names what a run lacks. It imports nothing before it has found it."""

from collections.abc import Iterator
from importlib.util import find_spec

_PACKAGES = "ml_dtypes", "numpy", "safetensors", "torch"
_TOOLS = "mla-gen", "mla-opt", "mla-translate", "mla-run"


def _missing_build() -> Iterator[str]:
    if not find_spec("mlac"):
        yield "mlac is not on this Python's path; use .venv/bin/python, or set PYTHONPATH=python"
        return
    from mlac._paths import PREFIX

    parts = [tool for tool in _TOOLS if not (PREFIX / "bin" / tool).exists()]
    if not find_spec("mlac._native"):
        parts.append("native module for this Python")
    if parts:
        yield f"the build in {PREFIX} has no {', '.join(parts)}; run scripts/build.sh, or set MLA_BUILD_DIR"


def _missing_gpu() -> Iterator[str]:
    import torch

    if not torch.version.hip:
        yield f"PyTorch {torch.__version__} is not built for ROCm; --simulate needs no GPU"
    elif not torch.cuda.is_available():
        yield "PyTorch finds no GPU, and a gfx950 is needed; can this user open /dev/kfd?"
    elif (chip := torch.cuda.get_device_properties(0).gcnArchName.partition(":")[0]) != "gfx950":
        yield f"the first GPU is a {chip}, and a gfx950 is needed; HIP_VISIBLE_DEVICES chooses another"


def find_missing(gpu: bool, pytest: bool) -> list[str]:
    packages = [*_PACKAGES, "pytest"] if pytest else _PACKAGES
    missing = [f"the Python package {name} is not installed" for name in packages if not find_spec(name)]
    missing += _missing_build()
    if gpu and find_spec("torch"):
        missing += _missing_gpu()
    return missing
