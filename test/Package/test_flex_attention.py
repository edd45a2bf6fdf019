"""The stand-in for FlexAttention, against PyTorch's eager one."""

import inspect

import pytest
import torch
from torch.nn.attention import flex_attention as original

import mlac
from mlac.compat.flex_attention import AuxRequest, BlockMask, create_block_mask, flex_attention
from mlac.testing.variants import VARIANTS, Sizes, eager_flex_attention, worst_row


def draw(device, batch=2, heads=2, kv_heads=2, queries=270, keys=270, size=64):
    torch.manual_seed(0)
    shapes = (heads, queries), (kv_heads, keys), (kv_heads, keys)
    return [torch.randn(batch, *shape, size).bfloat16().to(device) for shape in shapes]


def check(q, k, v, score_mod, block_mask):
    out, aux = flex_attention(
        q, k, v, score_mod, block_mask, enable_gqa=True, return_aux=AuxRequest(lse=True)
    )
    expected, lse = eager_flex_attention(q, k, v, score_mod, block_mask)
    assert out.shape == expected.shape and out.dtype == q.dtype
    assert worst_row(out, expected) < 0.01
    torch.testing.assert_close(aux.lse, lse, atol=0.01, rtol=0)


@pytest.fixture(autouse=True)
def forget_traces():
    """Eager FlexAttention traces each mod, and only so many."""
    torch.compiler.reset()


def test_signature():
    ours, theirs = (
        inspect.signature(f).parameters.values() for f in (flex_attention, original.flex_attention)
    )
    assert [(p.name, p.kind, p.default) for p in ours] == [(p.name, p.kind, p.default) for p in theirs]


@pytest.mark.parametrize("name", VARIANTS)
def test_variant(device, name):
    sizes = Sizes(2, 2, 270, device)
    mods = VARIANTS[name](sizes)
    check(*draw(device), mods.score_mod, mods.block_mask(sizes))


@pytest.mark.parametrize(
    ("heads", "mask_heads", "queries", "block"),
    [(4, 4, 150, (64, 32)), (6, None, 100, (48, 200)), (4, None, 3, 128)],
)
def test_grouped_heads_and_other_blocks(device, heads, mask_heads, queries, block):
    reach = torch.tensor([40, 90, 150, 300] if mask_heads else [90] * heads, device=device)

    def mask_mod(b, h, q, kv):
        return ((2 * q - kv).abs() < reach[h]) & (q != b)

    mask = create_block_mask(mask_mod, 2, mask_heads, queries, 333, device, block)
    check(
        *draw(device, heads=heads, queries=queries, keys=333),
        lambda s, b, h, q, kv: s - (q + b) / (kv + 50),
        mask,
    )


def test_keys_that_the_batch_shares(device):
    q, k, v = draw(device, queries=2, keys=256)
    mask = create_block_mask(lambda b, h, q, kv: kv // 100 == b + q, 2, None, 2, 256, device)
    out = flex_attention(q, k[:1], v[:1], block_mask=mask)
    assert worst_row(out, eager_flex_attention(q, k[[0, 0]], v[[0, 0]], None, mask)[0]) < 0.01


def is_causal(b, h, q, kv):
    return q >= kv


def from_lists(device, partial, whole):
    """For three blocks of queries. A list is padded with entries that do not count."""
    tensors = []
    for lists in partial, whole:
        tensors += [[len(each) for each in lists], [(each + [1] * 4)[:4] for each in lists]]
    tensors = [torch.tensor([[each]], dtype=torch.int32, device=device) for each in tensors]
    return BlockMask.from_kv_blocks(
        *tensors, mask_mod=is_causal, seq_lengths=(270, 270), compute_q_blocks=False
    )


def test_hidden_blocks_are_not_read_and_whole_ones_take_no_mask(device):
    q, k, v = draw(device)
    seen = torch.zeros(270, 270, dtype=torch.bool)
    seen[:128, 256:] = seen[256:, :128] = seen[256:, 256:] = True
    seen[256:] &= torch.ones(270, 270, dtype=torch.bool).tril()[256:]
    scores = (q.float() @ k.float().mT / 8).masked_fill(~seen.to(device), -torch.inf)
    expected = scores.softmax(-1).nan_to_num() @ v.float()

    k[:, :, 128:256] = v[:, :, 128:256] = torch.nan
    mask = from_lists(device, partial=[[], [2], [2, 0]], whole=[[2], [], []])
    assert worst_row(flex_attention(q, k, v, block_mask=mask), expected) < 0.01

    # Entries that name no block are skipped, and counts end with their lists.
    mask = from_lists(device, partial=[[-1], [2, 3], [2**31 - 1, 2, -(2**31), 0]], whole=[[2**25, 2], [], []])
    mask.kv_num_blocks[0, 0, 2], mask.full_kv_num_blocks[0, 0, 1] = 1000, -5
    assert worst_row(flex_attention(q, k, v, block_mask=mask), expected) < 0.01


def test_under_torch_compile_with_gradients_and_under_autocast(device):
    q, k, v = draw(device)
    mask = create_block_mask(is_causal, None, None, 270, 270, device)
    expected = flex_attention(q, k, v, block_mask=mask)
    compiled = torch.compile(lambda q: flex_attention(q, k, v, block_mask=mask) * 2, backend="eager")
    out = compiled(q.requires_grad_())
    assert torch.equal(out, expected * 2)
    with pytest.raises(NotImplementedError, match="no backward pass"):
        out.sum().backward()
    with torch.autocast(q.device.type, torch.bfloat16):
        assert torch.equal(flex_attention(q.float(), k.float(), v, block_mask=mask), expected)


def test_refusals(device):
    q, k, v = draw(device, heads=4)
    mask = create_block_mask(is_causal, 3, None, 270, 270, device)
    for message, arguments in {
        "'key': expected the 4 heads": {"enable_gqa": False},
        "one made for 270 queries and 270 keys": {
            "block_mask": create_block_mask(is_causal, 1, 1, 270, 9, device)
        },
        "a batch of 1 or 2, found 3": {"block_mask": mask},
        "1 or 4 heads, found 2": {"block_mask": create_block_mask(is_causal, 1, 2, 270, 270, device)},
        "no max_scores": {"return_aux": AuxRequest(max_scores=True)},
        "an AuxRequest, found bool": {"return_aux": True},
        "expected a function, found int": {"score_mod": 3},
    }.items():
        with pytest.raises(mlac.ArgumentError, match=message):
            flex_attention(q, k, v, **{"enable_gqa": True} | arguments)
