"""The bytes of any format, from its description: what `mla.quantize` stores, and what that stands for."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ..formats import DTYPE_NAMES, Field, Format, Segment

Array = NDArray[Any]

DTYPES: dict[str, Any] = {kind: np.dtype(name).type for kind, name in DTYPE_NAMES.items()}
DTYPES["f4E2M1FN"] = ml_dtypes.float4_e2m1fn
_finfo: Any = ml_dtypes.finfo


def largest_of(kind: str) -> float:
    return 127.0 if kind == "si8" else float(_finfo(DTYPES[kind]).max)


def saturate(values: Array, kind: str) -> Array:
    """Rounds to nearest even, within the range of a narrow type."""
    if kind in ("si8", "f4E2M1FN"):
        values = np.where(np.isnan(values), 0, values)
    if kind == "si8":
        return np.asarray(np.rint(np.clip(values, -128, 127)), np.int8)
    limit = np.inf if kind in ("bf16", "f16") else largest_of(kind)
    return np.asarray(np.clip(values, -limit, limit), DTYPES[kind])


def float_scales(amax: Array, kind: str) -> Array:
    scales = amax.astype(np.float32) / np.float32(largest_of(kind))
    return np.asarray(np.where(amax > 0, scales, np.float32(1)))


def _choose_scales(kind: str, scale_kind: str, blocks: Array) -> Array:
    finite = np.isfinite(blocks)
    amax = np.where(finite, np.abs(blocks), 0).max(-1)
    if scale_kind == "f8E8M0FNU":
        ratio = amax.astype(np.float64) / (3.5 if kind == "f4E2M1FN" else largest_of(kind))
        exponents = (np.floor if kind == "f4E2M1FN" else np.ceil)(np.log2(np.maximum(ratio, 2.0**-127)))
        scales = np.exp2(exponents)
    else:
        scales = float_scales(amax, kind)
        if scale_kind != "f32":
            limits = _finfo(DTYPES[scale_kind])
            scales = np.clip(scales, float(limits.smallest_normal), float(limits.max))
    if scale_kind == "f8E8M0FNU" or not kind.startswith("f8"):
        scales = np.where(finite.all(-1), scales, np.nan)
    return np.asarray(scales, DTYPES[scale_kind])


def _columns(described: Format, field: Field) -> slice:
    """Of a token's row, tail and row of scales, end to end."""
    row, tail = described.sizes["row"], described.sizes["tail"]
    start = {"row": 0, "tail": row, "scale": row + tail}[field.place]
    return slice(start + field.offset, start + field.end)


def _encode_segment(segment: Segment, values: Array) -> list[tuple[Field, Array]]:
    if not segment.scales:
        return [(segment.values, saturate(values, segment.values.type))]
    blocks = values.reshape(len(values), segment.scales.size, segment.values.size // segment.scales.size)
    scales = _choose_scales(segment.values.type, segment.scales.type, blocks)
    divisors = scales.astype(np.float32)[..., None]
    scaled = np.where(np.isnan(divisors), np.float32(0), blocks / divisors).reshape(values.shape)
    return [(segment.values, saturate(scaled, segment.values.type)), (segment.scales, scales)]


def encode(described: Format, rows: Array) -> tuple[Array, Array]:
    """For f32 `rows` that are divided by their own scale: each row with its tail, and each row of scales."""
    stored, first = np.zeros((len(rows), sum(described.sizes.values())), np.uint8), 0
    for segment in described.segments:
        with np.errstate(invalid="ignore", over="ignore"):
            fields = _encode_segment(segment, rows[:, first : first + segment.values.size])
        for field, numbers in fields:
            codes = np.ascontiguousarray(numbers).view(np.uint8)
            packed = codes[:, ::2] | codes[:, 1::2] << 4 if field.type == "f4E2M1FN" else codes
            stored[:, _columns(described, field)] = packed
        first += segment.values.size
    pool, scales = np.split(stored, [stored.shape[1] - described.sizes["scale"]], 1)
    return np.ascontiguousarray(pool).view(DTYPES[described.pool_type]), scales


def decode(described: Format, pool: Array, scales: Array | None) -> Array:
    """The inverse of `encode`, in float64."""
    if described.pool_type in ("bf16", "f16"):
        return pool.astype(np.float64)
    stored = np.ascontiguousarray(pool).view(np.uint8)
    if described.sizes["scale"] and scales is not None:
        stored = np.hstack([stored, scales.view(np.uint8)])

    def read(field: Field) -> Array:
        codes = np.ascontiguousarray(stored[:, _columns(described, field)])
        if field.type == "f4E2M1FN":
            codes = np.stack([codes & 15, codes >> 4], -1).reshape(len(codes), field.size)
        return np.asarray(codes.view(DTYPES[field.type]), np.float64)

    return np.hstack(
        [
            read(values) * (read(factors).repeat(values.size // factors.size, 1) if factors else 1)
            for values, factors in described.segments
        ]
    )


def move_tails(described: Format, pool: Array, *, to_end: bool) -> Array:
    """Between [pages, page size, row] in which each tail follows its row, and the pool as it is stored."""
    row, tail = described.sizes["row"], described.sizes["tail"]
    if not tail:
        return pool
    order = np.arange(pool.shape[1] * (row + tail)).reshape(-1, row + tail)
    order = np.concatenate([order[:, :row], order[:, row:]], axis=None)
    pages = pool.reshape(len(pool), order.size)
    return np.asarray(pages[:, order if to_end else np.argsort(order)].reshape(pool.shape))
