"""`score_mod` and `mask_mod` in our own functions: what each operation computes, and what is refused."""

import math
import re

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.attention.flex_attention import create_block_mask

import mlac
from mlac import _kernels
from mlac.testing.variants import worst_row

COUNT = 96


def evaluate(device, score_mod, heads):
    """[COUNT, heads]: each request has one key, so its `lse` is the score."""
    q, kv = (torch.zeros(COUNT, count, 32, dtype=torch.bfloat16, device=device) for count in (heads, 1))
    offsets = torch.arange(COUNT + 1, dtype=torch.int32, device=device)
    return mlac.attention(q, kv, kv, 1.0, kv_indptr=offsets, score_mod=score_mod)[1].cpu()


def draw_integers(seed, dtype):
    generator, limits = torch.Generator().manual_seed(seed), torch.iinfo(dtype)
    bits = torch.randint(0, 8, (COUNT,), generator=generator) ** 2 * limits.bits // 52
    values = torch.randint(-(2**62), 2**62, (COUNT,), generator=generator) >> 62 - bits
    values[seed : seed + 5] = torch.tensor([limits.min + (dtype is torch.int64), limits.max, 0, -1, -128])
    return values.to(dtype)


OF_INTEGERS = [
    lambda x, y: x + y,
    lambda x, y: 3 - x * y,
    lambda x, y: -x.abs(),
    lambda x, y: x // (y | 1),
    lambda x, y: x % (y | 1),
    lambda x, y: x.to(torch.int8).long() // (y.to(torch.int8).long() | 1),
    lambda x, y: x // 8 + x % 16,
    lambda x, y: x // 7 - x % -7,
    lambda x, y: (x & 255) // 3 + (y & 1023) % 5,
    lambda x, y: torch.fmod(x, y | 1),
    lambda x, y: torch.div(x, -5, rounding_mode="trunc"),
    lambda x, y: (x ^ ~y) | 4,
    lambda x, y: x >> y % 80 - 8,
    lambda x, y: (x & 0xFFFF) << y % 80 - 40,
    lambda x, y: x.clamp(-9, 2**33).max(y),
    lambda x, y: x.sign() * (x < y),
    lambda x, y: x.to(torch.int8) + y.to(torch.uint8).long(),
    lambda x, y: (x % 100) ** 2 + 2 ** (y % 40),
    lambda x, y: x.where(torch.logical_xor(x, y > 3) | ~(y != 0), y).masked_fill(x == y, 2**40),
]
OF_FLOATS = [
    lambda x, y: x / y + 1 / x,
    lambda x, y: torch.add(x, y, alpha=2) / 3,
    lambda x, y: x.exp() - torch.exp2(y),
    lambda x, y: x.abs().log() + y.abs().log2() + x.abs().log1p(),
    lambda x, y: x.tanh() * torch.sigmoid(y),
    lambda x, y: x.sin() + y.cos() + x.erf(),
    lambda x, y: x.abs().sqrt() * y.square().rsqrt(),
    lambda x, y: x.abs() ** y + x**3,
    lambda x, y: x.floor() + y.ceil() + (2 * x).round() + y.trunc(),
    lambda x, y: x // y + x % 1.5,
    lambda x, y: (x * 9).long() + torch.relu(y).to(x.dtype),
    lambda x, y: x.bfloat16().float() - x,
    lambda x, y: torch.minimum(x, y).clamp_min(-1) + torch.ones_like(y),
    lambda x, y: (x.isnan() | (1 / (y - y)).isinf()) * x.new_full((), 2.5),
    # Multiplying by the reciprocal would give one less for some of these.
    lambda x, y: ((x * 20).round().abs() * 41 / 41).floor(),
    # And flooring the rounded quotient one more.
    lambda x, y: x.round() // 0.1 + x.ceil() // -0.3,
    lambda x, y: functional.softplus(9 * x, 2) + functional.logsigmoid(x) + functional.silu(x),
    lambda x, y: ~(x > 0).masked_fill(y > 0, 1) + x.long().masked_fill(y < 0, 2.5),
]


def choose(functions, head, x, y):
    result = functions[0](x, y)
    for number, function in enumerate(functions[1:], 1):
        result = torch.where(head == number, function(x, y), result)
    return result


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_integers_are_exact(device, dtype):
    """Each query takes one pair of numbers. A division is long to compile, and a lane holds few queries."""
    x, y = torch.cartesian_prod(draw_integers(1, dtype), draw_integers(2, dtype)).unbind(1)
    expected = torch.stack([function(x.long(), y.long()).long() for function in OF_INTEGERS]).to(device)
    x, y = x.to(device), y.to(device)

    def find_wrong(score, b, h, q, kv):
        pair, wrong = (x[q], y[q]), torch.full_like(q, -1)
        for number, function in enumerate(OF_INTEGERS):
            wrong = wrong.masked_fill(function(*pair) != expected[number, q], number)
        return wrong

    q = torch.zeros(len(x), 1, 32, dtype=torch.bfloat16, device=device)
    offsets = torch.tensor([0, 1], dtype=torch.int32, device=device)
    _, lse = mlac.attention(q, q[:1], q[:1], 1.0, kv_indptr=offsets, causal=False, score_mod=find_wrong)
    assert lse.round().unique().tolist() == [-1]


