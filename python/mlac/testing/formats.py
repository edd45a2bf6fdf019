"""How caches are stored, and tensor files."""

from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy

from ..formats import read_format
from . import described
from .described import Array as Array

Tensors = dict[str, Array]

BF16 = np.dtype(ml_dtypes.bfloat16)
E4M3 = np.dtype(ml_dtypes.float8_e4m3fn)
E2M1 = np.dtype(ml_dtypes.float4_e2m1fn)
E8M0 = np.dtype(ml_dtypes.float8_e8m0fnu)
E4M3_MAX = 448.0
E2M1_MAX = 6.0

MX_BLOCK = 32
"""Channels that share a scale in MXFP4."""

# A row of fp8-block: the latent in e4m3, one f32 scale for each group of it, and the rope in bf16.
_LATENT, _GROUP = 512, 128
_ROPE_START = _LATENT + 4 * (_LATENT // _GROUP)

_DTYPES: dict[str, Any] = {
    "BF16": BF16,
    "BOOL": np.bool_,
    "F16": np.float16,
    "F32": np.float32,
    "F64": np.float64,
    "F8_E4M3": E4M3,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E8M0": E8M0,
    "I32": np.int32,
    "I64": np.int64,
    "I8": np.int8,
    "U8": np.uint8,
}


def _row_major(tensors: Tensors) -> Tensors:
    return {name: np.asarray(data, order="C") for name, data in tensors.items()}


def serialize_tensors(tensors: Tensors) -> bytes:
    return safetensors.numpy.save(_row_major(tensors))


def save_tensors(path: Path, tensors: Tensors) -> None:
    safetensors.numpy.save_file(_row_major(tensors), path)


def load_tensors(path: Path) -> Tensors:
    return {
        name: np.frombuffer(entry["data"], _DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in safetensors.deserialize(path.read_bytes())  # type: ignore[no-untyped-call]
    }


def _grouped(rows: Array, size: int) -> Array:
    return rows.reshape(len(rows), rows.shape[1] // size, size)


def _reinterpret(rows: Array, dtype: Any) -> Array:
    return np.asarray(np.ascontiguousarray(rows).view(dtype))


def to_fp8(values: Array, scale: Array | float) -> Array:
    """Divides by `scale` and rounds to nearest even, saturating."""
    return np.asarray(np.clip(values / scale, -E4M3_MAX, E4M3_MAX), E4M3)


def from_fp8(stored: Array, scale: Array | float) -> Array:
    """`stored` may be typed as bytes."""
    return np.asarray(stored.view(E4M3).astype(np.float64) * scale)


def to_mxfp4(rows: Array) -> tuple[Array, Array]:
    """Packed e2m1 pairs and their e8m0 scales, by the OCP rule: a block's maximum lands in [4, 8)."""
    blocks = _grouped(rows, MX_BLOCK)
    _, exponents = np.frexp(np.abs(blocks).max(axis=2, keepdims=True))
    exponents = np.clip(exponents - 3, -127, 127)
    scaled = np.clip(np.ldexp(blocks, -exponents), -E2M1_MAX, E2M1_MAX)
    pairs = _grouped(scaled.astype(E2M1).view(np.uint8).reshape(rows.shape), 2)
    return pairs[..., 0] | pairs[..., 1] << 4, (exponents[..., 0] + 127).astype(np.uint8)


def from_mxfp4(packed: Array, scales: Array) -> Array:
    """Ignores the padding at the end of each row of `scales`."""
    codes = np.empty((len(packed), 2 * packed.shape[1]), np.uint8)
    codes[:, 0::2], codes[:, 1::2] = packed & 0xF, packed >> 4
    blocks = _grouped(codes.view(E2M1).astype(np.float64), MX_BLOCK)
    factors = scales[:, : blocks.shape[1], None].view(E8M0).astype(np.float64)
    return np.reshape(blocks * factors, codes.shape)


def to_fp8_block(rows: Array) -> Array:
    groups = _grouped(rows[:, :_LATENT], _GROUP)
    largest = np.abs(groups).max(axis=2)
    scales = np.where(largest > 0, largest / E4M3_MAX, 1).astype(np.float32)
    latent = to_fp8(groups, scales[..., None]).reshape(len(rows), _LATENT)
    parts = latent, scales, rows[:, _LATENT:].astype(BF16)
    return np.concatenate([_reinterpret(part, np.uint8) for part in parts], axis=1)


def from_fp8_block(stored: Array) -> Array:
    scales = _reinterpret(stored[:, _LATENT:_ROPE_START], np.float32)
    latent = from_fp8(_grouped(stored[:, :_LATENT], _GROUP), scales[..., None]).reshape(len(stored), _LATENT)
    return np.concatenate([latent, _reinterpret(stored[:, _ROPE_START:], BF16).astype(np.float64)], axis=1)


def encode_rows(kv_format: str, rows: Array, fp8_scale: Array | float = 1.0) -> Tensors:
    """The tensors that hold one stored row for each of `rows`: `kv`, and `kv_scale` for blocks' scales.

    `fp8_scale` is the scale of whole rows, in a format that has one. A tail follows its row.
    """
    if kv_format == "mxfp4":
        return dict(zip(("kv", "kv_scale"), to_mxfp4(rows), strict=True))
    layout = read_format(kv_format, rows.shape[1])
    pool, scales = described.encode(
        layout, np.asarray(rows / fp8_scale if layout.scaling else rows, np.float32)
    )
    return {"kv": pool, "kv_scale": scales} if scales.shape[1] else {"kv": pool}


def decode_rows(kv_format: str, cache: Tensors, slots: Array) -> Array:
    """The exact values, in float64, that `kv` and `kv_scale` hold at `slots`.

    A scale of whole rows is one number, or one for each of `slots`.
    """
    layout = read_format(kv_format, cache["kv"].shape[-1] * (2 if kv_format == "mxfp4" else 1))
    pool = described.move_tails(layout, cache["kv"], to_end=False)
    where = np.unravel_index(slots, pool.shape[:-1])
    rows = described.decode(layout, pool[where], cache["kv_scale"][where] if layout.sizes["scale"] else None)
    return rows * cache["kv_scale"].astype(np.float64).reshape(-1, 1) if layout.scaling else rows
