"""How a cache stores a token: the text of an `#mla.format`, read as far as shapes need it.

The compiler decides which descriptions are valid.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ._flags import FORMATS

_BITS = {
    "f32": 32, "bf16": 16, "f16": 16, "f8E4M3FN": 8, "f8E4M3FNUZ": 8, "f8E8M0FNU": 8, "si8": 8, "f4E2M1FN": 4,
}  # fmt: skip
DTYPE_NAMES = {
    "f32": "float32", "bf16": "bfloat16", "f16": "float16", "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz", "f8E8M0FNU": "float8_e8m0fnu", "si8": "int8", "i8": "uint8",
}  # fmt: skip
"""What PyTorch and NumPy call the types of whole bytes."""
BYTE_NAMES = {"f8E4M3FN": "fp8", "f8E4M3FNUZ": "fp8-fnuz", "si8": "int8"}
"""What the flags call the types of 8-bit values."""

_TYPE, _COUNT = "|".join(_BITS), "[1-9][0-9]{0,8}"
_SEGMENT = re.compile(
    rf"({_COUNT}) x ({_TYPE})(?: at (0|{_COUNT}))?"
    rf"(?: by ({_TYPE}) per ({_COUNT})(?: in (tail|scale))?(?: at (0|{_COUNT}))?)?"
)
_SIZE = re.compile(rf"(row|tail) ({_COUNT})")
_SCALING = re.compile(rf"scale per (tensor|head|{_COUNT} tokens)")


class Field(NamedTuple):
    """`size` numbers of one type, from byte `offset` of a token's row, tail or row of scales on."""

    type: str
    size: int
    place: str
    offset: int

    @property
    def end(self) -> int:
        return self.offset + self.size * _BITS[self.type] // 8


class Segment(NamedTuple):
    values: Field
    scales: Field | None


@dataclass(frozen=True)
class Format:
    segments: tuple[Segment, ...]
    sizes: dict[str, int]
    """The bytes that a token has in each place: "row", "tail" and "scale"."""
    scaling: str
    """What shares a scale of whole rows: "tensor", "head", a number of tokens, or "" if there is none."""

    @property
    def width(self) -> int:
        return sum(segment.values.size for segment in self.segments)

    @property
    def has_scale(self) -> bool:
        """Whether a tensor of scales goes with the pool."""
        return bool(self.scaling or self.sizes["scale"])

    @property
    def pool_type(self) -> str:
        """That of the values if they are all of a row, and else "i8" for bytes."""
        values, scales = self.segments[0]
        typed = not scales and _BITS[values.type] >= 8 and values.end - values.offset == self.sizes["row"]
        return values.type if typed else "i8"

    @property
    def pool_row(self) -> int:
        """The size of a pool's last axis."""
        return 8 * (self.sizes["row"] + self.sizes["tail"]) // _BITS.get(self.pool_type, 8)


@cache
def read_format(text: str, width: int = 0) -> Format:
    """A description, or a name. Some names stand for any `width`."""
    segments, ends, given, scaling = [], dict.fromkeys(("row", "tail", "scale"), 0), {}, ""

    def place_field(kind: str, size: int, place: str, at: str | None) -> Field:
        field = Field(kind, size, place, ends[place] if at is None else int(at))
        ends[place] = max(ends[place], field.end)
        return field

    for part in (FORMATS[text].format(width) if text in FORMATS else text).split(","):
        item = " ".join(part.split())
        if found := _SEGMENT.fullmatch(item):
            size, kind, at, scale_kind, block, place, scale_at = found.groups()
            values, scales = place_field(kind, int(size), "row", at), None
            if block:
                scales = place_field(scale_kind, values.size // int(block), place or "row", scale_at)
            segments.append(Segment(values, scales))
        elif segments and (found := _SIZE.fullmatch(item)):
            given[found[1]] = int(found[2])
        elif segments and (found := _SCALING.fullmatch(item)):
            scaling = found[1].removesuffix(" tokens")
        else:
            expected = f"one of {', '.join(FORMATS)}, or a description such as '512 x si8 by f16 per 64'"
            raise ValueError(f"expected {expected}, found {item!r}")
    return Format(tuple(segments), ends | given, scaling)
