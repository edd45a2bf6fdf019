"""The package with no PyTorch, with an older one, and with one for another vendor's GPUs."""

import logging
from pathlib import Path

import pytest
import torch

from mlac import _devices, _torch

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None\n"

WITHOUT_EXCHANGE_API = """
import torch
if hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    del torch.Tensor.__dlpack_c_exchange_api__
import sys, pytest, mlac
from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import best_device, check_tensors, decode_arguments

for kv_format in "bf16", "fp8", "mxfp4":
    problem = make_problem(Kernel(kv_format=kv_format), [70, 0, 17])
    arguments = decode_arguments(problem, best_device())
    q = arguments["q"] = torch.cat([arguments["q"]] * 2, -1)[..., :576]
    for call in range(4):  # The last ones are replays.
        check_tensors(problem, *mlac.decode(**arguments, splits=2))
assert "mlac._exchange" in sys.modules
for wrong, cause in (q.double(), "float64"), (q.to(torch.complex64), "complex64"), (q.to_sparse(), "'q'"):
    with pytest.raises(mlac.ArgumentError, match=cause):
        mlac.decode(**arguments | {"q": wrong})
"""


def test_pip_is_not_asked_for_pytorch(pytestconfig):
    lines = (pytestconfig.rootpath / "pyproject.toml").read_text().splitlines()
    [dependencies] = [line for line in lines if line.startswith("dependencies")]
    assert "numpy" in dependencies and "torch" not in dependencies


def test_a_missing_pytorch_is_named(python):
    message = python("-c", f"{WITHOUT_TORCH}import mlac; mlac.Spec(); mlac.decode", status=1)
    assert "mlac needs PyTorch 2.9 or later, which is not installed" in message


def test_the_self_test_needs_no_pytorch(python):
    printed = python("-c", f"{WITHOUT_TORCH}from mlac.__main__ import main; main()", "selftest")
    assert "simulator, through mla-run, because PyTorch is not installed" in printed and "passed" in printed


def test_versions(monkeypatch):
    for version in "2.9.0a0+git1c57644", "2.10.0+rocm7.0", "3.0.0":
        monkeypatch.setattr(torch, "__version__", version)
        _torch.require_torch()
    monkeypatch.setattr(torch, "__version__", "2.8.0+rocm6.4")
    with pytest.raises(ImportError, match=r"2\.9 or later, but found 2\.8\.0"):
        _torch.require_torch()


def test_tensors_without_dlpacks_exchange_api(python):
    """PyTorch 2.9 has none."""
    assert python("-c", WITHOUT_EXCHANGE_API) == ""


@pytest.fixture
def machine(monkeypatch):
    def make(gpu, *, cuda=None, hip=None):
        monkeypatch.setattr(_devices, "_DRIVERS", {gpu: Path("/")} if gpu else {})
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    return make


@pytest.mark.parametrize(
    ("gpu", "build", "reason"),
    [
        ("AMD", {"cuda": "13.0"}, "has an AMD GPU, but PyTorch .* is built for NVIDIA's GPUs"),
        ("NVIDIA", {}, "has an NVIDIA GPU, but PyTorch .* is built for the CPU alone"),
        ("AMD", {"hip": "7.0"}, "finds no GPU"),
        (None, {"cuda": "13.0"}, "finds no GPU"),
    ],
)
def test_why_there_is_no_gpu(machine, gpu, build, reason):
    machine(gpu, **build)
    with pytest.raises(_devices.NoGpuError, match=reason):
        _devices.find_gpu()


@pytest.mark.parametrize("command", [["selftest"], ["bench", "--kv-lens=40"]])
def test_a_command_says_why_it_simulates(python, command):
    printed = python("-m", "mlac", *command, CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="")
    assert f"sing the simulator, because PyTorch {torch.__version__} finds no GPU" in printed


def test_tensors_on_the_cpu_are_questioned_only_beside_a_gpu(machine, caplog):
    machine(None, cuda="13.0")
    _devices.note_cpu_tensors()
    assert not caplog.records
    machine("AMD", cuda="13.0")
    _devices.note_cpu_tensors()
    [(_, level, message)] = caplog.record_tuples
    assert level == logging.WARNING and "the tensors are on the CPU; this machine has an AMD GPU" in message
