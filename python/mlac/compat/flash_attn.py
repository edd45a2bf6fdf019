"""The package `flash_attn`, which is FlashAttention 2.

Each function also takes, by keyword, the further arguments of FlashAttention 3 and of the forks in vLLM and
SGLang. `deterministic` concerns only gradients. For version 3's order of arguments and its results, see
`flash_attn_interface`.
"""

from typing import Any

from torch import Tensor

from .._native import ArgumentError
from .._shapes import refusal, shape_of
from .._values import as_integer
from ._batches import attend_batch, attend_varlen
from ._gradients import Results
from ._refusals import renamed
from ._scoring import read_scoring
from ._with_cache import attend_with_cache
from .sdpa import scaled_dot_product_attention as scaled_dot_product_attention

Window = tuple[int, int] | None


def _unpack(name: str, packed: Tensor, count: int, axes: int) -> tuple[Tensor, ...]:
    if len(shape := shape_of(name, packed, 0)) != axes or shape[-3] != count:
        leading = "batch, tokens" if axes == 5 else "tokens"
        raise refusal(name, f"shape [{leading}, {count}, heads, channels]", list(shape))
    return packed.unbind(-3)


def _split_heads(qkv: Tensor, num_heads_q: int) -> tuple[Tensor, ...]:
    total = shape_of("qkv", qkv, 4)[-2]
    heads = as_integer("num_heads_q", num_heads_q, 1)
    if total <= heads or (total - heads) % 2:
        raise refusal("qkv", f"num_heads_q = {heads} heads, and then as many for K as for V", total)
    return tuple(qkv.split([heads, (total - heads) // 2, (total - heads) // 2], -2))


def _select(results: Results, return_attn_probs: bool) -> Any:
    """Without dropout, FlashAttention's probabilities are empty too."""
    return (*results, results[0].new_empty(0)) if return_attn_probs else results[0]


def _either(name: str, value: Tensor | None, alias: str, aliased: Tensor | None) -> Tensor | None:
    if value is not None and aliased is not None:
        raise ArgumentError(f"{alias}: expected None, since {name} is the same argument")
    return aliased if value is None else value


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    **others: Any,
) -> Any:
    """`out` [B, S, H, Dv] for `q` [B, S, H, D]. If asked, also `lse` [B, H, S] and an empty tensor."""
    scoring = read_scoring(dropout_p, softmax_scale, causal, window_size, softcap, **others)
    return _select(attend_batch(q, k, v, alibi_slopes, None, *scoring), return_attn_probs)


def flash_attn_kvpacked_func(q: Tensor, kv: Tensor, *arguments: Any, **keywords: Any) -> Any:
    """`flash_attn_func` for `kv` [B, S, 2, Hkv, D]."""
    k, v = _unpack("kv", kv, 2, 5)
    return flash_attn_func(q, k, v, *arguments, **keywords)


def flash_attn_qkvpacked_func(
    qkv: Tensor, *arguments: Any, num_heads_q: int | None = None, **keywords: Any
) -> Any:
    """`flash_attn_func` for `qkv` [B, S, 3, H, D], or with `num_heads_q` [B, S, H + 2 Hkv, D]."""
    joined = num_heads_q is not None and len(shape_of("qkv", qkv, 4)) == 4
    q, k, v = _split_heads(qkv, num_heads_q or 0) if joined else _unpack("qkv", qkv, 3, 5)
    return flash_attn_func(q, k, v, *arguments, **keywords)


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor | None = None,
    max_seqlen_q: int | None = None,
    max_seqlen_k: int | None = None,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
    *,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    page_table: Tensor | None = None,
    sinks: Tensor | None = None,
    s_aux: Tensor | None = None,
    out: Tensor | None = None,
    return_softmax_lse: bool = False,
    **others: Any,
) -> Any:
    """`out` [T, H, Dv] for `q` [T, H, D]. `return_softmax_lse` adds `lse` [H, T], and
    `return_attn_probs` that and an empty tensor.

    `max_seqlen_q` is only a hint, and `max_seqlen_k` is not read.
    """
    scoring = read_scoring(dropout_p, softmax_scale, causal, window_size, softcap, **others)
    table = _either("block_table", block_table, "page_table", page_table)
    lists = cu_seqlens_q, cu_seqlens_k, seqused_q, seqused_k, table
    sinks = _either("sinks", sinks, "s_aux", s_aux)
    longest = 0 if max_seqlen_q is None else as_integer("max_seqlen_q", max_seqlen_q)
    try:
        results = attend_varlen(q, k, v, *lists, alibi_slopes, sinks, out, longest, *scoring)
    except ArgumentError as error:
        table_name = "block_table" if page_table is None else "page_table"
        raise renamed(error, block_table=table_name, sinks="sinks" if s_aux is None else "s_aux") from None
    return results if return_softmax_lse else _select(results, return_attn_probs)


def flash_attn_varlen_kvpacked_func(q: Tensor, kv: Tensor, *arguments: Any, **keywords: Any) -> Any:
    """`flash_attn_varlen_func` for `kv` [T, 2, Hkv, D]."""
    k, v = _unpack("kv", kv, 2, 4)
    return flash_attn_varlen_func(q, k, v, *arguments, **keywords)


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor, cu_seqlens: Tensor, max_seqlen: int, *arguments: Any, **keywords: Any
) -> Any:
    """`flash_attn_varlen_func` for `qkv` [T, 3, H, D]."""
    q, k, v = _unpack("qkv", qkv, 3, 4)
    return flash_attn_varlen_func(
        q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *arguments, **keywords
    )


