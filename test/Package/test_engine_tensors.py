"""Tensors as vLLM and SGLang pass them. None may cost a conversion, a copy or another launch."""

import pytest
import torch
from torch.profiler import ProfilerActivity, profile

import mlac
from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import attention_arguments, check_tensors, decode_arguments

SMALL = {"heads": 4, "latent_dim": 128, "rope_dim": 32}
HEADS = {"op": "attention", "heads": 4, "kv_heads": 2, "head_dim": 64}
TABLE = {"layout": "block-table", "page_size": 16}
WITHOUT_WORK = {
    "aten::" + name for name in ("new_empty", "empty", "empty_strided", "as_strided", "unsqueeze")
}
WITHOUT_WORK |= {"aten::detach", "detach"}


def call_in_place(function, *positional, **keywords):
    """The result of a second call, which must not have used PyTorch but to allocate and to make views."""
    function(*positional, **keywords)
    with profile(activities=[ProfilerActivity.CPU]) as seen:
        result = function(*positional, **keywords)
    assert {event.name for event in seen.events() if event.name.startswith("aten::")} <= WITHOUT_WORK
    return result


def pose(device, kernel, kv_lens=(70, 0, 33), q_lens=None, **keywords):
    problem = make_problem(kernel, kv_lens, q_lens, **keywords)
    if kernel.is_latent:
        return problem, mlac.decode, decode_arguments(problem, device)
    return problem, mlac.attention, attention_arguments(problem, device)


def with_gaps(tensor, axis):
    """The same values, with an unused entry after each along `axis`."""
    return torch.stack([tensor, torch.full_like(tensor, -1)], axis % tensor.ndim + 1).select(
        axis % tensor.ndim + 1, 0
    )


def randn(device, *shape, dtype=torch.bfloat16):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(len(shape))).to(device, dtype)


@pytest.mark.parametrize(
    "kernel",
    [
        Kernel(
            **SMALL, **TABLE, kv_format="fp8", types="block_table:i64,kv_len:i64,kv_scale:bf16,sm_scale:f64"
        ),
        Kernel(
            **SMALL, layout="sparse", page_size=4, topk_len=True, sinks=True, types="indices:i64,sinks:bf16"
        ),
        Kernel(**SMALL, kv_format="mxfp4", wide_format="fp16"),
        Kernel(**SMALL, **TABLE, kv_format="fp8", kv_heads=2, kv_rope=True, sinks=True, sinks_in_lse=False),
        Kernel(**HEADS, layout="paged", alibi=True, lse_base_2=True, types="alibi_slopes:f16,kv_indices:i64"),
    ],
    ids=str,
)
def test_other_types_and_pools(device, kernel):
    problem, function, arguments = pose(device, kernel)
    check_tensors(problem, *call_in_place(function, **arguments))


@pytest.mark.parametrize("options", [SMALL, HEADS], ids=["decode", "attention"])
def test_gaps_in_every_tensor(device, options):
    problem, function, arguments = pose(device, Kernel(**options, **TABLE, sinks=True, alibi=True))
    for name in "qo_indptr", "block_table", "kv_len", "sinks", "alibi_slopes":
        arguments[name] = with_gaps(arguments[name], -1)
    for name in {"q", "kv", "k", "v"} & arguments.keys():
        arguments[name] = with_gaps(arguments[name], 1)
    out = with_gaps(arguments["q"].new_zeros(3, 4, problem.kernel.value_dim), 1)
    lse = torch.zeros(4, 3, device=device).T
    call_in_place(function, **arguments, out=out, lse=lse)
    check_tensors(problem, out, lse)


