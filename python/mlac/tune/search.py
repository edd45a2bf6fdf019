"""Which schedules to try for an IR file. Each is a few changes to the one that the compiler chooses."""

from collections.abc import Callable, Iterator
from itertools import product

from ..bench.program import Schedule
from .space import CHOICES, Choices

Timer = Callable[[Schedule], float | None]
"""The time of a kernel with these changes. None if it is refused or wrong."""

_WAVES = {"waves": (4, 8), "row_waves": (1, 2, 4, 8), "launches": (1, 2)}
_ON_AMD = _WAVES | {"mma": (16, 32), "depth": (2, 3, 4), "phases": (1, 2), "ahead": (1, 4, 7)}
_FURTHER: dict[str, Choices] = {
    "gfx942": _ON_AMD,
    "gfx950": _ON_AMD | {"occupancy": (1, 2), "copy": (1, 3)},
    "sm_90a": _WAVES
    | dict.fromkeys(("roles", "copy", "phases", "turn"), (1, 2))
    | dict.fromkeys(("overlap", "speculate"), (1, 2, 3)),
}
_TOGETHER: list[Schedule] = [
    {"waves": 4, "row_waves": 4},
    {"waves": 8, "row_waves": 8},
    {"roles": 2, "copy": 2},
]
"""Changes that seldom pay one at a time."""

_LEAST_GAIN = 0.01
"""Less could be noise."""


def _steps(target: str) -> Iterator[Schedule]:
    choices = {**CHOICES[target], **_FURTHER[target]}
    yield from ({name: value} for name, values in choices.items() for value in values)
    yield from (step for step in _TOGETHER if step.keys() <= choices.keys())


def descend(time: Timer, start: Schedule, target: str) -> None:
    """Takes each step that gains, until none does. `start` is the schedule without changes."""
    changes: dict[str, int] = {}
    best, gained = time(changes), True
    while gained:
        gained = False
        for step in _steps(target):
            trial = {name: value for name, value in {**changes, **step}.items() if start.get(name) != value}
            if (found := time(trial)) is not None and (best is None or found < best * (1 - _LEAST_GAIN)):
                changes, best, gained = trial, found, True


def sweep(time: Timer, choices: Choices) -> None:
    """No change, and then every combination."""
    time({})
    for values in product(*choices.values()):
        time(dict(zip(choices, values, strict=True)))