def _check_needs(*needs: tuple[str, object, str, object]) -> None:
    for name, given, other_name, other in needs:
        if given is not None and other is None:
            raise ArgumentError(f"{other_name}: expected a value, since {name} is given")


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: Tensor | int | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
    *,
    page_table: Tensor | None = None,
    cu_seqlens_q: Tensor | None = None,
    cu_seqlens_k_new: Tensor | None = None,
    max_seqlen_q: int | None = None,
    rotary_seqlens: Tensor | None = None,
    sinks: Tensor | None = None,
    out: Tensor | None = None,
    **others: Any,
) -> Any:
    """Stores `k` and `v` after the `cache_seqlens` tokens of each request, and then attends to them all.

    Returns `out` [B, S, H, Dv], and if asked `lse` [B, H, S]. With `cu_seqlens_q`, they are [T, H, Dv]
    and [H, T].
    """
    scoring = read_scoring(0, softmax_scale, causal, window_size, softcap, num_splits=num_splits, **others)
    table = _either("block_table", block_table, "page_table", page_table)
    if not (k is v is rotary_cos is rotary_sin is None):
        _check_needs(
            ("k", k, "v", v),
            ("v", v, "k", k),
            ("k", k, "cache_seqlens", cache_seqlens),
            ("rotary_cos", rotary_cos, "rotary_sin", rotary_sin),
            ("rotary_sin", rotary_sin, "rotary_cos", rotary_cos),
            ("rotary_cos", rotary_cos, "k", k),
        )
    longest = 0 if max_seqlen_q is None else as_integer("max_seqlen_q", max_seqlen_q)
    # fmt: off
    try:
        results = attend_with_cache(
            q, k_cache, v_cache, k, v, rotary_cos, rotary_sin, cache_seqlens, cache_batch_idx, cache_leftpad,
            table, cu_seqlens_q, cu_seqlens_k_new, rotary_seqlens, alibi_slopes, sinks, out, longest,
            bool(rotary_interleaved), *scoring,
        )
    except ArgumentError as error:
        raise renamed(error, block_table="block_table" if page_table is None else "page_table") from None
    # fmt: on
    return results if return_softmax_lse else results[0]


def get_scheduler_metadata(*arguments: object, **keywords: object) -> None:
    """None: the kernel divides the work itself, so no plan can go stale."""
