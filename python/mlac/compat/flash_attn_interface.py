"""The module `flash_attn_interface`, which is FlashAttention 3.

These are the functions of `flash_attn` with another order of arguments, and `lse` as their last result.
"""

from collections.abc import Callable
from typing import Any

from .._tracing import name_wrapper
from . import flash_attn
from .flash_attn import get_scheduler_metadata as get_scheduler_metadata

_SCORING = "q_descale k_descale v_descale window_size attention_chunk softcap"
_TUNING = "num_splits pack_gqa deterministic sm_margin return_attn_probs"


def _reordered(function: Callable[..., Any], parameters: str) -> Callable[..., Any]:
    names = parameters.split()

    def call(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > len(names):
            raise TypeError(f"expected at most {len(names)} arguments ({parameters}), found {len(arguments)}")
        result = function(**dict(zip(names, arguments, strict=False)), **keywords)
        return result[:2] if isinstance(result, tuple) else result

    call.__name__ = call.__qualname__ = function.__name__
    call.__doc__ = f"`flash_attn.{function.__name__}` with the arguments {', '.join(names)}."
    name_wrapper(call, function.__name__)
    return call


flash_attn_func = _reordered(
    flash_attn.flash_attn_func, f"q k v softmax_scale causal qv {_SCORING} {_TUNING}"
)
flash_attn_qkvpacked_func = _reordered(
    flash_attn.flash_attn_qkvpacked_func,
    f"qkv softmax_scale causal {_SCORING} deterministic num_heads_q sm_margin return_attn_probs",
)
flash_attn_varlen_func = _reordered(
    flash_attn.flash_attn_varlen_func,
    "q k v cu_seqlens_q cu_seqlens_k max_seqlen_q max_seqlen_k seqused_q seqused_k softmax_scale causal qv "
    f"{_SCORING} {_TUNING}",
)
flash_attn_with_kvcache = _reordered(
    flash_attn.flash_attn_with_kvcache,
    "q k_cache v_cache k v qv rotary_cos rotary_sin cache_seqlens cache_batch_idx cache_leftpad page_table "
    "cu_seqlens_q cu_seqlens_k_new max_seqlen_q rotary_seqlens q_descale k_descale v_descale softmax_scale "
    "causal window_size attention_chunk softcap rotary_interleaved scheduler_metadata num_splits pack_gqa "
    "sm_margin return_softmax_lse",
)
