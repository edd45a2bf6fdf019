"""Every contender on one case, with a line that grows as they are measured."""

from collections.abc import Callable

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


def measure_case(workload: Workload, contenders: Contenders, results: Results) -> bool:
    """Adds a row. False if a kernel has faulted, which leaves the process without a GPU.

    A contender is named before it starts, so the output ends with the name of one that hangs.
    """
    row, alive = Row(workload.case), True
    results.rows.append(row)
    _say(f"{row.case.suite}: {row.case}")
    for name, measure in contenders.items():
        _say(f" | {name}: ")
        try:
            outcome = measure(workload)
        except RuntimeError as error:
            outcome, alive = Outcome("wrong", reason=str(error).partition("\n")[0]), _gpu_works()
        row.outcomes[name] = outcome
        _say(
            f"{outcome.microseconds:.1f}" if outcome.microseconds else f"{outcome.status} ({outcome.reason})"
        )
        if not alive:
            results.notes.append(f"The run ended early, since {name} faulted on {row.case}.")
            break
    _say("\n")
    return alive
