"""A run's results as Markdown."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import geometric_mean

from .cases import Case
from .cliffs import TOLERANCE, find_cliffs
from .documents import Line, table
from .results import OURS, READ, Results, Row

Worst = Callable[[Iterable[float]], float]

_ABSENT = "-"
_MOST_VARIANT_COLUMNS = 2


def _number(value: float | None, digits: int) -> str:
    return _ABSENT if value is None else f"{value:.{digits}f}"


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def _time_cell(row: Row, contender: str) -> str:
    outcome = row.outcomes.get(contender)
    if outcome and outcome.status != "right":
        return "WRONG" if outcome.status == "wrong" else "refused"
    return _number(row.time(contender), 1)


def _contenders(rows: Sequence[Row], variants: tuple[str, ...]) -> list[str]:
    """Ours come last."""
    return sorted(dict.fromkeys(name for row in rows for name in row.outcomes), key=variants.__contains__)


def _summary(values: Sequence[float | None], digits: int) -> str:
    """The geometric mean, if every value is there: a mean over fewer cases would compare with no other."""
    present = list(filter(None, values))
    return _number(geometric_mean(present) if len(present) == len(values) else None, digits)


def _time_line(rows: Sequence[Row], contender: str) -> Line:
    mean = _summary([row.time(contender) for row in rows], 1)
    return [contender, *(_time_cell(row, contender) for row in rows), mean, _ABSENT]


def _rate_lines(rows: Sequence[Row], variants: tuple[str, ...]) -> Iterator[Line]:
    """Those of each peer, and of our fastest variant on each case."""
    contenders = _contenders(rows, variants)
    sides: dict[str, tuple[str, ...]] = {name: (name,) for name in contenders if name not in variants}
    if ran := tuple(name for name in contenders if name in variants):
        sides[OURS if len(ran) == 1 else "best"] = ran
    for side, names in sides.items():
        rates = [row.teraflops(names) for row in rows]
        yield [f"{side} TFLOP/s", *(_number(rate, 0) for rate in rates), _summary(rates, 0), _ABSENT]


def _ratio_line(label: str, rows: Sequence[Row], ratios: dict[Case, float | None], worst: Worst) -> Line:
    """`ratios` has the cases that both sides were given, with None where either of them failed."""
    cells = (_number(ratios.get(row.case), 2) for row in rows)
    values = list(ratios.values())
    extreme = worst(filter(None, values)) if all(values) else None
    return [label, *cells, _summary(values, 2), _number(extreme, 2)]


def _ratio_lines(rows: Sequence[Row], variants: tuple[str, ...]) -> Iterator[Line]:
    """Those of our fastest variant on each case."""
    ran = [name for name in _contenders(rows, variants) if name in variants]
    if not ran:
        return
    who = OURS if len(ran) == 1 else "best"
    ours = {row.case.name: row.best_time(variants) for row in rows}
    for name in _contenders(rows, variants):
        times = {row.case: row.time(name) for row in rows if name in row.outcomes}
        if name == READ:
            ratios = {case: _ratio(ours[case.name], time) for case, time in times.items()}
            yield _ratio_line(f"{who} / {name}", rows, ratios, max)
        elif name not in variants:
            ratios = {case: _ratio(time, ours[case.name]) for case, time in times.items()}
            yield _ratio_line(f"{name} / {who}", rows, ratios, min)
    held = {row.case: row.case.baseline for row in rows if row.case.baseline}
    if ratios := {case: _ratio(ours[case.name], ours[to]) for case, to in held.items() if to in ours}:
        yield _ratio_line(f"{who} / baseline", rows, ratios, max)


def _suite_table(rows: Sequence[Row], variants: tuple[str, ...]) -> str:
    """One suite in one cache format. Cases run down the table, except in a sweep, where the variants do."""
    first, contenders = rows[0].case, _contenders(rows, variants)
    lines = [
        [f"{first.suite}, {first.kv_format}", *(row.case.name for row in rows), "geomean", "worst"],
        *(_time_line(rows, name) for name in contenders),
        *(_rate_lines(rows, variants) if first.is_compute_bound else ()),
        *_ratio_lines(rows, variants),
    ]
    is_sweep = sum(name in variants for name in contenders) > _MOST_VARIANT_COLUMNS
    return table(lines if is_sweep else [list(column) for column in zip(*lines, strict=True)])


def _cliff_table(results: Results) -> str:
    if not any(row.case.suite == "cliffs" and row.best_time(results.variants) for row in results.rows):
        return ""
    lines = [
        [str(case), f"{time:.1f}", str(heavier), f"{less:.1f}", f"{time / less:.2f}"]
        for case, time, heavier, less in find_cliffs(results)
    ]
    claim = f"over {TOLERANCE:.0%} slower than one with a wider cache or more rows"
    if not lines:
        return f"No timed case is {claim}."
    return f"These cases are {claim}:\n\n" + table([["case", "us", "heavier case", "us", "ratio"], *lines])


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


def group_rows(results: Results) -> list[list[Row]]:
    """By suite and cache format."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in results.rows:
        groups.setdefault((row.case.suite, row.case.kv_format), []).append(row)
    return list(groups.values())


def to_markdown(results: Results) -> str:
    notes = *results.notes, *_error_notes(results), *_failure_notes(results)
    blocks = [
        f"Microseconds a call, measured on {results.machine}.",
        *(_suite_table(rows, results.variants) for rows in group_rows(results)),
        _cliff_table(results),
        "\n".join(f"- {note}" for note in notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
