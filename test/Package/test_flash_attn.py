"""The stand-ins for FlashAttention and for PyTorch's attention, against float64."""

from itertools import accumulate, pairwise

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as torch_attention

from mlac import ArgumentError, _attention, _replay
from mlac.compat import flash_attn, flash_attn_interface, flash_mla
from mlac.compat.sdpa import scaled_dot_product_attention

HEADS, KV_HEADS, SIZE = 4, 2, 32


@pytest.fixture(autouse=True)
def seeded_on_the_device(device):
    torch.manual_seed(0)
    torch.set_default_device(device if device.type == "cuda" else None)
    yield
    torch.set_default_device(None)


@pytest.fixture
def launched(monkeypatch):
    """The tensors of each launch of attention from Python."""
    calls = []
    monkeypatch.setattr(_attention, "launch", lambda *given: calls.append(given[1]) or _replay.launch(*given))
    return calls


def draw(*shape, heads=KV_HEADS, size=SIZE):
    return torch.randn(*shape, heads, size).bfloat16()


def draw_batch(queries=40, keys=50, size=SIZE):
    return draw(2, queries, heads=HEADS, size=size), draw(2, keys, size=size), draw(2, keys, size=size)


def int32(*entries):
    return torch.tensor(entries, dtype=torch.int32)


def exact(q, k, v, causal=False, window_size=(-1, -1), attention_chunk=0, softcap=0, alibi_slopes=None):
    """One sequence's `out` [S, H, D] and `lse` [H, S]."""
    k, v = (x.double().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = torch.einsum("ihd,jhd->hij", q.double(), k) * q.shape[-1] ** -0.5
    j, p = torch.arange(len(k)), torch.arange(len(k) - len(q), len(k))[:, None]
    if softcap:
        scores = softcap * (scores / softcap).tanh()
    if alibi_slopes is not None:
        scores -= alibi_slopes[:, None, None] * (j - p).abs()
    left, right = (side if side >= 0 else torch.inf for side in window_size)
    hidden = (p - j > left) | (j - p > (0 if causal else right))
    if attention_chunk:
        hidden |= j // attention_chunk != p // attention_chunk
    scores.masked_fill_(hidden, -torch.inf)
    return torch.einsum("hij,jhd->ihd", scores.softmax(-1).nan_to_num(), v), scores.logsumexp(-1)


def assert_close(out, expected, lse=None, expected_lse=None):
    assert out.shape == expected.shape
    assert ((out - expected).norm(dim=-1) <= 0.01 * expected.norm(dim=-1)).all()
    if lse is not None:
        torch.testing.assert_close(lse.double(), expected_lse, atol=0.01, rtol=0)


def assert_attends(out, lse, *operands, **options):
    expected, expected_lse = exact(*operands, **options)
    assert_close(out, expected, lse, expected_lse)


def assert_in_place(tensors, **given):
    assert {name: tensors[name].data_ptr() for name in given} == {n: x.data_ptr() for n, x in given.items()}


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({}, {}),
        ({"queries": 60}, {"causal": True}),
        ({"size": 27}, {"causal": True}),
        ({}, {"window_size": (9, 4), "softcap": 2.0}),
        ({"queries": 60}, {"attention_chunk": 16}),
    ],
    ids=str,
)
def test_batch(shape, options):
    operands = draw_batch(**shape)
    out, lse, probabilities = flash_attn.flash_attn_func(*operands, return_attn_probs=True, **options)
    assert probabilities.numel() == 0
    for b in range(2):
        assert_attends(out[b], lse[b], *(x[b] for x in operands), **options)


def test_slopes_for_each_sequence_of_a_sliced_batch(launched):
    q, k, v = draw_batch()
    k, v, slopes = k[:, 3:44], v[:, 3:44], torch.rand(2, HEADS) / 4
    out = flash_attn.flash_attn_func(q, k, v, alibi_slopes=slopes)
    assert_in_place(launched[0], q=q, k=k, v=v)
    for b in range(2):
        assert_close(out[b], exact(q[b], k[b], v[b], alibi_slopes=slopes[b])[0])


