"""attention and append_kv on PyTorch's tensors, and merge on their results."""

from dataclasses import replace

import pytest
import torch

import mlac
from mlac import _attention, _replay, _writers
from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import attention_arguments, check_attention, check_tensors

RAGGED = Kernel(op="attention", heads=4, kv_heads=2, head_dim=64, v_dim=40)
TABLE = replace(RAGGED, layout="block-table", page_size=16)
KV_LENS, Q_LENS = [70, 0, 17, 9], [40, 2, 1, 0]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def problem():
    return make_problem(TABLE, KV_LENS, Q_LENS)


@pytest.fixture
def arguments(problem, device):
    return attention_arguments(problem, device)


@pytest.mark.parametrize(
    "kernel",
    [
        RAGGED,
        replace(RAGGED, kv_format="fp16", out_format="bf16", layout="paged", sinks=True, softcap=20.0),
        replace(TABLE, causal=False, window=20, window_right=3, alibi=True, mask=True),
        replace(RAGGED, causal=False, chunk=24, chunk_end=True, alibi=True, request_slopes=True),
    ],
    ids=str,
)
def test_tensors_choose_the_kernel(kernel, device):
    check_attention(make_problem(kernel, KV_LENS, Q_LENS), device)


@pytest.mark.parametrize("hint", [1, 3, 10**6])
def test_max_q_len_is_a_hint(problem, arguments, hint):
    check_tensors(problem, *mlac.attention(**arguments | {"max_q_len": hint}))


@pytest.mark.parametrize("each", [1, 3])
def test_requests_share_the_queries_equally(each, device):
    problem = make_problem(TABLE, KV_LENS, [each] * 4)
    check_tensors(problem, *mlac.attention(**attention_arguments(problem, device) | {"qo_indptr": None}))


def test_views_are_used_in_place(problem, arguments):
    q, k, v = (arguments[name] for name in "qkv")
    joint = torch.cat([k, v], -1).transpose(1, 2).contiguous().transpose(1, 2)
    room = q.new_ones(4, len(q), 48)
    out, lse = room[..., :40].transpose(0, 1), q.new_ones(len(q), 6, dtype=torch.float32)[:, :4]
    views = {"q": q.transpose(0, 1).contiguous().transpose(0, 1), "k": joint[..., :64], "v": joint[..., 64:]}
    results = mlac.attention(**arguments | views, out=out, lse=lse)
    assert results[0] is out and results[1] is lse
    check_tensors(problem, out, lse)
    assert room[..., 40:].eq(1).all()


def test_padding_tokens(problem, arguments):
    q = arguments["q"]
    out, lse = mlac.attention(**arguments | {"q": torch.cat([q, q[:3]])})
    check_tensors(problem, out[:-3], lse[:-3])
    assert out[-3:].eq(0).all() and lse[-3:].isneginf().all()


def test_empty_batch(arguments):
    empty = {name: arguments[name][:0] for name in ("q", "block_table", "kv_len")}
    out, lse = mlac.attention(**arguments | empty | {"qo_indptr": None})
    assert (out.shape, lse.shape) == ((0, 4, 40), (0, 4))


def narrowed(tensor, size):
    return tensor[..., :size].contiguous()


def with_rows_of(tensor, pitch):
    return tensor.new_zeros(*tensor.shape[:-1], pitch)[..., : tensor.shape[-1]]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("q", lambda q: q[:, :3], "'k'.*heads that divides the 3 of 'q', found 2"),
        ("q", lambda q: narrowed(q, 32), "'q'.*64 channels, as 'k' has"),
        ("q", lambda q: q.half(), "'q'.*dtype torch.bfloat16, as 'k' has"),
        ("q", lambda q: with_rows_of(q, 68), "'q'.*stride on axis 1.*multiple of 16 bytes, found 68"),
        ("k", lambda k: with_rows_of(k, 65), "'k'.*stride on axis 2.*multiple of 16 bytes, found 65"),
        (
            "k",
            lambda k: with_rows_of(k, 128).as_strided(k.shape, (4096, 256, 128, 2)),
            "'k'.*stride 1 on axis 3",
        ),
        ("k", lambda k: narrowed(k, 60), "'k'.*head size that is a multiple of 8 from 32 to 512"),
        ("k", lambda k: k.repeat(1, 1, 1, 9), "'k'.*from 32 to 512.*576"),
        ("k", lambda k: k.float(), "'k'.*dtype bfloat16, float16, .*found torch.float32"),
        ("k", lambda k: k[None], r"'k'.*\[pages, page size, KV heads, channels\]"),
        ("v", lambda v: narrowed(v, 24), "'v'.*from 32 to 512"),
        ("v", lambda v: v[:, :, :1], r"'v'.*16, 2, \?\], as 'k' has"),
        ("v", lambda v: v[1:], "'v'.*as 'k' has"),
        ("v", lambda v: v.half(), "'v'.*dtype torch.bfloat16, as 'k' has"),
        ("v", lambda v: None, "'v'.*a tensor"),
        ("out", lambda out: out.half(), "'out'.*dtype torch.bfloat16"),
        ("out", lambda out: out[:1].expand_as(out), "'out'.*positive stride"),
        ("block_table", lambda table: None, "one of kv_indptr and block_table"),
        ("mask", lambda _: torch.ones(43, 70), "'mask'.*torch.bool"),
        ("window_right", lambda _: -1, "window_right: expected 0 to"),
        ("chunk_end", lambda _: True, "chunk_end needs chunk"),
        ("max_q_len", lambda _: 0, "max_q_len: expected 1 to"),
        ("out_dtype", lambda _: torch.float32, "out_dtype: expected"),
    ],
)
def test_refusal_names_the_cause_and_writes_nothing(arguments, name, spoil, message):
    q = arguments["q"]
    results = {"out": q.new_ones(len(q), 4, 40), "lse": q.new_ones(len(q), 4, dtype=torch.float32)}
    given = arguments | results
    with pytest.raises(mlac.ArgumentError, match=message):
        mlac.attention(**given | {name: spoil(given.get(name))})
    assert all(tensor.eq(1).all() for tensor in results.values())


