"""The mla-sim command."""

import json
import subprocess

import numpy as np
import pytest
from simdevice import BUILD_DIR
from toolchain import assemble_kernel, compile_for_gpu

KERNELS = """
#define KERNEL __attribute__((amdgpu_kernel, visibility("default"))) void
KERNEL axpy(float a, const float *x, float *y, int *ids) {
  int i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  y[i] += a * x[i];
  ids[i] = i;
}
KERNEL idle(void) {}
"""
AXPY = ["--kernel=axpy", "f32=2.5", "in=x.bin", "inout=y.bin", "out=ids.bin:1028"]


@pytest.fixture
def mla_sim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.hsaco").write_bytes(compile_for_gpu(KERNELS, "c"))
    np.arange(256, dtype=np.float32).tofile("x.bin")
    np.ones(256, np.float32).tofile("y.bin")

    def run(*words, file="k.hsaco"):
        return subprocess.run([BUILD_DIR / "bin" / "mla-sim", file, *words], capture_output=True, text=True)

    return run


def test_a_launch_and_its_reports(mla_sim, tmp_path):
    done = mla_sim(
        *AXPY, "--grid=4", "--table", "--report=r.json", "--listing=k.txt", "--model=launch_us=100"
    )
    assert (done.returncode, done.stderr) == (0, "")
    np.testing.assert_array_equal(np.fromfile("y.bin", np.float32), 1 + 2.5 * np.arange(256))
    np.testing.assert_array_equal(np.fromfile("ids.bin", np.int32), [*range(256), -1])
    report = json.loads((tmp_path / "r.json").read_text())
    counts = [int(line.split()[0]) for line in (tmp_path / "k.txt").read_text().splitlines()[1:]]
    assert sum(counts) == report["wave_instructions"]
    assert 100 < report["modelled_microseconds"] < 105
    assert ["wave", "instructions", str(sum(counts))] in [line.split() for line in done.stdout.splitlines()]
    assert "modelled microseconds" in done.stdout


def test_a_timeline(mla_sim, tmp_path):
    assert mla_sim(*AXPY, "--grid=2", "--timeline=t.json").returncode == 0
    names = {event["name"] for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"]}
    assert {"axpy", "workgroup 1", "s_endpgm", "stall: memory"} <= names


def test_list(mla_sim):
    assert mla_sim("--list").stdout.split() == ["axpy", "idle"]


def test_unsupported_instructions(mla_sim, tmp_path):
    assert mla_sim("--unsupported").stdout == ""
    (tmp_path / "k.hsaco").write_bytes(assemble_kernel("s_endpgm; v_cubeid_f32 v1, v0, v0, v0"))
    (line,) = mla_sim("--unsupported").stdout.splitlines()
    assert line.endswith("the opcode v_cubeid_f32 is not implemented")


def test_a_fault_leaves_the_files_alone(mla_sim, tmp_path):
    done = mla_sim(*AXPY, "--grid=5")
    assert done.returncode == 2
    assert "workgroup (4, 0, 0), wave 0" in done.stderr
    assert (np.fromfile("y.bin", np.float32) == 1).all()
    assert not (tmp_path / "ids.bin").exists()


def test_near_misses(mla_sim, tmp_path):
    code = "v_mov_b32 v1, 0; ds_read_b32 v2, v1; s_nop 15; v_mov_b32 v3, v2"
    (tmp_path / "k.hsaco").write_bytes(assemble_kernel(code))
    outcomes = [mla_sim(*flags) for flags in ([], ["--strict"], ["--no-check=hazards,waits"])]
    assert [(done.returncode, done.stderr[:14]) for done in outcomes] == [
        (0, "mla-sim: warni"),
        (2, "mla-sim: error"),
        (0, ""),
    ]


def test_errata_are_warnings_unless_the_environment_says_otherwise(mla_sim, tmp_path, monkeypatch):
    code = "v_pk_add_f32 v[2:3], v[4:5], v[6:7] op_sel:[0,1];" * 5
    (tmp_path / "k.hsaco").write_bytes(assemble_kernel(code))
    monkeypatch.delenv("MLA_SIM_STRICT_ERRATA")
    done = mla_sim("--strict")
    assert done.returncode == 0
    assert done.stderr.count("erratum: the low result") == 3 and "2 more errata" in done.stderr
    monkeypatch.setenv("MLA_SIM_STRICT_ERRATA", "1")
    assert mla_sim().returncode == 2
    done = mla_sim("--no-check=errata")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([], "several kernels"),
        (["--speed=9"], "unknown flag --speed"),
        (["--grid=1,2,3,4"], "more than three"),
        (["--block=many"], "--block: 'many' is not a number"),
        (["--kernel"], "--kernel needs a value"),
        (["--no-check=spelling"], "no check 'spelling'"),
        (["--kernel=axpy", "f32=1"], "takes 32 bytes of arguments"),
        (["--kernel=idle", "u32=-1"], "u32=-1: '-1' is not a number"),
        (["--kernel=idle", "in=none.bin"], "cannot read none.bin"),
        (["--kernel=idle", "out=o.bin"], "not a kernel argument"),
        (["--kernel=idle", f"out=o.bin:{2**62}"], "do not fit in memory"),
        (["--kernel=idle", "--timeline=k.hsaco"], "which is also the object"),
        (["--kernel=idle", "--report=no/such/folder"], "cannot write 'no/such/folder'"),
    ],
)
def test_bad_command_lines(mla_sim, words, reason):
    done = mla_sim(*words)
    assert done.returncode == 1
    assert reason in done.stderr


@pytest.mark.parametrize(
    ("named", "status", "message"),
    [
        ("", 0, ""),
        ("gfx942", 0, ""),
        ("gfx950", 1, "0x4c (gfx942), expected 0x4f (gfx950)"),
        ("MI300X", 1, "MLAC_SIM_TARGET: the simulator has no chip 'MI300X'; expected gfx950 or gfx942"),
    ],
)
def test_the_chip_is_the_one_named_or_else_the_objects(
    mla_sim, tmp_path, monkeypatch, named, status, message
):
    monkeypatch.setenv("MLAC_SIM_TARGET", named)
    (tmp_path / "k.hsaco").write_bytes(assemble_kernel("", "gfx942"))
    done = mla_sim()
    assert done.returncode == status and message in done.stderr