def test_packed_forms_are_views(launched):
    qkv, offsets = draw(2, 40, 3), int32(0, 40, 80)
    q, k, v = qkv.unbind(2)
    expected = torch.stack([exact(q[b], k[b], v[b], causal=True)[0] for b in range(2)])
    tokens = qkv.flatten(0, 1)
    results = [
        flash_attn.flash_attn_qkvpacked_func(qkv, 0.0, None, True),
        flash_attn.flash_attn_kvpacked_func(q, qkv[:, :, 1:], causal=True),
        flash_attn.flash_attn_varlen_qkvpacked_func(tokens, offsets, 40, causal=True),
        flash_attn.flash_attn_varlen_kvpacked_func(
            tokens[:, 0], tokens[:, 1:], offsets, offsets, 40, 40, causal=True
        ),
        flash_attn_interface.flash_attn_qkvpacked_func(qkv, None, True),
        flash_attn_interface.flash_attn_qkvpacked_func(qkv.flatten(2, 3), causal=True, num_heads_q=2),
    ]
    for out in results:
        assert_close(out.view_as(expected), expected)
    assert launched
    for tensors in launched:
        assert_in_place(tensors, q=q, k=k, v=v)


@pytest.mark.parametrize("used", [(), ("seqused_k",), ("seqused_q",), ("seqused_q", "seqused_k")], ids=str)
def test_varlen(used):
    lengths = {"seqused_q": [40, 0, 3], "seqused_k": [45, 7, 20]}
    q_offsets, k_offsets = ([0, *accumulate(each)] for each in lengths.values())
    q, k, v = draw(43, heads=HEADS), draw(72), draw(72)
    limits = {name: int32(*(max(n - 2, 0) for n in lengths[name])) for name in used}
    counts = (lengths | limits).values()
    offsets = int32(*q_offsets), int32(*k_offsets)
    out, lse = flash_attn_interface.flash_attn_varlen_func(
        q, k, v, *offsets, 40, 45, causal=True, return_attn_probs=True, **limits
    )
    for (first, end), first_key, n, length in zip(pairwise(q_offsets), k_offsets, *counts, strict=False):
        rows, keys = slice(first, first + n), slice(first_key, first_key + length)
        assert_attends(out[rows], lse[:, rows], q[rows], k[keys], v[keys], causal=True)
        assert not out[first + n : end].any()


@pytest.mark.parametrize("name", ["seqused_q", "seqused_k"])
def test_varlen_refuses_more_used_tokens_than_there_are(name, device):
    if device.type != "cpu":
        pytest.skip("a GPU takes contents on trust")
    offsets = int32(0, 4, 8)
    with pytest.raises(ArgumentError, match=f"'{name}'.*found 5"):
        flash_attn.flash_attn_varlen_func(
            draw(8), draw(8), draw(8), offsets, offsets, 4, 4, **{name: int32(5, 1)}
        )


def test_varlen_with_pages():
    q, k, v, table = draw(43, heads=HEADS), draw(4, 16), draw(4, 16), int32([3, 0], [1, -1])
    offsets = int32(0, 40, 43), int32(0, 30, 35)
    out = flash_attn.flash_attn_varlen_func(q, k, v, *offsets, 40, 30, causal=True, block_table=table)
    assert_close(out[:40], exact(q[:40], *(x[[3, 0]].flatten(0, 1)[:30] for x in (k, v)), causal=True)[0])
    assert_close(out[40:], exact(q[40:], k[1, :5], v[1, :5], causal=True)[0])


@pytest.mark.parametrize("size", [SIZE, 27])
def test_as_engines_call_their_forks(size, launched):
    q, k, v = draw(2, 3, heads=HEADS, size=size), draw(2, 16, size=size), draw(2, 16, size=size)
    table, lengths, sinks = int32([1], [0]), int32(9, 16), torch.linspace(0, 3, HEADS)
    shared = {"causal": True, "k_descale": torch.full((1,), 7.0).expand(2, KV_HEADS), "max_seqlen_k": 16}

    def vllm(out):
        return flash_attn.flash_attn_varlen_func(
            q=q.flatten(0, 1), k=k, v=v, out=out, cu_seqlens_q=int32(0, 3, 6), max_seqlen_q=3,
            seqused_k=lengths, block_table=table, window_size=None, s_aux=sinks, fa_version=3,
            cp_world_size=1, mask_mod=None, return_softmax_lse=True, **shared,
        )  # fmt: skip

    def sglang(out):
        return flash_attn_interface.flash_attn_with_kvcache(
            q=q, k_cache=k, v_cache=v, page_table=table, cache_seqlens=lengths, attention_chunk=None,
            only_qv=False, sinks=sinks, ver=3, out=out, return_softmax_lse=True, **shared,
        )  # fmt: skip

    for call, like in [(vllm, q.flatten(0, 1)), (sglang, q)] * 3:
        out, lse = call(given := torch.empty_like(like))
        assert out is given
        lse = lse.unflatten(1, (2, 3)).transpose(0, 1) if call is vllm else lse
        for b in range(2):
            plain, plain_lse = exact(q[b], *(x[1 - b, : lengths[b]] for x in (k, v)), causal=True)
            total = torch.logaddexp(plain_lse, sinks[:, None])
            assert_close(out.view_as(q)[b], plain * (plain_lse - total).exp().T[..., None], lse[b], total)
    assert len(launched) == 4 or size != SIZE  # The third calls are warm.


