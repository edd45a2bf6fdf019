"""The flags and files of mla-run."""

import json
import math
import os
import re
import struct
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from handmade import DECREMENT, make_object, rows

BITS = {"F4": 4, "BF16": 16, "F16": 16, "F32": 32, "I32": 32, "I64": 64}
PRINT_PEAK_KIB = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def tensor_file(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(dtype="U8", shape=(4,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def zeros(dtype, shape):
    size = math.prod(shape) * BITS.get(dtype, 8) // 8
    return tensor_file({"t": entry(dtype, shape, (0, size))}, bytes(size))


@pytest.mark.parametrize(
    ("declared", "dtype", "shape"),
    [
        ("bf16 16 ? 8", "BF16", [3, 1, 8]),
        ("bf16 16 ? 4 8", "BF16", [1, 4, 1, 8]),
        ("bf16 16 ? 1 8", "BF16", [3, 1, 1, 8]),
        ("f32 4", "F32", []),
        ("f32 4", "F32", [1]),
        ("f32 4 1", "F32", []),
        ("e4m3 16 ? 8", "U8", [3, 8]),
        ("e4m3 16 ? 8", "F8_E4M3", [3, 8]),
        ("e4m3fnuz 16 ? 8", "U8", [3, 8]),
        ("e4m3fnuz 16 ? 8", "F8_E4M3FNUZ", [3, 8]),
        ("u8 16 ? 8", "F8_E4M3", [3, 8]),
        ("u8 16 ? 8", "F4", [3, 16]),
        ("u8 1 ? ?", "F8_E8M0", [3, 18]),
    ],
)
def test_spellings_are_accepted_and_kept(run, declared, dtype, shape):
    assert run.call(f"tensor t inout {declared}", zeros(dtype, shape)).returncode == 0, run.last.stderr
    header, _ = json.JSONDecoder().raw_decode(run.output.read_bytes()[8:].decode())
    assert (header["t"]["dtype"], header["t"]["shape"]) == (dtype, shape)


@pytest.mark.parametrize(
    ("declared", "dtype", "shape", "complaint"),
    [
        ("bf16 16 ? 8", "F16", [3, 8], "expected type BF16, found F16"),
        ("bf16 16 ? 8", "BF16", [3, 2, 8], "expected shape [?, 8], found [3, 2, 8]"),
        ("bf16 16 ? 8", "BF16", [8], "expected shape [?, 8], found [8]"),
        ("bf16 16 ? 8", "BF16", [1] * 7, "expected rank 2, found 7"),
        ("f32 4", "F32", [2], "expected shape [], found [2]"),
        ("e4m3 16 ? 8", "F8_E5M2", [3, 8], "expected type F8_E4M3 or U8, found F8_E5M2"),
        ("e4m3 16 ? 8", "F8_E4M3FNUZ", [3, 8], "found F8_E4M3FNUZ"),
        ("e4m3fnuz 16 ? 8", "F8_E4M3", [3, 8], "expected type F8_E4M3FNUZ or U8, found F8_E4M3"),
        ("u8 16 ? 8", "F8_E4M3FNUZ", [3, 8], "found F8_E4M3FNUZ"),
        ("u8 1 ? ?", "F8_E4M3", [3, 36], "found F8_E4M3"),
        ("u8 1 ? ?", "F4", [2, 3], "rows of whole bytes"),
    ],
)
def test_wrong_tensor(run, declared, dtype, shape, complaint):
    message = run.refusal(f"tensor t in {declared}", zeros(dtype, shape))
    assert "tensor 't'" in message and complaint in message


def test_missing_tensor(run):
    assert f"'x' is missing from {run.input}, which holds X" in run.refusal(DECREMENT, {"X": rows(1)})


def test_wide_indices_must_fit(run):
    wide = rows(2).astype(np.int64) - 5
    assert np.array_equal(run.results(DECREMENT, {"x": wide})["y"], wide - 1)
    wide[1, 0] = 2**31
    assert "'x': expected entry 64 to fit in 32 bits, found 2147483648" in run.refusal(DECREMENT, {"x": wide})


COPY_BITS = """tensor x in f32 4 64\ntensor y inout i32 4 1 64
launch add_rows grid 1 1 1 block 64 shared 0 args ptr:y ptr:x i64:0"""


@pytest.mark.parametrize("dtype", [np.float64, np.float16, ml_dtypes.bfloat16])
def test_scales_of_other_float_types(run, dtype):
    x = np.array([0, -0.0, -np.inf, 6e-8, 3e-5, 65280, *np.linspace(-3, 0.1352, 58)]).astype(dtype)
    results = run.results(COPY_BITS, {"x": x, "y": np.zeros((1, 64), np.int32)})
    assert results["y"].tobytes() == x.astype(np.float32).tobytes()


def test_wide_scales_must_fit(run):
    tensors = {"x": np.full(64, 1e60), "y": rows(1)}
    assert "'x': expected entry 0 to fit in F32, found 1e+60" in run.refusal(COPY_BITS, tensors)


@pytest.mark.parametrize("padding", range(0, 16, 3))
def test_any_alignment_beside_other_tensors(run, padding):
    header = {
        "__metadata__": {"note": '"[[[[[[[[[[[['},
        "other": entry("SOME_NEW_TYPE", [1], [0, padding]),
        "x": entry("I32", [2, 64], [padding, padding + 512]),
    }
    results = run.results(DECREMENT, tensor_file(header, bytes(padding) + rows(2).tobytes()))
    assert np.array_equal(results["y"], rows(2) - 1)


def test_inout_tensors_are_read_and_written(run):
    manifest = """tensor sum inout i32 4 2 64\ntensor x in i32 4 64
    launch add_rows grid 2 1 1 block 64 shared 0 args ptr:sum ptr:x i64:0"""
    results = run.results(manifest, {"sum": rows(2), "x": rows(1)[0]})
    assert list(results) == ["sum"]
    assert np.array_equal(results["sum"], rows(2) + rows(1))


@pytest.mark.parametrize("misalignment", [0, 8])
def test_a_large_input_is_held_only_once(run, misalignment):
    size = 400 << 20
    header = json.dumps({"t": entry("U8", [size], [0, size])}).encode().ljust(248 + misalignment)
    run.input.write_bytes(tensor_file(header))
    os.truncate(run.input, run.input.stat().st_size + size)
    run.object.write_bytes(make_object("tensor t in u8 16 ?"))
    # A child inherits its parent's peak, so the parent must be a small process.
    run.command = [sys.executable, "-c", PRINT_PEAK_KIB, *run.command]
    done = run.raw(run.object, "--device=sim", "--input", run.input, "--output", run.output)
    assert int(done.stdout) * 1024 < 1.5 * size


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (b"", "only 0 bytes"),
        (b"PK\3\4 a pickle", "not a safetensors file"),
        (b"\x93NUMPY an array", "use safetensors' save_file"),
        (b"\x1f\x8b compressed", "unpack it"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (tensor_file({})[:-1], "truncated"),
        (tensor_file(b'{"t":'), "not a JSON object"),
        (tensor_file([]), "not a JSON object"),
        pytest.param(tensor_file(b"[" * 10**6), "nests more than 8 levels", id="deep"),
        (tensor_file({"t": 3}), "tensor 't': expected a string as its 'dtype'"),
        (tensor_file({"t": entry(shape=[-4])}, bytes(4)), "non-negative integers as its 'shape'"),
        (tensor_file({"t": entry(shape=[4.0])}, bytes(4)), "non-negative integers as its 'shape'"),
        (tensor_file({"t": entry(offsets=[4, 0])}, bytes(4)), "'data_offsets'"),
        (tensor_file({"t": entry()}, bytes(3)), "truncated: the tensor ends at byte 4"),
        (tensor_file({"t": entry(shape=[5])}, bytes(4)), "4 bytes are not what U8 of shape [5] takes"),
        (tensor_file({"t": entry(shape=[2**61 + 4])}, bytes(4)), "4 bytes are not what"),
        (tensor_file({"t": entry(), "u": entry()}, bytes(4)), "overlap"),
        (tensor_file({"t": entry()}, bytes(5)), "unused"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_tensor_file(run, contents, complaint):
    assert complaint in run.refusal("tensor t in u8 1 ?", contents)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--fast"], "unknown flag '--fast'"),
        (["--splits=0"], "--splits: expected an integer from 1 to 2147483647, found '0'"),
        (["--splits=3x"], "found '3x'"),
        (["--splits"], "--splits: expected a value"),
        (["--device=tpu"], "--device: expected one of sim, hip, cuda; found 'tpu'"),
        (["--batch-invariant=maybe"], "found 'maybe'"),
        (["--no-check=waits,errata,spelling"], "found 'spelling'"),
        (["--model=5"], "--model: expected NAME=NUMBER, found '5'"),
        (["--model=luck=5"], "luck"),
        (["--sample=64"], "--sample: expected no --output"),
        (["--device=hip", "--shuffle=1"], "--shuffle: expected --device=sim"),
        (["--time"], "--time: expected a GPU"),
        (["second"], "expected one code object"),
        (["--input={folder}/absent"], "No such file"),
        (["--input={folder}"], "Is a directory"),
        (["--output={folder}/input"], "which is also --input"),
        (["--report={folder}/./output"], "which is also --output"),
        (["--report={folder}/report", "--listing={folder}/absent/listing"], "--listing: cannot write"),
    ],
)
def test_bad_flags(run, flags, complaint):
    assert complaint in run.refusal(DECREMENT, {"x": rows(1)}, *(f.format(folder=run.folder) for f in flags))


def test_a_write_that_fails_midway_leaves_the_old_output(run):
    run.command = ["prlimit", "--fsize=1000", *run.command]
    assert "File too large" in run.refusal(DECREMENT, {"x": rows(20)})


def test_output_through_a_link_keeps_the_link_and_the_mode(run):
    real = run.folder / "real"
    real.touch(mode=0o600)
    run.output.symlink_to(real)
    run.results(DECREMENT, {"x": rows(1)})
    assert run.output.is_symlink() and real.stat().st_size > 0 and real.stat().st_mode & 0o777 == 0o600


def test_pipes(run):
    run.results(DECREMENT, {"x": rows(2)})
    command = [*run.command, run.object, "--device=sim", "--input=/dev/stdin", "--output=/dev/stdout"]
    done = subprocess.run(command, input=run.input.read_bytes(), capture_output=True, check=True)
    assert done.stdout == run.output.read_bytes()


def test_reports(run):
    report, listing = run.folder / "report", run.folder / "listing"
    counts = []
    for count in (1, 3):
        flags = f"--report={report}", f"--listing={listing}", "--table", "--shuffle=7", "--threads=1"
        run.results(DECREMENT, {"x": rows(count)}, *flags)
        counts.append(json.loads(report.read_text())["wave_instructions"])
    assert counts[1] == 3 * counts[0] > 0
    assert "s_endpgm" in listing.read_text()
    assert "add_rows" in run.last.stdout


def test_timeline(run):
    run.results(DECREMENT, {"x": rows(1)}, f"--timeline={run.folder / 'timeline'}")
    events = json.loads((run.folder / "timeline").read_text())["traceEvents"]
    assert {"add_rows", "s_endpgm"} <= {event["name"] for event in events}


def test_sampling(run):
    run.results(DECREMENT, {"x": rows(16)})
    command = [*run.command, run.object, f"--input={run.input}", "--sample=16", "--report=/dev/stdout"]
    launch = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["launches"][0]
    assert (math.prod(launch["grid"]), launch["workgroups_run"]) == (16, 2)


def test_model_parameters(run):
    def parameters(*flags):
        run.results(DECREMENT, {"x": rows(1)}, f"--report={run.folder / 'report'}", *flags)
        return json.loads(re.search(r'"parameters": *({.*?})', (run.folder / "report").read_text(), re.S)[1])

    name, usual = next(iter(parameters().items()))
    assert parameters(f"--model={name}={2 * usual}")[name] == 2 * usual


def test_instruction_limit(run):
    assert "add_rows" in run.refusal(DECREMENT, {"x": rows(1)}, "--instruction-limit=2")


def test_missing_simulator(run):
    run.environment["MLA_SIMULATOR"] = str(run.folder / "absent.so")
    assert "cannot load the simulator" in run.refusal(DECREMENT, {"x": rows(1)})
