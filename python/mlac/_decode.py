"""Attention over a latent cache, whose rows are both keys and values."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask

from ._caches import as_pages, cache_of, scale_for
from ._hints import load_shaped
from ._native import ArgumentError
from ._replay import forbid_replay, launch, replayed
from ._requests import count_requests, fill_last_pages, layout_of, read_dealing, share_equally
from ._shapes import (
    MAX_HEADS,
    NARROW_FORMATS,
    channels_of,
    choose_wide_format,
    drop_if_empty,
    heads_of,
    refusal,
    shape_of,
)
from ._tracing import as_scalar, is_eager, register_attention
from ._values import MAX_SPLITS, as_integer, as_number, as_text
from ._variants import PLAIN, Variant, is_dense, variant_of
from .mods.variant import Mod, with_mods
from .spec import LONG_QUERIES

_PADDED = ("none", "lse"), ("out", "both")
"""By whether the call allocates `out`, and then `lse`."""


def _add_extra(
    tensors: dict[str, Tensor | None], kv: Tensor, kv_scale: Tensor | None, given: str, width: int
) -> dict[str, Any]:
    """Returns the flags of the second cache."""
    kv_format, page_size = cache_of(kv, width, given=given, name="extra_kv")
    tensors["extra_kv"], tensors["extra_kv_scale"] = as_pages(kv, scale_for(kv_format, width, kv_scale))
    has_lengths = tensors["extra_kv_len"] is not None
    return {"extra_format": kv_format, "extra_page_size": page_size, "extra_topk_len": has_lengths}


def _decode(
    q: Tensor,
    q_rope: Tensor | None,
    kv: Tensor,
    sm_scale: Tensor | None,
    q_scale: Tensor | None,
    kv_scale: Tensor | None,
    qo_indptr: Tensor | None,
    kv_indptr: Tensor | None,
    kv_indices: Tensor | None,
    kv_last_page_len: Tensor | None,
    block_table: Tensor | None,
    kv_len: Tensor | None,
    indices: Tensor | None,
    alibi_slopes: Tensor | None,
    sinks: Tensor | None,
    out: Tensor,
    lse: Tensor,
    heads: int,
    latent_dim: int,
    rope_dim: int,
    max_q_len: int,
    causal: bool,
    window: int,
    chunk: int,
    softcap: float,
    precision: str,
    schedule: str,
    splits: int,
    batch_invariant: bool,
    kv_rope: Tensor | None = None,
    kv_heads: int = 1,
    sinks_in_lse: bool = True,
    lse_base_2: bool = False,
    pad: str = "none",
    one_token: bool = False,
    given_format: str = "",
    extra_kv: Tensor | None = None,
    extra_kv_scale: Tensor | None = None,
    extra_indices: Tensor | None = None,
    extra_kv_len: Tensor | None = None,
    extra_format: str = "",
    cp_size: int = 1,
    cp_interleave: int = 1,
    cp_rank: Tensor | None = None,
    cp_kv_len: Tensor | None = None,
    *,
    variant: Variant = PLAIN,
) -> None:
    width = latent_dim + rope_dim
    kv_format, page_size = cache_of(kv, width if kv_rope is None else latent_dim, kv_heads, given_format)
    layout, narrow_q = layout_of(block_table, kv_indices, indices), q.dtype in NARROW_FORMATS
    kv_scale = scale_for(kv_format, width, kv_scale)
    if layout != "ragged":
        kv_rope = None if kv_rope is None else as_pages(kv_rope, None, kv_heads > 1)[0]
        kv, kv_scale = as_pages(kv, kv_scale, kv_heads > 1)
    # fmt: off
    tensors = {
        "q": q, "q_rope": q_rope, "kv": kv, "kv_rope": kv_rope, "sm_scale": sm_scale,
        "q_scale": q_scale if narrow_q else None, "kv_scale": kv_scale,
        "qo_indptr": qo_indptr, "kv_indptr": kv_indptr, "kv_indices": kv_indices,
        "kv_last_page_len": kv_last_page_len, "block_table": block_table, "kv_len": kv_len,
        "indices": indices, "alibi_slopes": alibi_slopes, "sinks": sinks, "out": out, "lse": lse,
        "extra_indices": extra_indices, "extra_kv_len": extra_kv_len, "cp_rank": cp_rank,
        "cp_kv_len": cp_kv_len,
    }
    # fmt: on
    fill_last_pages(tensors, layout, page_size)
    extra = {} if extra_kv is None else _add_extra(tensors, extra_kv, extra_kv_scale, extra_format, width)
    has_dense_rows = kv_heads > 1 or kv_rope is not None or is_dense(kv, layout != "ragged")
    if (second := tensors.get("extra_kv")) is not None:
        has_dense_rows &= is_dense(second, 1)
    kernel, spec = load_shaped(
        q.device,
        min(max_q_len, LONG_QUERIES),
        one_token,
        batch_invariant,
        heads=heads,
        kv_heads=kv_heads if kv_heads > 1 else 0,
        kv_format=kv_format,
        wide_format=choose_wide_format(kv_format, out if narrow_q else q),
        precision=precision,
        latent_dim=latent_dim,
        rope_dim=rope_dim,
        q_format=NARROW_FORMATS.get(q.dtype, "same"),
        split_q=q_rope is not None,
        kv_rope=kv_rope is not None,
        layout=layout,
        page_size=1 if layout == "ragged" else page_size,
        topk_len=layout == "sparse" and kv_len is not None,
        causal=causal or layout == "sparse",
        window=window,
        chunk=chunk,
        softcap=softcap,
        alibi=alibi_slopes is not None,
        sinks=sinks is not None,
        sinks_in_lse=sinks_in_lse or sinks is None,
        lse_base_2=lse_base_2,
        cp_size=cp_size,
        cp_interleave=cp_interleave,
        pad=pad,
        schedule=schedule,
        **extra,
        **variant.flags,
        **variant_of(tensors, has_dense_rows),
    )
    if spec.pad != pad:
        forbid_replay()
        if pad != "lse":
            out.zero_()
        if pad != "out":
            lse.fill_(-torch.inf)
    launch(kernel, {**tensors, **variant.tensors}, splits, batch_invariant)


_decode_op = register_attention("mlac::decode", _decode)


def _choose_hint(max_q_len: int | None, tokens: int, requests: int, batch_invariant: bool) -> int:
    """Drops a hint that the shapes speak against, unless the batch must not decide the kernel."""
    hint = 1 if max_q_len is None else max_q_len
    return LONG_QUERIES if tokens > requests * hint and not batch_invariant else hint


def _choose_out_type(q: Tensor, kv: Tensor) -> torch.dtype:
    wide = kv if kv.dtype in (torch.float16, torch.bfloat16) else q
    return torch.float16 if wide.dtype is torch.float16 else torch.bfloat16


@replayed
def decode(
    q: Tensor,
    kv: Tensor,
    sm_scale: Tensor | float,
    *,
    q_rope: Tensor | None = None,
    kv_rope: Tensor | None = None,
    kv_heads: int = 1,
    kv_format: str = "",
    q_scale: Tensor | float | None = None,
    kv_scale: Tensor | float | None = None,
    qo_indptr: Tensor | None = None,
    max_q_len: int | None = None,
    kv_indptr: Tensor | None = None,
    kv_indices: Tensor | None = None,
    kv_last_page_len: Tensor | None = None,
    block_table: Tensor | None = None,
    kv_len: Tensor | None = None,
    indices: Tensor | None = None,
    extra_kv: Tensor | None = None,
    extra_kv_format: str = "",
    extra_kv_scale: Tensor | float | None = None,
    extra_indices: Tensor | None = None,
    extra_kv_len: Tensor | None = None,
    causal: bool = True,
    window: int = 0,
    chunk: int = 0,
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    score_mod: Mod | None = None,
    mask_mod: Mod | None = None,
    block_mask: BlockMask | None = None,
    sinks: Tensor | None = None,
    sinks_in_lse: bool = True,
    lse_base_2: bool = False,
    cp_size: int = 1,
    cp_rank: int = 0,
    cp_interleave: int = 1,
    cp_kv_len: Tensor | None = None,
    precision: str = "accurate",
    schedule: str = "",
    splits: int = 0,
    batch_invariant: bool = False,
    out: Tensor | None = None,
    lse: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Attends `q` [T, H, D] to the rows of `kv`, and returns `out` [T, H, latent] and `lse` [T, H].

    `kv_format` is a name or a description; by default the type and row size of `kv` choose it. The index
    tensors choose the layout: `kv_indptr` alone, with `kv_indices` and `kv_last_page_len`, `block_table`
    with `kv_len`, or `indices`. The last may have a second cache beside it, whose arguments start with
    `extra_`. Without `qo_indptr`, the requests share the T query tokens equally. `max_q_len` only chooses
    among kernels, all of which are right for any length. The mods and `block_mask` are those of `attention`.
    """
    shape = shape_of("q", q, 3)
    tokens, heads = shape[0], heads_of("q", shape)
    q_rope, kv_rope = drop_if_empty(q_rope), drop_if_empty(kv_rope)
    latent_dim, rope_dim = channels_of("q", shape[-1], "q_rope", q_rope)
    if not isinstance(kv, Tensor):
        raise refusal("kv", "a tensor", type(kv).__name__)
    if kv_rope is not None:
        shape_of("kv_rope", kv_rope, 2)
    if extra_kv is not None:
        shape_of("extra_kv", extra_kv, 2)
        if indices is None:
            raise ArgumentError("extra_kv: expected None without indices")
        if kv_heads != 1:
            raise ArgumentError("extra_kv: expected None with several KV heads")
    elif extra_indices is not None or extra_kv_len is not None:
        raise ArgumentError("extra_kv: expected a tensor beside extra_indices and extra_kv_len, found None")
    if max_q_len is not None:
        max_q_len = as_integer("max_q_len", max_q_len, 1)
    may_be_padded = indices is None and qo_indptr is not None
    if indices is not None:
        hint, one_token = 1, True
    else:
        requests = count_requests(kv_indptr, block_table, "kv_indptr, block_table and indices")
        if qo_indptr is None:
            qo_indptr, each = share_equally(q, tokens, requests)
            hint, one_token = each if max_q_len is None or max_q_len < each else max_q_len, bool(each == 1)
        else:
            requests = shape_of("qo_indptr", qo_indptr, 1)[0] - 1
            hint, one_token = _choose_hint(max_q_len, tokens, requests, batch_invariant), False
    pad = _PADDED[int(out is None)][int(lse is None)] if may_be_padded else "none"
    if out is None:
        out = q.new_empty(tokens, heads, latent_dim, dtype=_choose_out_type(q, kv))
    shape_of("out", out, 0)
    if lse is None:
        lse = q.new_empty(tokens, heads, dtype=torch.float32)
    run = _decode if is_eager(q) else _decode_op
    if score_mod is not None or mask_mod is not None or block_mask is not None:
        run = with_mods(_decode, score_mod, mask_mod, block_mask)
    # fmt: off
    run(
        q, q_rope, kv, as_scalar("sm_scale", sm_scale, q),
        as_scalar("q_scale", q_scale, q), as_scalar("kv_scale", kv_scale, q),
        qo_indptr, kv_indptr, kv_indices, kv_last_page_len, block_table, kv_len, indices,
        alibi_slopes, sinks, out, lse, heads, latent_dim, rope_dim, hint, bool(causal),
        as_integer("window", window), as_integer("chunk", chunk), as_number("softcap", softcap),
        as_text("precision", precision), as_text("schedule", schedule),
        as_integer("splits", splits, 0, MAX_SPLITS), bool(batch_invariant),
        kv_rope, as_integer("kv_heads", kv_heads, 1, MAX_HEADS), bool(sinks_in_lse), bool(lse_base_2),
        pad, one_token, as_text("kv_format", kv_format), extra_kv,
        as_scalar("extra_kv_scale", extra_kv_scale, q), extra_indices, extra_kv_len,
        as_text("extra_kv_format", extra_kv_format),
        *read_dealing(cp_size, cp_rank, cp_interleave, cp_kv_len, q),
    )
    # fmt: on
    return out, lse
