"""Every stage of the compiler under mla-eval: against the stage before it, and against float64."""

from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import (
    Kernel,
    ToolError,
    check_result,
    make_problem,
    measure_error,
    save_tensors,
)

PASSES = (
    "mla-expand",
    "mla-split-kv",
    "mla-tile",
    "convert-mla-to-tile",
    "tile-defer-sums",
    "tile-quantize",
    "tile-split-k",
    "tile-stage-shared",
    "tile-specialize",
    "tile-assign-layouts",
    "tile-overlap",
    "tile-stagger",
    "tile-pipeline",
    "tile-stage-operands",
    "tile-plan-shared",
    "tile-synchronize",
    "convert-tile-to-lane",
)
ROUNDING_PASS = "tile-quantize"
LENGTHS = (0, 1, 65, 300)

# Two results that are equal before they are rounded to bf16 differ by up to one unit in its last place.
BF16_STEP = 2**-7

FEATURES = (
    Kernel(kv_format="fp16", heads=5, latent_dim=128, rope_dim=0, softcap=2, sinks=True),
    Kernel(kv_format="fp8", q_format="fp8", layout="paged", page_size=16, max_q_len=3, window=70),
    Kernel(kv_format="mxfp4", layout="block-table", page_size=5, max_q_len=3, chunk=48, alibi=True),
    Kernel(kv_format="fp8-block", layout="sparse", page_size=64),
    Kernel(latent_dim=256, rope_dim=32, layout="paged", max_q_len=3, causal=False, window=20),
)
ATTENTION = (
    Kernel(op="attention", heads=4, kv_heads=2, head_dim=64, sinks=True),
    Kernel(
        op="attention",
        heads=3,
        kv_heads=1,
        head_dim=72,
        v_dim=40,
        kv_format="fp16",
        layout="paged",
        page_size=16,
        max_q_len=2,
        causal=False,
        window=50,
        window_right=3,
        alibi=True,
        mask=True,
    ),
)
LOWERINGS = (
    *(("gfx950", Kernel(kv_format=kv_format)) for kv_format in ("bf16", "fp8", "mxfp4")),
    ("gfx950", Kernel(kv_format="fp8", precision="fast", heads=32)),
    ("gfx950", Kernel(kv_format="mxfp4", precision="fast")),
    ("gfx950", Kernel(kv_format="mxfp4", precision="fp4")),
    *(("sm_90a", Kernel(kv_format=kv_format)) for kv_format in ("bf16", "fp8", "mxfp4")),
    ("sm_90a", Kernel(heads=64)),
    ("gfx942", Kernel(kv_format="fp8-fnuz", precision="fast", latent_dim=256)),
    ("gfx942", ATTENTION[0]),
    *((target, kernel) for target in ("gfx950", "sm_90a") for kernel in (*FEATURES, *ATTENTION)),
)


def problem_for(kernel):
    if not kernel.is_latent:
        return make_problem(kernel, (*LENGTHS, 9), (1, 2, 70, 1, 0), padding=2)
    return make_problem(kernel, LENGTHS, [min(count, kernel.max_q_len) for count in (1, 2, 3, 2)])


def in_float64(result):
    return {name: tensor.astype(np.float64) for name, tensor in result.items()}


@pytest.mark.parametrize("kernel", [Kernel(), *FEATURES, *ATTENTION], ids=str)
def test_front_end_is_exact_but_for_its_output_type(tools, kernel):
    problem = problem_for(kernel)
    result = tools.evaluate(tools.generate(kernel), problem.tensors)
    np.testing.assert_allclose(in_float64(result)["out"], problem.expected["out"], BF16_STEP / 2, 1e-6)
    np.testing.assert_allclose(result["lse"], problem.expected["lse"], 1e-6, 1e-6)


@pytest.mark.parametrize(("target", "kernel"), LOWERINGS, ids=str)
def test_each_stage_agrees_with_the_one_before(tools, target, kernel):
    tools, problem = replace(tools, target=target), problem_for(kernel)
    source = tools.generate(kernel)
    before = tools.evaluate(source, problem.tensors)
    for name in PASSES:
        stage = tools.lower(source, f"stop-after={name}")
        after = tools.evaluate(stage, problem.tensors)
        if name == ROUNDING_PASS:
            check_result(problem, after)
        else:
            error = measure_error(after, in_float64(before))
            assert error.worst_row <= BF16_STEP and error.lse <= 1e-4, f"after {name}: {error}"
        before = after
    check_result(problem, before)
    check_result(problem, tools.evaluate(stage, problem.tensors, "--splits=3", "--reverse"))


def test_tensors_as_people_save_them(tools):
    problem = problem_for(Kernel(kv_format="fp8"))
    source, tensors = tools.generate(problem.kernel), problem.tensors
    saved = tensors | {
        "kv": tensors["kv"].view(np.uint8)[:, None, :],
        "kv_scale": tensors["kv_scale"].reshape(1),
        "kv_indptr": tensors["kv_indptr"].astype(np.int64),
        "other": np.zeros(3),
    }
    assert tools.evaluate(source, saved)["out"].tobytes() == tools.evaluate(source, tensors)["out"].tobytes()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("sm_scale", None, "the input has no tensor called sm_scale"),
        ("q", lambda q: q.astype(np.float32), "q has elements of F32, but needs BF16"),
        ("q", lambda q: q[:, :8], r"q has shape \[4, 8, 576\], but must fit"),
        ("kv_indptr", lambda offsets: offsets[::-1], "kv_indptr falls from"),
        ("kv_indptr", lambda offsets: offsets + 100, r"reads 576 elements from kv\[376, 0\]"),
        ("kv_indptr", lambda offsets: offsets.astype(np.int64) << 32, "must fit 32 bits"),
        ("qo_indptr", lambda offsets: offsets[::-1], "qo_indptr falls from"),
        ("qo_indptr", lambda offsets: 2 * offsets, r"reads q\[4, 0, 0\]"),
    ],
)
def test_bad_tensors_are_refused(tools, tmp_path, name, change, message):
    tensors = dict(problem_for(Kernel()).tensors)
    original = tensors.pop(name)
    if change:
        tensors[name] = change(original)
    inputs, outputs = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
    save_tensors(inputs, tensors)
    with pytest.raises(ToolError, match=message) as refusal:
        tools.call("mla-eval", f"--input={inputs}", f"--output={outputs}", stdin=tools.generate(Kernel()))
    assert refusal.value.status == 1
    assert not outputs.exists()
