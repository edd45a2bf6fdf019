"""FlashAttention's options, in the terms of `mlac.attention`."""

from typing import Any, NamedTuple

from .._flags import RANGES
from .._native import ArgumentError
from .._values import as_integer, as_number
from ._refusals import refuse_others

_INT64 = -(2**63), 2**63 - 1
_MAX_REACH = RANGES["window"][-1]
_DESCALES = "q_descale", "k_descale", "v_descale"
"""FlashAttention reads them only beside fp8 tensors, which are refused here."""
_UNREAD = *_DESCALES, "pack_gqa", "sm_margin", "scheduler_metadata", "max_seqlen_k", "fa_version", "ver"


class Scoring(NamedTuple):
    """Plain values, so that they can be part of a warm call's signature."""

    scale: float | None = None
    causal: bool = False
    window: int = 0
    window_right: int | None = None
    chunk: int = 0
    softcap: float = 0.0
    splits: int = 0

    @property
    def is_positional(self) -> bool:
        """Whether the keys that a query sees depend on where it stands."""
        return self.causal or self.window > 0 or self.window_right is not None or self.chunk > 0


def _window_sides(window_size: Any) -> tuple[int, int]:
    try:
        left, right = (-1, -1) if window_size is None else window_size
    except (TypeError, ValueError):
        raise ArgumentError(f"window_size: expected (left, right), found {window_size!r}") from None
    return as_integer("window_size", left, *_INT64), as_integer("window_size", right, *_INT64)


def read_scoring(
    dropout_p: float,
    softmax_scale: float | None,
    causal: bool,
    window_size: Any,
    softcap: float,
    *,
    attention_chunk: int | None = 0,
    num_splits: int = 0,
    **others: object,
) -> Scoring:
    """The keywords are those of FlashAttention 3, and of its forks in vLLM and SGLang."""
    if dropout_p != 0:
        raise ArgumentError(f"dropout_p: expected 0, since mlac has no dropout, found {dropout_p!r}")
    refuse_others(others, _UNREAD, cp_world_size=1, cp_rank=0, only_qv=False, rel_bias_presheared=False)
    left, right = _window_sides(window_size)
    chunk = 0 if attention_chunk is None else as_integer("attention_chunk", attention_chunk, 0, _MAX_REACH)
    causal = bool(causal) or right == 0
    if chunk and not 0 <= right < chunk:
        right = chunk - 1  # No key of a chunk is further, and so the tiles after it are skipped.
    return Scoring(
        None if softmax_scale is None else as_number("softmax_scale", softmax_scale),
        causal,
        left + 1 if 0 <= left < _MAX_REACH else 0,
        right if not causal and 0 <= right < _MAX_REACH else None,
        chunk,
        max(as_number("softcap", softcap), 0.0),
        max(as_integer("num_splits", num_splits, -1), 0),
    )
