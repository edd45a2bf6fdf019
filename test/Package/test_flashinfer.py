"""The stand-in for FlashInfer's wrapper, against float64."""

import math

import pytest
import torch
from latent import assert_attends, draw, exact, in_one_launch, int32

from mlac import ArgumentError
from mlac.compat.flashinfer import BatchMLAPagedAttentionWrapper, MLAPlanMetadata
from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import check_tensors, decode_arguments

LENGTHS = [70, 0, 17]
SIZES = {"num_heads": 16, "head_dim_ckv": 512, "head_dim_kpe": 64, "page_size": 16}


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
def test_plan_and_run(graph, device):
    caller = FlashInfer(device, graph)
    caller.plan([3, 4, 5], [1, 1, 1])
    problem, operands = caller.plan(LENGTHS, [2, 1, 1])
    out, lse = in_one_launch(lambda: caller.wrapper.run(*operands, return_lse=True))
    check_tensors(problem, out, lse * math.log(2))
    check_tensors(problem, *caller.wrapper.run(*operands, return_lse=True, return_lse_base_on_e=True))
    assert torch.equal(caller.wrapper.run(*operands), out)


def test_refuses(device):
    caller = FlashInfer(device, graph=True)
    _, operands = caller.plan(LENGTHS, [1, 1, 1])
    with pytest.raises(ArgumentError, match="'kpe_cache'"):
        caller.wrapper.run(*operands[:3])
    with pytest.raises(ArgumentError, match="query"):
        caller.wrapper.run(*operands, query=operands[0])
    with pytest.raises(ArgumentError, match="bmm1_scale"):
        caller.wrapper.run(*operands, bmm1_scale=2.0)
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
    [
        ("qo_indptr", 0, [0, 2, 1]),
        ("kv_indptr", 1, [-1, 0, 1]),
        ("num_heads", 4, 0),
        ("page_size", 7, 0),
        ("sm_scale", 9, None),
        ("kv_data_type", 11, "bf16"),
    ],
)
def test_refuses_a_plan(name, place, wrong, device):
    plan = [[0, 1, 2], [0, 1, 2], [0, 1], [5, 5], 16, 512, 64, 16, False, 0.1, *[torch.bfloat16] * 2]
    plan[place] = wrong
    lists = (torch.tensor(entries, dtype=torch.int32) for entries in plan[:4])
    with pytest.raises(ArgumentError, match=name):
        FlashInfer(device).wrapper.plan(*lists, *plan[4:])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_graph_follows_a_new_plan(device):
    caller = FlashInfer(device, graph=True)
    caller.plan([1, 1, 1], [2, 1, 1])
    problem, operands = FlashInfer(device).plan(LENGTHS, [2, 1, 1])
    caller.wrapper.run(*operands)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = caller.wrapper.run(*operands, return_lse=True, return_lse_base_on_e=True)
    caller.plan(LENGTHS, [2, 1, 1])
    graph.replay()
    check_tensors(problem, *result)


def test_separate_caches(device):
    caller = FlashInfer(device)
    problem, operands = caller.plan(LENGTHS, [2, 1, 1])
    operands = [part.contiguous() for part in operands]
    out, lse = in_one_launch(lambda: caller.wrapper.run(*operands, return_lse=True))
    check_tensors(problem, out, lse * math.log(2))


def test_quick_plan_of_sglang(device):
    problem, operands = (truth := FlashInfer(device, graph=True)).plan(LENGTHS, [2, 1, 1])
    (caller := FlashInfer(device, graph=True)).plan([3, 4, 5], [2, 1, 1])
    old, new = caller.wrapper, truth.wrapper
    old._kv_indices_buf.copy_(new._kv_indices_buf)
    workspaces = old._float_workspace_buffer, old._int_workspace_buffer, old._pin_memory_int_workspace_buffer
    lists = (each.cpu() for each in (new._qo_indptr_buf, new._kv_indptr_buf, new._kv_len_arr_buf))
    old._cached_module.plan(*workspaces, *lists, 16, 512, True)
    check_tensors(problem, *old.run(*operands, return_lse=True, return_lse_base_on_e=True))


def planned(metadata, q, pool, wrapper=None, **others):
    wrapper = wrapper or BatchMLAPagedAttentionWrapper(q)
    types = {"q_data_type": q.dtype, "kv_data_type": pool.dtype}
    wrapper.plan(metadata=metadata, **SIZES, causal=True, sm_scale=0.1, **types, lse_mode="basee", **others)
    return wrapper


def one_request(device):
    """Pages 2 and 0, with 20 keys, as lists and as a table."""
    offsets, lengths = int32(device, 0, 1), int32(device, 20)
    lists = MLAPlanMetadata.csr(offsets, int32(device, 0, 2), int32(device, 2, 0), lengths)
    return lists, MLAPlanMetadata.dense(offsets, int32(device, [2, 0, -1]), lengths)


def test_metadata_and_structured_operands(device):
    q, pool = draw(device, 1, 16, 576), draw(device, 3, 16, 576)
    expected = exact(q, pool[[2, 0]].view(32, 1, 576)[:20], 0.1)
    for metadata in one_request(device):
        run = planned(metadata, q, pool).run
        for form in (lambda x: x, lambda x: x.split(512, -1), lambda x: (x.split(512, -1), x)):
            results = run(query=form(q), kv_cache=form(pool), return_lse=True, return_lse_base_on_e=True)
            assert_attends(*results, expected)


def test_refuses_what_a_plan_promises(device):
    q, (lists, table) = draw(device, 1, 16, 576), one_request(device)
    for wrong in {"use_sinks": True}, {"output_scale": "per-tensor"}, {"output_dtype": torch.float32}:
        with pytest.raises(ArgumentError, match=next(iter(wrong))):
            planned(lists, q, q, **wrong)
    with pytest.raises(ArgumentError, match="metadata"):
        planned({}, q, q)
    with pytest.raises(ArgumentError, match=r"block_tables.*use_cuda_graph"):
        planned(table, q, q, FlashInfer(device, graph=True).wrapper)
    with pytest.raises(ArgumentError, match=r"'seq_lens'.*0 to 48"):
        planned(MLAPlanMetadata.dense(table.cum_seq_lens_q, table.block_tables, int32(device, 49)), q, q)


@pytest.mark.parametrize("kpe_scale", [0.3, 1.0])
def test_fp8_cache(kpe_scale, device):
    q, pool = draw(device, 1, 16, 576), draw(device, 3, 16, 576).to(torch.float8_e4m3fn)
    results = planned(one_request(device)[0], q, pool).run(
        *q.split(512, -1), *pool.split(512, -1), return_lse=True, return_lse_base_on_e=True, ckv_scale=0.3,
        kpe_scale=kpe_scale,
    )  # fmt: skip
    rows = pool.double()[[2, 0]].view(32, 1, 576)[:20] * torch.tensor([0.3] * 512 + [kpe_scale] * 64).to(
        device
    )
    assert_attends(*results, exact(q, rows, 0.1))
