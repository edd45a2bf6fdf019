"""What users stored with release 0.1.0 (commit f6139ff) still works.

That release's tools wrote the files in Inputs/0.1.0, so they must never be written again:

  stages.zip        KERNEL as mla-gen wrote it, and after each stage of --mla-lower for gfx950
  stages-sm_90a.zip WIDE_KERNEL after some of those stages for sm_90a, with layouts for its lead waves
  decode.hsaco      its object for gfx950
  decode.cubin      its object for sm_90a
  bundle.zip        what mlac.save_bundle kept, for both targets, after the call of `test_bundle`
  table.json        from mla-tune, with KERNEL's flags and --vary=tile=32 --vary=depth=3
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from mlac.testing import Kernel, check_result, make_problem

STORED = Path(__file__).parent / "Inputs/0.1.0"
KERNEL = Kernel(kv_format="fp8", layout="block-table", page_size=16, latent_dim=256, max_q_len=2, heads=8)
WIDE_KERNEL = Kernel(kv_format="fp8", heads=64, latent_dim=128, rope_dim=32)

# Each stage, and the passes with which the release made it from the one before.
STAGES = {
    "source": "",
    "mla-expand": "mla-expand{target=gfx950},cse",
    "mla-split-kv": "mla-split-kv,cse",
    "mla-tile": "mla-tile",
    "convert-mla-to-tile": "convert-mla-to-tile,canonicalize,cse,loop-invariant-code-motion",
    "tile-defer-sums": "tile-defer-sums",
    "tile-quantize": "tile-quantize,cse,loop-invariant-code-motion",
    "tile-split-k": "tile-split-k",
    "tile-stage-shared": "tile-stage-shared",
    "tile-assign-layouts": "tile-assign-layouts,cse",
    "tile-pipeline": "tile-pipeline,cse,canonicalize",
    "tile-stage-operands": "tile-stage-operands",
    "tile-plan-shared": "tile-plan-shared",
    "tile-synchronize": "tile-synchronize",
    "convert-tile-to-lane": "convert-tile-to-lane,cse",
    "lane-interleave": "lane-interleave",
    "convert-lane-to-amdgpu": "convert-lane-to-amdgpu",
    "llvm": "builtin.module(convert-amdgpu-to-rocdl{chipset=gfx950},convert-scf-to-cf,convert-to-llvm,"
    "reconcile-unrealized-casts,cse)",
}


@pytest.fixture(scope="module")
def problem():
    """Its first request is split."""
    return make_problem(KERNEL, kv_lens=[700, 0, 17], q_lens=[2, 1, 1])


@pytest.fixture
def old_machine_code(monkeypatch):
    """It predates the guards against the chip's errata, of which the simulator warns."""
    monkeypatch.delenv("MLA_SIM_STRICT_ERRATA")


@pytest.mark.parametrize("stage", STAGES)
def test_stage_compiles_on(tools, problem, tmp_path, stage):
    with zipfile.ZipFile(STORED / "stages.zip") as archive:
        source = archive.read(f"{stage}.mlir").decode()
    later = list(STAGES.values())[list(STAGES).index(stage) + 1 :]
    lowered = tools.call("mla-opt", f"--pass-pipeline=builtin.module({','.join(later)})", stdin=source)
    tools.call("mla-translate", "--mla-to-hsaco", "-o", tmp_path / "decode.hsaco", stdin=lowered)
    simulated = replace(tools, device="sim")
    check_result(problem, simulated.run(tmp_path / "decode.hsaco", problem.tensors))


@pytest.mark.parametrize(
    "stage", ["tile-assign-layouts", "tile-stage-operands", "tile-synchronize", "convert-tile-to-lane"]
)
def test_stage_with_lead_waves_compiles_on(tools, stage):
    with zipfile.ZipFile(STORED / "stages-sm_90a.zip") as archive:
        source = archive.read(f"{stage}.mlir").decode()
    *later, _, _ = list(STAGES.values())[list(STAGES).index(stage) + 1 :]
    lanes = tools.call("mla-opt", f"--pass-pipeline=builtin.module({','.join(later)})", stdin=source)
    problem = make_problem(WIDE_KERNEL, kv_lens=[300, 0, 17])
    for program in source, lanes:
        check_result(problem, tools.evaluate(program, problem.tensors))
    to_llvm = (
        "convert-lane-to-nvvm,builtin.module(convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts)"
    )
    lowered = tools.call("mla-opt", f"--pass-pipeline=builtin.module({to_llvm})", stdin=lanes)
    assert "wgmma.mma_async" in tools.call("mla-translate", "--mla-to-asm", stdin=lowered)


@pytest.mark.usefixtures("old_machine_code")
def test_object_runs(tools, problem):
    code_object = STORED / ("decode.cubin" if tools.target == "sm_90a" else "decode.hsaco")
    check_result(problem, tools.run(code_object, problem.tensors))


def test_cubin_opens(tools):
    described = tools.call("mla-run", STORED / "decode.cubin", "--describe")
    assert "sm_90a" in described and all(name in described for name in ("block_table", "kv_scale", "lse"))


CALL = f"""
import mlac.compiler
from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import best_device, check_decode

mlac.compiler.has_compiler = lambda: False
check_decode(make_problem({KERNEL!r}, kv_lens=[700, 0, 17], q_lens=[2, 1, 1]), device=best_device())
"""


@pytest.mark.usefixtures("old_machine_code")
def test_bundle():
    """It serves the call that it was saved after, with no compiler."""
    environment = os.environ | {"MLAC_BUNDLE": str(STORED / "bundle.zip")}
    done = subprocess.run([sys.executable, "-c", CALL], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_table_chooses_the_schedule(tools, problem):
    simulated, option = replace(tools, target="gfx950", device="sim"), f"table={STORED / 'table.json'}"
    expanded = simulated.lower(tools.generate(KERNEL), f"{option} stop-after=mla-expand")
    assert "tile = 32" in expanded and "depth = 3" in expanded
    simulated.check(problem, options=option)


@pytest.mark.parametrize(
    ("kv_format", "schedule"),
    [
        ("fp8", "lead_waves = 32"),
        ("fp8", "mma = 16, depth = 4"),
        ("bf16", "tile = 32, row_waves = 1, k_waves = 4, lead_waves = 32"),
        ("fp8-block", "row_waves = 4, k_waves = 2, depth = 3, mma = 16"),
        ("fp8-block", "depth = 4, lead_waves = 32"),
        ("fp8", "k_waves = 2, row_waves = 1"),
        ("fp8", "rows = 32, depth = 3"),
    ],
)
def test_schedule_for_sm_90a_still_fits(tools, kv_format, schedule):
    tools, kernel = replace(tools, target="sm_90a"), Kernel(heads=64, kv_format=kv_format)
    lanes = tools.lower(tools.generate(kernel), f"schedule='{schedule}' stop-after=lane-schedule")
    problem = make_problem(kernel, kv_lens=[200, 17])
    check_result(problem, tools.evaluate(lanes, problem.tensors, "--units=1"))


def test_tuning_keeps_the_table_s_entries(tools, tmp_path):
    table = shutil.copy(STORED / "table.json", tmp_path)
    one_schedule = "tile=64", "waves=4", "row_waves=1", "depth=2", "mma=16"
    tools.call("mla-tune", "--device=sim", f"--table={table}", *(f"--vary={each}" for each in one_schedule))
    before, after = (json.loads(Path(path).read_text())["entries"] for path in (STORED / "table.json", table))
    assert after[1:] == before
