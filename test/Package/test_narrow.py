"""Narrow formats on PyTorch's tensors: the quantizers, the writers, decode over two caches, and attention."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from latent import assert_attends, draw, exact, int32

import mlac
from mlac.formats import read_format
from mlac.testing import Kernel, described, make_problem
from mlac.testing.pytorch import (
    attention_arguments,
    check_attention,
    check_decode,
    check_tensors,
    decode_arguments,
    to_numpy,
)

FP8 = torch.float8_e4m3fn
OWN = "64 x si8 by f16 per 32, 64 x f4E2M1FN by f8E8M0FNU per 32 in scale"
SPARSE = Kernel(rope_dim=0, layout="sparse", page_size=2)
V4 = replace(SPARSE, kv_format="deepseek-v4", extra_format="deepseek-v4.1", extra_topk_len=True)
GQA = Kernel(op="attention", heads=4, kv_heads=2, head_dim=64)
SAGE = replace(
    GQA, kv_format="int8", q_format="int8", v_format="fp8", q_scale="16", k_scale="8", v_scale="head"
)
KV_LENS, Q_LENS = [40, 0, 17], [20, 2, 1]


def assert_same(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert torch.equal(found.reshape(-1).view(torch.uint8), expected.reshape(-1).view(torch.uint8))


def stored(kv_format, x, scale=1.0):
    """The bytes of each row of `x` with its tail, and of its row of scales, from ml_dtypes."""
    rows = (x.float() / scale).reshape(-1, x.shape[-1]).cpu().numpy()
    pool, scales = described.encode(read_format(kv_format, x.shape[-1]), rows)
    return pool.view(np.uint8), scales


def assert_holds(tensor, rows):
    np.testing.assert_array_equal(to_numpy(tensor.view(torch.uint8)).reshape(rows.shape), rows)


@pytest.mark.parametrize(
    ("kv_format", "heads", "options"),
    [
        ("fp8", 2, {"per_head": True}),
        ("int8", 1, {"per_head": True, "page_size": 3}),
        ("64 x si8, scale per head", 1, {}),
    ],
)
def test_quantize_with_a_scale_for_each_head(kv_format, heads, options, device):
    x = draw(device, 6, heads, 64) * torch.tensor([[1], [9]], device=device)[:heads]
    dtype, top = (FP8, 448) if kv_format == "fp8" else (torch.int8, 127)
    for _ in range(3):  # The last call is a replay.
        kv, scale = mlac.quantize(x, kv_format, **options)
        assert (kv.dtype, kv.shape) == (dtype, (*((2, 3) if "page_size" in options else (6,)), heads, 64))
        assert_same(scale.cpu(), x.float().abs().amax((0, 2)).cpu() / top)
        assert_holds(kv, stored(kv_format, x, scale[:, None])[0])


def test_quantize_with_given_scales_for_heads(device):
    x, given = draw(device, 6, 2, 64), torch.tensor([0.003, 0.7], device=device)
    kv, scale = mlac.quantize(x, "fp8", kv_scale=given, per_head=True)
    assert scale is given
    assert_holds(kv, stored("fp8", x, given[:, None])[0])


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((4, 64), (4,)), ((4, 1, 64), (4, 1)), ((4, 1, 576), (4,)), ((1, 4, 576), (4,))],
    ids=str,
)
def test_quantize_keeps_an_axis_that_may_be_of_heads(shape, axes, device):
    x = draw(device, *shape)
    kv, scale = mlac.quantize(x, "mxfp4")
    assert (kv.shape, scale.shape) == ((*axes, shape[-1] // 2), (*axes, shape[-1] // 32))
    for found, rows in zip((kv, scale), stored("mxfp4", x), strict=True):
        assert_holds(found, rows)


def test_pages_with_tails_start_aligned(device):
    x, layout = draw(device, 6, 512), read_format("deepseek-v4")
    expected = described.move_tails(layout, stored("deepseek-v4", x)[0].reshape(2, 3, 584), to_end=True)
    for rows in x, x, x, x[:, None]:
        kv, scale = mlac.quantize(rows, "deepseek-v4", page_size=3)
        assert scale is None and (kv.shape, kv.stride()) == ((2, 3, 584), (1760, 584, 1))
        assert_holds(kv, expected)

    order = int32(device, 4, 0, 5, 2, 1, 3)
    mlac.append(x[order], None, kv.zero_(), order)
    assert_holds(kv, expected)


def test_a_described_format_is_written_and_read(device):
    q, x, order = draw(device, 1, 16, 128), draw(device, 5, 128), int32(device, 4, 0, 2, 1, 3)
    kv, scale = mlac.quantize(x, OWN)
    appended = torch.zeros_like(kv), torch.zeros_like(scale)
    mlac.append(x[order], None, appended[0], order, kv_scale=appended[1], kv_format=OWN)
    for found, rows in zip((kv, scale, *appended), stored(OWN, x) * 2, strict=True):
        assert_holds(found, rows)
    out, lse = mlac.decode(q, kv, 0.1, kv_format=OWN, kv_scale=scale, kv_indptr=int32(device, 0, 5))
    real = torch.tensor(described.decode(read_format(OWN), *stored(OWN, x)), device=device)
    assert_attends(out, lse, exact(q, real[:, None], 0.1))


@pytest.mark.parametrize(
    ("shape", "kv_format", "options", "message"),
    [
        ((4, 64), "fp7", {}, "^kv_format: expected one of .* found 'fp7'"),
        ((4, 64), "bf16", {}, "^kv_format: expected a narrow format"),
        ((4, 64), "64 x f32", {}, "^kv_format: expected a narrow format"),
        ((4, 64), "64 x si8 by f16 per 32, row 66", {}, "overrun its 66 bytes"),
        ((4, 64), "deepseek-v4.1", {}, "has 512 channels"),
        ((4, 2, 64), "64 x si8, scale per 2 tokens", {}, "^kv_format: .*quantize_blocks"),
        ((4, 0), "fp8", {}, "'x'.*head size"),
        ((4, 2, 20), "fp8", {}, "'x'.*head size"),
        ((4, 64), "fp8", {"per_head": True}, r"'x'.*\[tokens, heads, channels\]"),
        ((4, 2, 64), "mxfp4", {"per_head": True}, "^per_head: expected False"),
        ((4, 2, 64), "fp8", {"per_head": True, "kv_scale": 0.5}, r"'kv_scale'.*shape \[2\]"),
        ((4, 64), "fp8", {"page_size": 3}, "'x'.*whole pages of 3 tokens, found 4"),
        ((4, 64), "fp8", {"page_size": 0}, "^page_size: expected 1 to"),
        ((4, 512), "deepseek-v4", {}, "^page_size: .*tails"),
        ((4, 2, 512), "deepseek-v4", {"page_size": 2}, "without heads"),
    ],
    ids=str,
)
def test_quantize_refuses(shape, kv_format, options, message, device):
    with pytest.raises(mlac.ArgumentError, match=message):
        mlac.quantize(draw(device, *shape), kv_format, **options)


@pytest.mark.parametrize(("kv_format", "top", "smooth"), [("int8", 127, True), ("fp8", 448, False)])
def test_quantize_blocks(kv_format, top, smooth, device):
    x = draw(device, 25, 2, 64) + 3
    x[20:, 1] = 0
    options = {"indptr": int32(device, 0, 20, 20, 25), "max_len": 20} if smooth else {}
    kv, scales, mean = mlac.quantize_blocks(x, kv_format, 8, smooth=smooth, **options)
    assert kv.shape == x.shape and scales.shape == ((3, 2, 3) if smooth else (1, 2, 4))
    assert (mean is not None) == smooth
    for request, tokens in ((0, slice(20)), (2, slice(20, 25))) if smooth else ((0, slice(25)),):
        real = x[tokens].float()
        if smooth:
            torch.testing.assert_close(mean[request], real.mean(0))
            real = real - mean[request]
        for block, (rows, found) in enumerate(zip(real.split(8), kv[tokens].split(8), strict=True)):
            amax, scale = rows.abs().amax((0, 2)).cpu(), scales[request, :, block]
            assert torch.equal(scale.cpu(), torch.where(amax > 0, amax / top, 1))
            assert_holds(found, stored(kv_format, rows, scale[:, None])[0])


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("x", lambda x: x[None], r"'x'.*\[tokens, heads, channels\]"),
        ("x", lambda x: x.float(), "'x'.*found float32"),
        ("kv_format", lambda _: "mxfp4", "^kv_format: expected 'fp8', 'fp8-fnuz' or 'int8'"),
        ("block", lambda _: 0, "^block: expected 1 to"),
        ("indptr", lambda offsets: offsets.float(), "'indptr'.*found float32"),
        ("indptr", lambda offsets: offsets.tolist(), "'indptr'.*found list"),
    ],
)
def test_quantize_blocks_refuses(name, spoil, message, device):
    call = {"x": draw(device, 20, 2, 64), "kv_format": "fp8", "block": 8, "indptr": int32(device, 0, 20)}
    with pytest.raises(mlac.ArgumentError, match=message):
        mlac.quantize_blocks(**call | {name: spoil(call[name])})


def test_append_kv_with_scales(device):
    key, value = draw(device, 2, 4, 2, 64)
    k, v, v_scale = (key.new_zeros(2, 4, 2, row, dtype=torch.uint8) for row in (64, 32, 2))
    k_scale, slots = torch.tensor([0.003, 0.7], device=device), int32(device, 6, -1, 1, 3)
    with pytest.raises(mlac.ArgumentError, match=r"'k_scale'.*found None"):
        mlac.append_kv(key, value, k.view(FP8), v, slots, v_scale=v_scale)
    with pytest.raises(mlac.ArgumentError, match=r"'k_scale'.*no scales by blocks of tokens"):
        mlac.append_kv(key, value, k.view(FP8), v, slots, k_scale=k_scale.view(1, 2, 1), v_scale=v_scale)
    assert not any(pool.any() for pool in (k, v, v_scale))

    mlac.append_kv(key, value, k.view(FP8), v, slots, k_scale=k_scale, v_scale=v_scale)
    written = stored("fp8", key, k_scale[:, None])[0], *stored("mxfp4", value)
    for pool, rows in zip((k, v, v_scale), written, strict=True):
        expected = np.zeros((8, 2, rows.shape[1]), np.uint8)
        expected[[6, 1, 3]] = rows.reshape(4, 2, -1)[[0, 2, 3]]
        assert_holds(pool, expected)


@pytest.mark.parametrize(
    "kernel", [V4, replace(SPARSE, latent_dim=128, kv_format="int8", extra_format="mxfp4")], ids=str
)
def test_two_caches(kernel, device):
    problem = make_problem(kernel, KV_LENS, [2, 1, 1])
    check_decode(problem, device)
    # Pages of one token may lack their axis, and rows of a size that only one format has need no name.
    arguments = decode_arguments(problem, device) | {"kv_format": ""}
    slots = {name: arguments[name][:, 0] for name in ("extra_kv", "extra_kv_scale") if name in arguments}
    check_tensors(problem, *mlac.decode(**arguments | slots))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("kv_format", lambda _: "fp7", "^kv_format: expected one of"),
        ("kv_format", lambda _: "mxfp4-mla", r"'kv'.*shape \[\?, 2, 272\]"),
        ("extra_kv_format", lambda _: "fp7", "^extra_kv_format: expected one of"),
        ("extra_kv_format", lambda _: "", "^extra_kv_format: expected fp8-block-nope or deepseek-v4.1"),
        ("extra_kv_format", lambda _: "fp8-block", "has 576 channels"),
        ("extra_kv", lambda kv: kv[..., :512], r"'extra_kv'.*shape \[\?, 1, 528\]"),
        ("extra_kv", lambda _: None, "^extra_kv: expected a tensor"),
        ("extra_indices", lambda _: None, "'extra_indices'.*found None"),
        ("extra_indices", lambda indices: indices[:1], "'extra_indices'.*size 3"),
        ("extra_kv_len", lambda lengths: lengths[:2], "'extra_kv_len'.*size 3"),
        ("extra_kv_len", lambda lengths: lengths.float(), "'extra_kv_len'.*found float32"),
        ("indices", lambda _: None, "^extra_kv: expected None without indices"),
        ("kv_heads", lambda _: 2, "^extra_kv: expected None with several KV heads"),
    ],
)
def test_two_caches_refuse(name, spoil, message, device):
    arguments = decode_arguments(make_problem(V4, KV_LENS), device)
    with pytest.raises(mlac.ArgumentError, match=message):
        mlac.decode(**arguments | {name: spoil(arguments[name])})


@pytest.mark.parametrize(
    "kernel",
    [
        SAGE,
        replace(GQA, kv_format="fp8", q_format="fp8", out_format="fp8", precision="fast"),
        replace(GQA, kv_format="mxfp4", wide_format="fp16", layout="block-table", page_size=16),
        replace(GQA, head_dim=128, kv_format=OWN, v_format="bf16", v_dim=32),
    ],
    ids=str,
)
def test_narrow_attention(kernel, device):
    check_attention(make_problem(kernel, KV_LENS, Q_LENS), device)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("q", lambda q: q.view(FP8), "'q'.*the 8-bit type of 'k', found torch.float8_e4m3fn"),
        ("v", lambda v: v.view(torch.float8_e5m2), "'v'.*found torch.float8_e5m2"),
        ("v_scale", lambda scale: scale.repeat(2), r"'v_scale'.*shape \[2\], found \[4\]"),
        ("scale_block", lambda _: None, "^scale_block: expected the tokens in a block of 'k_scale'"),
        ("scale_block", lambda _: 8, "^scale_block: expected three numbers"),
        ("scale_block", lambda _: (16, 0, 1), "^scale_block: expected 1 to"),
        ("kv_format", lambda _: "fp7", "^kv_format: expected one of"),
        ("v_format", lambda _: "fp7", "^v_format: expected one of"),
        ("out_scale", lambda _: 0.5, "^out_scale: expected None"),
    ],
)
def test_narrow_attention_refuses(name, spoil, message, device):
    arguments = attention_arguments(make_problem(SAGE, KV_LENS, Q_LENS), device)
    with pytest.raises(mlac.ArgumentError, match=message):
        mlac.attention(**arguments | {name: spoil(arguments.get(name))})


def test_the_cpu_checks_that_blocks_cover_the_requests():
    arguments = attention_arguments(make_problem(SAGE, KV_LENS, Q_LENS), torch.device("cpu"))
    by_format = {"kv_format": "64 x si8, scale per 8 tokens", "v_format": "fp8"}
    for name, tokens, options in ("q_scale", 20, {}), ("k_scale", 40, {}), ("k_scale", 40, by_format):
        with pytest.raises(mlac.ArgumentError, match=f"'{name}'.*for the {tokens} tokens of a request"):
            mlac.attention(**arguments | options | {name: arguments[name][..., :-1]})
    with pytest.raises(mlac.ArgumentError, match="max_len: expected at least the 20 tokens"):
        mlac.quantize_blocks(draw("cpu", 20, 2, 64), "fp8", 8, max_len=16)


def sage_step(q, k, v, offsets):
    q, q_scale, _ = mlac.quantize_blocks(q, "int8", 16, indptr=offsets)
    k, k_scale, mean = mlac.quantize_blocks(k, "int8", 8, smooth=True)
    v, v_scale = mlac.quantize(v, "fp8", per_head=True)
    scales = {"q_scale": q_scale, "k_scale": k_scale, "v_scale": v_scale, "scale_block": (16, 8, 1)}
    return *mlac.attention(q, k, v, 0.125, kv_indptr=offsets, **scales), mean


def sage_inputs(device):
    k, v = draw(device, 2, 20, 2, 64)
    return draw(device, 20, 4, 64), k + 30 * draw(device, 2, 64), v, int32(device, 0, 20)


def test_smoothed_keys_give_the_same_attention(device):
    """Keys whose mean is 30 times their spread. e4m3 values alone cost up to 2^-4."""
    q, k, v, _ = inputs = sage_inputs(device)
    out, lse, mean = sage_step(*inputs)
    k, v, mean = (x.double().repeat_interleave(2, 1) for x in (k, v, mean))
    scores = 0.125 * torch.einsum("thd,khd->htk", q.double(), k - mean)
    scores += torch.full_like(scores, -torch.inf).triu(1)
    expected = torch.einsum("htk,khd->thd", scores.softmax(-1), v)
    assert (out - expected).norm() < 2**-4 * expected.norm()
    torch.testing.assert_close(lse.double(), scores.logsumexp(-1).T, atol=0.05, rtol=0)


def two_caches_step(q, x, extra, indices, lengths):
    kv, _ = mlac.quantize(x, "deepseek-v4", page_size=3)
    mlac.append(x, None, extra, indices[0], kv_format="deepseek-v4.1")
    second = {"extra_kv": extra, "extra_indices": indices, "extra_kv_len": lengths}
    return mlac.decode(q, kv, 0.04, indices=indices, extra_kv_format="deepseek-v4.1", **second)


def two_caches_inputs(device):
    q, x, indices = draw(device, 2, 16, 512), draw(device, 6, 512), int32(device, [5, 0, 3], [3, -1, 1])
    return q, x, x.new_zeros(6, 528, dtype=torch.uint8), indices, int32(device, 2, 3)


def append_step(key, value, k, v, slots, k_scale, v_scale):
    mlac.append_kv(
        key, value, k, v, slots, k_scale=k_scale, v_scale=v_scale, kv_format="fp8", v_format="mxfp4"
    )
    return ()


def append_inputs(device):
    k, v, v_scale = (torch.zeros(2, 4, 2, row, dtype=torch.uint8, device=device) for row in (64, 32, 2))
    k_scale = torch.tensor([0.003, 0.7], device=device)
    return *draw(device, 2, 3, 2, 64), k.view(FP8), v, int32(device, 6, -1, 1), k_scale, v_scale


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("step", "make_inputs"),
    [(sage_step, sage_inputs), (two_caches_step, two_caches_inputs), (append_step, append_inputs)],
    ids=["sage", "two-caches", "append"],
)
def test_torch_compile(step, make_inputs, dynamic, device):
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    compiled = torch.compile(step, fullgraph=True, dynamic=dynamic, backend=backend)
    ours, eager = make_inputs(device), make_inputs(device)
    for found, expected in zip((*compiled(*ours), *ours), (*step(*eager), *eager), strict=True):
        assert_same(found, expected)


def test_one_fp8_is_never_read_as_the_other(device):
    problem = make_problem(replace(GQA, kv_format="fp8-fnuz", q_format="fp8-fnuz"), KV_LENS, Q_LENS)
    check_attention(problem, device)
    arguments = attention_arguments(problem, device)
    as_ocp = {name: arguments[name].view(FP8) for name in "qkv"}
    for name, changes in (
        ("q", {"q": as_ocp["q"]}),
        ("q", {"kv_format": "fp8"}),
        ("[qk]", as_ocp | {"kv_format": "fp8-fnuz"}),
        ("[kv]", as_ocp | {"kv_format": "32 x f8E4M3FNUZ, 32 x f8E4M3FNUZ, scale per tensor"}),
        ("k", {"q": as_ocp["q"], "kv_format": "fp8"}),
    ):
        with pytest.raises(mlac.ArgumentError, match=f"tensor '{name}'"):
            mlac.attention(**arguments | changes)