def test_floats(device):
    x, y = 2 * torch.randn(2, COUNT, generator=torch.Generator().manual_seed(0))
    expected = torch.stack([function(x, y) for function in OF_FLOATS], 1)
    x, y = x.to(device), y.to(device)
    found = evaluate(device, lambda s, b, h, q, kv: choose(OF_FLOATS, h, x[b + q], y[b + kv]), len(OF_FLOATS))
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=2e-5)


def test_captured_tensors_of_any_type_stride_and_index(device):
    def run(size, seed):
        torch.manual_seed(seed)
        kinds = torch.bool, torch.uint8, torch.int8, torch.int16, torch.float16, torch.bfloat16, torch.float64
        tables = [(torch.randn(size, 2) * 300).to(torch.int16).to(kind).to(device) for kind in kinds]
        tables = [tables[0].t().contiguous().t(), tables[1][:1].expand(size, 2), *tables[2:]]
        index = torch.arange(COUNT) - COUNT // 2
        index[:4] = torch.tensor([2**40, -(2**40), 2**31 - 1, -(2**31)])
        places = index.to(device)

        def total(score, b, h, q, kv):
            return sum(table[places[b] + kv, h].float() for table in tables)

        inside = index.where((index >= -size) & (index < size), -1)
        expected = sum(table.cpu()[inside].float() for table in tables)
        torch.testing.assert_close(evaluate(device, total, 2), expected)

    run(20, 0)
    loaded = len(_kernels._loaded)
    run(33, 1)
    assert len(_kernels._loaded) == loaded


def attend_densely(q, k, v, scale, score_mod, mask_mod, request):
    """For one request: `q` is [queries, heads, D], and `k` and `v` are [keys, D]."""
    arange = lambda *bounds: torch.arange(*bounds, device=q.device)  # noqa: E731
    indices = (
        request,
        arange(q.shape[1])[:, None],
        arange(len(k) - len(q), len(k))[:, None, None],
        arange(len(k)),
    )
    scores = score_mod(q.float() @ k.float().T * scale, *indices)
    seen = mask_mod(*indices) & (indices[2] >= indices[3])
    return scores.masked_fill(~seen, -math.inf).softmax(-1) @ v.float()


@pytest.mark.parametrize("latent", [False, True])
@pytest.mark.parametrize("listed", [False, True])
def test_paged_caches(device, latent, listed):
    torch.manual_seed(0)
    lengths, queries, heads = [300, 77], 2, 4
    q = torch.randn(2 * queries, heads, 128).bfloat16().to(device)
    k, v = torch.randn(2, 40, 16, 128).bfloat16().to(device)
    table = torch.randperm(40).view(2, 20).int().to(device)
    kv_len = torch.tensor(lengths, dtype=torch.int32, device=device)
    gain, window = torch.tensor(0.02), torch.tensor([100, 30], device=device)

    def score_mod(score, b, h, q, kv):
        return score + gain * (h + 1) * (kv - q)

    def mask_mod(b, h, q, kv):
        return (kv < 4) | (q - kv < window[b])

    mods = {"score_mod": mlac.trace_score_mod(score_mod), "mask_mod": mask_mod}
    if listed:
        # A block mask counts a request's queries from its first.
        shifted = lambda b, h, q, kv: mask_mod(b, h, q + kv_len[b] - queries, kv)  # noqa: E731
        mods |= {
            "mask_mod": None,
            "block_mask": create_block_mask(shifted, 2, None, queries, 320, device, (2, 64)),
        }
    pools = (k,) if latent else (k[:, :, None], v[:, :, None])
    out, _ = (mlac.decode if latent else mlac.attention)(
        q, *pools, 0.1, block_table=table, kv_len=kv_len, **mods
    )
    for request, length in enumerate(lengths):
        keys, values = (pool[table[request]].flatten(0, 1)[:length] for pool in (k, k if latent else v))
        own = slice(request * queries, (request + 1) * queries)
        assert (
            worst_row(out[own], attend_densely(q[own], keys, values, 0.1, score_mod, mask_mod, request))
            < 0.01
        )


TABLE = torch.zeros(3, 4)
EMBEDDING = torch.nn.Embedding(3, 4)
LEAST = torch.finfo(torch.float32).min


