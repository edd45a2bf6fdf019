"""`attn_implementation="mlac"` for the models of transformers."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from transformers import AttentionInterface, AttentionMaskInterface

from .._native import ArgumentError
from .._precompile import precompile as _precompile
from .._shapes import refusal, wide_format_of
from .._tracing import as_scalar
from ..engines.models import Serving, kernels_of
from ..engines.refusals import explain_version, refuse_options
from ._gradients import without_gradient
from ._transformers_calls import attend_continuously, attend_eagerly, attend_traced, index_sequences, pitch_of
from ._transformers_masks import Pattern, Spans, make_mask, make_spans

NAME = "mlac"

_UNSUPPORTED = frozenset({"position_bias", "indices", "block_indices"})
"""Of the keywords that models pass, those that change the result."""


def register() -> None:
    """Adds the implementations "mlac" and, for continuous batching, "paged|mlac"."""
    if problem := explain_version("transformers"):
        raise ImportError(problem)
    AttentionInterface.register(NAME, attend)
    AttentionInterface.register(f"paged|{NAME}", attend_paged)
    AttentionMaskInterface.register(NAME, make_mask)


def precompile(model: Any, *, progress: bool = True) -> None:
    """Loads every kernel that generating with `model` can need, on the model's device."""
    serving = Serving("transformers", dtype=model.dtype)
    _precompile(kernels_of(model.config, serving), model.device, progress=progress)


def _refuse(query: Tensor, dropout: float, options: dict[str, Any]) -> None:
    wide_format_of("query", query)
    if dropout:
        raise ArgumentError(f"dropout: expected 0, as after model.eval(), found {dropout}")
    if not _UNSUPPORTED.isdisjoint(options):
        refuse_options(NAME, {name: options.get(name) for name in _UNSUPPORTED})


def _mask_rows(mask: Tensor, batch: int, queries: int, keys: int) -> Tensor:
    if mask.dtype is not torch.bool:
        raise refusal("attention_mask", "dtype torch.bool, since mlac adds no mask to the scores", mask.dtype)
    if mask.ndim != 4 or mask.shape[0] not in (1, batch) or mask.shape[1] != 1 or mask.shape[3] < keys:
        raise refusal("attention_mask", f"shape [{batch}, 1, {queries}, {keys}]", list(mask.shape))
    return mask[:, 0].expand(batch, queries, -1).flatten(0, 1).contiguous()


def _pattern_of(module: Any, options: dict[str, Any]) -> Pattern:
    """For a model that builds no mask."""
    causal = options.get("is_causal")
    causal = bool(getattr(module, "is_causal", True) if causal is None else causal)
    window = options.get("sliding_window") or 0
    return Pattern(causal, window, window - 1 if window and not causal else None)


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Spans | Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """From [batch, heads, tokens, channels] to [batch, tokens, heads, channels]. There are no weights."""
    _refuse(query, dropout, options)
    batch, _, length, channels = query.shape
    if not (pitch := pitch_of(key, value)):
        key, value = key.contiguous(), value.contiguous()
        pitch = pitch_of(key, value)
    if isinstance(attention_mask, Spans):
        spans, rows = attention_mask, None
    else:
        rows = None if attention_mask is None else _mask_rows(attention_mask, batch, length, key.shape[2])
        pattern = _pattern_of(module, options) if rows is None else Pattern()
        spans = make_spans(pattern, batch, 0, key.shape[2], query.device)
    scale = channels**-0.5 if scaling is None else scaling
    rest = rows, s_aux, pitch, *spans.pattern, softcap or 0.0
    if is_compiling():
        offsets = index_sequences(spans.bounds, pitch, length)
        return attend_traced(query, key, value, as_scalar("scaling", scale, query), *offsets, *rest), None
    if pitch not in spans.offsets:
        spans.offsets[pitch] = index_sequences(spans.bounds, pitch, length)
    qo_indptr, kv_indptr = spans.offsets[pitch]
    (out,) = attend_eagerly(query, key, value, scale, qo_indptr, kv_indptr, *rest)
    return without_gradient(out, query, key, value) if torch.is_grad_enabled() else out, None


def attend_paged(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, **options: Any
) -> tuple[Tensor, None]:
    """For continuous batching, which lays the tokens of all requests end to end in a batch of one."""
    _refuse(query, options.get("dropout", 0.0), options)
    if (cache := options.get("cache")) is None:
        raise ArgumentError(f'cache: "paged|{NAME}" serves only continuous batching; use "{NAME}" elsewhere')
    index = module.layer_idx
    group, place = cache.layer_index_to_group_indices[index]
    window = cache.sliding_windows[index]  # 1 stands for none.
    keys, reads = options["cu_seq_lens_k"], options["read_index"]
    if isinstance(keys, dict):
        keys = keys["full_attention" if window == 1 else "sliding_attention"]
    # A window's pages are a ring, whose old keys the new ones overwrite. Any other cache is read in place.
    slots = reads[group] if window == 1 and reads[group].numel() else None
    k, v = cache.update(
        key, value, index, reads if slots is None else [slots[:0]] * len(reads), options["write_index"]
    )
    if slots is not None:
        k, v = cache.key_cache[place], cache.value_cache[place]
    lists = options["cu_seq_lens_q"], keys, slots
    scale = query.shape[-1] ** -0.5 if options.get("scaling") is None else options["scaling"]
    scoring = scale, 0 if window == 1 else window, options.get("softcap") or 0.0
    out = attend_continuously(
        query[0].transpose(0, 1), k, v, *lists, options.get("s_aux"), options["max_seqlen_q"], *scoring
    )
    return out[None], None
