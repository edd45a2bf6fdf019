"""The stand-ins for other libraries, against float64 and those libraries' conventions."""

import math

import numpy as np
import pytest
import torch

from mlac import ArgumentError, _decode
from mlac.compat.aiter import mla_decode_fwd
from mlac.compat.flash_mla import flash_mla_with_kvcache, get_mla_metadata
from mlac.compat.flashinfer import BatchMLAPagedAttentionWrapper
from mlac.compat.gpu_mode import custom_kernel
from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import check_tensors, decode_arguments, to_numpy

LENGTHS = [70, 0, 17]


def assert_rows_close(out, expected):
    misses = np.linalg.norm(to_numpy(out.double()) - expected, axis=-1)
    assert (misses <= 0.01 * np.linalg.norm(expected, axis=-1)).all()


def flash_mla_call(kernel, q_len, device):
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
def test_flash_mla_dense(q_len, causal, device):
    kernel = Kernel(layout="block-table", page_size=16, max_q_len=q_len, causal=causal)
    problem, call = flash_mla_call(kernel, q_len, device)
    out, lse = flash_mla_with_kvcache(**call, causal=causal)
    assert (out.shape, lse.shape) == ((3, q_len, 16, 512), (3, 16, q_len))
    check_tensors(problem, out.flatten(0, 1), lse.transpose(1, 2).flatten(0, 1))


def test_flash_mla_sparse(device):
    problem, call = flash_mla_call(Kernel(kv_format="fp8-block", layout="sparse", page_size=16), 2, device)
    indices = problem.tensors["indices"]
    call |= {"is_fp8_kvcache": True, "indices": torch.tensor(indices, device=device).unflatten(0, (3, 2))}
    limits, sink = np.array([60, 5, 90], np.int32), torch.linspace(-2, 6, 16, device=device)
    out, lse = flash_mla_with_kvcache(**call, topk_length=torch.tensor(limits, device=device), attn_sink=sink)

    signed = call | {"k_cache": call["k_cache"].view(torch.int8)}
    assert torch.equal(flash_mla_with_kvcache(**signed)[0], flash_mla_with_kvcache(**call)[0])

    kept = np.where(np.arange(indices.shape[1]) < limits.repeat(2)[:, None], indices, -1)
    expected = problem.with_tensors(indices=kept).expected
    np.testing.assert_allclose(to_numpy(lse.transpose(1, 2).flatten(0, 1)), expected["lse"], atol=0.01)
    share = np.exp(expected["lse"]) / (np.exp(expected["lse"]) + np.exp(to_numpy(sink)))
    assert_rows_close(out.flatten(0, 1), expected["out"] * share[..., None])


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("extra_k_cache", lambda absent: torch.empty(0)),
        ("topk_length", lambda absent: torch.empty(0)),
        ("head_dim_v", lambda size: 256),
        ("head_dim_v", lambda size: [size]),
        ("is_fp8_kvcache", lambda absent: True),
        ("k_cache", lambda cache: cache.repeat(1, 1, 2, 1)),
        ("k_cache", lambda cache: cache.float()),
        ("block_table", lambda table: table[:1]),
        ("cache_seqlens", lambda lengths: lengths.long()),
    ],
)
def test_flash_mla_refuses(name, spoil, device):
    _, call = flash_mla_call(Kernel(layout="block-table", page_size=16), 1, device)
    with pytest.raises(ArgumentError, match=name):
        flash_mla_with_kvcache(**call | {name: spoil(call.get(name))})


def aiter_call(kernel, device):
    problem = make_problem(kernel, LENGTHS)
    given = decode_arguments(problem, device)
    return problem, {name: given[name] for name in ("q", "qo_indptr", "kv_indptr", "kv_indices")} | {
        "kv_buffer": given["kv"].unsqueeze(2),
        "o": torch.empty(3, 16, 512, dtype=torch.bfloat16, device=device),
        "kv_last_page_lens": given["kv_last_page_len"],
        "max_seqlen_q": 1,
        "page_size": kernel.page_size,
        # Scales come with a bf16 cache too, and mean nothing there.
        **{name: given.get(name, torch.tensor([7.0], device=device)) for name in ("q_scale", "kv_scale")},
    }


def test_aiter_pages(device):
    problem, call = aiter_call(Kernel(layout="paged", page_size=16), device)
    _, lse = mla_decode_fwd(**call, return_lse=True, num_kv_splits=3)
    check_tensors(problem, call["o"], lse)


def test_aiter_splits_count_only_without_a_plan(device, monkeypatch):
    _, call = aiter_call(Kernel(layout="paged", page_size=16), device)
    splits = []
    monkeypatch.setattr(_decode, "launch", lambda kernel, tensors, count, invariant: splits.append(count))
    mla_decode_fwd(**call, num_kv_splits=31)
    mla_decode_fwd(**call, num_kv_splits=31, work_meta_data=torch.empty(10), sm_scale=0.31)
    assert splits == [31, 0]


def test_aiter_ignores_last_page_lengths_for_pages_of_one(device):
    problem, call = aiter_call(Kernel(kv_format="fp8", q_format="fp8", layout="paged"), device)
    _, lse = mla_decode_fwd(**call | {"kv_last_page_lens": call["kv_indptr"].diff()})
    assert lse is None
    assert_rows_close(call["o"], problem.expected["out"])


