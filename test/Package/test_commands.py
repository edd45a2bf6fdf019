"""The package's command line, and the code on the README's first screen."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from mlac.testing import Kernel, check_result, load_tensors, make_problem

README = (Path(__file__).parents[2] / "README.md").read_text()


def test_inputs_suit_the_kernel(tools, python, tmp_path):
    kernel, path = Kernel(kv_format="fp8", layout="paged", page_size=16, max_q_len=2), tmp_path / "inputs"
    python("-m", "mlac", "inputs", f"--kernel={' '.join(kernel.flags())}", "--lengths=40,3", "-o", path)
    check_result(make_problem(kernel, [40, 3], [2, 2]), tools.run(tools.compile(kernel), load_tensors(path)))


def test_inputs_of_attention(tools, python, tmp_path):
    kernel, path = Kernel(op="attention", heads=4, kv_heads=2, head_dim=32, mask=True), tmp_path / "inputs"
    flags = f"--kernel={' '.join(kernel.flags())}", "--lengths=40,3", "--q-lengths=35,1"
    python("-m", "mlac", "inputs", *flags, "-o", path)
    check_result(make_problem(kernel, [40, 3], [35, 1]), tools.run(tools.compile(kernel), load_tensors(path)))


@pytest.mark.parametrize(
    ("flag", "status", "cause"),
    [
        ("--lengths=4,-1", 2, "--lengths: expected"),
        ("--q-lengths=4", 1, "--q-lengths: expected 3 counts"),
        ("--kernel=--op=merge", 1, "--kernel: expected"),
        ("--kernel=--heads=0", 1, "heads is 0"),
    ],
)
def test_inputs_refuses(python, tmp_path, flag, status, cause):
    assert cause in python("-m", "mlac", "inputs", flag, "-o", tmp_path / "inputs", status=status)
    assert not any(tmp_path.iterdir())


def test_readme_commands(tools, tmp_path):
    [script] = [block for block in re.findall(r"```sh\n(.*?)```", README, re.S) if "mla-run" in block]
    (tmp_path / "build").symlink_to(tools.build_dir)
    script = f'python() {{ "{sys.executable}" "$@"; }}\n{script}'
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, check=True)
    problem = make_problem(Kernel(kv_format="mxfp4"), [300, 0, 17])
    check_result(problem, load_tensors(tmp_path / "out.safetensors"))


def test_readme_python(python):
    [script] = re.findall(r"```python\n(.*?)```", README, re.S)
    assert "[1, 16, 512]" in python("-c", f"{script}print(out.shape)")
