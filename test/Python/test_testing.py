"""The reference and the generator, which every end-to-end test trusts, against answers known by hand."""

import math
import pickle

import numpy as np
import pytest

from mlac.testing import (
    SCORES,
    Kernel,
    ToolError,
    attend,
    check_result,
    load_tensors,
    make_problem,
    save_tensors,
)
from mlac.testing.formats import BF16, decode_rows, encode_rows, from_fp8_block, from_mxfp4, to_fp8

FORMATS = ("bf16", "fp16", "fp8", "mxfp4", "fp8-block")
LAYOUTS = ("ragged", "paged", "block-table", "sparse")


def i32(*entries):
    return np.array(entries, np.int32)


def solve(values, scores=None, queries=1, tensors=(), **options):
    """One head, whose token i holds values[i] in its latent and scores[i] in its rope."""
    kv = np.column_stack([values, scores or [0] * len(values)]).astype(BF16)
    kernel = Kernel(heads=1, latent_dim=1, rope_dim=1, **options)
    inputs = {
        "q": np.tile([0, 1], (queries, 1, 1)).astype(BF16),
        "sm_scale": np.float32(1),
        "kv": kv if kernel.layout == "ragged" else kv.reshape(-1, kernel.page_size, 2),
        "qo_indptr": i32(0, queries),
        "kv_indptr": i32(0, len(values)),
    }
    result = attend(kernel, inputs | dict(tensors))
    return result["out"].ravel().tolist(), result["lse"].ravel().tolist()


def test_softmax_weights():
    (out,), (lse,) = solve([1, 3], [0, 2])
    assert out == pytest.approx((1 + 3 * math.e**2) / (1 + math.e**2))
    assert lse == pytest.approx(math.log(1 + math.e**2))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [2, 3, 4]),
        ({"causal": False}, [4, 4, 4]),
        ({"window": 2}, [3, 5, 7]),
        ({"chunk": 3}, [2, 6, 7]),
        ({"causal": False, "window": 1}, [6, 7, 8]),
    ],
)
def test_masks(options, expected):
    assert solve([0, 2, 4, 6, 8], queries=3, **options)[0] == pytest.approx(expected)


def test_a_row_that_sees_no_key():
    assert solve([3], queries=2) == ([0, 3], [-math.inf, 0])
    out, lse = solve([3], queries=2, sinks=True, tensors={"sinks": np.zeros(1, np.float32)})
    assert (out, lse) == (pytest.approx([0, 1.5]), pytest.approx([0, math.log(2)]))


def test_soft_cap_comes_before_alibi():
    slopes = {"alibi_slopes": np.array([0.5], np.float32)}
    _, (lse,) = solve([0, 0], [8, 0], softcap=2, alibi=True, tensors=slopes)
    assert lse == pytest.approx(math.log(math.exp(2 * math.tanh(4) - 0.5) + 1))


@pytest.mark.parametrize(
    ("layout", "tensors"),
    [
        ("paged", {"kv_indptr": i32(1, 3), "kv_indices": i32(-1, 2, 0), "kv_last_page_len": i32(1)}),
        ("block-table", {"block_table": i32(2, 0, -1)[None], "kv_len": i32(3)}),
        ("sparse", {"indices": i32(-1, 5, 0, -1, 4)[None]}),
    ],
)
def test_layouts(layout, tensors):
    pool = [8, math.nan, math.nan, math.nan, 1, 3]
    assert solve(pool, layout=layout, page_size=2, tensors=tensors)[0] == pytest.approx([4])


def test_stored_bits():
    assert to_fp8(np.array([2, 1e6, -1e6, 2.125]), 2).view(np.uint8).tolist() == [0x38, 0x7E, 0xFE, 0x38]
    values = from_mxfp4(np.full((1, 32), 0xF1, np.uint8), np.array([[127, 129, 255]], np.uint8))
    assert values[0, [0, 1, 32, 63]].tolist() == [0.5, -6, 2, -24]
    parts = np.full(512, 0x38, np.uint8), np.array([1, 2, 3, 4], np.float32), np.full(64, 7, BF16)
    row = np.concatenate([part.view(np.uint8) for part in parts])
    assert from_fp8_block(row[None])[0, [127, 128, 511, 512]].tolist() == [1, 2, 4, 7]


