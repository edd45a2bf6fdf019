"""Descriptions drawn from all that `#mla.format` can say."""

import os

import numpy as np

SEEDS = range(int(os.environ.get("MLA_FORMAT_SEEDS", "6")))
BITS = {
    "f32": 32,
    "bf16": 16,
    "f16": 16,
    "f8E4M3FN": 8,
    "f8E4M3FNUZ": 8,
    "f8E8M0FNU": 8,
    "si8": 8,
    "f4E2M1FN": 4,
}
ELEMENTS = "bf16", "f16", "f8E4M3FNUZ", *("f8E4M3FN", "si8", "f4E2M1FN") * 2
SCALES = "f32", "bf16", "f16", "f8E4M3FN", "f8E8M0FNU", "f8E8M0FNU"


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def _draw_widths(rng, width):
    cuts = np.arange(32, width, 32) if width % 32 == 0 else []
    return np.diff([0, *np.sort(rng.permutation(cuts)[: pick(rng, (0, 0, 1, 1, 2, 3))]), width]).astype(int)


def _draw_fields(rng, channels, places, may_pack):
    """A segment's values, and its scales if it has any."""
    kind = pick(rng, [each for each in ELEMENTS if may_pack or BITS[each] >= 8])
    fields = [{"text": f"{channels} x {kind}", "bits": BITS[kind], "count": channels, "place": "row"}]
    if may_pack and BITS[kind] <= 8 and rng.random() < 0.75:
        block = pick(rng, [channels, *(size for size in (16, 32, 64, 128, 256) if channels % size == 0)])
        scale, place = pick(rng, SCALES), pick(rng, places)
        text = f"by {scale} per {block}" + ("" if place == "row" else f" in {place}")
        fields.append({"text": text, "bits": BITS[scale], "count": channels // block, "place": place})
    return fields


def _lay_out(rng, fields, alignment):
    """Gives each field an offset, in any order and with gaps. Returns the size of their place."""
    end = 0
    for field in rng.permutation(fields):
        step = max(alignment, field["bits"] // 8)
        field["at"] = end + -end % step + step * pick(rng, (0, 0, 0, 1))
        end = field["at"] + field["count"] * field["bits"] // 8
    step = max([alignment, *(field["bits"] // 8 for field in fields)])
    return end + -end % step + step * pick(rng, (0, 0, 1))


def draw_format(rng, width, scalings=("tensor",), tails=False):
    """`scalings` are the ways to share a scale of whole rows that the cache allows."""
    scaling = pick(rng, [*scalings, *[""] * (1 + len(scalings))])
    places = ["row", *["tail"] * tails, *["scale"] * (not scaling)]
    segments = [_draw_fields(rng, channels, places, width % 32 == 0) for channels in _draw_widths(rng, width)]
    sizes = {}
    for place in places:
        if fields := [field for segment in segments for field in segment if field["place"] == place]:
            sizes[place] = _lay_out(rng, fields, pick(rng, (16, 16, 16, 4, 1) if place == "row" else (1, 4)))
    if "tail" in sizes:  # Each page must start aligned.
        sizes["row"] += -sizes["row"] % 16
    items = [" ".join(f"{field['text']} at {field['at']}" for field in segment) for segment in segments]
    items += [f"{place} {size}" for place, size in sizes.items() if place != "scale"]
    return ", ".join(items + [f"scale per {scaling}"] * bool(scaling))
