"""The kernels that a table tells apart, and the schedules to try for each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from ..formats import read_format
from ..testing import Kernel

Match = dict[str, str | int | bool]
Choices = Mapping[str, Sequence[int]]

_ALL_WAVES = 32
_SHARED_MMA = 64
"""The rows of the instruction that reads shared memory."""

CHOICES: dict[str, Choices] = {
    "gfx942": {
        "tile": (32, 64, 128),
        "waves": (4,),
        "row_waves": (1, 2, 4),
        "k_waves": (1, 2),
        "mma": (16,),
        "piece": (256, 512),
    },
    "gfx950": {
        "tile": (32, 64, 128, 256),
        "waves": (4, 8),
        "row_waves": (1, 2, 4),
        "k_waves": (1,),
        "depth": (2, 3, 4),
        "mma": (16, 32),
        "occupancy": (1,),
        "launches": (2,),
    },
    "sm_90a": {
        "tile": (32, 64, 128, 256),
        "waves": (4, 8),
        "row_waves": (1, 2, 4),
        "k_waves": (1, 2, 4),
        "depth": (2, 3, 4),
        "mma": (16, 64),
        "occupancy": (1, 2),
        "launches": (2,),
        "lead_waves": (4, _ALL_WAVES),
    },
}
"""The values that a sweep tries, for each target."""

UNSWEPT = (
    "phases",
    "ahead",
    "mergers",
    "roles",
    "copy",
    "overlap",
    "piece",
    "speculate",
    "turn",
    "swap",
    "publish",
)
"""Further choices, which keep their built-in values unless they are varied."""

_ROWS = (16, 32, 64)
_WIDE_FORMATS = ("bf16", "fp16")


def rows_of(kernel: Kernel) -> int:
    """The rows that the compiler gives a workgroup."""
    return next((rows for rows in _ROWS if rows >= kernel.heads * kernel.max_q_len), _ROWS[-1])


def _kind_of(kernel: Kernel) -> str:
    """The named format that is most like the kernel's."""
    described = read_format(*kernel.format_of("kv"))
    first = described.segments[0]
    bits = 8 * sum(values.end - values.offset for values, _ in described.segments) / described.width
    if bits > 9:
        return "fp16" if first.values.type == "f16" else "bf16"
    if bits == 4:
        return "mxfp4"
    return "fp8_block" if first.scales or len(described.segments) > 1 else "fp8"


def match_of(kernel: Kernel, target: str) -> Match:
    """What a table's entry for `kernel` matches. Precision does not change the 16-bit kernels."""
    match: Match = {"target": target, "format": _kind_of(kernel)}
    if kernel.kv_format not in _WIDE_FORMATS:
        match["precision"] = kernel.precision
    return match | {"rows": rows_of(kernel), "gathered": kernel.layout != "ragged"}


def all_kernels(target: str) -> Iterator[Kernel]:
    """One kernel for each entry that a table can have."""
    formats = [(wide, "accurate") for wide in _WIDE_FORMATS]
    formats += product(
        ("fp8-fnuz" if target == "gfx942" else "fp8", "fp8-block", "mxfp4"), ("accurate", "fast")
    )
    if target == "gfx950":
        formats.append(("mxfp4", "fp4"))
    for (kv_format, precision), heads, layout in product(formats, _ROWS, ("ragged", "paged")):
        yield Kernel(heads=heads, kv_format=kv_format, precision=precision, layout=layout)


def _is_worth_trying(chosen: Mapping[str, int], rows: int) -> bool:
    lead = chosen.get("lead_waves", _ALL_WAVES)
    return (
        (chosen["row_waves"] * chosen["mma"] <= rows or chosen.get("swap") == 2)
        and chosen["row_waves"] * chosen["k_waves"] <= chosen["waves"]
        and (lead == _ALL_WAVES or (lead < chosen["waves"] and chosen["mma"] == _SHARED_MMA))
    )


def schedules(kernel: Kernel, choices: Choices) -> Iterator[str]:
    """Every combination whose waves all have work and whose `lead_waves` has an effect, or is all of them.

    With too few rows for `wgmma`, its swapped form comes last. The compiler may still refuse a schedule.
    """
    for values in product(*choices.values()):
        chosen = dict(zip(choices, values, strict=True))
        if _is_worth_trying(chosen, rows_of(kernel)):
            yield ", ".join(f"{name} = {value}" for name, value in chosen.items())
    if _SHARED_MMA in choices["mma"] and "swap" not in choices and rows_of(kernel) == _SHARED_MMA // 2:
        yield f"mma = {_SHARED_MMA}, swap = 2"
