"""The passes as docs/pipeline.md lists them are what --mla-lower runs."""

import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_list_compiles_its_example(tools):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/pipeline.md").read_text(), re.S)
    [script] = [block for block in blocks if "--mla-split-kv" in block]
    path = f"{tools.build_dir / 'bin'}{os.pathsep}{os.environ['PATH']}"
    listed = subprocess.check_output(
        ["bash", "-eo", "pipefail", "-c", script], cwd=ROOT, env=os.environ | {"PATH": path}, text=True
    )
    lowered = replace(tools, target="gfx950").lower((ROOT / "examples/decode-fp8.mlir").read_text())
    ours, theirs = (tools.call("mla-translate", "--mla-to-asm", stdin=text) for text in (listed, lowered))
    assert ours == theirs
