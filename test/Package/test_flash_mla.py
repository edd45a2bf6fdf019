"""The stand-in for FlashMLA, as it is called directly and by vLLM and SGLang, against float64."""

import math

import numpy as np
import pytest
import torch
from latent import assert_attends, assert_rows_close, draw, exact, in_one_launch, int32

from mlac import ArgumentError, _decode
from mlac.compat import flash_mla
from mlac.compat.flash_mla import flash_mla_sparse_fwd, flash_mla_with_kvcache, get_mla_metadata
from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import check_tensors, decode_arguments, to_numpy

LENGTHS = [70, 0, 17]


def make_call(kernel, q_len, device):
    problem = make_problem(kernel, LENGTHS, [q_len] * 3)
    given = decode_arguments(problem, device)
    plan, splits = get_mla_metadata(given.get("kv_len"), q_len * 16, 1)
    return problem, {
        "q": given["q"].unflatten(0, (3, q_len)),
        "k_cache": given["kv"].unsqueeze(2),
        "block_table": given.get("block_table"),
        "cache_seqlens": given.get("kv_len"),
        "head_dim_v": 512,
        "tile_scheduler_metadata": plan,
        "num_splits": splits,
    }


@pytest.mark.parametrize(("q_len", "causal"), [(1, False), (2, True), (2, False)])
def test_dense(q_len, causal, device):
    kernel = Kernel(layout="block-table", page_size=16, max_q_len=q_len, causal=causal)
    problem, call = make_call(kernel, q_len, device)
    out, lse = flash_mla_with_kvcache(**call, causal=causal)
    assert (out.shape, lse.shape) == ((3, q_len, 16, 512), (3, 16, q_len))
    check_tensors(problem, out.flatten(0, 1), lse.transpose(1, 2).flatten(0, 1))


def test_sparse(device):
    problem, call = make_call(Kernel(kv_format="fp8-block", layout="sparse", page_size=16), 2, device)
    indices = problem.tensors["indices"]
    call |= {"is_fp8_kvcache": True, "indices": torch.tensor(indices, device=device).unflatten(0, (3, 2))}
    limits, sink = np.array([60, 5, 9000], np.int32), torch.linspace(-2, 6, 16, device=device)
    call |= {"topk_length": torch.tensor(limits, device=device), "attn_sink": sink}
    out, lse = in_one_launch(lambda: flash_mla_with_kvcache(**call))

    signed = call | {"k_cache": call["k_cache"].view(torch.int8), "kv_format": "V32", "use_legacy": True}
    assert torch.equal(flash_mla_with_kvcache(**signed)[0], out)

    kept = np.where(np.arange(indices.shape[1]) < limits.repeat(2)[:, None], indices, -1)
    expected = problem.with_tensors(indices=kept).expected
    np.testing.assert_allclose(to_numpy(lse.transpose(1, 2).flatten(0, 1)), expected["lse"], atol=0.01)
    share = np.exp(expected["lse"]) / (np.exp(expected["lse"]) + np.exp(to_numpy(sink)))
    assert_rows_close(out.flatten(0, 1), expected["out"] * share[..., None])


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("topk_length", lambda absent: torch.empty(0)),
        ("head_dim_v", lambda size: 256),
        ("head_dim_v", lambda size: [size]),
        ("is_fp8_kvcache", lambda absent: True),
        ("is_fp8_kvcache", lambda absent: torch.ones(2)),
        ("k_cache", lambda cache: cache.repeat(1, 1, 3, 1)),
        ("k_cache", lambda cache: cache.view(torch.uint8)[..., :352]),
        ("out", lambda absent: torch.empty(3, 16, 512)),
        ("kv_format", lambda absent: "V32_NO_ROPE"),
        ("heads_per_group", lambda absent: 8),
        ("of_a_later_version", lambda absent: False),
        ("k_cache", lambda cache: cache.float()),
        ("block_table", lambda table: table[:1]),
        ("cache_seqlens", lambda lengths: lengths.float()),
    ],
)
def test_refuses(name, spoil, device):
    _, call = make_call(Kernel(layout="block-table", page_size=16), 1, device)
    with pytest.raises(ArgumentError, match=name):
        flash_mla_with_kvcache(**call | {name: spoil(call.get(name))})


def two_caches_call(kv_format, extra_format, device):
    caches = {"kv_format": kv_format, "extra_format": extra_format, "extra_page_size": 2}
    kernel = Kernel(rope_dim=0, layout="sparse", page_size=16, **caches, topk_len=True, extra_topk_len=True)
    problem, call = make_call(kernel, 2, device)
    limits = {"kv_len": np.array([60, 5, 9000], np.int32), "extra_kv_len": np.array([9, 0, 70], np.int32)}
    problem = problem.with_tensors(**{name: each.repeat(2) for name, each in limits.items()})
    given = decode_arguments(problem, device)
    return problem, call | {
        "cache_seqlens": None,
        "is_fp8_kvcache": True,
        "indices": given["indices"].unflatten(0, (3, 2)),
        "topk_length": torch.tensor(limits["kv_len"], device=device),
        "extra_k_cache": given["extra_kv"].unsqueeze(2).view(torch.float8_e4m3fn),
        "extra_indices_in_kvcache": given["extra_indices"].unflatten(0, (3, 2)),
        "extra_topk_length": torch.tensor(limits["extra_kv_len"], device=device),
    }


