"""The reference for general attention against PyTorch's, and what its problems hold."""

import numpy as np
import pytest
import torch

from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import best_device, check_attention

SHAPE = {"op": "attention", "heads": 6, "kv_heads": 2, "head_dim": 40, "v_dim": 32}
KEYS, QUERIES = 23, 9
P, J = np.arange(KEYS - QUERIES, KEYS)[:, None], np.arange(KEYS)


@pytest.mark.parametrize(
    ("options", "visible"),
    [
        ({}, J <= P),
        ({"causal": False, "window": 4, "window_right": 2}, (J >= P - 3) & (J <= P + 2)),
        ({"causal": False, "chunk": 16, "chunk_end": True}, (J < 16) == (P < 16)),
        ({"causal": False, "alibi": True}, J >= 0),
        ({"alibi": True, "request_slopes": True, "mask": True}, J <= P),
    ],
)
def test_the_reference_agrees_with_pytorch(options, visible):
    problem = make_problem(Kernel(**SHAPE, **options), [KEYS], [QUERIES])
    tensors, owned = problem.tensors, slice(*problem.tensors["kv_indptr"])
    q, k, v = (
        torch.from_numpy(array.astype(np.float64)).transpose(0, 1)
        for array in (tensors["q"], tensors["k"][owned], tensors["v"][owned])
    )
    slopes = tensors.get("alibi_slopes", np.zeros(6)).reshape(6, 1, 1)
    bias = np.where(visible & (tensors.get("mask", 1) != 0), -slopes * np.abs(J - P), -np.inf)
    out = torch.nn.functional.scaled_dot_product_attention(
        q, k, v, torch.from_numpy(bias), scale=tensors["sm_scale"].item(), enable_gqa=True
    )
    np.testing.assert_allclose(problem.expected["out"], out.transpose(0, 1), rtol=1e-9, atol=1e-12)


def test_what_no_request_owns_is_nan_and_reaches_no_answer():
    problem = make_problem(Kernel(**SHAPE, layout="paged", page_size=4), [5, 0, 2], [2, 1, 3], padding=2)
    for name, owned in ("q", 6), ("k", 7), ("v", 7):
        assert np.isfinite(problem.tensors[name].astype(np.float32)).all(axis=(-2, -1)).sum() == owned
    # Token 2 has no keys, token 3 stands before its request's first, and the last two pad the batch.
    seen = [True, True, False, False, True, True, False, False]
    assert np.isfinite(problem.expected["lse"]).all(axis=1).tolist() == seen
    assert problem.expected["out"].any(axis=(1, 2)).tolist() == seen


def test_decode_takes_no_padding():
    with pytest.raises(ValueError, match="padding: this decode does not write"):
        make_problem(Kernel(), [1], padding=1)


def test_a_problem_runs_through_the_package():
    kernel = Kernel(**SHAPE, causal=False, window_right=0, mask=True, out_format="fp16")
    check_attention(make_problem(kernel, [70, 3], [40, 1], padding=1), best_device())


@pytest.mark.parametrize(
    "flag", [{"mask_mod": "return %keep"}, {"block_queries": 128}, {"q_sequences": True}]
)
def test_a_variant_is_not_checked_against_plain_attention(flag):
    with pytest.raises(
        ValueError, match="the float64 reference does not know it; write the kernel to a file"
    ):
        Kernel(op="attention", **flag)
