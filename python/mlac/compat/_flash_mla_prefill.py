"""FlashMLA's prefill functions: sparse over a latent cache, and dense with heads of K and V."""

from typing import Any, NoReturn

from torch import Tensor

from .._decode import decode
from .._native import ArgumentError
from .._replay import replayed
from .._shapes import refusal, wide_format_of
from .._values import as_integer, as_number
from ._batches import TOKEN_AXES, attend_varlen
from ._flash_mla_decode import check_latent
from ._refusals import refuse_others, renamed
from ._scoring import read_scoring
from ._views import check_axes

_SHARPNESS = 2.0**32
"""With scores this many times as large, `lse` is their maximum to within ln(keys)."""


class _NoMaxLogits:
    """Takes the place of the result that engines drop, and says so to whoever uses it."""

    def _refuse(self, *arguments: object) -> NoReturn:
        raise ArgumentError("max_logits: takes a second launch, so pass return_max_logits=True to get it")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __getitem__ = __len__ = __array__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(Tensor, name):
            raise AttributeError(name)
        self._refuse()

    @classmethod
    def __torch_function__(cls, *arguments: object, **keywords: object) -> NoReturn:
        _NO_MAX_LOGITS._refuse()


_NO_MAX_LOGITS = _NoMaxLogits()


@replayed
def _attend_slots(
    q: Tensor,
    kv: Tensor,
    indices: Tensor,
    sm_scale: float,
    d_v: int,
    attn_sink: Tensor | None,
    topk_length: Tensor | None,
    base_2: bool,
    out: Tensor | None,
) -> tuple[Tensor, Tensor]:
    tokens, _, width = check_axes("q", q, TOKEN_AXES)
    check_latent("d_v", d_v, q)
    if (shape := check_axes("kv", kv, "slots, heads, channels"))[1:] != (1, width):
        raise refusal("kv", f"shape [slots, 1, {width}]", list(shape))
    wide_format_of("kv", kv)
    if (shape := check_axes("indices", indices, "tokens, heads, topk"))[:2] != (tokens, 1):
        raise refusal("indices", f"shape [{tokens}, 1, topk]", list(shape))
    if topk_length is not None and (shape := check_axes("topk_length", topk_length, "tokens")) != (tokens,):
        raise refusal("topk_length", f"shape [{tokens}]", list(shape))
    try:
        return decode(
            q,
            kv,
            sm_scale,
            indices=indices[:, 0],
            kv_len=topk_length,
            sinks=attn_sink,
            sinks_in_lse=False,
            lse_base_2=base_2,
            out=out,
        )
    except ArgumentError as error:
        raise renamed(error, kv_len="topk_length", sinks="attn_sink") from None


def flash_mla_sparse_fwd(
    q: Tensor,
    kv: Tensor,
    indices: Tensor,
    sm_scale: float,
    d_v: int = 512,
    attn_sink: Tensor | None = None,
    topk_length: Tensor | None = None,
    out: Tensor | None = None,
    *,
    return_log2_lse: bool | None = None,
    return_max_logits: bool = False,
    **others: object,
) -> tuple[Tensor, Any, Tensor]:
    """`out` [T, H, d_v], `max_logits` and `lse` [T, H], for `kv` [slots, 1, D] and `indices` [T, 1, topk].

    `max_logits` is a tensor only with `return_max_logits`, which the original does not have.
    """
    refuse_others(others, ("use_legacy",))
    sm_scale, options = as_number("sm_scale", sm_scale), (d_v, attn_sink, topk_length, bool(return_log2_lse))
    out, lse = _attend_slots(q, kv, indices, sm_scale, *options, out)
    if not return_max_logits:
        return out, _NO_MAX_LOGITS, lse
    _, sharp = _attend_slots(q, kv, indices, sm_scale * _SHARPNESS, *options, None)
    return out, sharp / _SHARPNESS, lse


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_qo: Tensor,
    cu_seqlens_kv: Tensor,
    max_seqlen_qo: int,
    max_seqlen_kv: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    deterministic: bool = False,
    is_varlen: bool = True,
    **others: object,
) -> tuple[Tensor, Tensor]:
    """`out` [T, H, Dv] and `lse` [T, H]. The offsets are read whatever `is_varlen` says."""
    refuse_others(others)
    scoring = read_scoring(dropout_p, softmax_scale, causal, None, 0.0)
    longest = as_integer("max_seqlen_qo", max_seqlen_qo)
    lists = cu_seqlens_qo, cu_seqlens_kv, None, None, None
    try:
        out, lse = attend_varlen(q, k, v, *lists, None, None, None, longest, *scoring)
    except ArgumentError as error:
        raise renamed(error, cu_seqlens_q="cu_seqlens_qo", cu_seqlens_k="cu_seqlens_kv") from None
    return out, lse.t()


def _split_channels(name: str, packed: Tensor, head_dim_qk: int, count: int) -> tuple[Tensor, ...]:
    """`count` parts of `head_dim_qk` channels, and then V."""
    width = check_axes(name, packed, TOKEN_AXES)[-1]
    size = as_integer("head_dim_qk", head_dim_qk, 1, (width - 1) // count)
    return tuple(packed.split([*[size] * count, width - count * size], -1))


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor, cu_seqlens: Tensor, max_seqlen: int, head_dim_qk: int, *arguments: Any, **keywords: Any
) -> tuple[Tensor, Tensor]:
    """`flash_attn_varlen_func` for `qkv` [T, H, 2 * head_dim_qk + Dv]."""
    q, k, v = _split_channels("qkv", qkv, head_dim_qk, 2)
    return flash_attn_varlen_func(
        q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *arguments, **keywords
    )


def flash_attn_varlen_kvpacked_func(
    q: Tensor,
    kv: Tensor,
    cu_seqlens_qo: Tensor,
    cu_seqlens_kv: Tensor,
    max_seqlen_qo: int,
    max_seqlen_kv: int,
    head_dim_qk: int,
    *arguments: Any,
    **keywords: Any,
) -> tuple[Tensor, Tensor]:
    """`flash_attn_varlen_func` for `kv` [T, Hkv, head_dim_qk + Dv]."""
    k, v = _split_channels("kv", kv, head_dim_qk, 1)
    return flash_attn_varlen_func(
        q, k, v, cu_seqlens_qo, cu_seqlens_kv, max_seqlen_qo, max_seqlen_kv, *arguments, **keywords
    )
