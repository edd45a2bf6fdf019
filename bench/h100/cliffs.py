"""Finds the cases that are slower than one that does more work on the same batch."""

from collections.abc import Iterator
from typing import NamedTuple

from .cases import DENSE_FORMATS, Case
from .results import Results

TOLERANCE = 0.03


class Cliff(NamedTuple):
    case: Case
    microseconds: float
    heavier: Case
    """The fastest of the cases with as wide a cache and as many rows, or more."""
    heavier_microseconds: float


def _is_heavier(other: Case, case: Case) -> bool:
    return (
        (other.kv_lens, other.q_lens) == (case.kv_lens, case.q_lens)
        and other.kernel.heads >= case.kernel.heads
        and DENSE_FORMATS.index(other.kv_format) <= DENSE_FORMATS.index(case.kv_format)
    )


def find_cliffs(results: Results) -> Iterator[Cliff]:
    """In the suite `cliffs`, with our fastest variant on each case."""
    rows = (row for row in results.rows if row.case.suite == "cliffs")
    times = {row.case: time for row in rows if (time := row.best_time(results.variants))}
    for case, time in times.items():
        heavier = min((other for other in times if _is_heavier(other, case)), key=times.__getitem__)
        if time > (1 + TOLERANCE) * times[heavier]:
            yield Cliff(case, time, heavier, times[heavier])