def test_flash_mla_dense_prefill():
    qkv, offsets = draw(43, size=3 * SIZE), int32(0, 40, 43)
    q, k, v = qkv.split(SIZE, -1)
    for out, lse in (
        flash_mla.flash_attn_varlen_func(q, k, v, offsets, offsets, 40, 40, causal=True),
        flash_mla.flash_attn_varlen_qkvpacked_func(qkv, offsets, 40, SIZE, 0.0, None, True),
        flash_mla.flash_attn_varlen_kvpacked_func(
            q, qkv[..., SIZE:], offsets, offsets, 40, 40, SIZE, causal=True
        ),
    ):
        for rows in slice(0, 40), slice(40, 43):
            assert_attends(out[rows], lse[rows].T, q[rows], k[rows], v[rows], causal=True)


def rotated(x, angles, positions, interleaved):
    half = angles.shape[1]
    pairs = torch.arange(2 * half).view(half, 2).T if interleaved else torch.arange(2 * half).view(2, half)
    turned = torch.complex(*(x[..., each].double() for each in pairs)) * (1j * angles[positions, None]).exp()
    x = x.clone()
    x[..., pairs[0]], x[..., pairs[1]] = turned.real.to(x.dtype), turned.imag.to(x.dtype)
    return x


@pytest.mark.parametrize(
    "features",
    [
        "",
        "rows",
        "leftpad",
        "rows leftpad",
        "pages",
        "pages rows leftpad",
        "head-first",
        "head-first-keys",
        "odd-size",
        "rotary causal",
        "rotary interleaved",
        "varlen rotary causal pages",
    ],
)
def test_kvcache(features):
    has = features.split()
    size, lengths, first = (
        27 if "odd-size" in has else SIZE,
        [12, 29],
        [5, 17] if "leftpad" in has else [0, 0],
    )
    rows, counts = [1, 0] if "rows" in has else [0, 1], [1, 3] if "varlen" in has else [3, 3]
    q, k, v = draw_batch(3, 3, size)
    before, table = [draw(2, 32, size=size) for _ in "kv"], int32([2, 0], [1, 3])
    caches = [
        x.view(4, 16, KV_HEADS, size)[table.flatten().argsort()] if "pages" in has else x.clone()
        for x in before
    ]
    for index in range(2 if "head-first" in has else 1 if "head-first-keys" in has else 0):
        caches[index] = caches[index].transpose(1, 2).contiguous().transpose(1, 2)
    angles = 6 * torch.rand(32, 8, dtype=torch.float64)
    keywords = {
        "rows": {"cache_batch_idx": int32(*rows)},
        "leftpad": {"cache_leftpad": int32(*first)},
        "pages": {"page_table": table},
        "causal": {"causal": True},
        "rotary": {"rotary_cos": angles.cos(), "rotary_sin": angles.sin()},
        "varlen": {"cu_seqlens_q": int32(0, 1, 4), "cu_seqlens_k_new": int32(0, 1, 4), "max_seqlen_q": 3},
    }
    given = {name: value for feature in has for name, value in keywords.get(feature, {}).items()}
    new = [torch.cat([x[0, :1], x[1]]) if "varlen" in has else x for x in (q, k, v)]
    out, lse = flash_attn_interface.flash_attn_with_kvcache(
        new[0], *caches, *new[1:], cache_seqlens=int32(*lengths), rotary_interleaved="interleaved" in has,
        return_softmax_lse=True, **given,
    )  # fmt: skip

    if "varlen" in has:
        out, lse = out.split(counts), lse.split(counts, 1)
    for b, (row, count) in enumerate(zip(rows, counts, strict=True)):
        positions, queries, keys = lengths[b] + torch.arange(count), q[b, :count], k[b, :count]
        if "rotary" in has:
            keys = rotated(keys, angles, positions, "interleaved" in has)
            queries = rotated(
                queries, angles, positions if "causal" in has else positions[:1], "interleaved" in has
            )
        before[0][row, positions], before[1][row, positions] = keys, v[b, :count]
        seen = (x[row, first[b] : lengths[b] + count] for x in before)
        assert_attends(out[b], lse[b], queries, *seen, causal="causal" in has)
    for cache, expected in zip(caches, before, strict=True):
        torch.testing.assert_close(cache[table].flatten(1, 2) if "pages" in has else cache, expected)


