"""The device code of the read-only floor and of the Triton peer."""
# mypy: ignore-errors
# Triton's language is not Python's: its annotations mark constants, and its values have no static types.

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

_LOG2_E = tl.constexpr(1.4426950408889634)
_E4M3_MAX = tl.constexpr(448.0)


@triton.jit
def sum_words(words, count, sums, BLOCK: tl.constexpr):
    """Each program adds up one block, so that no load can be left out."""
    block = tl.program_id(0)
    index = block.to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(sums + block, tl.sum(tl.load(words + index, index < count, other=0)))


@triton.jit
def _orient(matrix, TRANSPOSED: tl.constexpr):
    return tl.trans(matrix) if TRANSPOSED else matrix


@triton.jit
def _product(a, b, addend, TRANSPOSED: tl.constexpr):
    """a @ b + addend. With TRANSPOSED, all three and the result are given as their transposes."""
    return tl.dot(b, a, addend) if TRANSPOSED else tl.dot(a, b, addend)


@triton.jit
def attend_split(
    q,
    kv,
    kv_indptr,
    sm_scale,
    kv_scale,
    out,
    lse,
    partial_out,
    partial_lse,
    HEADS: tl.constexpr,
    LATENT: tl.constexpr,
    ROPE: tl.constexpr,
    TILE: tl.constexpr,
    TRANSPOSED: tl.constexpr,
    WIDENED: tl.constexpr,
):
    """One split of one request of a ragged cache, which is fp8 if it has a `kv_scale`.

    TRANSPOSED makes tokens the rows of both products, which lets Triton use wgmma with few heads.
    Triton does not pipeline an fp8 load that feeds both products, so WIDENED runs the second in fp16.
    """
    TOKEN_AXIS: tl.constexpr = 0 if TRANSPOSED else 1
    WIDTH: tl.constexpr = LATENT + ROPE
    split, splits, request = tl.program_id(0), tl.num_programs(0), tl.program_id(1)
    heads = tl.arange(0, HEADS)[:, None]
    latent, rope = tl.arange(0, LATENT)[None, :], LATENT + tl.arange(0, ROPE)[None, :]
    gdc_launch_dependents()

    first, last = tl.load(kv_indptr + request), tl.load(kv_indptr + request + 1)
    share = tl.cdiv(last - first, splits * TILE) * TILE
    begin = first + split * share
    length = tl.minimum(share, last - begin)

    q_rows = q + (request * HEADS + heads) * WIDTH
    q_latent, q_rope = tl.load(q_rows + latent), tl.load(q_rows + rope)
    score_scale = tl.load(sm_scale) * _LOG2_E
    weight_scale, value_scale = 1.0, 1.0
    if kv_scale is not None:
        largest = tl.maximum(tl.max(tl.abs(q_latent)), tl.max(tl.abs(q_rope))).to(tl.float32)
        q_gain = _E4M3_MAX / tl.maximum(largest, 1e-30)
        q_latent, q_rope = (q_latent * q_gain).to(tl.float8e4nv), (q_rope * q_gain).to(tl.float8e4nv)
        score_scale *= tl.load(kv_scale) / q_gain
        weight_scale, value_scale = _E4M3_MAX, tl.load(kv_scale) / _E4M3_MAX
    q_latent, q_rope = _orient(q_latent, TRANSPOSED), _orient(q_rope, TRANSPOSED)

    top = tl.full([HEADS], -float("inf"), tl.float32)
    totals = tl.zeros([TILE, HEADS] if TRANSPOSED else [HEADS, TILE], tl.float32)
    values = tl.zeros([LATENT, HEADS] if TRANSPOSED else [HEADS, LATENT], tl.float32)
    rows = kv + begin.to(tl.int64) * WIDTH
    for start in range(0, length, TILE):
        tokens = start + tl.arange(0, TILE)
        owned = tokens < length
        keys = rows + tokens[:, None] * WIDTH
        k_latent = tl.load(keys + latent, owned[:, None], other=0.0)
        k_rope = tl.load(keys + rope, owned[:, None], other=0.0)
        scores = _product(q_latent, _orient(k_latent, not TRANSPOSED), None, TRANSPOSED)
        scores = _product(q_rope, _orient(k_rope, not TRANSPOSED), scores, TRANSPOSED)
        scores = tl.where(tl.expand_dims(owned, 1 - TOKEN_AXIS), scores * score_scale, -float("inf"))

        new_top = tl.maximum(top, tl.max(scores, TOKEN_AXIS))
        decay = tl.expand_dims(tl.exp2(top - new_top), TOKEN_AXIS)
        weights = tl.exp2(scores - tl.expand_dims(new_top, TOKEN_AXIS))
        top, totals = new_top, totals * decay + weights
        if WIDENED:
            k_latent = k_latent.to(tl.float16)
        weights = (weights * weight_scale).to(k_latent.dtype)
        values = _product(weights, _orient(k_latent, TRANSPOSED), values * decay, TRANSPOSED)

    total = tl.sum(totals, TOKEN_AXIS)[:, None]
    result = _orient(values, TRANSPOSED) * tl.where(total > 0, value_scale / total, 0.0)
    log_total = (top[:, None] + tl.log2(total)) / _LOG2_E
    row = request * HEADS + heads
    if splits == 1:
        tl.store(out + row * LATENT + latent, result)
        tl.store(lse + row, log_total)
    else:
        tl.store(partial_out + (row * splits + split) * LATENT + latent, result)
        tl.store(partial_lse + row * splits + split, log_total)


@triton.jit(do_not_specialize=["splits"])
def merge_splits(
    partial_out,
    partial_lse,
    out,
    lse,
    splits,
    LATENT: tl.constexpr,
    MAX_SPLITS: tl.constexpr,
    CHANNELS: tl.constexpr,
):
    """Some channels of one head of one request, which must not be empty."""
    row, group = tl.program_id(0), tl.program_id(1)
    channels = group * CHANNELS + tl.arange(0, CHANNELS)
    split = tl.arange(0, MAX_SPLITS)[:, None]
    parts = row * splits + split
    gdc_wait()

    logs = tl.load(partial_lse + parts, split < splits, other=-float("inf"))
    values = tl.load(partial_out + parts * LATENT + channels[None, :], split < splits, other=0.0)
    top = tl.max(logs)
    weights = tl.exp(logs - top)
    total = tl.sum(weights)
    tl.store(out + row * LATENT + channels, tl.sum(values * weights, 0) / total)
    tl.store(lse + row, top + tl.log(total), group == 0)
