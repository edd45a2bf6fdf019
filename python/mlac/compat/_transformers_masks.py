"""The masks of transformers as ranges of keys, so that the kernels skip what is hidden."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling
from transformers import masking_utils


class Pattern(NamedTuple):
    """The keywords of `mlac.attention` that hide keys by their position."""

    causal: bool = False
    window: int = 0
    window_right: int | None = None
    chunk: int = 0


class Spans(NamedTuple):
    """In place of a mask: sequence b sees, by `pattern`, its keys between the two ends `bounds[b]`."""

    pattern: Pattern
    bounds: Tensor
    offsets: dict[int, tuple[Tensor, Tensor]]
    """What the first layer of a forward pass has worked out for the others."""

    @property
    def ndim(self) -> int:
        """transformers asks, to tell a finished mask from one of padding."""
        return 4


def make_spans(pattern: Pattern, batch: int, start: Tensor | int, end: Tensor | int, device: Any) -> Spans:
    bounds = torch.zeros(batch, 2, dtype=torch.int32, device=device)
    bounds[:, 0] += start
    bounds[:, 1] += end
    return Spans(pattern, bounds, {})


def _find_pattern(
    function: Callable[..., object], local_size: int | None, options: dict[str, Any]
) -> Pattern | None:
    """None for any other mask. transformers allows a skip only if the model has added nothing to a mask."""
    if function is masking_utils.causal_mask_function:
        return Pattern(causal=True)
    if function is masking_utils.bidirectional_mask_function:
        return Pattern()
    if local_size is None:
        return None
    if options.get("allow_is_bidirectional_skip"):
        return Pattern(window=local_size + 1, window_right=local_size)
    config = options.get("config")
    is_window = getattr(config, "sliding_window", None) == local_size
    is_chunk = getattr(config, "attention_chunk_size", None) == local_size
    if not options.get("allow_is_causal_skip") or is_window == is_chunk:
        return None
    return Pattern(causal=True, window=local_size) if is_window else Pattern(causal=True, chunk=local_size)


def _can_read(tensor: Tensor) -> bool:
    return not is_compiling() and not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())


def _find_run(real: Tensor) -> tuple[Tensor, Tensor] | None:
    """Where each row's true entries start and end, unless a row has a gap between them. Waits for the GPU."""
    start, count = real.byte().argmax(1), real.sum(1)
    columns = torch.arange(real.shape[1], device=real.device)
    end = start + count
    has_gap = (real & (columns >= end[:, None])).any()
    return None if has_gap else (start, end)


def _find_spans(
    pattern: Pattern, batch: int, keys: int, end: Tensor | int, padding: Tensor | None, device: Any
) -> Spans | None:
    """`end` is the number of keys up to the last query's own."""
    is_positional = pattern != Pattern()
    if (
        is_positional
        and not isinstance(end, Tensor)
        and not (0 < end <= keys if pattern.causal else end == keys)
    ):
        return None
    if padding is None:
        return make_spans(pattern, batch, 0, end if pattern.causal else keys, device)
    if (is_positional and not pattern.causal) or not _can_read(padding) or not (run := _find_run(padding)):
        return None
    if not pattern.causal:
        return make_spans(pattern, batch, *run, device)
    # Padding on the right is hidden from every real token by causality.
    return make_spans(pattern, batch, run[0].clamp(max=end), end, device)


def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: Tensor | int = 0,
    kv_offset: int = 0,
    mask_function: Callable[..., object] = masking_utils.causal_mask_function,
    attention_mask: Tensor | Spans | None = None,
    local_size: int | None = None,
    **options: Any,
) -> Spans | Tensor:
    """Spans where they say the same, and else the boolean mask that SDPA would get."""
    if isinstance(attention_mask, Spans):  # `generate` has made it beforehand.
        return attention_mask
    pattern = _find_pattern(mask_function, local_size, options)
    # Chunks count from a sequence's first key, which a cache may have dropped.
    if pattern is not None and not (pattern.chunk and kv_offset):
        padding = masking_utils.prepare_padding_mask(attention_mask, kv_length, kv_offset)
        padding = None if padding is None else padding[:, kv_offset : kv_offset + kv_length]
        end = q_offset + (q_length - kv_offset)
        if spans := _find_spans(pattern, batch_size, kv_length, end, padding, options.get("device")):
            return spans
    options |= {"allow_is_causal_skip": False, "allow_is_bidirectional_skip": False}
    sizes = batch_size, q_length, kv_length, q_offset, kv_offset
    mask: Tensor = masking_utils.sdpa_mask(*sizes, mask_function, attention_mask, **options)
    return mask
