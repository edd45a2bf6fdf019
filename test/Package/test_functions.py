"""decode, append, quantize and merge on PyTorch's tensors."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch._dynamo.utils import counters

import mlac
from mlac._paths import PREFIX
from mlac.testing import Kernel, make_problem
from mlac.testing.formats import decode_rows
from mlac.testing.pytorch import check_decode, check_tensors, decode_arguments, to_numpy

TABLE = Kernel(layout="block-table", page_size=16)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
needs_simulator = pytest.mark.skipif(
    not (PREFIX / "lib/libmla_sim.so").exists(), reason="needs the simulator"
)


@pytest.fixture
def problem():
    return make_problem(TABLE, [70, 0, 17])


@pytest.fixture
def arguments(problem, device):
    return decode_arguments(problem, device)


@pytest.mark.parametrize(
    "kernel",
    [
        TABLE,
        Kernel(kv_format="fp16", heads=5, latent_dim=256, rope_dim=32, max_q_len=3, window=20),
        Kernel(heads=136, latent_dim=128),
        Kernel(kv_format="fp8", q_format="fp8", layout="paged"),
        Kernel(kv_format="mxfp4", softcap=30.0, alibi=True, sinks=True),
        Kernel(kv_format="fp8-block", layout="sparse", page_size=16),
    ],
    ids=str,
)
def test_tensors_choose_the_kernel(kernel, device):
    check_decode(make_problem(kernel, [70, 0, 17], [kernel.max_q_len, 1, 1]), device)


def test_views_are_used_in_place(problem, arguments):
    q, kv, table = (arguments[name] for name in ("q", "kv", "block_table"))
    out, lse = q.new_empty(3, 16, 512), q.new_empty(3, 16, dtype=torch.float32)
    views = {
        "q": q.transpose(0, 1).contiguous().transpose(0, 1),
        "kv": torch.stack([kv, kv], dim=1)[:, 1].unsqueeze(2),
        "block_table": table.repeat(1, 2)[:, : table.shape[1]],
        "sm_scale": float(arguments["sm_scale"]),
        "qo_indptr": None,
    }
    results = mlac.decode(**arguments | views, out=out, lse=lse)
    assert results[0] is out and results[1] is lse
    check_tensors(problem, out, lse)


@pytest.mark.parametrize(
    ("hint", "q_lens"), [(None, [2, 0, 1]), (None, [40, 1, 2]), (2, [3, 0, 1]), (64, [1, 1, 1])]
)
@pytest.mark.parametrize("causal", [True, False])
def test_max_q_len_is_a_hint(hint, q_lens, causal, device):
    problem = make_problem(replace(TABLE, max_q_len=max(q_lens), causal=causal), [70, 5, 17], q_lens)
    check_tensors(problem, *mlac.decode(**decode_arguments(problem, device) | {"max_q_len": hint}))


def test_empty_batch(arguments):
    empty = {name: arguments[name][:0] for name in ("q", "block_table", "kv_len")}
    out, lse = mlac.decode(**arguments | empty | {"qo_indptr": None})
    assert (out.shape, lse.shape) == ((0, 16, 512), (0, 16))


def test_threads_share_a_kernel(problem, arguments):
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: mlac.decode(**arguments), range(16)):
            check_tensors(problem, *result)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("q", lambda q: q.float(), "dtype bfloat16, found float32"),
        ("q", lambda q: q[..., :570], "found 570"),
        ("q", lambda q: q[0], "at least 3 axes"),
        ("q", lambda q: q[:, :0], "1 to 65536 heads"),
        ("q", lambda q: q.repeat(1, 1, 2)[..., ::2], "stride 1 on axis 2, found 2"),
        ("q", lambda q: q.repeat(1, 1, 2)[..., 1:577], "address that is a multiple of 16"),
        ("q", lambda q: q.to("meta"), "device cpu or cuda"),
        ("q", lambda q: q.tolist(), "a tensor, found list"),
        ("kv", lambda kv: kv.to(torch.float8_e5m2), "found torch.float8_e5m2"),
        ("kv", lambda kv: kv[..., :512], r"shape \[\?, 16, 576\]"),
        ("kv", lambda kv: kv.repeat(1, 1, 2)[..., ::2], "stride 1"),
        ("kv", lambda kv: kv.to("meta"), "device"),
        ("kv", lambda kv: kv[:, :, None].repeat(1, 1, 2, 1), "one KV head"),
        ("kv", lambda kv: None, "a tensor"),
        ("kv_len", lambda lengths: lengths.short(), "int32.*found .*int16"),
        ("kv_len", lambda lengths: lengths[:2], "size 3"),
        ("kv_len", lambda lengths: None, "found None"),
        ("sm_scale", lambda scale: "0.1", "found str"),
        ("sm_scale", lambda scale: float("nan"), "finite"),
        ("sm_scale", lambda scale: 1e60, "finite"),
    ],
)
def test_wrong_tensor_is_named(arguments, name, spoil, cause):
    with pytest.raises(mlac.ArgumentError, match=f"'{name}'.*{cause}"):
        mlac.decode(**arguments | {name: spoil(arguments.get(name))})


@pytest.mark.parametrize(
    "option",
    [
        {"max_q_len": 0},
        {"max_q_len": "1"},
        {"precision": "best"},
        {"splits": -1},
        {"splits": 2.0},
        {"window": -1},
        {"window": [1]},
        {"chunk": None},
        {"softcap": None},
        {"schedule": None},
        {"schedule": "' table=x '"},
    ],
    ids=str,
)
def test_wrong_option_is_named(arguments, option):
    with pytest.raises(mlac.ArgumentError, match=next(iter(option))):
        mlac.decode(**arguments | option)


def test_numbers_may_come_from_numpy(problem, arguments):
    numbers = {"sm_scale": problem.tensors["sm_scale"][()], "softcap": np.float32(0), "splits": np.int64(2)}
    check_tensors(problem, *mlac.decode(**arguments | numbers))


@pytest.mark.parametrize(("name", "start"), [("q", 0), ("kv", 4096)])
def test_result_on_an_input_is_refused(arguments, name, start):
    out = arguments[name].view(-1)[start:][: 3 * 16 * 512].view(3, 16, 512)
    with pytest.raises(mlac.ArgumentError, match=f"'out'.*that of '{name}'"):
        mlac.decode(**arguments, out=out)


def test_result_may_lie_between_pages(problem, arguments):
    layers = torch.stack([arguments["kv"]] * 4, dim=1)
    out = layers[0, 1:].view(-1)[: 3 * 16 * 512].view(3, 16, 512)
    check_tensors(problem, *mlac.decode(**arguments | {"kv": layers[:, 0]}, out=out))


def test_wrong_writer_argument_is_named(device):
    rows, slots = torch.zeros(2, 576, device=device).bfloat16(), torch.arange(2, device=device).int()
    with pytest.raises(mlac.ArgumentError, match=r"'kv'.*positive stride"):
        mlac.append(rows, None, rows.new_zeros(1, 16, 576).expand(4, -1, -1), slots)
    with pytest.raises(mlac.ArgumentError, match="padding_slot"):
        mlac.append(rows, None, rows.new_zeros(4, 576), slots, padding_slot=None)
    with pytest.raises(mlac.ArgumentError, match="tensor 'x'"):
        mlac.quantize(rows.expand(3, -1, -1), "fp8")
    assert mlac.quantize(rows[None], "fp8")[0].shape == (2, 576)


@needs_simulator
def test_simulator_checks_indices(problem):
    arguments = decode_arguments(problem, torch.device("cpu"))
    arguments["block_table"][0, 0] = 1000
    with pytest.raises(mlac.ArgumentError, match=r"'block_table'.*1000"):
        mlac.decode(**arguments)


@pytest.mark.parametrize(("kv_format", "bound"), [("fp8", 0.03), ("mxfp4", 0.13), ("fp8-block", 0.03)])
def test_append_stores_what_quantize_does(kv_format, bound, device):
    rows = torch.randn(5, 576, generator=torch.manual_seed(0)).to(device, torch.bfloat16)
    kv, kv_scale = mlac.quantize(rows, kv_format)
    stored = {"kv": to_numpy(kv.view(torch.uint8)), "kv_scale": kv_scale is None or to_numpy(kv_scale)}
    exact = to_numpy(rows.double())
    assert np.linalg.norm(decode_rows(kv_format, stored, np.arange(5)) - exact) < bound * np.linalg.norm(
        exact
    )

    pool = kv.new_zeros((2, 4, kv.shape[1]), dtype=torch.uint8)
    scales = kv_scale.new_zeros(2, 4, 18) if kv_format == "mxfp4" else kv_scale
    slots = torch.tensor([6, -1, 1, 0, 3], dtype=torch.int32, device=device)
    mlac.append(rows[:, :512], rows[:, 512:], pool, slots, kv_scale=scales, padding_slot=0)
    for found, source in [(pool, kv)] + [(scales, kv_scale)] * (kv_format == "mxfp4"):
        expected = torch.zeros_like(found).flatten(0, 1)
        expected[[6, 1, 3]] = source.view(torch.uint8)[[0, 2, 4]]
        assert torch.equal(found.flatten(0, 1), expected)


def test_quantize_with_a_given_scale(device):
    kv, scale = mlac.quantize(torch.full((1, 576), 3.0, device=device).bfloat16(), "fp8", kv_scale=0.5)
    assert scale.item() == 0.5 and kv.float().unique().tolist() == [6]


def step(q, rows, kv, slots, halves):
    """Uses all four functions."""
    mlac.append(rows, None, kv, slots)
    wide = mlac.decode(q, kv, 0.04, kv_indptr=halves[0])
    narrow, scale = mlac.quantize(kv, "fp8")
    return mlac.merge(*wide, *mlac.decode(q, narrow, 0.04, kv_scale=scale, kv_indptr=halves[1]))


def step_inputs(device, requests=1):
    torch.manual_seed(0)
    with device:
        q, rows, kv = (torch.randn(*shape, 576).bfloat16() for shape in ((requests, 16), (requests,), (60,)))
        offsets = torch.arange(requests + 1, dtype=torch.int32)
        return q, rows, kv, offsets[1:], (offsets * 9, offsets * 9 + 30)


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile(device, dynamic):
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    compiled = torch.compile(step, fullgraph=True, dynamic=dynamic, backend=backend)
    ours, eager = step_inputs(device, 2), step_inputs(device, 2)
    assert all(map(torch.equal, compiled(*ours), step(*eager)))
    assert torch.equal(ours[2], eager[2]) and torch.equal(ours[2][1:3], ours[1])


@needs_gpu
def test_torch_compile_with_graphs(device):
    compiled = torch.compile(step, fullgraph=True, mode="reduce-overhead")
    ours, eager = step_inputs(device, 2), step_inputs(device, 2)
    torch._dynamo.mark_static_address(ours[2])
    counters.clear()
    for gain in 1, 2, 3, 4:
        assert all(map(torch.equal, compiled(gain * ours[0], *ours[1:]), step(gain * eager[0], *eager[1:])))
    assert not counters["inductor"]["cudagraph_skips"]


@needs_gpu
def test_graph_of_a_whole_step(device):
    ours, eager = step_inputs(device, 2), step_inputs(device, 2)
    step(*ours)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = step(*ours)
    for q, rows, *_ in ours, eager:
        q.mul_(2)
        rows.neg_()
    graph.replay()
    assert all(map(torch.equal, result, step(*eager)))


@needs_gpu
def test_warm_calls_do_not_wait_for_the_gpu(device):
    inputs = step_inputs(device, 2)
    step(*inputs)
    torch.cuda._sleep(4 * 10**9)
    step(*inputs)
    assert not torch.cuda.current_stream().query()


@needs_gpu
def test_streams_have_their_own_workspace(device):
    problems = [make_problem(TABLE, [3000, 0, 1700], seed=seed) for seed in range(4)]
    calls = [(torch.cuda.Stream(), decode_arguments(problem, device), []) for problem in problems]
    torch.cuda.synchronize()
    for stream, arguments, results in calls * 50:
        with torch.cuda.stream(stream):
            results.append(mlac.decode(**arguments))
    torch.cuda.synchronize()
    for problem, (_, _, results) in zip(problems, calls, strict=True):
        check_tensors(problem, *results[0])
        assert all(torch.equal(out, results[0][0]) for out, _ in results)


@needs_gpu
def test_graph_replays_with_new_lengths(problem, arguments):
    lengths = arguments["kv_len"].clone()
    arguments["kv_len"].clamp_(max=1)
    mlac.decode(**arguments)
    # A number that is first seen during the capture.
    arguments["sm_scale"] = float(arguments["sm_scale"]) * (1 + 1e-9)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = mlac.decode(**arguments)
    arguments["kv_len"].copy_(lengths)
    check_tensors(problem, *mlac.decode(**arguments))
    graph.replay()
    check_tensors(problem, *result)


@needs_gpu
def test_current_stream(problem, arguments):
    q = arguments["q"].clone()
    mlac.decode(**arguments)
    arguments["q"].zero_()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        arguments["q"].copy_(q)
        check_tensors(problem, *mlac.decode(**arguments))


@needs_gpu
def test_tensor_left_on_the_host(arguments):
    with pytest.raises(mlac.ArgumentError, match="'kv_len': expected device cuda:0, found cpu"):
        mlac.decode(**arguments | {"kv_len": arguments["kv_len"].cpu()})
