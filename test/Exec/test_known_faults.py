"""Ways in which decode kernels have failed in public, each cut down to an input with a plain answer.

Unless a test says otherwise, q is zero, so a row's output is the mean of the values that it sees.
"""

from dataclasses import replace
from math import inf, log

import numpy as np
import pytest

from mlac.testing import Kernel, Problem
from mlac.testing.formats import BF16, E4M3, encode_rows

KERNEL = Kernel(layout="block-table", page_size=64)
FP8 = replace(KERNEL, kv_format="fp8")
ONE = np.array(1, np.float32)


def i32(entries):
    return np.array(entries, np.int32)


def rows_of(kernel, values, scores=0):
    """Each token holds its value in every latent channel, and its score in the first rope channel."""
    rows = np.zeros((len(values), kernel.key_dim), np.float32)
    rows[:, : kernel.latent_dim] = np.reshape(values, (-1, 1))
    rows[:, kernel.latent_dim :][:, :1] = np.reshape(scores, (-1, 1))
    return rows


def pool_of(kernel, values, scores=0):
    rows = rows_of(kernel, values, scores)
    with np.errstate(invalid="ignore"):
        stored = encode_rows(kernel.kv_format, rows)["kv"]
    return stored.reshape(-1, kernel.page_size, stored.shape[-1])


def pose(kernel, *requests, q_len=1, scores=None):
    """A request is a list of values. Page 0, and every other slot that none owns, holds NaN."""
    size = kernel.page_size
    width = max(map(len, requests)) // size + 1
    table = 1 + np.arange(len(requests) * width).reshape(-1, width)
    values, all_scores = np.full((2, (table.size + 1) * size), np.nan)
    for first, owned in zip(table[:, 0] * size, requests, strict=True):
        values[first:][: len(owned)], all_scores[first:][: len(owned)] = owned, scores or 0
    q = rows_of(kernel, np.zeros(len(requests) * q_len * kernel.heads), scores is not None)
    q = q.reshape(-1, kernel.heads, kernel.key_dim)
    tensors = {
        "q": q.astype(E4M3 if kernel.q_format == "fp8" else kernel.out_dtype),
        "qo_indptr": i32(q_len * np.arange(len(requests) + 1)),
        "kv": pool_of(kernel, values, all_scores),
        "block_table": i32(table),
        "kv_len": i32(list(map(len, requests))),
    }
    return Problem(kernel, tensors | dict.fromkeys(["sm_scale", "q_scale", "kv_scale"], ONE))


def expect(result, out, lse=None):
    """One number for each query token, to the rounding of bf16."""
    found = result["out"].astype(np.float64)
    np.testing.assert_allclose(found, np.broadcast_to(np.reshape(out, (-1, 1, 1)), found.shape), rtol=2**-8)
    if lse is not None:
        found = result["lse"]
        np.testing.assert_allclose(found, np.broadcast_to(np.reshape(lse, (-1, 1)), found.shape), atol=1e-4)


def test_a_padding_row_of_length_zero(tools):
    expect(tools.solve(pose(KERNEL, [3], [])), out=[3, 0], lse=[0, -inf])


def test_an_empty_row_is_written(caller):
    expect(caller.prepare(pose(KERNEL, []))(), out=0, lse=-inf)


def test_a_split_that_the_causal_mask_hides(tools):
    problem = pose(replace(KERNEL, max_q_len=2), [1] * 64 + [66], q_len=2)
    expect(tools.solve(problem, "--splits=2", options="schedule='tile = 64'"), out=[1, 2])


def test_a_split_that_the_causal_mask_hides_as_reported(tools):
    problem = pose(replace(KERNEL, max_q_len=17), [1] * 259 + [261], q_len=8)
    expect(tools.solve(problem, "--splits=9"), out=[1] * 7 + [2], lse=np.log(np.arange(253, 261)))


@pytest.mark.parametrize(("last", "out", "lse"), [(64, 3, 0), (-1, 0, -inf)])
def test_a_first_tile_with_nothing_selected(tools, last, out, lse):
    problem = pose(replace(KERNEL, layout="sparse"), [3]).with_tensors(indices=i32([[-1] * 127 + [last]]))
    expect(tools.solve(problem, "--splits=1"), out, lse)