@pytest.mark.parametrize("formats", [("deepseek-v4",) * 2, ("deepseek-v4.1", "deepseek-v4.1-fp4")], ids=str)
def test_two_caches(formats, device):
    problem, call = two_caches_call(*formats, device)
    for _ in range(2):  # The last calls are replays.
        out, lse = in_one_launch(lambda: flash_mla_with_kvcache(**call))
        check_tensors(problem, out.flatten(0, 1), lse.transpose(1, 2).flatten(0, 1))


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("extra_k_cache", lambda cache: None, "the extra_ arguments need it"),
        ("extra_k_cache", lambda cache: cache[..., :352], "584 or 528 or 288 bytes"),
        ("extra_k_cache", lambda cache: cache.expand(-1, -1, 2, -1), "one KV head"),
        ("extra_indices_in_kvcache", lambda indices: None, "a tensor"),
        ("extra_indices_in_kvcache", lambda indices: indices[:, :1], r"shape \[3, 2, topk\]"),
        ("extra_indices_in_kvcache", lambda indices: indices.float(), "found float32"),
        ("extra_topk_length", lambda lengths: lengths[:2], r"shape \[3\]"),
        ("extra_topk_length", lambda lengths: lengths.float(), "found float32"),
    ],
)
def test_two_caches_refuse(name, spoil, cause, device):
    _, call = two_caches_call("deepseek-v4", "deepseek-v4", device)
    with pytest.raises(ArgumentError, match=f"{name}.*{cause}"):
        flash_mla_with_kvcache(**call | {name: spoil(call[name])})


def test_a_second_cache_needs_indices(device):
    _, call = make_call(Kernel(layout="block-table", page_size=16), 1, device)
    with pytest.raises(ArgumentError, match=r"extra_k_cache.*and indices"):
        flash_mla_with_kvcache(**call, extra_k_cache=call["k_cache"])


def test_kv_heads_and_a_given_result(device):
    q, pool = draw(device, 2, 2, 6, 576), draw(device, 2, 16, 3, 576)
    table, lengths = int32(device, [1], [0]), int32(device, 9, 16)
    for _ in range(3):
        padded = torch.full((2, 2, 8, 512), 7, dtype=q.dtype, device=device)
        given = padded[:, :, :6]
        out, lse = flash_mla_with_kvcache(q, pool, table, lengths, 512, None, softmax_scale=0.1, out=given)
        assert out is given and padded[:, :, 6:].eq(7).all()
        for b in range(2):
            assert_attends(out[b], lse[b].T, exact(q[b], pool[1 - b, : lengths[b]], 0.1))
    with pytest.raises(ArgumentError, match=r"'out'.*evenly spaced"):
        flash_mla_with_kvcache(q, pool, table, lengths, 512, None, out=given.transpose(0, 1))


def test_flat_scores_over_few_keys(device):
    """Such weights are rounded finely only if the largest is a power of two. The bounds are FlashMLA's."""
    q, pool = draw(device, 32, 1, 16, 576) / 10, draw(device, 32, 16, 1, 576) / 10
    table = torch.arange(32, dtype=torch.int32, device=device)[:, None]
    lengths = table[:, 0] % 4 + 1
    out, lse = flash_mla_with_kvcache(q, pool, table, lengths, 512, None)
    rows, sums = zip(*(exact(q[b], pool[b, : lengths[b]], 576**-0.5) for b in range(32)), strict=True)
    for found, expected, absolute, relative in (
        (out.double(), torch.stack(rows).bfloat16().double(), 8e-4, 2.01 / 128),
        (lse.mT, torch.stack(sums), 1e-6, 8.01 / 65536),
    ):
        assert ((found - expected).abs() < (relative * expected.abs()).clamp(min=absolute)).all()
        assert (found - expected).square().sum() < 5e-6 * 2 * expected.square().sum()


def as_vllm(call):
    plan, _ = get_mla_metadata(call["cache_seqlens"], 16, 1, is_fp8_kvcache=True)
    parts, splits = flash_mla.get_mla_metadata_dense_fp8(call["cache_seqlens"], 16, 1)
    buffer = parts.new_zeros(132, 8)
    plan.tile_scheduler_metadata, plan.num_splits = buffer[: len(parts)].copy_(parts), splits
    return in_one_launch(
        lambda: flash_mla.flash_mla_with_kvcache_fp8(
            **call, tile_scheduler_metadata=plan.tile_scheduler_metadata, num_splits=plan.num_splits
        )
    )