@pytest.mark.parametrize("given", [(), ("out",), ("lse",)])
def test_padding_is_written_in_the_results_that_decode_allocates(device, given):
    """The batch also ends in requests without tokens, and starts with a token of no request."""
    problem, _, arguments = pose(device, Kernel(**SMALL, pad="both"), (9, 70, 0, 0), (1, 2, 0, 0), padding=20)
    arguments["q"], arguments["qo_indptr"] = arguments["q"].roll(1, 0), arguments["qo_indptr"] + 1
    mine = {"out": arguments["q"].new_full((23, 4, 128), 7), "lse": torch.full((23, 4), 7.0, device=device)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "new_empty", lambda like, *shape, **rest: like.new_full(shape, 9, **rest))
        out, lse = mlac.decode(**arguments, **{name: mine[name] for name in given})
    results = {"out": out.roll(-1, 0), "lse": lse.roll(-1, 0)}
    for name in given:
        assert (results[name][3:] == 7).all()
        results[name][3:] = 0 if name == "out" else -torch.inf
    check_tensors(problem, **results)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_a_top_k_skips_whatever_is_no_slot(device, dtype):
    q, rows, limits = randn(device, 2, 4, 128), randn(device, 64, 128), torch.iinfo(dtype)
    junk = [limits.max, limits.min, 64, -2, (limits.max >> 30 << 29) + 5]
    indices = torch.tensor([[3, *junk, 9, 11]] * 2, dtype=dtype, device=device)
    kept = torch.tensor([[3, 9]] * 2, dtype=dtype, device=device)
    lengths = torch.tensor([7], dtype=dtype, device=device)
    out, _ = call_in_place(mlac.decode, q, rows, 0.1, indices=indices, kv_len=lengths)
    torch.testing.assert_close(out, mlac.decode(q, rows, 0.1, indices=kept)[0])
    with pytest.raises(mlac.ArgumentError, match=r"'kv_len'.*size 2"):
        mlac.decode(q, rows, 0.1, indices=indices, kv_len=lengths.repeat(3))


def test_what_a_format_does_not_need_is_ignored(device):
    unused = torch.full((1,), 3.0, device=device)
    problem, _, arguments = pose(device, Kernel(**SMALL | {"rope_dim": 0}, layout="paged"))
    del arguments["kv_last_page_len"]
    empty = {"q_rope": arguments["q"][..., :0], "kv_rope": arguments["kv"][..., :0]}
    check_tensors(problem, *call_in_place(mlac.decode, **arguments, **empty, q_scale=unused, kv_scale=unused))

    problem, _, arguments = pose(device, Kernel(**HEADS, layout="paged"))
    del arguments["kv_last_page_len"]
    check_tensors(problem, *call_in_place(mlac.attention, **arguments, k_scale=unused, v_scale=2.0))


def test_an_fp16_model_fills_and_reads_an_fp8_cache(device):
    rows, scale = randn(device, 8, 128, dtype=torch.float16), torch.tensor([2**-6], device=device).half()
    pool = torch.zeros(2, 8, 128, device=device).to(torch.float8_e4m3fn)[:, ::2]
    slots = torch.tensor([6, -1, 1, 0, 2], device=device)  # The step has more rows than slots.
    call_in_place(mlac.append, rows, rows[:, None, :0], pool, slots, kv_scale=scale)
    stored, _ = mlac.quantize(rows, "fp8", kv_scale=scale)
    expected = torch.zeros(8, 128, device=device)
    expected[[6, 1, 0, 2]] = stored.float()[[0, 2, 3, 4]]
    assert torch.equal(pool.float().flatten(0, 1), expected)
    assert torch.equal(stored.float(), (rows * 64).to(torch.float8_e4m3fn).float())

    out, _ = mlac.decode(rows[None, :4], pool, 0.0, kv_scale=scale, indices=slots[None, :1])
    assert torch.equal(out[0, 0], (expected[6] / 64).half())


def test_append_kv_takes_fewer_slots_than_rows(device):
    key, k = randn(device, 4, 2, 64), torch.zeros(2, 6, 2, 64, dtype=torch.bfloat16, device=device)
    call_in_place(mlac.append_kv, key, -key, *k, torch.tensor([[5, 9], [2, 9]], device=device)[:, 0])
    assert torch.equal(k[0, [5, 2]], key[:2]) and torch.equal(k[1], -k[0]) and k.any(-1).sum() == 8
    with pytest.raises(mlac.ArgumentError, match="slot_mapping"):
        mlac.append_kv(key, key, *k, torch.arange(5, device=device))


def test_merge_takes_and_fills_views(device):
    sides = randn(device, 3, 2, 4, 96)[..., :64].unbind(1)
    sums = randn(device, 2, 4, 3, dtype=torch.float32).mT
    out, lse = (
        torch.zeros_like(sides[0]).transpose(0, 1).contiguous().transpose(0, 1),
        torch.zeros_like(sums[0]),
    )
    call_in_place(mlac.merge, sides[0], sums[0], sides[1], sums[1], out=out, lse=lse)
    torch.testing.assert_close(lse, sums.logsumexp(0))
    torch.testing.assert_close(out, (sums.softmax(0)[..., None] * torch.stack(sides)).sum(0).bfloat16())
