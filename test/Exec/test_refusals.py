"""Bad input to the tools gives a message that names the cause, status 1, and no output."""

from pathlib import Path

import numpy as np
import pytest

from mlac.testing import Kernel, ToolError, make_problem, save_tensors

KERNEL = Kernel(kv_format="mxfp4")
# The pool has 140 slots, and kv_indptr is [5, 105, 135].
PROBLEM = make_problem(KERNEL, [100, 30])


def refusal(tools, tool, *arguments, stdin=""):
    with pytest.raises(ToolError) as caught:
        tools.call(tool, *arguments, stdin=stdin)
    assert caught.value.status == 1, caught.value
    return caught.value.stderr


@pytest.fixture
def refused_run(tools, tmp_path):
    def run(tensors, code_object=None):
        inputs, outputs = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
        save_tensors(inputs, tensors)
        outputs.write_text("earlier results")
        flags = f"--device={tools.device}", f"--input={inputs}", f"--output={outputs}"
        message = refusal(tools, "mla-run", code_object or tools.compile(KERNEL), *flags)
        assert outputs.read_text() == "earlier results"
        return message

    return run


def i32(*entries):
    return np.array(entries, np.int32)


@pytest.mark.parametrize("name", PROBLEM.tensors)
def test_missing_tensor(refused_run, name):
    others = {other: data for other, data in PROBLEM.tensors.items() if other != name}
    assert f"'{name}' is missing" in refused_run(others)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("q", lambda q: q[:, :8], ["16, 576]", "[2, 8, 576]"]),
        ("q", lambda q: q[..., :512], ["16, 576]", "[2, 16, 512]"]),
        ("q", lambda q: q.astype(np.float16), ["BF16", "found F16"]),
        ("kv", lambda kv: np.hstack([kv, kv]), ["288]", "[140, 576]"]),
        ("kv_scale", lambda scales: scales[:, :17], ["18", "[140, 17]"]),
        ("kv_scale", lambda scales: scales[:100], ["140", "[100, 18]"]),
        ("sm_scale", lambda _: np.ones(2, np.float32), ["[2]"]),
        ("kv_indptr", lambda _: i32(5, 105), ["3", "2"]),
        ("kv_indptr", lambda _: i32(5, 105, 104), ["decrease", "104", "105"]),
        ("kv_indptr", lambda _: i32(5, 105, 141), ["140", "141"]),
        ("kv_indptr", lambda _: i32(-1, 105, 135), ["-1"]),
        ("kv_indptr", lambda _: np.array([5, 105, 2**32 + 135]), ["32 bits"]),
        ("qo_indptr", lambda _: i32(0, 1, 0), ["decrease"]),
        ("qo_indptr", lambda _: i32(1, 2, 3), ["at most 2", "found 3"]),
    ],
)
def test_bad_tensor(refused_run, name, change, words):
    message = refused_run(PROBLEM.tensors | {name: change(PROBLEM.tensors[name])})
    assert all(word in message for word in [f"'{name}'", *words]), message


@pytest.mark.parametrize("fraction", [0.001, 0.5, 0.999])
def test_truncated_object(tools, refused_run, tmp_path, fraction):
    image = tools.compile(KERNEL).read_bytes()
    cut = tmp_path / "cut"
    cut.write_bytes(image[: max(int(len(image) * fraction), 4)])
    assert "truncated" in refused_run(PROBLEM.tensors, cut)


def test_foreign_object(tools, refused_run):
    assert "not a GPU code object" in refused_run(PROBLEM.tensors, tools.path("mla-run"))
    assert "not a code object" in refused_run(PROBLEM.tensors, Path(__file__))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--heads=0"], ["heads", "0"]),
        (["--heads=65537"], ["heads", "65537"]),
        (["--kv-format=int3"], ["kv-format", "int3"]),
        (["--precision=exact"], ["precision", "exact"]),
    ],
)
def test_bad_generator_flag(tools, flags, words):
    message = refusal(tools, "mla-gen", *flags)
    assert all(word in message for word in words), message


def test_fp4_precision_needs_an_mxfp4_cache(tools):
    with pytest.raises(ToolError, match="fp4") as caught:
        tools.compile(Kernel(kv_format="fp8", precision="fp4"))
    assert caught.value.status == 1


def test_a_schedule_that_needs_too_much_shared_memory(tools):
    with pytest.raises(ToolError, match=r"LDS|shared memory") as caught:
        tools.compile(Kernel(kv_format="bf16"), "schedule='tile = 128, depth = 4'")
    assert caught.value.status == 1


def test_malformed_ir(tools, tmp_path):
    source = tools.generate(KERNEL)
    lower = f"--mla-lower=target={tools.target}"
    message = refusal(tools, "mla-opt", lower, "-o", tmp_path / "out", stdin=source[: source.rindex("}")])
    assert "error: expected" in message
    assert not any(tmp_path.iterdir())


def test_unknown_target(tools):
    assert "gfx9000" in refusal(tools, "mla-opt", "--mla-lower=target=gfx9000", stdin=tools.generate(KERNEL))


def test_translating_ir_that_was_not_lowered(tools, tmp_path):
    source = tools.generate(KERNEL)
    assert "error" in refusal(tools, "mla-translate", "--mla-to-hsaco", "-o", tmp_path / "out", stdin=source)
    assert not any(tmp_path.iterdir())
