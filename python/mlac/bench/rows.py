"""Random rows of any format, and the values that they stand for, on any device."""

import torch
from torch import Tensor

from ..formats import DTYPE_NAMES, Field, Format, Segment

STEP = 0.0573
"""The usual scale of an 8-bit value. It is no power of two, so that dropping or rounding it shows."""

_TYPES: dict[str, torch.dtype] = {kind: getattr(torch, name) for kind, name in DTYPE_NAMES.items()}
_E2M1 = (0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6)
_E8M0_BIAS = 127


def pool_dtype(layout: Format) -> torch.dtype:
    return _TYPES[layout.pool_type]


def gaussian(shape: tuple[int, ...], dtype: torch.dtype, step: float = STEP) -> Tensor:
    """Of unit variance, once an 8-bit type is multiplied by `step`."""
    if dtype.itemsize > 1:
        return torch.randn(shape, dtype=dtype)
    values = torch.randn(shape, dtype=torch.bfloat16).div_(step)
    return (values.round_().clamp_(-128, 127) if dtype is torch.int8 else values).to(dtype)


def _draw_field(slots: tuple[int, ...], field: Field, segment: Segment, is_scaled: bool) -> Tensor:
    shape, is_fp4 = (*slots, field.size), segment.values.type == "f4E2M1FN"
    if field.type == "f4E2M1FN":
        return torch.randint(0, 256, (*slots, field.size // 2), dtype=torch.uint8)
    if field.type == "f8E8M0FNU":  # Uniform codes of fp4 then have about unit variance.
        return torch.randint(*((124, 127) if is_fp4 else (122, 125)), shape, dtype=torch.uint8)
    if field is segment.scales:
        return ((0.5 + torch.rand(shape)) * (0.3 if is_fp4 else STEP)).to(_TYPES[field.type])
    return gaussian(shape, _TYPES[field.type], STEP if is_scaled else 1)


def _split_pages(layout: Format, pool: Tensor) -> dict[str, Tensor]:
    """Views of the rows and of the tails of a pool of bytes."""
    row, tail = layout.sizes["row"], layout.sizes["tail"]
    if not tail:
        return {"row": pool}
    rows, tails = pool.flatten(1).split([pool.shape[1] * row, pool.shape[1] * tail], 1)
    return {"row": rows.unflatten(1, (-1, row)), "tail": tails.unflatten(1, (-1, tail))}


def draw_rows(layout: Format, slots: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """The bytes of a pool, and those of its rows of scales."""
    pool = torch.zeros(*slots, layout.sizes["row"] + layout.sizes["tail"], dtype=torch.uint8)
    places = _split_pages(layout, pool) | {"scale": pool.new_zeros(*slots, layout.sizes["scale"])}
    for segment in layout.segments:
        for field in filter(None, segment):
            numbers = _draw_field(slots, field, segment, bool(segment.scales or layout.scaling))
            places[field.place][..., field.offset : field.end] = numbers.view(torch.uint8)
    return pool, places["scale"]


def read_rows(
    layout: Format, pool: Tensor, scales: Tensor | None, where: tuple[Tensor | slice, ...]
) -> Tensor:
    """The values in float64 at `where`, without the scales of whole rows."""
    places = {name: part[where] for name, part in _split_pages(layout, pool.view(torch.uint8)).items()}
    if scales is not None and layout.sizes["scale"]:
        places["scale"] = scales[where]

    def read(field: Field) -> Tensor:
        stored = places[field.place][..., field.offset : field.end].contiguous()
        if field.type == "f4E2M1FN":
            codes = torch.stack([stored & 0xF, stored >> 4], dim=-1).flatten(-2)
            return stored.new_tensor(_E2M1, dtype=torch.float64)[codes.int()]
        if field.type == "f8E8M0FNU":
            return (stored.double() - _E8M0_BIAS).exp2()
        return stored.view(_TYPES[field.type]).double()

    parts = [
        read(values) * read(factors).repeat_interleave(values.size // factors.size, -1)
        if factors
        else read(values)
        for values, factors in layout.segments
    ]
    return torch.cat(parts, -1)
