"""Attention with KV heads and a separate V, for requests of any query length."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask

from ._caches import as_pages, describe_format, pool_of
from ._flags import RANGES
from ._heads import format_of_queries, options_of_pools, scaling_of
from ._hints import load_shaped
from ._native import ArgumentError
from ._replay import forbid_replay, launch, replayed
from ._requests import count_requests, fill_last_pages, layout_of, read_dealing, share_equally
from ._shapes import BYTE_FORMATS, WIDE_FORMATS, choose_wide_format, refusal, shape_of
from ._tracing import as_scalar, is_eager, register_attention
from ._values import MAX_SPLITS, as_integer, as_number, as_text
from ._variants import PLAIN, Variant, variant_of
from .mods.variant import Mod, with_mods
from .spec import LONG_QUERIES

_OUT_FORMATS = WIDE_FORMATS | BYTE_FORMATS
_LONG_ON_AVERAGE = 16


def _longest_request(tensors: dict[str, Tensor | None], page_size: int) -> int:
    """The most keys of a request that has queries. Zero if the runtime is about to refuse the lists."""
    names = "qo_indptr", "kv_indptr", "kv_last_page_len", "kv_len"
    lists = {name: tensor for name in names if (tensor := tensors[name]) is not None}
    if not all(isinstance(each, Tensor) and each.is_cpu and each.ndim == 1 for each in lists.values()):
        return 0
    lengths = lists["kv_indptr"].diff() if "kv_indptr" in lists else lists.get("kv_len", torch.zeros(0))
    if (last := lists.get("kv_last_page_len")) is not None and last.shape == lengths.shape:
        lengths = ((lengths - 1) * page_size + last).where(lengths > 0, 0)
    asks = lists["qo_indptr"].diff() > 0
    return int(lengths[asks].max()) if asks.shape == lengths.shape and asks.any() else 0


def _mask_bytes(mask: Tensor, tensors: dict[str, Tensor | None], page_size: int) -> Tensor:
    if mask.dtype is not torch.bool or mask.ndim != 2:
        raise refusal("mask", "torch.bool [tokens, keys]", f"{mask.dtype} {list(mask.shape)}")
    if mask.is_cpu:
        forbid_replay()  # The runtime does not know this check.
        if tensors["cp_kv_len"] is not None:
            tensors = tensors | {"kv_indptr": None, "kv_last_page_len": None, "kv_len": tensors["cp_kv_len"]}
        if mask.shape[1] < (longest := _longest_request(tensors, page_size)):
            raise refusal("mask", f"a column for each of the {longest} keys of a request", mask.shape[1])
    return mask.view(torch.uint8)


def _check_blocks(tensors: dict[str, Tensor | None], options: dict[str, Any]) -> None:
    """That scales by blocks of tokens cover each request. A GPU's kernel gives NaN where they do not."""
    offsets = tensors["qo_indptr"]
    if offsets is None or not offsets.is_cpu or offsets.ndim != 1:
        return
    described = {
        name: describe_format(flag, options[flag], options[size]).scaling
        for name, flag, size in (("k_scale", "kv_format", "head_dim"), ("v_scale", "v_format", "v_dim"))
    }
    for name in "q_scale", "k_scale", "v_scale":
        scale, block = tensors[name], options.get(name) or described.get(name, "")
        if scale is None or scale.ndim != 3 or not block.isdigit():
            continue
        forbid_replay()  # The runtime does not know this check.
        queries = max(offsets.diff().tolist(), default=0)
        longest = queries if name == "q_scale" else _longest_request(tensors, options["page_size"])
        if scale.shape[-1] * int(block) < longest:
            raise refusal(name, f"blocks of {block} for the {longest} tokens of a request", list(scale.shape))