@pytest.mark.parametrize("length", [None, 20])
def test_kvcache_of_one_length(length):
    q, k, v = draw_batch(3)
    out = flash_attn.flash_attn_with_kvcache(q, k, v, cache_seqlens=length)
    for b in range(2):
        assert_close(out[b], exact(q[b], k[b, :length], v[b, :length])[0])


def paged_decode(q, k, v, table, lengths):
    return flash_attn.flash_attn_with_kvcache(q, k, v, cache_seqlens=lengths, block_table=table, causal=True)


def test_warm_calls_are_right_for_other_tensors(launched):
    for _ in range(9):
        launched.clear()
        q, k, v, lengths = draw(2, 3, heads=HEADS), draw(2, 16), draw(2, 16), torch.randint(3, 17, (2,)).int()
        paged, dense = paged_decode(q, k, v, int32([1], [0]), lengths), flash_attn.flash_attn_func(q, k, v)
        assert_close(paged[0], exact(q[0], k[1, : lengths[0]], v[1, : lengths[0]], causal=True)[0])
        assert_close(dense[1], exact(q[1], k[1], v[1])[0])
    assert not launched


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda: {"qv": draw(2, 3)}, "qv: expected None"),
        (lambda: {"score_mod": abs}, "score_mod: expected None"),
        (lambda: {"cp_world_size": 2}, "cp_world_size: expected 1"),
        (lambda: {"out": draw(3, 2, heads=HEADS).transpose(0, 1)}, "'out'.*evenly spaced"),
        (lambda: {"window_size": 4}, r"window_size: expected \(left, right\)"),
        (lambda: {"q": draw(2, 3, heads=3)}, "'k_cache'.*divides the 3 of 'q'"),
        (lambda: {"q": draw(2, 3, heads=HEADS).float()}, "'q'.*bfloat16 or float16"),
        (lambda: {"q": draw(3, 3, heads=HEADS)}, "'k_cache'.*a batch of 3"),
        (lambda: {"v": None}, "v: expected a value, since k is given"),
        (lambda: {"v": draw(2, 3, size=64)}, "'v'.*to go into 'v_cache'"),
        (lambda: {"cache_seqlens": int32(1, 2).long()}, "'cache_seqlens'.*int32"),
        (lambda: {"cache_seqlens": 51}, "cache_seqlens: expected at most the cache's 50"),
        (lambda: {"alibi_slopes": torch.ones(3)}, r"'alibi_slopes'.*\[4\] or \[2, 4\]"),
        (lambda: {"rotary_cos": torch.ones(50, 32), "rotary_sin": torch.ones(50, 32)}, "'rotary_cos'"),
        (
            lambda: {"cache_seqlens": int32(48, 2)},
            "on the host: 'cache_seqlens'.*with the new tokens, found 51",
        ),
        (lambda: {"cache_batch_idx": int32(0, 2)}, "on the host: 'cache_batch_idx'.*0 to 1, found 2"),
        (lambda: {"page_table": int32([0], [7])}, "on the host: 'page_table'.*0 to 1, found 7"),
        (lambda: {"cache_leftpad": int32(0, 9)}, "on the host: 'cache_leftpad'.*found 9"),
    ],
)
def test_kvcache_refuses_before_it_writes(wrong, message, device):
    if message.startswith("on the host") and device.type != "cpu":
        pytest.skip("a GPU takes contents on trust")
    q, k, v = draw_batch(3, 3)
    caches = {name: torch.zeros(2, 50, KV_HEADS, SIZE).bfloat16() for name in ("k_cache", "v_cache")}
    given = caches | {"q": q, "k": k, "v": v, "cache_seqlens": int32(1, 2)}
    with pytest.raises(ArgumentError, match=message.removeprefix("on the host: ")):
        flash_attn.flash_attn_with_kvcache(**given | wrong())
    assert not any(cache.any() for cache in caches.values())