@pytest.mark.parametrize(
    ("shards", "shard_lse", "out", "lse"),
    [(([], [3]), (-inf, 0), 3, 0), (([0] * 2, [10] * 8), (log(2), log(8)), 8, log(10))],
    ids=["an empty shard", "the base of lse"],
)
def test_merging_shards(tools, shards, shard_lse, out, lse):
    merge, sides = tools.compile(("--op=merge",)), {}
    for side, values, expected in zip("ab", shards, shard_lse, strict=True):
        result = tools.solve(pose(KERNEL, values))
        expect(result, out=values[:1] or 0, lse=expected)
        sides |= {f"{name}_{side}": data for name, data in result.items()}
    expect(tools.run(merge, sides), out, lse)


def test_unused_slots_of_the_last_page_hold_nan(tools):
    expect(tools.solve(pose(KERNEL, [3])), out=3)


def test_more_splits_than_there_is_work_for(tools):
    problem = pose(replace(KERNEL, max_q_len=17), [1] * 17, q_len=16)
    expect(tools.solve(problem, "--splits=16"), out=1, lse=np.log(np.arange(16) + 2))


def append(tools, kernel, pool, values, slots, *flags):
    rows = rows_of(kernel, values).astype(BF16)
    tensors = {"kv_c": rows[:, :512], "k_pe": rows[:, 512:], "slot_mapping": i32(slots), "kv_scale": ONE}
    return tools.run(tools.compile(("--op=append", *kernel.flags(), *flags)), tensors | {"kv": pool})["kv"]


@pytest.mark.parametrize(("padding", "flags"), [(0, ["--padding-slot=0"]), (-1, [])])
def test_append_leaves_the_reserved_slot_alone(tools, padding, flags):
    after = append(tools, KERNEL, pool_of(KERNEL, [0] + [9] * 63), [3, np.nan], [1, padding], *flags)
    assert after.tobytes() == pool_of(KERNEL, [0, 3] + [9] * 62).tobytes()


def test_the_page_size_is_obeyed(tools):
    kernel = replace(KERNEL, page_size=2)
    pool = pool_of(kernel, [9, 9, 9, 9, 5, 9, 1, 3])
    expect(tools.solve(pose(kernel, [0] * 3).with_tensors(kv=pool, block_table=i32([[3, 2]]))), out=3)


def test_layers_interleaved_by_page(caller):
    problem = pose(KERNEL, [3])
    layers = np.stack([problem.tensors["kv"], pool_of(KERNEL, [9] * 128)], axis=1)
    expect(caller.prepare(problem, kv=caller.place(layers, lambda both: both[:, 0]))(), out=3)


def test_q_stored_head_major(caller):
    problem = pose(replace(KERNEL, heads=2), [1, 3], [5, 9], scores=[0, 1])
    q = (problem.tensors["q"] * np.array([[[0], [1]], [[2], [3]]])).astype(BF16)
    problem = problem.with_tensors(q=q)
    head_major = caller.place(q.swapaxes(0, 1), lambda stored: stored.swapaxes(0, 1))
    dense, strided = caller.prepare(problem)(), caller.prepare(problem, q=head_major)()
    assert len(np.unique(dense["lse"])) == 4
    assert all(dense[name].tobytes() == strided[name].tobytes() for name in dense)


@pytest.mark.parametrize("heads", [1, 4, 5, 8, 10, 12, 20, 96])
@pytest.mark.parametrize(("q_format", "kv_format"), [("same", "bf16"), ("same", "fp8"), ("fp8", "fp8")])
def test_head_counts_that_tensor_parallelism_leaves(caller, heads, q_format, kv_format):
    """The caller also checks the bytes after `out` and `lse`."""
    kernel = replace(KERNEL, heads=heads, q_format=q_format, kv_format=kv_format)
    expect(caller.prepare(pose(kernel, [1, 3]))(), out=2, lse=log(2))


def test_drafts_are_masked_with_128_heads_in_fp8(tools):
    expect(tools.solve(pose(replace(FP8, heads=128, max_q_len=2), [1, 3], q_len=2)), out=[1, 2])


@pytest.mark.parametrize("q_len", range(1, 18))
def test_every_query_length(tools, q_len):
    problem = pose(replace(KERNEL, max_q_len=17), 2 * np.arange(q_len), q_len=q_len)
    expect(tools.solve(problem), out=np.arange(q_len))


