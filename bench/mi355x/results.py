"""What a run finds."""

from dataclasses import dataclass, field
from typing import Literal

from mlac.bench.outcome import Outcome

from .cases import Case

OURS = "mlac"


@dataclass(frozen=True)
class Failure:
    """There is no result to check. `failed` is an exception, and `crashed` the end of the process."""

    status: Literal["failed", "crashed", "hung", "skipped"]
    reason: str
    microseconds: None = None
    error: None = None


@dataclass(frozen=True)
class Row:
    case: Case
    outcomes: dict[str, Outcome | Failure] = field(default_factory=dict)
    """By the kernel's name. All but ours are AITER's."""

    @property
    def ours(self) -> float | None:
        return self.outcomes[OURS].microseconds

    @property
    def fastest_peer(self) -> str | None:
        """Of those that were right."""
        times = {name: each.microseconds for name, each in self.outcomes.items() if each.microseconds}
        times.pop(OURS, None)
        return min(times, key=times.__getitem__, default=None)

    @property
    def speedup(self) -> float | None:
        """The time of AITER's fastest kernel over ours."""
        theirs = self.outcomes[self.fastest_peer].microseconds if self.fastest_peer else None
        return theirs / self.ours if theirs and self.ours else None


@dataclass(frozen=True)
class Tested:
    """One run of pytest."""

    selection: str
    passed: int
    skipped: int
    failures: dict[str, str]
    """The reason, by test."""


@dataclass
class Results:
    simulated: bool
    machine: dict[str, str]
    tests: list[Tested] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    finished: bool = False

    @property
    def passed(self) -> bool:
        """AITER's failures are not ours."""
        tests_passed = not any(each.failures for each in self.tests)
        return self.finished and tests_passed and all(row.ours for row in self.rows)