def test_dropout_and_gradients_are_refused():
    q, k, v = draw_batch()
    with pytest.raises(ArgumentError, match="dropout_p"):
        flash_attn.flash_attn_func(q, k, v, 0.1)
    with pytest.raises(ArgumentError, match="dropout_p"):
        scaled_dot_product_attention(k, k, v, dropout_p=0.1)
    out = flash_attn.flash_attn_func(q, k.requires_grad_(), v)
    assert_close(out[0], exact(q[0], k[0], v[0])[0])
    with pytest.raises(NotImplementedError, match="gradients"):
        out.sum().backward()


@pytest.mark.parametrize(
    ("queries", "causal", "mask"),
    [
        (40, False, None),
        (40, True, None),
        (50, True, None),
        (60, True, None),
        (40, False, (40, 50)),
        (40, False, (2, 1, 1, 50)),
        (40, False, (2, 1, 40, 50)),
    ],
    ids=str,
)
def test_sdpa(queries, causal, mask, launched):
    q, k, v = (x.transpose(1, 2).contiguous() for x in draw_batch(queries))
    given = {"attn_mask": mask and torch.rand(mask) < 0.5, "is_causal": causal, "enable_gqa": True}
    expected = torch_attention(q.double(), k.double(), v.double(), **given)
    assert_close(scaled_dot_product_attention(q, k, v, **given), expected)
    assert_in_place(launched[0], k=k, v=v)


@pytest.mark.parametrize("enable_gqa", [False, True])
def test_sdpa_of_three_axes(enable_gqa):
    q, k, v = (x[0].transpose(0, 1) for x in draw_batch())
    given = {"scale": 0.3, "enable_gqa": enable_gqa}
    q = q if enable_gqa else q[:2]
    expected = torch_attention(q.double(), k.double(), v.double(), **given)
    assert_close(scaled_dot_product_attention(q, k, v, **given), expected)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda: {"attn_mask": torch.zeros(40, 50)}, "'attn_mask'.*added mask"),
        (lambda: {"attn_mask": torch.ones(2, 4, 40, 50).bool()}, "'attn_mask'.*each head"),
        (lambda: {"attn_mask": torch.ones(40, 51).bool()}, "'attn_mask'.*broadcasts to 40 by 50"),
        (lambda: {"attn_mask": torch.ones(40, 50).bool(), "is_causal": True}, "attn_mask: expected None"),
        (lambda: {"enable_gqa": False}, "'key'.*or enable_gqa"),
        (lambda: {"value": torch.zeros(2, 2, 50, 32)}, "'value'.*dtype torch.bfloat16, as 'query' has"),
    ],
)
def test_sdpa_refuses(wrong, message):
    given = dict(zip(("query", "key", "value"), (x.transpose(1, 2) for x in draw_batch()), strict=True))
    with pytest.raises(ArgumentError, match=message):
        scaled_dot_product_attention(**given | {"enable_gqa": True} | wrong())


def test_inductor_appends_to_caches_that_share_a_tensor(device):
    def layer(q, k, v, k_cache, v_cache, lengths):
        return flash_attn.flash_attn_with_kvcache(q, k_cache, v_cache, k, v, cache_seqlens=lengths)

    new, lengths, eager = draw_batch(3, 3), int32(7, 20), torch.stack([draw(2, 50), -draw(2, 50)])
    ours = eager.clone()
    found = torch.compile(layer, fullgraph=True)(*new, *ours, lengths)
    assert torch.equal(found, layer(*new, *eager, lengths)) and torch.equal(ours, eager)


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile(device, dynamic):
    def layer(q, k, v, k_cache, v_cache, lengths):
        heads_first = (x.transpose(1, 2) for x in (q, k, v))
        return (
            flash_attn_interface.flash_attn_func(q, k, v, None, True),
            flash_attn.flash_attn_with_kvcache(q, k_cache, v_cache, k, v, cache_seqlens=lengths),
            scaled_dot_product_attention(*heads_first, is_causal=True, enable_gqa=True),
        )

    eager = *draw_batch(3, 3), draw(2, 50), draw(2, 50), int32(7, 20)
    ours = [x.clone() for x in eager]
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    compiled = torch.compile(layer, fullgraph=True, dynamic=dynamic, backend=backend)
    assert all(map(torch.equal, compiled(*ours), layer(*eager)))
    assert all(map(torch.equal, ours, eager))