@pytest.mark.parametrize(
    ("kv_format", "bound"), list(zip(FORMATS, [0.003, 4e-4, 0.04, 0.15, 0.04], strict=True))
)
def test_encoding_keeps_the_values(kv_format, bound):
    rows = np.random.default_rng(0).standard_normal((50, 576), np.float32)
    cache = {"kv_scale": np.float32(0.03)} | encode_rows(kv_format, rows, 0.03)
    assert np.linalg.norm(decode_rows(kv_format, cache, np.arange(50)) - rows) < bound * np.linalg.norm(rows)


@pytest.mark.parametrize("kv_format", FORMATS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_problems_own_only_numbers_in_a_pool_of_nan(tmp_path, kv_format, layout):
    page_size = 1 if layout == "ragged" else 16
    kernel = Kernel(heads=2, kv_format=kv_format, layout=layout, page_size=page_size, q_format="fp8")
    problem = make_problem(kernel, [33, 0, 16, 5], [3, 1, 0, 2], scale_padding=2)
    save_tensors(tmp_path / "file", problem.tensors)
    tensors = load_tensors(tmp_path / "file")
    pool = decode_rows(kv_format, tensors, np.arange(math.prod(tensors["kv"].shape[:-1])))
    assert np.isfinite(pool).all(axis=1).sum() == 54
    assert np.isnan(pool).all(axis=1).sum() == len(pool) - 54 > 0
    assert np.array_equal(attend(kernel, tensors)["out"], problem.expected["out"])
    assert np.isinf(problem.expected["lse"][:, 0]).tolist() == [False] * 3 + [True] + [False] * 2


def test_shared_pages():
    problem = make_problem(Kernel(layout="block-table", page_size=4), [13, 6, 9], shared_pages=2)
    table = problem.tensors["block_table"]
    assert (table[:, :2] == table[0, :2]).all()
    assert table[0, 2] != table[2, 2]
    assert np.isfinite(problem.expected["out"]).all()


@pytest.mark.parametrize("scores", SCORES)
def test_the_seed_decides_the_problem(scores):
    a, b, c = (make_problem(Kernel(), [40, 0], scores=scores, seed=seed).expected for seed in (1, 1, 2))
    assert np.array_equal(a["out"], b["out"])
    assert not np.array_equal(a["out"], c["out"])


def test_flags_leave_out_defaults():
    kernel = Kernel(kv_format="fp8-block", causal=False, softcap=2.5)
    assert kernel.flags() == ["--kv-format=fp8-block", "--causal=false", "--softcap=2.5"]


@pytest.mark.parametrize(
    ("name", "index", "damage", "complaint"),
    [
        ("out", (0, 5), lambda x: x * 1.02, "exceeds the bound"),
        ("out", (0, 5, 7), lambda x: math.nan, r"out\[0, 5, 7\]"),
        ("out", (1, 0, 0), lambda x: 1e-9, r"out\[1, 0, 0\]"),
        ("lse", (0, 3), lambda x: x + 0.02, "exceeds the bound"),
        ("lse", (0, 3), lambda x: math.nan, r"lse\[0, 3\]"),
        ("lse", (1, 0), lambda x: math.inf, r"lse\[1, 0\]"),
    ],
)
def test_one_wrong_row_fails_the_check(name, index, damage, complaint):
    problem = make_problem(Kernel(), [40, 0])
    result = {"out": problem.expected["out"].astype(BF16), "lse": problem.expected["lse"].astype(np.float32)}
    assert check_result(problem, result).worst_row < 0.004
    result[name][index] = damage(result[name][index])
    with pytest.raises(AssertionError, match=complaint):
        check_result(problem, result)


def test_a_tool_error_can_cross_to_another_process():
    error = pickle.loads(pickle.dumps(ToolError("mla-opt", 1, "no target")))
    assert (error.tool, error.status, str(error)) == ("mla-opt", 1, "mla-opt exited with 1: no target")
