"""How often a kernel that spills is generated again."""

import shutil

import pytest

from mlac import Spec
from mlac.compiler import compile_kernel

pytestmark = pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")

PLAIN = {"op": "attention", "heads": 1, "head_dim": 32, "max_q_len": 1}
VARIANT = {"op": "attention", "heads": 1, "head_dim": 32, "block_queries": 128, "block_keys": 128}


@pytest.mark.parametrize(
    ("options", "spilled", "tries", "sparing"),
    [(PLAIN, 0, 1, 0), (PLAIN, 4, 6, 2), (VARIANT, 32, 1, 0), (VARIANT, 36, 2, 0)],
)
def test_tries(tmp_path, monkeypatch, options, spilled, tries, sparing):
    # This reports that one kernel spills, whatever it is given.
    (ptxas := tmp_path / "ptxas").write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec ptxas "$@"\necho "$@" >>{tmp_path}/calls\n'
        f'ptxas "$@" 2>/dev/null\necho "Compiling entry function \'attention_0\'"\n'
        f'echo "{spilled} bytes spill stores"\n'
    )
    ptxas.chmod(0o755)
    monkeypatch.setenv("MLA_PTXAS", str(ptxas))
    monkeypatch.setenv("MLAC_CACHE_DIR", str(tmp_path / "cache"))
    assert compile_kernel(Spec(**options), "sm_90a").startswith(b"\x7fELF")
    calls = (tmp_path / "calls").read_text().splitlines()
    assert len(calls) == tries
    assert sum("--register-usage-level" in call for call in calls) == sparing
