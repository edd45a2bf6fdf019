"""`python -m mlac bench FILE` and `mla-tune FILE`."""

import argparse
import json
import re
import shlex
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from mlac import bench
from mlac.bench import oracle
from mlac.bench.oracle import Oracle, WrongError
from mlac.bench.program import Program
from mlac.testing import load_tensors, save_tensors
from mlac.tune import __main__ as tuner
from mlac.tune.search import descend

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = "--op=attention", "--heads=2", "--kv-heads=1", "--head-dim=64"
GEMM = "--shape=a:70x1024", "--shape=b:64x512", "--fill=a_scale:e8m0", "--fill=b_scale:e8m0"

BIAS = """score {
  ^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):
    %at = arith.index_cast %key : i32 to index
    %own = memref.load %bias[%at] : memref<?xf32>
    %sum = arith.addf %score, %own : f32
    %keep = arith.constant true
    mla.yield %sum, %keep
  }
  return"""


def write(tools, path, *flags, bias=False):
    """A file of mla-gen's. With `bias`, each key adds its entry of a tensor of any size."""
    text = tools.generate((*SMALL, *flags))
    if bias:
        text = text.replace("    %out:", '    %bias: memref<?xf32> {host.name = "bias"},\n    %out:', 1)
        text = text.replace("return", BIAS)
    path.write_text(text)
    return path


@pytest.fixture
def variant(tools, tmp_path):
    return write(tools, tmp_path / "my 'own' variant.mlir", "--max-q-len=2", bias=True)


def run_bench(*flags):
    parser = argparse.ArgumentParser()
    bench.add_arguments(parser)
    return bench.run(parser.parse_args(["--simulate", *map(str, flags)]))


@pytest.fixture
def tune(monkeypatch, capsys):
    def run(*flags):
        monkeypatch.setattr("sys.argv", ["mla-tune", "--device=sim", *map(str, flags)])
        with pytest.raises(SystemExit) as end:
            tuner.main()
        return end.value.code, *capsys.readouterr()

    return run


def follow(tools, out):
    """Runs the command that mla-tune advises, and returns the schedules that it compiles with."""
    _, *words = shlex.split(out.partition("Compile it with: ")[2])
    words[-1] += " stop-after=mla-expand"
    return re.findall(r"tile.grid \S+ <(.*?)>", tools.call("mla-opt", *words))


def test_a_variant_is_checked_and_timed_with_a_tensor_of_the_users(variant, tmp_path, capsys):
    save_tensors(given := tmp_path / "bias", {"bias": np.linspace(-3, 3, 90, dtype=np.float32)})
    assert run_bench(variant, "--kv-lens=90,0,7", f"--with={given}") == 0
    out = capsys.readouterr().out
    assert "3 requests; query tokens 2\n" in out and "bias [90]" in out
    assert 0 < float(re.search(r"right against mla-eval: worst row ([0-9.]+)%", out)[1]) < 1
    assert re.search(r"^Time +[0-9.]+ us \(modelled\)$", out, re.M)


def test_a_wrong_result_gets_no_time(tools, variant, tmp_path, monkeypatch, capsys):
    """The object is that of a kernel without the bias."""
    plain = Program(write(tools, tmp_path / "plain.mlir", "--max-q-len=2"), "gfx950", "sim").lower()
    monkeypatch.setattr(Program, "lower", lambda *_: plain)
    assert run_bench(variant, "--kv-lens=40", "--size=40") == 1
    out = capsys.readouterr().out
    assert "WRONG against mla-eval: worst row" in out and "Time" not in out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--kv-lens=9"], "bias is 'memref<\\?xf32>', and nothing gives its shape: pass --size or --shape"),
        (["--kv-lens=9", "--shape=bias:5"], "(?s)variant.mlir:.*memref.load"),
        (["--heads=4"], "--heads cannot go with an IR file"),
        (["--input=x", "--kv-lens=9"], "--kv-lens cannot go with --input"),
        (["--input=missing"], "missing"),
        (["--schedule=tile = 64' table='x"], "--schedule: expected choices"),
        (["--entry=other"], "no function called other"),
    ],
)
def test_what_cannot_be_run_is_named(variant, flags, cause):
    with pytest.raises((RuntimeError, ValueError), match=cause):
        run_bench(variant, *flags)


def test_the_flags_of_a_file_need_one(tune):
    with pytest.raises(ValueError, match="--with needs an IR file"):
        run_bench("--with=x")
    assert "--kv-lens needs an IR file" in tune("--kv-lens=5")[2]
    assert "--all cannot go with an IR file" in tune("x.mlir", "--all")[2]


@pytest.mark.parametrize(
    ("flags", "name", "token", "change", "cause"),
    [
        ([], "out", 3, lambda row: row * 1.02, "worst row [12]"),
        ([], "lse", 6, lambda row: row + 0.02, "lse 0.02"),
        ([], "out", 4, lambda row: row * np.nan, r"out\[4\] holds a NaN"),
        (["--out-format=fp8"], "out", 3, lambda row: row * 1.5, "worst row"),
    ],
)
def test_a_sample_is_held_to_the_bound(tools, tmp_path, monkeypatch, flags, name, token, change, cause):
    monkeypatch.setattr(oracle, "_MOST_SCORES", 150)
    program = Program(write(tools, tmp_path / "kernel.mlir", *flags), "gfx950", "sim")
    sampled = Oracle(program, program.find_grids(), tmp_path, None, ["--lengths=12", "--q-lengths=12"])
    assert sampled.stride == 3
    program.evaluate(f"--input={sampled.inputs}", f"--output={(whole := tmp_path / 'whole')}")
    assert sampled.check(whole).startswith("worst row 0.00%")

    results = {key: tensor.copy() for key, tensor in load_tensors(whole).items()}
    results[name][token] = change(results[name][token].astype(np.float32))
    save_tensors(whole, results)
    with pytest.raises(WrongError, match=cause):
        sampled.check(whole)


