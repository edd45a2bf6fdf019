"""The choice among several copies of ptxas."""

import os
import subprocess
import sys

import pytest

from mlac import CompileError, Spec, _ptxas
from mlac.compiler import compile_kernel


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Has no ptxas until the test adds them, each by its folder and release."""

    def make(torch_cuda, releases):
        monkeypatch.delenv("MLA_PTXAS", raising=False)
        monkeypatch.setenv("PATH", f"{tmp_path}/first:{tmp_path}/second")
        monkeypatch.setenv("CUDA_HOME", str(tmp_path / "cuda"))
        monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
        monkeypatch.setattr(_ptxas, "_torch_cuda", lambda: torch_cuda)
        for folder, release in releases.items():
            (path := tmp_path / folder / "ptxas").parent.mkdir(parents=True)
            path.write_text(
                f'#!/bin/sh\necho "Cuda compilation tools, release {release}, V{release}.1"\n'
                '[ "$1" = --version ]\n'
            )
            path.chmod(0o755)

    return make


TRITON = "site/triton/backends/nvidia/bin"


@pytest.mark.parametrize(
    ("torch_cuda", "releases", "chosen"),
    [
        (12, {"first": "11.5", "second": "12.2", "cuda/bin": "12.3"}, "cuda/bin"),
        (12, {"first": "13.0", TRITON: "12.8"}, TRITON),
        (12, {"cuda/bin": "13.0", "site/nvidia/cuda_nvcc/bin": "12.10"}, "site/nvidia/cuda_nvcc/bin"),
        (13, {"first": "12.8", "site/nvidia/cu13/bin": "13.0"}, "site/nvidia/cu13/bin"),
        (13, {"first": "14.0", "second": "12.8"}, "second"),
        (None, {"first": "unknown", "second": "13.0", TRITON: "12.8"}, "second"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_choice(machine, tmp_path, torch_cuda, releases, chosen):
    machine(torch_cuda, releases)
    assert _ptxas.find_ptxas() == str(tmp_path / chosen / "ptxas")


def test_a_newer_one_than_pytorchs_is_taken_with_a_warning(machine, tmp_path):
    machine(12, {"first": "13.0"})
    with pytest.warns(UserWarning, match="of CUDA 13 and PyTorch of CUDA 12.*nvidia-cuda-nvcc-cu12"):
        assert _ptxas.find_ptxas() == str(tmp_path / "first/ptxas")


def test_a_named_one_is_not_questioned(machine, monkeypatch):
    machine(12, {"first": "12.8"})
    monkeypatch.setenv("MLA_PTXAS", "/mine/ptxas")
    assert _ptxas.find_ptxas() == "/mine/ptxas"


@pytest.mark.parametrize(("releases", "cause"), [({}, "there is none"), ({"first": "11.5"}, "ptxas is 11.5")])
def test_none_will_do(machine, releases, cause):
    machine(12, releases)
    with pytest.raises(CompileError, match=f"needs NVIDIA's ptxas 12.3 or later.*{cause}"):
        compile_kernel(Spec(op="merge"), "sm_90a")


def test_pytorchs_cuda_is_read_without_importing_it(python, tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text("raise SystemExit(1)")
    (tmp_path / "torch/version.py").write_text("cuda = '12.8'")
    script = (
        f"import sys; sys.path.insert(0, '{tmp_path}'); from mlac._ptxas import _torch_cuda as f; print(f())"
    )
    assert python("-c", script) == "12\n"


def test_mla_translate_passes_over_an_old_one(tools, machine, tmp_path):
    source = tools.call("mla-opt", "--mla-lower=target=sm_90a", stdin=tools.generate(("--op=merge",)))
    machine(None, {"first": "11.5", "cuda/bin": "12.3"})

    def complaint(**environment):
        command = tools.path("mla-translate"), "--mla-to-cubin"
        options = {"input": source, "capture_output": True, "text": True, "env": os.environ | environment}
        return subprocess.run(command, **options).stderr

    assert f"{tmp_path}/cuda/bin/ptxas failed" in complaint()
    assert (
        f"12.3 or later: put it on PATH, or set MLA_PTXAS or CUDA_HOME; {tmp_path}/first/ptxas is 11.5"
        in (complaint(CUDA_HOME=str(tmp_path)))
    )
