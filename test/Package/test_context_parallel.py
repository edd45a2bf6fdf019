"""Requests whose keys are dealt to several ranks."""

import pytest
import torch

import mlac

KEYS, DRAFTS = [77, 4, 5, 130], 4
LATENT = 128


def attend(function, q, rows, **options):
    """`rows` has each request's keys, which are also its values."""
    offsets = torch.tensor([0, *map(len, rows)], device=q.device).cumsum(0)
    pool = torch.cat(rows)
    pools = [pool] if function is mlac.decode else [pool[:, None]] * 2
    return function(q, *pools, 0.1, kv_indptr=offsets, **options)


@pytest.mark.parametrize(
    ("function", "ranks", "interleave", "options"),
    [(mlac.decode, 2, 1, {}), (mlac.attention, 3, 16, {"window": 40})],
    ids=["decode", "attention"],
)
def test_ranks_agree_with_one(device, function, ranks, interleave, options):
    torch.manual_seed(0)
    q = torch.randn(len(KEYS) * DRAFTS, 4, LATENT).to(device, torch.bfloat16)
    rows = [torch.randn(count, LATENT).to(device, torch.bfloat16) for count in KEYS]
    options = options | {"alibi_slopes": torch.tensor([0.2, 0.1, 0.05, 0.01], device=device)}
    dealing = {"cp_size": ranks, "cp_interleave": interleave, "cp_kv_len": torch.tensor(KEYS, device=device)}

    merged = None
    for rank in range(ranks):
        held = [keys[torch.arange(len(keys)) // interleave % ranks == rank] for keys in rows]
        own = attend(function, q, held, cp_rank=rank, **dealing, **options)
        merged = mlac.merge(*merged, *own) if merged else own
    out, lse = attend(function, q, rows, **options)
    assert ((merged[0] - out).float().norm(dim=-1) < 0.01 * out.float().norm(dim=-1)).all()
    torch.testing.assert_close(merged[1], lse, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cp_rank": 2}, "cp_rank"),
        ({"cp_kv_len": None}, "cp_kv_len"),
        ({"cp_kv_len": torch.tensor([3, 3])}, "cp_kv_len"),
        ({"cp_interleave": 0}, "cp_interleave"),
    ],
)
def test_refusals(options, message):
    q, keys = torch.zeros(1, 4, LATENT).bfloat16(), torch.zeros(2, LATENT).bfloat16()
    with pytest.raises(mlac.ArgumentError, match=message):
        attend(mlac.decode, q, [keys], **{"cp_size": 2, "cp_kv_len": torch.tensor([3])} | options)
