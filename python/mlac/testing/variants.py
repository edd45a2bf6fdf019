"""Well-known variants of attention as FlexAttention's mods, and a check against its eager form."""

import math
import random
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import flex_attention as flex

ScoreMod = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]
MaskMod = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


class Sizes(NamedTuple):
    batch: int
    heads: int
    length: int
    device: torch.device


class Mods(NamedTuple):
    score_mod: ScoreMod | None = None
    mask_mod: MaskMod | None = None

    def block_mask(self, sizes: Sizes) -> flex.BlockMask | None:
        if self.mask_mod is None:
            return None
        return flex.create_block_mask(
            self.mask_mod, sizes.batch, None, sizes.length, sizes.length, sizes.device
        )


def _is_causal(b: Tensor, h: Tensor, q_idx: Tensor, kv_idx: Tensor) -> Tensor:
    return q_idx >= kv_idx


def causal(sizes: Sizes) -> Mods:
    return Mods(mask_mod=_is_causal)


def documents(sizes: Sizes) -> Mods:
    """Six causal documents of uneven lengths in each sequence."""
    draw, starts = random.Random(0), torch.zeros(sizes.batch, sizes.length, dtype=torch.int64)
    for row in starts:
        row[draw.sample(range(1, sizes.length), 5)] = 1
    document = starts.cumsum(1).to(sizes.device)
    return Mods(mask_mod=lambda b, h, q, kv: (document[b, q] == document[b, kv]) & (q >= kv))


def prefix_lm(sizes: Sizes) -> Mods:
    draw = random.Random(0)
    lengths = [draw.randrange(sizes.length // 8, sizes.length // 2) for _ in range(sizes.batch)]
    prefix = torch.tensor(lengths, device=sizes.device)
    return Mods(mask_mod=flex.or_masks(lambda b, h, q, kv: kv < prefix[b], _is_causal))


def sliding_window(sizes: Sizes) -> Mods:
    window = min(sizes.length // 2, 1024)
    return Mods(mask_mod=flex.and_masks(lambda b, h, q, kv: q - kv < window, _is_causal))


def alibi(sizes: Sizes) -> Mods:
    slopes = torch.exp2(-8 * torch.arange(1, sizes.heads + 1, device=sizes.device) / sizes.heads)
    return Mods(lambda score, b, h, q, kv: score + slopes[h] * (kv - q), _is_causal)


def soft_cap(sizes: Sizes) -> Mods:
    return Mods(lambda score, b, h, q, kv: 5 * torch.tanh(score / 5), _is_causal)


def t5_bias(sizes: Sizes) -> Mods:
    """The encoder's: on each side, 8 exact buckets and 8 that grow up to a distance of 128."""
    bias = torch.randn(sizes.heads, 32, generator=torch.Generator().manual_seed(0)).to(sizes.device)

    def score_mod(score: Tensor, b: Tensor, h: Tensor, q: Tensor, kv: Tensor) -> Tensor:
        distance = (kv - q).abs()
        far = 8 + (torch.log(distance.float() / 8) / math.log(128 / 8) * 8).long()
        bucket = torch.where(distance < 8, distance, far.clamp(max=15))
        return score + bias[h, bucket + 16 * (kv > q)]

    return Mods(score_mod)


def neighbourhood(sizes: Sizes) -> Mods:
    """Tokens are the pixels of a square, row by row. Each sees the nearest 13 by 13 that lie within it."""
    side = math.isqrt(sizes.length - 1) + 1
    reach = min(6, side // 4)

    def is_near(q: Tensor, kv: Tensor) -> Tensor:
        return (q.clamp(reach, side - 1 - reach) - kv).abs() <= reach

    return Mods(mask_mod=lambda b, h, q, kv: is_near(q // side, kv // side) & is_near(q % side, kv % side))


def tree(sizes: Sizes) -> Mods:
    """A tree of 16 runs of tokens, in depth-first order. A token sees its ancestors."""
    draw, ends = random.Random(0), torch.full((sizes.batch, sizes.length), sizes.length, dtype=torch.int32)
    for row in ends:
        cuts = [0, *sorted(draw.sample(range(1, sizes.length), 15)), sizes.length]
        path: list[slice] = []
        for start, end in pairwise(cuts):
            while len(path) > 1 and draw.random() < 0.45:
                row[path.pop()] = start
            path.append(slice(start, end))
    subtree_end = ends.to(sizes.device)
    return Mods(mask_mod=lambda b, h, q, kv: (kv <= q) & (q < subtree_end[b, kv]))


VARIANTS = {
    make.__name__: make
    for make in (documents, prefix_lm, sliding_window, alibi, soft_cap, t5_bias, neighbourhood, tree)
}


def eager_flex_attention(
    q: Tensor, k: Tensor, v: Tensor, score_mod: ScoreMod | None, block_mask: flex.BlockMask | None
) -> tuple[Tensor, Tensor]:
    """PyTorch's `out` and `lse`, from float32 copies."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "flex_attention called without torch.compile")
        results: Any = flex.flex_attention(
            q.float(),
            k.float(),
            v.float(),
            score_mod,
            block_mask,
            enable_gqa=True,
            return_aux=flex.AuxRequest(lse=True),
        )
    return results[0], results[1].lse


def worst_row(found: Tensor, expected: Tensor) -> float:
    """The largest relative L2 error of a row. A NaN counts, and a row of zeros must be exact."""
    return float(((found.float() - expected).norm(dim=-1) / expected.norm(dim=-1).clamp(min=1e-30)).max())
