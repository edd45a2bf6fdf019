"""Where tensors lie: strides, q in two parts, shared pages, and pools past 4 GiB."""

import numpy as np
import pytest

from mlac.testing import Kernel, ToolError, check_result, make_problem
from mlac.testing.formats import BF16

LAYOUTS = ("paged", "block-table", "sparse")
KV_LENS = (150, 0, 33)


def kernel_for(layout, kv_format="bf16"):
    return Kernel(heads=5, kv_format=kv_format, layout=layout, page_size=1 if layout == "ragged" else 24)


def spread(caller, array, axis, gap):
    """Places `array` with `gap` unwritten entries after each run along `axis`."""
    bits = array.view(f"i{array.itemsize}")
    padding = [(0, gap * (other == axis)) for other in range(array.ndim)]
    whole = np.pad(bits, padding, constant_values=-1).view(array.dtype)
    return caller.place(whole, lambda padded: padded[tuple(map(slice, array.shape))])


@pytest.mark.parametrize(
    ("layout", "kv_format"), [("paged", "fp8"), ("block-table", "mxfp4"), ("sparse", "fp8-block")]
)
def test_strided_q_pages_and_tables(caller, layout, kv_format):
    problem = make_problem(kernel_for(layout, kv_format), KV_LENS)
    tensors = problem.tensors
    views = {"q": spread(caller, tensors["q"], axis=2, gap=8)}
    for name in ("kv", "kv_scale", "block_table", "indices"):
        if name in tensors and tensors[name].ndim:
            views[name] = spread(caller, tensors[name], axis=1, gap=3)
    check_result(problem, caller.prepare(problem, **views)())


@pytest.mark.parametrize(
    "kernel", [Kernel(max_q_len=2), Kernel(heads=5, kv_format="fp8", q_format="fp8", rope_dim=32)], ids=str
)
def test_q_in_two_parts(caller, kernel):
    problem = make_problem(kernel, KV_LENS, [kernel.max_q_len, 1, 1])
    latent, rope = np.split(problem.tensors["q"], [kernel.latent_dim], axis=2)
    views = {
        "q": caller.place(latent.swapaxes(0, 1), lambda stored: stored.swapaxes(0, 1)),
        "q_rope": spread(caller, rope, axis=2, gap=16),
    }
    check_result(problem, caller.prepare(problem, source=(*kernel.flags(), "--split-q"), **views)())


def test_append_from_slices_of_one_tensor_to_interleaved_pages(caller):
    rows = np.random.default_rng(0).standard_normal((3, 576)).astype(BF16)
    layers = np.zeros((4, 2, 24, 576), BF16)
    views = {
        "kv_c": caller.place(rows, lambda both: both[:, :512]),
        "k_pe": caller.place(rows, lambda both: both[:, 512:]),
        "kv": caller.place(layers, lambda both: both[:, 0]),
        # A launch checks no index. The slot past the pool would fall on the caller's guard bytes.
        "slot_mapping": caller.place(np.array([95, 96, 25], np.int32)),
    }
    caller.launch(caller.load(("--op=append", *kernel_for("paged").flags())), views)
    layers[3, 0, 23], layers[1, 0, 1] = rows[0], rows[2]
    assert caller.read(views["kv"].address, layers).tobytes() == layers.tobytes()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shared_pages(tools, layout):
    tools.check(make_problem(kernel_for(layout), [150, 72, 73, 30], shared_pages=3))


def place_far_in(caller, pool, skipped):
    """A pool that starts with `skipped` pages or slots of memory that is never touched."""
    view, offset = caller.place(pool), skipped * pool[0].nbytes
    address = caller.allocate(offset + pool.nbytes)
    caller.write(address + offset, pool)
    return view._replace(address=address, shape=(skipped + len(pool), *pool.shape[1:]))


@pytest.mark.parametrize("layout", ["ragged", *LAYOUTS])
def test_a_pool_past_4_gib(caller, layout):
    problem = make_problem(kernel_for(layout), KV_LENS)
    pool = problem.tensors["kv"]
    # The pages in use lie on both sides of the mark.
    skipped = 2**32 // pool[0].nbytes - len(pool) // 2
    name = {"ragged": "kv_indptr", "paged": "kv_indices", "block-table": "block_table"}.get(layout, "indices")
    indices = problem.tensors[name]
    moved = np.where(indices < 0, -1, indices + skipped * (pool.shape[1] if layout == "sparse" else 1))
    decode = caller.prepare(problem.with_tensors(**{name: moved}), kv=place_far_in(caller, pool, skipped))
    check_result(problem, decode())


def test_append_past_4_gib(caller):
    rows = np.random.default_rng(0).standard_normal((24, 576)).astype(BF16)
    skipped = 2**32 // rows.nbytes + 1
    views = {
        "kv_c": caller.place(rows[:, :512]),
        "k_pe": caller.place(rows[:, 512:]),
        "kv": place_far_in(caller, np.zeros_like(rows)[None], skipped),
        "slot_mapping": caller.place(np.arange(24, dtype=np.int32) + 24 * skipped),
    }
    caller.launch(caller.load(("--op=append", *kernel_for("paged").flags())), views)
    assert caller.read(views["kv"].address + skipped * rows.nbytes, rows).tobytes() == rows.tobytes()


@pytest.mark.parametrize(
    ("layout", "name", "entry", "most"),
    [
        ("paged", "kv_indices", 12, 11),
        ("paged", "kv_indices", -1, 11),
        ("paged", "kv_last_page_len", 25, 24),
        ("block-table", "block_table", 12, 11),
        ("block-table", "block_table", -1, 11),
        ("block-table", "kv_len", 193, 192),
    ],
)
def test_an_index_outside_its_range_is_refused(tools, layout, name, entry, most):
    """The pool has 12 pages of 24 slots."""
    problem = make_problem(kernel_for(layout), KV_LENS)
    problem.tensors[name].flat[0] = entry
    with pytest.raises(ToolError, match=rf"'{name}'.*\b{most}\b.*found {entry}\b"):
        tools.solve(problem)


@pytest.mark.parametrize("entry", [288, -2, 2**31 - 1, -(2**31)])
def test_what_is_no_slot_is_skipped(tools, entry):
    problem = make_problem(kernel_for("sparse"), KV_LENS)
    indices = problem.tensors["indices"]
    assert (indices < 0).any()
    changed = problem.tensors | {"indices": np.where(indices < 0, np.int32(entry), indices)}
    check_result(problem, tools.run(tools.compile(problem.kernel), changed))
