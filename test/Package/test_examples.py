"""Each example exits with an error unless its result is within its bound."""

import os
import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_deepseek_v3(python):
    assert "bf16" in python(EXAMPLES / "deepseek_v3.py", "--heads=16", "--formats=bf16")


def test_sharded_request(python):
    assert python(EXAMPLES / "sharded_request.py", "--tokens=4097").count("against float64") == 2


def test_tutorial(python, tools, tmp_path):
    page = (EXAMPLES.parent / "docs/tutorial.md").read_text()
    blocks = {kind: re.findall(f"```{kind}\n(.*?)```", page, re.S) for kind in ("python", "sh", "mlir")}
    python("-c", f"import os; os.chdir({str(tmp_path)!r})\n{blocks['python'][0]}")
    assert "".join(blocks["mlir"][0].split()) in "".join((tmp_path / "documents.mlir").read_text().split())

    path = os.pathsep.join(
        [str(tools.build_dir / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    command = ["bash", "-eo", "pipefail", "-c", "".join(blocks["sh"])]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert re.search("```\n(bound by .*)\n```", page)[1] in done.stdout
    assert "v_cmp_eq_u32" in (tmp_path / "documents.lst").read_text()
