"""Any number of query tokens, heads and requests, whatever the hint says."""

from dataclasses import replace

import numpy as np
import pytest

from bench.h100.runtime import View
from mlac.testing import Kernel, check_result, make_problem

DECODE = Kernel(heads=4, latent_dim=128, rope_dim=0)
ATTENTION = Kernel(op="attention", heads=4, kv_heads=2, head_dim=32, layout="block-table", page_size=16)


@pytest.mark.parametrize("hint", [1, 4, 100])
@pytest.mark.parametrize("kernel", [DECODE, ATTENTION], ids=["decode", "attention"])
def test_a_wrong_hint_gives_the_right_result(tools, kernel, hint):
    kernel = replace(kernel, max_q_len=hint)
    tools.check(make_problem(kernel, [300, 150, 9, 20, 700], [1, 150, 0, 37, 5]))
    tools.check(make_problem(kernel, [300, 9], [1, 1]))


@pytest.mark.parametrize(("heads", "q_len"), [(129, 1), (256, 2), (136, 33)])
def test_decode_with_many_heads_and_query_tokens(tools, heads, q_len):
    kernel = replace(DECODE, heads=heads, max_q_len=q_len, rope_dim=32, kv_format="fp8")
    tools.check(make_problem(kernel, [200, 0, 40], [q_len, 1, q_len - 1]))


@pytest.mark.parametrize("requests", [65, 1025, 4100])
@pytest.mark.parametrize("kernel", [DECODE, ATTENTION], ids=["decode", "attention"])
def test_batches_of_tiny_and_empty_requests(tools, kernel, requests):
    rng = np.random.default_rng(requests)
    kv_lens = rng.choice([0, 0, 1, 3], requests)
    q_lens = rng.choice([0, 0, 0, 1, 1, 2], requests)
    kv_lens[-1], q_lens[-1] = 90, 40
    tools.check(make_problem(kernel, kv_lens.tolist(), q_lens.tolist(), scores="gaussian"))


@pytest.mark.parametrize("requests", [0, 1, 1025])
def test_a_batch_of_nothing_but_padding(tools, requests):
    tools.check(make_problem(ATTENTION, [2] * requests, [0] * requests, padding=70))


def alone(batch, request):
    """One request of a batch with a block table, and where its results are in those of the batch."""
    tokens = slice(*batch.tensors["qo_indptr"][request : request + 2])
    own = {name: batch.tensors[name][request : request + 1] for name in ("block_table", "kv_len")}
    offsets = np.array([0, tokens.stop - tokens.start], np.int32)
    return batch.with_tensors(q=batch.tensors["q"][tokens], qo_indptr=offsets, **own), tokens


@pytest.mark.parametrize(("hint", "splits"), [(0, 0), (0, 3), (4, 0)])
def test_short_and_long_requests_have_the_same_bits_alone_and_in_a_batch(tools, hint, splits):
    kernel = replace(ATTENTION, max_q_len=hint)
    batch = make_problem(kernel, [2500, 400, 30, 1100, 65, 900], [1, 200, 0, 3, 65, 20], padding=2)
    flags = ["--batch-invariant", *([f"--splits={splits}"] if splits else [])]
    together = tools.solve(batch, *flags)
    check_result(batch, together)
    for request in (0, 1, 3, 4, 5):
        problem, tokens = alone(batch, request)
        for name, data in tools.solve(problem, *flags).items():
            assert data.tobytes() == together[name][tokens].tobytes(), f"{name} of request {request}"


def test_the_workspace_does_not_grow_with_the_batch(caller):
    loaded = caller.load(Kernel(op="attention", heads=32, head_dim=128))
    address = caller.allocate(0)

    def dense(dtype, *shape):
        return View(address, dtype, shape, [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))])

    def workspace_bytes(requests, longest):
        tokens = longest + requests - 1
        views = dict.fromkeys(("q", "out"), dense("bfloat16", tokens, 32, 128))
        views |= dict.fromkeys("kv", dense("bfloat16", longest + 64 * requests, 32, 128))
        views |= dict.fromkeys(("qo_indptr", "kv_indptr"), dense("int32", requests + 1))
        return loaded.workspace_bytes(
            views | {"lse": dense("float32", tokens, 32), "sm_scale": dense("float32")}
        )

    needed = workspace_bytes(256, 8192)
    assert needed < 256 << 20
    assert workspace_bytes(256, 8 * 8192) <= needed
    # The plan may keep a few integers for each request, but no row of results.
    assert workspace_bytes(4096, 8192) <= needed + 4096 * 64