def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    sm_scale: Tensor | None,
    qo_indptr: Tensor,
    kv_indptr: Tensor | None,
    kv_indices: Tensor | None,
    kv_last_page_len: Tensor | None,
    block_table: Tensor | None,
    kv_len: Tensor | None,
    mask: Tensor | None,
    alibi_slopes: Tensor | None,
    sinks: Tensor | None,
    out: Tensor,
    lse: Tensor,
    max_q_len: int,
    causal: bool,
    window: int,
    window_right: int,
    chunk: int,
    chunk_end: bool,
    softcap: float,
    precision: str,
    schedule: str,
    splits: int,
    batch_invariant: bool,
    sinks_in_lse: bool,
    lse_base_2: bool,
    q_scale: Tensor | None,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
    out_scale: Tensor | None,
    blocks: list[int],
    kv_format: str,
    v_format: str,
    cp_size: int = 1,
    cp_interleave: int = 1,
    cp_rank: Tensor | None = None,
    cp_kv_len: Tensor | None = None,
    *,
    variant: Variant = PLAIN,
) -> None:
    layout = layout_of(block_table, kv_indices)
    if layout != "ragged" and k.ndim == v.ndim == 3:
        (k, k_scale), (v, v_scale) = (
            as_pages(k, k_scale, has_heads=True),
            as_pages(v, v_scale, has_heads=True),
        )
    # fmt: off
    tensors = {
        "q": q, "k": k, "v": v, "sm_scale": sm_scale, "qo_indptr": qo_indptr, "kv_indptr": kv_indptr,
        "kv_indices": kv_indices, "kv_last_page_len": kv_last_page_len, "block_table": block_table,
        "kv_len": kv_len, "alibi_slopes": alibi_slopes, "sinks": sinks, "out": out, "lse": lse,
        "q_scale": None, "k_scale": k_scale, "v_scale": v_scale, "out_scale": out_scale, "cp_rank": cp_rank,
        "cp_kv_len": cp_kv_len,
    }
    # fmt: on
    pools = options_of_pools(tensors, layout != "ragged", (kv_format, v_format), (blocks[1], blocks[2]))
    if (q_format := format_of_queries(q, k, pools)) != "same":
        tensors["q_scale"], pools["q_scale"] = q_scale, scaling_of("q_scale", q_scale, blocks[0])
    fill_last_pages(tensors, layout, pools["page_size"])
    _check_blocks(tensors, pools)
    if mask is not None:
        tensors["mask"] = _mask_bytes(mask, tensors, pools["page_size"])
    hint = min(max_q_len or LONG_QUERIES, LONG_QUERIES)
    # A user's own variant is compiled while they wait, so a prefill gets no kernel for short requests.
    are_long = hint == LONG_QUERIES and out.shape[0] >= _LONG_ON_AVERAGE * (qo_indptr.numel() - 1)
    kernel, _ = load_shaped(
        q.device,
        hint,
        False,
        batch_invariant,
        op="attention",
        heads=q.shape[-2],
        **pools,
        layout=layout,
        q_format=q_format,
        wide_format=choose_wide_format(pools["kv_format"], q),
        out_format=_OUT_FORMATS[out.dtype],
        causal=causal,
        window=window,
        window_right=window_right,
        chunk=chunk,
        chunk_end=chunk_end,
        softcap=softcap,
        mask=mask is not None,
        alibi=alibi_slopes is not None,
        request_slopes=alibi_slopes is not None and alibi_slopes.ndim == 2,
        sinks=sinks is not None,
        sinks_in_lse=sinks_in_lse or sinks is None,
        lse_base_2=lse_base_2,
        cp_size=cp_size,
        cp_interleave=cp_interleave,
        precision=precision,
        schedule=schedule,
        q_sequences=q.ndim == 4,
        prefill=are_long
        and not batch_invariant
        and variant is not PLAIN
        and "block_keys" not in variant.flags,
        **variant.flags,
        **variant_of(tensors),
    )
    launch(kernel, {**tensors, **variant.tensors}, splits, batch_invariant)


_attention_op = register_attention("mlac::attention", _attention)


def _choose_out(
    q: Tensor, rows: tuple[int, int], width: int, out_dtype: torch.dtype | None, out: Tensor | None
) -> Tensor:
    if out_dtype is None:
        out_dtype = q.dtype if q.dtype in WIDE_FORMATS else torch.bfloat16
    elif out_dtype not in list(_OUT_FORMATS):
        expected = "torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e4m3fnuz or torch.int8"
        raise ArgumentError(f"out_dtype: expected {expected}, found {out_dtype!r}")
    if out is None:
        return q.new_empty(*rows, width, dtype=out_dtype)
    shape_of("out", out, 3)
    if out.dtype is not out_dtype:
        raise refusal("out", f"dtype {out_dtype}, or another out_dtype", out.dtype)
    return out


def _read_blocks(scale_block: object) -> list[int]:
    if scale_block is None:
        return [0, 0, 0]
    if not isinstance(scale_block, tuple | list) or len(scale_block) != 3:
        raise ArgumentError(f"scale_block: expected three numbers, for q, k and v, found {scale_block!r}")
    return [as_integer("scale_block", block, 1, RANGES["page_size"][-1]) for block in scale_block]


