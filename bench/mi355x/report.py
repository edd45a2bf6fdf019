"""A run's results as Markdown and as JSON. Text from outside the project is anonymized in both."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from statistics import geometric_mean

from mlac.bench.outcome import Outcome

from ..h100.documents import Line, strict_json, table
from .privacy import anonymize
from .results import OURS, Failure, Results, Row

_LONGEST_QUOTE = 500
_TITLES = {"prefill": "Prefill", "gqa": "GQA decode", "mla": "MLA decode"}


def _quote(text: str) -> str:
    return textwrap.shorten(anonymize(text), _LONGEST_QUOTE).replace("`", "'")


def _kind(results: Results) -> str:
    return "modelled" if results.simulated else "measured"


def _summary(results: Results) -> Iterator[str]:
    if not results.finished:
        yield "**The run did not finish.** This is what it had found until then."
    if results.simulated:
        yield "**No GPU was used.** Everything ran in the simulator, and the times are modelled."
    passed = sum(each.passed for each in results.tests)
    failed = sum(len(each.failures) for each in results.tests)
    yield f"Conformance tests: {passed} passed, {failed} failed." if results.tests else "No test was run."
    untimed = [row for row in results.rows if not row.ours]
    yield f"mlac was right on {len(results.rows) - len(untimed)} of {len(results.rows)} cases."
    if untimed:
        yield f"**Worst case: mlac has no right result for `{untimed[0].case}`.**"
    if speedups := {row.case: row.speedup for row in results.rows if row.speedup}:
        worst, mean = min(speedups, key=speedups.__getitem__), geometric_mean(speedups.values())
        yield (
            f"Where both were right ({len(speedups)} of the cases), mlac is {mean:.2f} times as fast as "
            f"AITER in geometric mean, and **at worst {speedups[worst]:.2f}**, on `{worst}` "
            f"({_kind(results)})."
        )
    elif results.rows:
        yield "Nothing was compared with AITER."


def _time_cell(outcome: Outcome | Failure | None) -> str:
    if outcome is None:
        return "-"
    return f"{outcome.microseconds:.1f}" if outcome.microseconds else outcome.status.upper()


def _time_lines(rows: Sequence[Row], kind: str) -> Iterator[Line]:
    kernels = list(dict.fromkeys(name for row in rows for name in row.outcomes))
    headings = (name if name == OURS else f"AITER {name}" for name in kernels)
    yield [f"Case (us, {kind})", *headings, "Fastest AITER / mlac", "mlac TFLOP/s", "mlac GB/s"]
    for row in rows:
        operations, moved = row.case.count_work()
        times = (_time_cell(row.outcomes.get(name)) for name in kernels)
        rates = [f"{work / row.ours:.4g}" if row.ours else "-" for work in (operations / 1e6, moved / 1e3)]
        yield [row.case.name, *times, f"{row.speedup:.2f}" if row.speedup else "-", *rates]


def _failures(results: Results) -> Iterator[str]:
    for tested in results.tests:
        yield from (f"`{_quote(test)}`: `{_quote(reason)}`" for test, reason in tested.failures.items())
    for row in results.rows:
        for name, outcome in row.outcomes.items():
            if outcome.status != "right":
                who = name if name == OURS else f"AITER {name}"
                yield f"{who} on `{row.case}`, {outcome.status}: `{_quote(outcome.reason)}`"


def _blocks(results: Results) -> Iterator[str]:
    yield "# mlac on gfx950"
    yield "\n".join(f"- {line}" for line in _summary(results))
    yield "## Machine"
    yield "\n".join(f"- {name}: {_quote(value)}" for name, value in results.machine.items())
    if results.tests:
        yield "## Conformance tests"
        counts = (
            [_quote(each.selection), *map(str, (each.passed, len(each.failures), each.skipped))]
            for each in results.tests
        )
        yield table([["Tests (counted)", "Passed", "Failed", "Skipped"], *counts])
    for suite, rows in groupby(results.rows, key=lambda row: row.case.suite):
        yield f"## {_TITLES[suite]}"
        yield table(list(_time_lines(list(rows), _kind(results))))
    if results.rows:
        yield f"A ratio above 1 is in mlac's favour. Rates are counted work over {_kind(results)} time."
    if failures := "\n".join(f"- {line}" for line in _failures(results)):
        yield "## Failures"
        yield failures


def to_markdown(results: Results) -> str:
    return "\n\n".join(_blocks(results)) + "\n"


def _row_fields(row: Row) -> dict[str, object]:
    operations, moved = row.case.count_work()
    return {
        "case": str(row.case),
        "kernel": str(row.case.kernel),
        "counted": {"operations": operations, "bytes": moved},
        "outcomes": {
            name: asdict(each) | {"reason": _quote(each.reason)} for name, each in row.outcomes.items()
        },
        "fastest_aiter": row.fastest_peer,
        "speedup": row.speedup,
    }


def to_json(results: Results) -> str:
    tests = [
        asdict(each)
        | {"selection": _quote(each.selection)}
        | {"failures": {_quote(test): _quote(reason) for test, reason in each.failures.items()}}
        for each in results.tests
    ]
    return strict_json(
        {
            "times": _kind(results),
            "finished": results.finished,
            "summary": list(_summary(results)),
            "machine": {name: _quote(value) for name, value in results.machine.items()},
            "tests": tests,
            "cases": list(map(_row_fields, results.rows)),
        }
    )