def as_sglang(call):
    parts, splits = flash_mla.get_mla_decoding_metadata(call["cache_seqlens"], 16, 1, use_legacy=True)
    assert splits.shape == (len(call["q"]) + 1,)
    plan = flash_mla.FlashMLASchedMeta(tile_scheduler_metadata=parts, num_splits=splits)
    return in_one_launch(
        lambda: flash_mla_with_kvcache(
            **call, tile_scheduler_metadata=plan, is_fp8_kvcache=True, use_legacy=True, kv_format=None
        )
    )


@pytest.mark.parametrize("scales", [(0.5, 0.25), None])
@pytest.mark.parametrize("engine", [as_vllm, as_sglang])
def test_dense_fp8(engine, scales, device):
    q, pool = (draw(device, *shape, 576).to(torch.float8_e4m3fn) for shape in ((1, 1, 16), (2, 16, 1)))
    call = {"q": q, "k_cache": pool, "block_table": int32(device, [1, 0]), "cache_seqlens": int32(device, 20)}
    if scales:
        call["descale_q"], call["descale_k"] = torch.tensor(scales, device=device).split(1)
    out, lse = engine(call | {"head_dim_v": 512, "softmax_scale": 0.1, "causal": True})
    q_scale, k_scale = scales or (1, 1)
    rows = pool.double().flip(0).flatten(0, 1)[:20] * k_scale
    assert out.dtype == torch.bfloat16
    assert_attends(out[0], lse[0].T, exact(q[0].double() * q_scale, rows, 0.1))


def test_batch_invariance_is_asked_for_in_two_ways(device, monkeypatch):
    _, call = make_call(Kernel(layout="block-table", page_size=16), 1, device)
    asked = []
    monkeypatch.setattr(_decode, "launch", lambda kernel, tensors, splits, invariant: asked.append(invariant))
    flash_mla_with_kvcache(**call, softmax_scale=0.31)
    flash_mla_with_kvcache(**call, softmax_scale=0.32, enable_batch_invariant=True)
    call["tile_scheduler_metadata"].tile_scheduler_metadata = torch.zeros(1, 8, dtype=torch.int32)
    flash_mla_with_kvcache(**call, softmax_scale=0.33)
    assert asked == [False, True, True]


def sparse_call(device):
    indices = int32(device, [3, -1, 9, 40, 7], [5, 6, 2147480000, 1, 2], [1, 2, 3, 4, 5])
    return {
        "q": draw(device, 3, 16, 576),
        "kv": draw(device, 40, 1, 576),
        "indices": indices[:, None],
        "sm_scale": 0.1,
        "attn_sink": torch.tensor([-torch.inf, 0.5, 4, torch.inf] * 4, device=device),
        "topk_length": int32(device, 5, 4, 0),
    }


@pytest.mark.parametrize("base_2", [False, True])
def test_sparse_prefill(base_2, device):
    call, given = sparse_call(device) | {"return_log2_lse": base_2}, draw(device, 3, 16, 512)
    out, _, lse = in_one_launch(lambda: flash_mla_sparse_fwd(**call, out=given))
    _, max_logits, _ = flash_mla_sparse_fwd(**call, return_max_logits=True)
    unit = math.log(2) if base_2 else 1
    assert out is given and not out[2].any() and (lse[2] == -torch.inf).all()
    assert (max_logits[2] == -torch.inf).all()
    for token, slots in enumerate([[3, 9, 7], [5, 6, 1]]):
        rows, sums = exact(call["q"][token, None], call["kv"][slots], 0.1)
        share = torch.sigmoid(sums - call["attn_sink"])
        assert_attends(out[token, None], lse[token, None] * unit, (rows * share[..., None], sums))
        scores = call["q"][token].double() @ call["kv"][slots, 0].double().T * 0.1
        torch.testing.assert_close(max_logits[token].double() * unit, scores.amax(-1), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("use", [torch.exp, lambda x: x * 2, lambda x: x.shape, lambda x: torch.ones(1) - x])
def test_max_logits_that_were_not_asked_for(use, device):
    _, max_logits, _ = flash_mla_sparse_fwd(**sparse_call(device))
    with pytest.raises(ArgumentError, match="return_max_logits"):
        use(max_logits)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("kv", lambda kv: kv.expand(-1, 2, -1)),
        ("indices", lambda indices: indices[:, 0]),
        ("topk_length", lambda lengths: lengths[:1]),
        ("attn_sink", lambda sink: sink[:3]),
        ("d_v", lambda absent: 576),
    ],
)
def test_sparse_prefill_refuses(name, spoil, device):
    call = sparse_call(device)
    with pytest.raises(ArgumentError, match=rf"\b{name}\b"):
        flash_mla_sparse_fwd(**call | {name: spoil(call.get(name))})