@pytest.mark.parametrize(
    ("problem", "out"),
    [(pose(replace(FP8, q_format="fp8"), [2, 6], scores=[0, 4]), 2.462), (pose(KERNEL, [1, 3]), 2)],
    ids=["fp8", "bf16"],
)
def test_scales_apply_only_to_what_is_quantized(tools, problem, out):
    expect(tools.solve(problem.with_tensors(kv_scale=ONE / 2, q_scale=ONE / 2, v_scale=7 * ONE)), out)


def test_block_scales_are_not_rounded(tools):
    problem = pose(replace(KERNEL, kv_format="fp8-block"), [0])
    row = problem.tensors["kv"][1, 0]
    row[:512].view(E4M3)[:] = 256
    row[512:528].view(np.float32)[:] = [0.75, 1.5, 3, 6]
    assert (tools.solve(problem)["out"] == np.repeat([192, 384, 768, 1536], 128)).all()


def test_fp8_is_read_as_e4m3fn(tools):
    problem = pose(FP8, [0])
    problem.tensors["kv"].view(np.uint8)[1, 0, :512] = [0x38, 0x80] * 256
    assert (tools.solve(problem)["out"] == np.tile([1, 0], 256)).all()


def test_a_tiny_negative_value_is_appended_as_zero(tools):
    after = append(tools, FP8, pool_of(FP8, [9] * 64), [-1e-6], [5])
    assert (after[0, 5].astype(np.float32) == 0).all()


def test_small_weights_survive_an_fp8_cache(tools):
    expect(tools.solve(pose(FP8, [0] + [64] * 63, scores=[8] + [0] * 63)), out=1.325)


def test_a_replay_reads_the_lengths_anew(caller):
    decode = caller.prepare(pose(KERNEL, [1] * 64 + [66]))
    expect(decode(kv_len=i32([1])), out=1, lse=0)
    expect(decode(kv_len=i32([65])), out=2, lse=log(65))


def test_the_workspace_grows_with_batch_plus_compute_units(caller):
    kernel = replace(KERNEL, heads=32, max_q_len=4)
    small, middle, large = (caller.prepare(pose(kernel, *[[1] * 4] * n, q_len=4)) for n in (1, 2, 512))
    sizes = [decode.workspace.shape[0] for decode in (small, middle, large)]
    # A request adds one f32 copy of its rows, not one for each compute unit.
    assert sizes[1] - sizes[0] < 1.02 * 32 * 4 * 512 * 4
    assert sizes[2] < 0.25 * 2**30
    expect(middle(), out=1)


def ones_of_lengths(kernel, lengths):
    """Every entry of the table names the same page, so that long requests take no memory."""
    table = np.ones((len(lengths), max(lengths) // kernel.page_size), np.int32)
    return pose(kernel, *[[1] * 64] * len(lengths)).with_tensors(block_table=table, kv_len=i32(lengths))


TWELVE_HEADS = replace(KERNEL, heads=12)
HALVING = [2**18 >> request for request in range(8)]


def test_a_skewed_batch_takes_as_long_as_an_even_one(simulate):
    times = []
    for lengths in (HALVING, [sum(HALVING) // 8] * 8):
        result, report = simulate(KERNEL, ones_of_lengths(KERNEL, lengths).tensors)
        expect(result, out=1, lse=np.log(lengths))
        times.append(report["modelled_microseconds"])
    assert times[0] < 1.15 * times[1]


def test_a_long_request_needs_no_hint(simulate):
    tensors = ones_of_lengths(TWELVE_HEADS, [2**17]).tensors
    result, report = simulate(TWELVE_HEADS, tensors)
    expect(result, out=1, lse=log(2**17))
    picked = [
        simulate(TWELVE_HEADS, tensors, f"--splits={n}")[1]["modelled_microseconds"] for n in (128, 256)
    ]
    assert report["modelled_microseconds"] < 1.15 * min(picked)

    _, short = simulate(TWELVE_HEADS, tensors | {"kv_len": i32([1])})
    assert [launch["grid"] for launch in short["launches"]] == [x["grid"] for x in report["launches"]]


def test_a_long_request_after_a_short_one_in_the_same_memory(caller):
    decode = caller.prepare(ones_of_lengths(TWELVE_HEADS, [2**17]))
    expect(decode(kv_len=i32([1])), out=1, lse=0)
    expect(decode(kv_len=i32([2**17])), out=1, lse=log(2**17))