@pytest.mark.parametrize(
    "wrong",
    [
        {"page_size": 1},
        {"nhead_kv": 2},
        {"return_logits": True},
        {"max_seqlen_q": 0},
        {"max_seqlen_q": None},
        {"logit_cap": None},
        {"num_kv_splits": -1},
        {"cp_world_size": 2, "max_seqlen_q": 2},
        {"o": torch.empty(3, 16, 512)},
        {"kv_buffer": torch.empty(9, 16, 1, 656, dtype=torch.uint8)},
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_aiter_refuses(wrong, device):
    _, call = aiter_call(Kernel(layout="paged", page_size=16), device)
    with pytest.raises(ArgumentError, match=rf"\b{next(iter(wrong))}\b"):
        mla_decode_fwd(**call | wrong)


class FlashInfer:
    def __init__(self, device, graph=False):
        self.device = device
        buffers = [torch.empty(size, dtype=torch.int32, device=device) for size in (4, 4, 64, 3) if graph]
        self.wrapper = BatchMLAPagedAttentionWrapper(torch.empty(0, device=device), graph, *buffers)

    def plan(self, lengths, q_lens, claimed=None):
        problem = make_problem(Kernel(layout="paged", page_size=16, max_q_len=2), lengths, q_lens)
        given = decode_arguments(problem, self.device)
        lists = [given[name] for name in ("qo_indptr", "kv_indptr", "kv_indices")]
        lists.append(torch.tensor(claimed or lengths, dtype=torch.int32))
        self.wrapper.plan(*lists, 16, 512, 64, 16, True, 576**-0.5, torch.bfloat16, torch.bfloat16)
        return problem, [*given["q"].split(512, dim=-1), *given["kv"].split(512, dim=-1)]


@pytest.mark.parametrize("graph", [False, True])
def test_flashinfer(graph, device):
    caller = FlashInfer(device, graph)
    caller.plan([3, 4, 5], [1, 1, 1])
    problem, operands = caller.plan(LENGTHS, [2, 1, 1])
    out, lse = caller.wrapper.run(*operands, return_lse=True)
    check_tensors(problem, out, lse * math.log(2))
    check_tensors(problem, *caller.wrapper.run(*operands, return_lse=True, return_lse_base_on_e=True))
    assert torch.equal(caller.wrapper.run(*operands), out)


def test_flashinfer_refuses(device):
    caller = FlashInfer(device, graph=True)
    _, operands = caller.plan(LENGTHS, [1, 1, 1])
    with pytest.raises(ArgumentError, match="'kpe_cache'"):
        caller.wrapper.run(*operands[:3], operands[3].clone())
    with pytest.raises(ArgumentError, match="'q_pe'"):
        caller.wrapper.run(operands[0], operands[1].half(), *operands[2:])
    with pytest.raises(ArgumentError, match="o_scale"):
        caller.wrapper.run(*operands, o_scale=2.0)
    with pytest.raises(ArgumentError, match="kpe_scale"):
        caller.wrapper.run(*operands, ckv_scale=1.0, kpe_scale=2.0)
    with pytest.raises(ArgumentError, match="'kv_len_arr'"):
        caller.plan(LENGTHS, [1, 1, 1], claimed=[81, 0, 17])


@pytest.mark.parametrize(
    ("name", "place", "wrong"),
    [("qo_indptr", 0, [0, 2, 1]), ("kv_indptr", 1, [-1, 0, 1]), ("num_heads", 4, 0), ("page_size", 7, 0)],
)
def test_flashinfer_refuses_a_plan(name, place, wrong, device):
    plan = [[0, 1, 2], [0, 1, 2], [0, 1], [5, 5], 16, 512, 64, 16, False, 0.1, *[torch.bfloat16] * 2]
    plan[place] = wrong
    lists = (torch.tensor(entries, dtype=torch.int32) for entries in plan[:4])
    with pytest.raises(ArgumentError, match=name):
        FlashInfer(device).wrapper.plan(*lists, *plan[4:])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_flashinfer_graph_follows_a_new_plan(device):
    caller = FlashInfer(device, graph=True)
    caller.plan([1, 1, 1], [2, 1, 1])
    problem, operands = FlashInfer(device).plan(LENGTHS, [2, 1, 1])
    caller.wrapper.run(*operands)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = caller.wrapper.run(*operands, return_lse=True, return_lse_base_on_e=True)
    caller.plan(LENGTHS, [2, 1, 1])
    graph.replay()
    check_tensors(problem, *result)


def test_gpu_mode_refuses():
    config, x = {"q_seq_len": 1, "sm_scale": 0.1}, torch.empty(2)
    with pytest.raises(ArgumentError, match=r"kv_data\['fp8'\]"):
        custom_kernel((x, {"fp8": x}, x, x, config))
    with pytest.raises(ArgumentError, match=r"config.*sm_scale"):
        custom_kernel((x, {"fp8": (x, x)}, x, x, {}))


@pytest.mark.parametrize("kv_format", ["bf16", "fp8", "mxfp4"])
def test_gpu_mode(kv_format, device):
    problem = make_problem(Kernel(kv_format=kv_format), LENGTHS, scale_padding=6)
    given = decode_arguments(problem, device)
    cache = given["kv"].unsqueeze(1)
    if kv_format == "fp8":
        cache = cache, given["kv_scale"].view(1)
    elif kv_format == "mxfp4":
        scales = torch.nn.functional.pad(given["kv_scale"], (0, 0, 0, 256 - len(cache)), value=0xFF)
        cache = cache.view(torch.float4_e2m1fn_x2), scales.view(torch.float8_e8m0fnu)
    config = {"q_seq_len": 1, "sm_scale": 576**-0.5}
    out = custom_kernel(
        (given["q"], {kv_format: cache}, given["qo_indptr"], given["kv_indptr"], config), kv_format
    )
    assert out.dtype == torch.bfloat16
    assert_rows_close(out, problem.expected["out"])
