"""The whole run. The report is written again after each step, so that nothing that ends the run loses it."""

import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from mlac.spec import Spec

from .cases import Case
from .conformance import run_tests
from .machine import describe_aiter, describe_gpu, describe_host
from .measure import measure, model
from .peers import peers
from .report import to_json, to_markdown
from .results import OURS, Failure, Results, Row
from .worker import Worker


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _describe(worker: Worker, results: Results) -> bool:
    """Adds the device and AITER to the machine. True if AITER takes part."""
    if results.simulated:
        results.machine |= {"Device": "the gfx950 simulator", "AITER": "not run, since it needs a GPU"}
        return False
    gpu = worker.call(describe_gpu)
    aiter = worker.call(describe_aiter) if find_spec("aiter") else Failure("skipped", "it is not installed")
    results.machine["Device"] = gpu if isinstance(gpu, str) else f"unknown: {gpu.reason}"
    results.machine["AITER"] = aiter if isinstance(aiter, str) else f"not run: {aiter.reason}"
    return isinstance(aiter, str)


def _rows(worker: Worker, cases: Sequence[Case], simulate: bool, with_aiter: bool) -> Iterator[Row]:
    hung: dict[tuple[str, Spec], Failure] = {}
    for number, case in enumerate(cases, 1):
        _say(f"case {number} of {len(cases)}: {case}")
        row = Row(case)
        for name in OURS, *(peers(case) if with_aiter else ()):
            if (name, case.kernel) in hung:
                row.outcomes[name] = hung[name, case.kernel]
                continue
            row.outcomes[name] = outcome = worker.call(model if simulate else measure, case, name)
            if outcome.status == "hung":
                hung[name, case.kernel] = Failure("skipped", f"it hung on {case}")
            elif outcome.status == "wrong":
                worker.stop()  # it may have written over the inputs that the next kernel would read
        yield row


def _save(results: Results, folder: Path) -> None:
    (folder / "report.md").write_text(to_markdown(results))
    (folder / "report.json").write_text(to_json(results))


def run(tests: Sequence[str], cases: Sequence[Case], folder: Path, timeout: float, simulate: bool) -> Results:
    results, log = Results(simulate, describe_host()), folder.resolve() / "run.log"
    log.write_text("")
    worker = Worker(log, timeout)
    try:
        with_aiter = _describe(worker, results)
        _say(f"Device: {results.machine['Device']}\nAITER: {results.machine['AITER']}")
        worker.stop()  # a test may reset the GPU
        for selection in tests:
            _say(f"testing {selection}")
            results.tests.append(run_tests(selection, simulate, log, timeout))
            _save(results, folder)
        for row in _rows(worker, cases, simulate, with_aiter):
            results.rows.append(row)
            _save(results, folder)
        results.finished = True
    except KeyboardInterrupt:
        _say("interrupted")
    finally:
        worker.stop()
        _save(results, folder)
    print(to_markdown(results))
    _say(f"Please send back {folder / 'report.md'} and {folder / 'report.json'}.")
    return results
