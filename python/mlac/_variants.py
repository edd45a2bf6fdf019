"""The flags that fit a kernel to tensors as they are, so that none is converted or copied."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

_INDEX_TYPES = {torch.int64: "i64"}
_FLOAT_TYPES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float64: "f64"}
_INDICES = (
    "qo_indptr", "kv_indptr", "kv_indices", "kv_last_page_len", "block_table", "kv_len", "indices",
    "slot_mapping", "extra_indices", "extra_kv_len", "cp_kv_len", "cp_rank",
)  # fmt: skip
_SCALES = "q_scale", "k_scale", "v_scale", "kv_scale", "extra_kv_scale"
_FLOATS = *_SCALES, "sm_scale", "out_scale", "sinks", "alibi_slopes"
_OTHER_TYPES = dict.fromkeys(_INDICES, _INDEX_TYPES) | dict.fromkeys(_FLOATS, _FLOAT_TYPES)
_READ_BY_ELEMENT = *_INDICES, *_SCALES, "sinks", "alibi_slopes", "mask"
_TABLES = *_SCALES, "block_table", "indices", "extra_indices", "alibi_slopes", "mask"


class Variant(NamedTuple):
    """What a call's `score_mod`, `mask_mod` and `block_mask` add to its kernel."""

    flags: Mapping[str, Any] = {}
    tensors: Mapping[str, Tensor] = {}


PLAIN = Variant()


def is_dense(tensor: Tensor, first_axis: int) -> bool:
    """Whether the axes from `first_axis` on are contiguous."""
    expected = 1
    for size, stride in zip(tensor.shape[first_axis:][::-1], tensor.stride()[::-1], strict=False):
        if size > 1 and stride != expected:
            return tensor.numel() == 0
        expected *= size
    return True


def variant_of(tensors: Mapping[str, Tensor | None], rows_are_dense: bool = True) -> dict[str, Any]:
    """`types` and `strided`. A tensor that no kernel takes is left for the launch to refuse."""
    types, strided = [], not rows_are_dense
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            continue
        if other := _OTHER_TYPES.get(name, {}).get(tensor.dtype):
            types.append(f"{name}:{other}")
        if name in _READ_BY_ELEMENT and not is_dense(tensor, -1 if name in _TABLES else 0):
            strided = True
    return {"types": ",".join(types), "strided": strided}
