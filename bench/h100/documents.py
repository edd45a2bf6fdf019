"""Markdown tables and JSON, as the benchmarks' reports write them."""

import json
from collections.abc import Sequence

Line = list[str]


def table(lines: Sequence[Line]) -> str:
    """The first line is the heading. The first column is aligned left, and the others right."""
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = [":".ljust(widths[0], "-"), *(":".rjust(width, "-") for width in widths[1:])]
    padded = (
        [label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        for label, *cells in (lines[0], rule, *lines[1:])
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def strict_json(value: object) -> str:
    """An error that is not finite becomes null, since JSON has no such numbers."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), indent=1) + "\n"
