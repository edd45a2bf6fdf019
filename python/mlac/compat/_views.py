"""Batches of sequences as the tensors that `mlac.attention` takes, without a copy where there is a way."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn.functional import pad

from .._flags import RANGES
from .._replay import forbid_replay
from .._shapes import refusal, shape_of
from .._tracing import is_eager
from .._values import INT32_MAX

_HEAD_SIZES = RANGES["head_dim"]
_LEAST_HEAD, _MOST_HEAD, _HEAD_STEP = _HEAD_SIZES[0], _HEAD_SIZES[-1], _HEAD_SIZES.step


class Slots(NamedTuple):
    """Pools [slots, KV heads, channels] in which sequence b starts at slot b * `pitch`."""

    k: Tensor
    v: Tensor
    pitch: int


def check_axes(name: str, tensor: object, axes: str) -> torch.Size:
    """`axes` names them, with commas between."""
    if len(shape := shape_of(name, tensor, 0)) != axes.count(",") + 1:
        raise refusal(name, f"shape [{axes}]", list(shape))
    return shape


def check_list(name: str, tensor: Tensor | None, like: Tensor, length: int | None = None) -> Tensor:
    """Returns it with a stride of 1."""
    if tensor is None:
        raise refusal(name, "a tensor", None)
    shape = check_axes(name, tensor, "entries")
    if tensor.dtype != torch.int32 or tensor.device != like.device:
        raise refusal(name, f"torch.int32 on {like.device}", f"{tensor.dtype} on {tensor.device}")
    if shape[0] < 1 if length is None else shape[0] != length:
        raise refusal(name, "at least 1 entry" if length is None else f"{length} entries", shape[0])
    return tensor.contiguous()


def check_entries(name: str, entries: Tensor, limit: Tensor | int, meaning: str) -> None:
    """As with our own functions, a GPU takes the contents of a tensor on trust."""
    if entries.is_cpu and is_eager(entries):
        forbid_replay()
        if (wrong := (entries < 0) | (entries > limit)).any():
            raise refusal(name, f"values from 0 to {meaning}", int(entries[wrong][0]))


def view_as_tokens(name: str, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A result [B, S, ...] of the caller's as [B * S, ...], for a kernel to fill."""
    if (found := shape_of(name, tensor, 0)) != shape:
        raise refusal(name, f"shape {list(shape)}", list(found))
    if shape[0] > 1 and shape[1] > 1 and tensor.stride(0) != shape[1] * tensor.stride(1):
        raise refusal(name, "evenly spaced tokens", f"strides {list(tensor.stride())}")
    return tensor.flatten(0, 1)


def conform(tensor: Tensor) -> Tensor:
    """The tensor, or else a copy whose heads are aligned and padded with zeros to a size that we have."""
    size = tensor.shape[-1]
    if 0 < size < _MOST_HEAD and (size < _LEAST_HEAD or size % _HEAD_STEP):
        padding = _LEAST_HEAD - size if size < _LEAST_HEAD else -size % _HEAD_STEP
        return pad(tensor, (0, padding)).contiguous()
    strides = tensor.stride()
    aligned = strides[-1] == 1 and all(
        count == 1 or stride % _HEAD_STEP == 0
        for count, stride in zip(tensor.shape[:-1], strides[:-1], strict=True)
    )
    if aligned and (is_compiling() or tensor.storage_offset() % _HEAD_STEP == 0):
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def _pitch_of(tensor: Tensor) -> int:
    """The tokens from one sequence to the next, or 0 if that is no whole number."""
    outer, inner = tensor.stride()[:2]
    return outer // inner if inner > 0 and outer % inner == 0 else 0


def view_as_slots(k: Tensor, v: Tensor) -> Slots | None:
    """For tensors [sequences, tokens, KV heads, channels]. Slots between sequences belong to no request."""
    count, length = k.shape[:2]
    if count <= 1 or length <= 1 or _pitch_of(k) == _pitch_of(v) == length:
        return Slots(k.flatten(0, 1), v.flatten(0, 1), length)
    # A compiler may give a tensor other strides than the ones that were traced.
    pitch = _pitch_of(k)
    if is_compiling() or pitch != _pitch_of(v) or pitch < length or count * pitch > INT32_MAX:
        return None
    k, v = (x.as_strided(((count - 1) * pitch + length, *x.shape[2:]), x.stride()[1:]) for x in (k, v))
    return Slots(k, v, pitch)


def copy_as_slots(k: Tensor, v: Tensor) -> Slots:
    """Copies only a tensor that needs it."""
    return Slots(k.flatten(0, 1), v.flatten(0, 1), k.shape[1])
