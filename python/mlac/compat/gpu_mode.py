"""A submission for GPU MODE's mixed-mla task."""

from typing import Any

from torch import Tensor

from .._decode import decode
from .._native import ArgumentError

Task = tuple[Tensor, dict[str, Any], Tensor, Tensor, dict[str, Any]]


def _cache_and_scale(caches: dict[str, Any], kv_format: str) -> tuple[Tensor, Tensor | None]:
    if kv_format not in caches:
        raise ArgumentError(f"kv_format: expected one of {list(caches)}, found {kv_format!r}")
    entry = caches[kv_format]
    if kv_format == "bf16":
        return entry, None
    if not isinstance(entry, (tuple, list)) or len(entry) != 2:
        found = type(entry).__name__
        raise ArgumentError(f"kv_data[{kv_format!r}]: expected a cache and its scale, found {found}")
    return entry[0], entry[1]


def custom_kernel(data: Task, kv_format: str = "fp8", precision: str = "accurate") -> Tensor:
    """Attends to one of the task's caches: "bf16", "mxfp4", or "fp8", which its reference reads."""
    q, caches, qo_indptr, kv_indptr, config = data
    for key in "sm_scale", "q_seq_len":
        if key not in config:
            raise ArgumentError(f"config: expected an entry {key!r}, found {list(config)}")
    kv, kv_scale = _cache_and_scale(caches, kv_format)
    if kv_format == "mxfp4" and isinstance(kv_scale, Tensor) and kv_scale.ndim:
        kv_scale = kv_scale[: len(kv)]  # AITER's quantizer pads the rows to a multiple of 256.
    out, _ = decode(
        q,
        kv,
        config["sm_scale"],
        kv_scale=kv_scale,
        qo_indptr=qo_indptr,
        max_q_len=config["q_seq_len"],
        kv_indptr=kv_indptr,
        precision=precision,
    )
    return out