@replayed
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    sm_scale: Tensor | float,
    *,
    qo_indptr: Tensor | None = None,
    max_q_len: int | None = None,
    kv_indptr: Tensor | None = None,
    kv_indices: Tensor | None = None,
    kv_last_page_len: Tensor | None = None,
    block_table: Tensor | None = None,
    kv_len: Tensor | None = None,
    causal: bool = True,
    window: int = 0,
    window_right: int | None = None,
    chunk: int = 0,
    chunk_end: bool = False,
    mask: Tensor | None = None,
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    score_mod: Mod | None = None,
    mask_mod: Mod | None = None,
    block_mask: BlockMask | None = None,
    sinks: Tensor | None = None,
    sinks_in_lse: bool = True,
    lse_base_2: bool = False,
    q_scale: Tensor | float | None = None,
    k_scale: Tensor | float | None = None,
    v_scale: Tensor | float | None = None,
    scale_block: tuple[int, int, int] | None = None,
    kv_format: str = "",
    v_format: str = "",
    out_dtype: torch.dtype | None = None,
    out_scale: Tensor | float | None = None,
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
    """Attends `q` [T, H, D] to `k` and `v`, and returns `out` [T, H, Dv] and `lse` [T, H].

    The pools are [slots, Hkv, D or Dv] with `kv_indptr` alone. They are [pages, page size, Hkv, D or Dv]
    with `kv_indices` and `kv_last_page_len` too, or with `block_table` and `kv_len`. Without `qo_indptr`,
    the requests share the T query tokens equally. `max_q_len` only chooses among kernels, all of which
    are right for any length. A `q` [B, S, H, D] of any strides counts as [B * S, H, D], and is not copied.

    An 8-bit tensor has one scale, one for each KV head, or with `scale_block` [B, heads, blocks]. MXFP4 has
    bytes as its scales, and 16-bit tensors have none. `kv_format` names or describes any other format, of
    `v` too unless `v_format` is given.

    `score_mod(score, b, h, q_idx, kv_idx)` and `mask_mod(b, h, q_idx, kv_idx)` are FlexAttention's, but
    `q_idx` is the query's position among the keys. Of a `block_mask`, only the listed blocks are read.
    """
    shape = shape_of("q", q, 3)
    rows = (shape[0] * shape[1], shape[2]) if len(shape) == 4 else (shape[0], shape[1])
    for name, tensor in ("k", k), ("v", v):
        shape_of(name, tensor, 3)
    for name, given in ("mask", mask), ("alibi_slopes", alibi_slopes):
        if given is not None:
            shape_of(name, given, 1)
    hint = 0 if max_q_len is None else as_integer("max_q_len", max_q_len, 1)
    requests = count_requests(kv_indptr, block_table, "kv_indptr and block_table")
    if qo_indptr is None:
        qo_indptr, each = share_equally(q, rows[0], requests)
        if max_q_len is None:
            hint = each
    kv_format, v_format = as_text("kv_format", kv_format), as_text("v_format", v_format)
    out = _choose_out(q, rows, pool_of("v", v, v_scale, kv_format, v_format)[1], out_dtype, out)
    if out_scale is not None and out.dtype in WIDE_FORMATS:
        raise ArgumentError("out_scale: expected None, since out has 16 bits")
    if lse is None:
        lse = q.new_empty(*rows, dtype=torch.float32)
    run = _attention if is_eager(q) else _attention_op
    if score_mod is not None or mask_mod is not None or block_mask is not None:
        run = with_mods(_attention, score_mod, mask_mod, block_mask)
    # fmt: off
    run(
        q, k, v, as_scalar("sm_scale", sm_scale, q),
        qo_indptr, kv_indptr, kv_indices, kv_last_page_len, block_table, kv_len, mask, alibi_slopes, sinks,
        out, lse, hint, bool(causal), as_integer("window", window),
        -1 if window_right is None else as_integer("window_right", window_right),
        as_integer("chunk", chunk), bool(chunk_end), as_number("softcap", softcap),
        as_text("precision", precision), as_text("schedule", schedule),
        as_integer("splits", splits, 0, MAX_SPLITS), bool(batch_invariant), bool(sinks_in_lse),
        bool(lse_base_2), as_scalar("q_scale", q_scale, q), as_scalar("k_scale", k_scale, q),
        as_scalar("v_scale", v_scale, q), as_scalar("out_scale", out_scale, q), _read_blocks(scale_block),
        kv_format, v_format, *read_dealing(cp_size, cp_rank, cp_interleave, cp_kv_len, q),
    )
    # fmt: on
    return out, lse
