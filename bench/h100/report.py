"""A run's results as Markdown and as JSON."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from statistics import geometric_mean

from .published import scaled_best_peer
from .results import FLASH_MLA, PEERS, READ, Results, Row

Figure = Callable[[Row], float | None]
Line = list[str]

_ABSENT = "-"


def _table(lines: Sequence[Line]) -> str:
    """The first line is the heading. The first column is aligned left, and the others right."""
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = [":".ljust(widths[0], "-"), *(":".rjust(width, "-") for width in widths[1:])]
    padded = (
        [label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        for label, *cells in (lines[0], rule, *lines[1:])
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def _number(value: float | None, digits: int) -> str:
    return _ABSENT if value is None else f"{value:.{digits}f}"


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def _mean(values: Sequence[float | None]) -> float | None:
    """None unless every value is there: a mean over fewer shapes would compare with no other."""
    present = list(filter(None, values))
    return geometric_mean(present) if len(present) == len(values) else None


def _time_cell(row: Row, contender: str) -> str:
    outcome = row.outcomes.get(contender)
    if outcome and outcome.status != "right":
        return "WRONG" if outcome.status == "wrong" else "refused"
    return _number(row.time(contender), 1)


def _contenders(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.outcomes))


def _decode_table(rows: Sequence[Row], variants: tuple[str, ...]) -> str:
    """One cache format, with a column for each shape."""

    def ours(row: Row) -> float | None:
        return row.best_time(variants)

    def figure_lines(label: str, figure: Figure, digits: int) -> Iterator[Line]:
        values = [figure(row) for row in rows]
        if any(values):
            yield [label, *(_number(value, digits) for value in (*values, _mean(values)))]

    lines = [[rows[0].case.kv_format, *(row.case.name for row in rows), "geomean"]]
    for name in _contenders(rows):
        mean = _mean([row.time(name) for row in rows])
        lines.append([name, *(_time_cell(row, name) for row in rows), _number(mean, 1)])
    lines += figure_lines("published peer, scaled", scaled_best_peer, 1)
    who = variants[0] if len(variants) == 1 else "best variant"
    lines += figure_lines(f"{who} / read", lambda row: _ratio(ours(row), row.time(READ)), 2)
    lines += figure_lines(f"published peer / {who}", lambda row: _ratio(scaled_best_peer(row), ours(row)), 2)
    lines += figure_lines(f"peer of this run / {who}", lambda row: _ratio(row.best_time(PEERS), ours(row)), 2)
    return _table(lines)


def _serving_table(rows: Sequence[Row], variants: tuple[str, ...]) -> str:
    """One cache format, with a line for each case. The ratios are those of the best variant."""
    ours = {row.case.name: row.best_time(variants) for row in rows}
    names = _contenders(rows)
    lines = [
        [rows[0].case.kv_format, *names, "ours / read", "ours / FlashMLA", "ours / baseline", "baseline"]
    ]
    for row in rows:
        baseline = row.case.baseline or _ABSENT
        others = row.time(READ), row.time(FLASH_MLA), ours.get(baseline)
        ratios = (_number(_ratio(ours[row.case.name], other), 2) for other in others)
        lines.append([row.case.name, *(_time_cell(row, name) for name in names), *ratios, baseline])
    return _table(lines)


def _error_notes(results: Results) -> Iterator[str]:
    worst: dict[str, dict[str, float]] = {}
    for row in results.rows:
        for name, outcome in row.outcomes.items():
            if outcome.status == "right" and outcome.error:
                by_format = worst.setdefault("our kernels" if name in results.variants else name, {})
                kv_format = row.case.kv_format
                by_format[kv_format] = max(by_format.get(kv_format, 0), outcome.error.worst_row)
    for name, by_format in worst.items():
        errors = ", ".join(f"{error:.2%} in {kv_format}" for kv_format, error in by_format.items())
        yield f"Worst row of a timed result of {name}: {errors}."


def _failure_notes(results: Results) -> Iterator[str]:
    """One for each contender, format and kind of failure, with the first reason."""
    failures: dict[tuple[str, str, str], list[Row]] = {}
    for row in results.rows:
        for name, outcome in row.outcomes.items():
            if outcome.status != "right":
                failures.setdefault((name, outcome.status, row.case.kv_format), []).append(row)
    for (name, status, _), (first, *others) in failures.items():
        more = f" and {len(others)} more" if others else ""
        yield f"`{name}` was {status} on {first.case}{more}: {first.outcomes[name].reason}"


def group_rows(results: Results, serving: bool) -> list[list[Row]]:
    """The serving rows or the decode rows, by cache format."""
    groups: dict[str, list[Row]] = {}
    for row in results.rows:
        if row.case.serving == serving:
            groups.setdefault(row.case.kv_format, []).append(row)
    return list(groups.values())


def to_markdown(results: Results) -> str:
    notes = *results.notes, *_error_notes(results), *_failure_notes(results)
    blocks = [
        f"Microseconds a call, measured on {results.machine}.",
        *(_decode_table(rows, results.variants) for rows in group_rows(results, serving=False)),
        *(_serving_table(rows, results.variants) for rows in group_rows(results, serving=True)),
        "\n".join(f"- {note}" for note in notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def to_json(results: Results) -> str:
    """An error that is not finite becomes null, since JSON has no such numbers."""
    lenient = json.dumps(asdict(results))
    return json.dumps(json.loads(lenient, parse_constant=lambda _: None), indent=1) + "\n"