def test_only_rounded_results_may_be_a_step_apart():
    answer = np.array([1, 448, -448], ml_dtypes.float8_e4m3fn)
    misses, _ = oracle._find_misses("y", np.array([1.125, 448, 448], answer.dtype), answer, False)
    assert misses.tolist() == [0, 0, 896]
    with pytest.raises(WrongError, match=r"y\[1\]: expected 2, found 3"):
        oracle._find_misses("y", np.array([1, 3], np.int8), np.array([1, 2], np.int8), False)


def test_a_tuned_variant_gets_its_schedule_and_no_other_kernel_does(tools, tune, variant, tmp_path):
    table, slow = tmp_path / 'my "best" table.json', {"match": {"op": "attention"}, "schedule": "depth = 1"}
    table.write_text(json.dumps({"version": 1, "entries": [slow]}))
    status, out, err = tune(variant, "--kv-lens=400", "--size=400", "--vary=depth=1,2", f"--table={table}")
    assert status == 0, err
    assert "depth = 1: the same code as an earlier schedule" in err
    assert re.findall(r"us  (.*)", out) == ["depth = 2", "as the compiler chooses"]
    entry, kept = json.loads(table.read_text())["entries"]
    assert kept == slow and follow(tools, out) == [entry["schedule"]]

    def compile_with(source, schedule="", table=b""):
        return Program(source, "gfx950", "sim").lower(schedule, table)[0]

    assert compile_with(variant, table=table.read_bytes()) == compile_with(variant, "depth = 2")
    (other := tmp_path / "other.mlir").write_text(variant.read_text().replace("arith.addf", "arith.subf"))
    assert compile_with(other, table=table.read_bytes()) == compile_with(other, "depth = 1")


def test_only_the_grid_that_the_batch_uses_is_tuned(tools, tune, tmp_path):
    source, table = write(tools, tmp_path / "both.mlir"), tmp_path / "table.json"
    status, out, _ = tune(source, "--kv-lens=40", "--q-lens=all", "--vary=tile=32", f"--table={table}")
    assert status == 0 and "long requests: 2 passed" in out and "short" not in out
    [entry] = json.loads(table.read_text())["entries"]
    assert entry["match"]["op"] == "prefill" and follow(tools, out)[1] == entry["schedule"]


def test_a_tile_kernel_is_tuned_by_the_schedule_option(tools, tune, tmp_path):
    source = EXAMPLES / "scaled-gemm.mlir"
    status, out, _ = tune(source, *GEMM, "--vary=depth=1,4")
    assert status == 0 and "3 passed, 0 wrong" in out
    assert re.findall(r"us  (.*)", out) == ["depth = 4", "as the compiler chooses", "depth = 1"]
    assert "depth = 4" in follow(tools, out)[0]
    assert "only attention takes its schedule from a table" in tune(source, f"--table={tmp_path}/t")[0]


def test_a_tile_kernel_takes_its_inputs_from_a_file(tools, tmp_path, capsys):
    source, inputs = EXAMPLES / "scaled-gemm.mlir", tmp_path / "inputs"
    tools.call("mla-eval", source, *GEMM, f"--save-inputs={inputs}")
    assert run_bench(source, f"--input={inputs}") == 0
    assert "a [70, 1024]" in capsys.readouterr().out


def test_a_gpu_gives_the_results_and_the_time(tools, tmp_path, monkeypatch):
    """Each launch takes the stand-in a microsecond. The input is large, so --time needs few copies."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tools.build_dir / "lib/fake-hip"))
    (source := tmp_path / "copy.mlir").write_text("""
      func.func @copy(%x: memref<?xf32> {host.name = "x"}, %y: memref<64xf32>) {
        %one = arith.constant 1 : i32
        tile.grid %one <waves = 1> {
        ^bb0(%id: i32):
          %0 = tile.load %x[%id : i32] : memref<?xf32> -> tensor<64xf32>
          tile.store %0, %y[%id : i32] : tensor<64xf32>, memref<64xf32>
        }
        return
      }""")
    save_tensors(inputs := tmp_path / "x", {"x": np.arange(1 << 22, dtype=np.float32)})
    program = Program(source, "gfx950", "hip")
    program.translate(program.lower()[0], code := tmp_path / "code")
    assert program.run(code, inputs, outputs := tmp_path / "y") == 1
    assert load_tensors(outputs)["arg1"].tolist() == list(range(64))


def test_the_descent_takes_steps_that_pay_only_after_others():
    def time(changes):
        tried.append(changes)
        if changes.get("waves") == 8 and "row_waves" not in changes:
            return None
        together = changes.get("waves") == changes.get("row_waves") == 8
        return 10 - 2 * together - (together and changes.get("tile") == 128) + 0.01 * len(changes)

    tried = []
    descend(time, {"waves": 4, "row_waves": 1, "tile": 64}, "gfx950")
    assert tried[0] == {} and {"tile": 64} not in tried
    assert min(tried.copy(), key=lambda each: time(each) or 99) == {"waves": 8, "row_waves": 8, "tile": 128}
