"""examples/own-format, which exits with an error unless its results are within their bounds."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/own-format"


def test_decode_reads_what_append_wrote():
    done = subprocess.run([sys.executable, EXAMPLE / "run.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "against float64" in done.stdout


@pytest.mark.parametrize("kernel", ["append", "decode"])
def test_compiles_for_sm_90a(tools, kernel):
    source = "".join((EXAMPLE / f"{name}.mlir").read_text() for name in ("format", kernel))
    assert replace(tools, target="sm_90a").compile(source).exists()
