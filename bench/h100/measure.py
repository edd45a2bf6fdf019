"""Every contender on one case, with a line that grows as they are measured."""

from collections.abc import Callable, Iterator

import torch

from .results import Outcome, Results, Row
from .workload import Workload

Contenders = dict[str, Callable[[Workload], Outcome]]


def _gpu_works() -> bool:
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def _say(text: str) -> None:
    print(text, end="", flush=True)


def _take_turns(names: list[str], rounds: int) -> Iterator[str]:
    """Back and forth, since a contender runs on a card that those before it have warmed."""
    for turn in range(rounds):
        yield from reversed(names) if turn % 2 else names


def _median(outcomes: list[Outcome]) -> Outcome:
    """Of an even number, the faster of the middle two."""
    return sorted(outcomes, key=lambda each: each.microseconds or 0)[(len(outcomes) - 1) // 2]


def measure_case(workload: Workload, contenders: Contenders, results: Results, rounds: int = 1) -> bool:
    """Adds a row. False if a kernel has faulted, which leaves the process without a GPU.

    A contender is named before it starts, so the output ends with the name of one that hangs. One that fails
    in any round has no time.
    """
    row, alive = Row(workload.case), True
    results.rows.append(row)
    so_far: dict[str, list[Outcome]] = {name: [] for name in contenders}
    _say(f"{row.case.suite}: {row.case}")
    for name in _take_turns(list(contenders), rounds):
        if any(each.status != "right" for each in so_far[name]):
            continue
        _say(f" | {name}: ")
        try:
            outcome = contenders[name](workload)
        except RuntimeError as error:
            outcome, alive = Outcome("wrong", reason=str(error).partition("\n")[0]), _gpu_works()
        so_far[name].append(outcome)
        row.outcomes[name] = _median(so_far[name]) if outcome.status == "right" else outcome
        _say(
            f"{outcome.microseconds:.1f}" if outcome.microseconds else f"{outcome.status} ({outcome.reason})"
        )
        if not alive:
            results.notes.append(f"The run ended early, since {name} faulted on {row.case}.")
            break
    _say("\n")
    return alive