def in_place(s, b, h, q, kv):
    distance = alias = q - kv
    alias += 1
    distance.clamp_(min=0)
    return alias


# fmt: off
SPELLINGS = [
    (lambda s, b, h, q, kv: torch.finfo(s.dtype).min, lambda s, b, h, q, kv: LEAST),
    (lambda s, b, h, q, kv: q.to((s * q).dtype), lambda s, b, h, q, kv: (s * q, q.to(float))[1]),
    (lambda s, b, h, q, kv: np.sqrt(4) * s, lambda s, b, h, q, kv: 2.0 * s),
    (lambda s, b, h, q, kv: (np.int64(3) < q) & np.True_, lambda s, b, h, q, kv: (q > 3) & True),
    (lambda s, b, h, q, kv: torch.ones_like(q, dtype=bool), lambda s, b, h, q, kv: True),
    (lambda s, b, h, q, kv: torch.tensor(-math.inf, device=s.device), lambda s, b, h, q, kv: -math.inf),
    (lambda s, b, h, q, kv: torch.zeros((), dtype=s.dtype, device=s.device), lambda s, b, h, q, kv: 0.0),
    (lambda s, b, h, q, kv: s.new_tensor(2), lambda s, b, h, q, kv: torch.full((1,), 2.0, device=q.device)),
    (lambda s, b, h, q, kv: TABLE.to(s.device)[q, h].squeeze(), lambda s, b, h, q, kv: TABLE[q, h]),
    (lambda s, b, h, q, kv: EMBEDDING(q)[h], lambda s, b, h, q, kv: TABLE[q, h]),
    (lambda s, b, h, q, kv: torch.remainder(input=q, other=3), lambda s, b, h, q, kv: q % 3),
    (lambda s, b, h, q, kv: s.where(condition=q.less(1), other=0), lambda s, b, h, q, kv: s.where(q < 1, 0)),
    (in_place, lambda s, b, h, q, kv: (q - kv + 1).clamp(min=0)),
]
# fmt: on


@pytest.mark.parametrize(("function", "plain"), SPELLINGS)
def test_spellings(function, plain):
    assert mlac.trace_score_mod(function).ops == mlac.trace_score_mod(plain).ops


@torch.library.custom_op("test_mods::exp", mutates_args=())
def own_exp(x: torch.Tensor) -> torch.Tensor:
    return 10**x


# fmt: off
UNTRACEABLE = {
    "'cumsum' .*no such operation": lambda s, b, h, q, kv: s.cumsum(0),
    "'test_mods::exp' .*no such operation": lambda s, b, h, q, kv: own_exp(s),
    "'bucketize' .*no such operation": lambda s, b, h, q, kv: torch.bucketize(s, TABLE[0]),
    "'type' .*LongTensor": lambda s, b, h, q, kv: s.type("torch.LongTensor"),
    "'div' .*these arguments": lambda s, b, h, q, kv: q.div(3, rounding_mode="ceil"),
    "a branch .*use torch.where": lambda s, b, h, q, kv: s if q > kv else -s,
    "a branch .*torch.minimum": lambda s, b, h, q, kv: min(s, 3.0),
    r"this line .*real number.*\n.*math.log": lambda s, b, h, q, kv: s + math.log(q),
    "'getitem' .*one integer": lambda s, b, h, q, kv: s + TABLE[h, :2],
    "'getitem' .*too few axes": lambda s, b, h, q, kv: s + TABLE[b, h, q],
    r"'add' .*\[3, 4\] needs an index for each axis": lambda s, b, h, q, kv: s + TABLE[h],
    "'add' .*is empty": lambda s, b, h, q, kv: s + TABLE[:0][h, q],
    "'floordiv' .*by zero": lambda s, b, h, q, kv: s + q // 0,
    "'and' .*no floats": lambda s, b, h, q, kv: s & 1,
    "'clamp' .*these arguments": lambda s, b, h, q, kv: s.clamp(out=TABLE[0, 0]),
    "the result .*not tuple": lambda s, b, h, q, kv: (s, s),
    "it .*at most 512 operations": lambda s, b, h, q, kv: sum([s] * 10**6),
}
# fmt: on


@pytest.mark.parametrize("message", UNTRACEABLE)
def test_an_error_names_the_operation_and_its_line(message):
    function = UNTRACEABLE[message]
    with pytest.raises(mlac.TraceError, match=f"score_mod: cannot trace {message}") as error:
        mlac.trace_score_mod(function)
    assert re.search(f"at {re.escape(__file__)}:{function.__code__.co_firstlineno}:", str(error.value))


def test_a_mask_is_a_truth_value():
    with pytest.raises(mlac.TraceError, match="returns a truth value"):
        mlac.trace_mask_mod(lambda b, h, q, kv: q - kv)