@pytest.mark.parametrize("layout", ["ragged", "paged", "block-table"])
def test_mask_must_cover_the_keys(layout, device):
    kernel = replace(RAGGED, layout=layout, page_size=1 if layout == "ragged" else 16, mask=True)
    given = attention_arguments(make_problem(kernel, [20, 35], [2, 1]), device)
    with pytest.raises(mlac.ArgumentError, match=r"'mask'.*size 3"):
        mlac.attention(**given | {"mask": given["mask"][:2]})
    if device.type == "cpu":
        mlac.attention(**given | {"mask": given["mask"][:, :35]})
        with pytest.raises(mlac.ArgumentError, match=r"'mask'.*each of the 35 keys.*found 34"):
            mlac.attention(**given | {"mask": given["mask"][:, :34]})


@pytest.mark.parametrize("pool", [(32,), (2, 16)], ids=["slots", "pages"])
def test_append_kv(pool, device):
    rows = torch.randn(5, 2, 104, device=device).bfloat16()
    joint, slots = rows.new_zeros(*pool, 2, 104), torch.tensor([17, -1, 1, 0, 31], device=device).int()
    key, value, k, v = *rows.split(64, -1), *joint.split(64, -1)
    with pytest.raises(mlac.ArgumentError, match=r"'value'.*shape"):
        mlac.append_kv(key, key, k, v, slots)
    assert not joint.any()
    mlac.append_kv(key, value, k, v, slots, padding_slot=0)
    expected = rows.new_zeros(32, 2, 104)
    expected[[17, 1, 31]] = rows[[0, 2, 4]]
    assert torch.equal(joint.view_as(expected), expected)


def step(q, rows, k, v, slots, table, lengths):
    """Appends, then attends to a prefix and to the rest apart."""
    mlac.append_kv(rows[..., :64], rows[..., 64:], k, v, slots)
    first = mlac.attention(q, k, v, 0.1, block_table=table[:, :1], kv_len=lengths * 0 + 16)
    return mlac.merge(*first, *mlac.attention(q, k, v, 0.1, block_table=table[:, 1:], kv_len=lengths - 16))


def step_inputs(device, seed=0):
    torch.manual_seed(seed)
    with device:
        shapes = (2, 4, 64), (2, 2, 104), (4, 16, 2, 64), (4, 16, 2, 40)
        lists = [19, 48], [[0, 1], [2, 3]], [20, 17]
        return *(torch.randn(shape).bfloat16() for shape in shapes), *(torch.tensor(x).int() for x in lists)


def test_merged_parts_equal_the_whole(device):
    q, _, k, v, _, table, lengths = inputs = step_inputs(device)
    out, lse = step(*inputs)
    whole, whole_lse = mlac.attention(q, k, v, 0.1, block_table=table, kv_len=lengths)
    assert ((out - whole).float().norm(dim=-1) < 0.01 * whole.float().norm(dim=-1)).all()
    assert torch.allclose(lse, whole_lse, atol=0.01)


def test_warm_calls_skip_the_python(device, monkeypatch):
    expected = step(*step_inputs(device, 1))
    for _ in range(8):
        step(*step_inputs(device))
    launches = []
    for module in _attention, _writers:
        monkeypatch.setattr(module, "launch", lambda *given: launches.append(1) or _replay.launch(*given))
    assert all(map(torch.equal, step(*step_inputs(device, 1)), expected))
    assert not launches


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile(device, dynamic):
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    compiled = torch.compile(step, fullgraph=True, dynamic=dynamic, backend=backend)
    ours, eager = step_inputs(device), step_inputs(device)
    assert all(map(torch.equal, compiled(*ours), step(*eager)))
    assert all(map(torch.equal, ours, eager))


@needs_gpu
def test_graph_follows_new_query_lengths(problem, arguments):
    offsets = arguments["qo_indptr"].clone()
    arguments["qo_indptr"].clamp_(max=1)
    mlac.attention(**arguments)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = mlac.attention(**arguments)
    arguments["qo_indptr"].copy_(offsets)
    graph.replay()
    check_tensors(problem, *result)
