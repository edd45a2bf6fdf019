"""The run phase: every contender on every case."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import product
from pathlib import Path

import torch
import triton

from . import triton_peer, triton_settings
from .cases import Case
from .libraries import LIBRARIES, Library, libraries_support
from .objects import Objects
from .ours import Variant, measure_ours
from .read import measure_read
from .results import READ, TRITON, Outcome, Results, Row
from .runtime import Device
from .triton_settings import Settings
from .workload import Workload

Contenders = dict[str, Callable[[Workload], Outcome]]


class _Peers:
    def __init__(self, cases: Sequence[Case], settings: dict[str, Settings], notes: list[str]) -> None:
        self._libraries: list[Library] = []
        for library in LIBRARIES:
            if reason := library.why_missing():
                notes.append(reason)
            else:
                self._libraries.append(library)
        supported = list(filter(triton_settings.supports, cases))
        self._settings = {case: settings[str(case)] for case in supported if str(case) in settings}
        if untuned := [str(case) for case in supported if case not in self._settings]:
            notes.append(f"Triton has no settings for {', '.join(untuned)}; --tune-triton finds them.")
        triton_peer.compile_ahead(self._settings.items())

    def contenders(self, case: Case) -> Contenders:
        found: Contenders = {}
        if case in self._settings:
            found[TRITON] = partial(triton_peer.measure_triton, self._settings[case])
        if libraries_support(case):
            found |= {library.name: library.measure for library in self._libraries}
        return found


@cache
def _start_gpu() -> str:
    """Leaves the default stream, which cannot be captured, and describes the machine.

    Only once: after a process has used a second stream, each kernel of a graph takes 0.35 us longer.
    """
    torch.cuda.set_stream(torch.cuda.Stream())
    software = f"CUDA {torch.version.cuda}, torch {torch.__version__}, Triton {triton.__version__}"
    return f"{torch.cuda.get_device_name()} ({software})"


def tune_triton(cases: Sequence[Case], path: Path) -> dict[str, Settings]:
    """The stored settings, with the best that tuning finds for these cases. Also writes them to `path`."""
    _start_gpu()
    cases = list(filter(triton_settings.supports, cases))
    triton_peer.compile_ahead((case, each) for case in cases for each in triton_peer.tuning_candidates(case))
    settings = triton_settings.read_settings()
    for case in cases:
        settings[str(case)] = triton_peer.tune(Workload(case))
        print(f"tuned {case}: {settings[str(case)]}", flush=True)
    triton_settings.write_settings(path, settings)
    return settings


def _measure_case(case: Case, contenders: Contenders, results: Results) -> bool:
    """Adds a row. False if a kernel has faulted, which leaves the process without a GPU."""
    workload = Workload(case)
    row = Row(case, workload.sets[0]["cache"].nbytes)
    results.rows.append(row)
    for name, measure in contenders.items():
        try:
            row.outcomes[name] = measure(workload)
        except RuntimeError as error:
            row.outcomes[name] = Outcome("wrong", reason=str(error).partition("\n")[0])
            if not _gpu_works():
                results.notes.append(f"The run ended early, since {name} faulted on {case}.")
                return False
    return True


def _gpu_works() -> bool:
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def run(
    cases: Sequence[Case],
    objects: Objects | None,
    schedules: Sequence[str],
    splits: Sequence[int],
    peer_settings: dict[str, Settings] | None,
) -> Results:
    """Leaves out our kernels if there are no `objects`, and the peers if there are no `peer_settings`."""
    with ExitStack() as stack:
        machine = _start_gpu()
        ours: Contenders = {}
        if objects:
            device = stack.enter_context(Device(objects.runtime, "cuda"))
            variants = (Variant(*choices) for choices in product(schedules, splits))
            ours = {str(variant): partial(measure_ours, device, objects, variant) for variant in variants}
        results = Results(machine, tuple(ours))
        peers = None if peer_settings is None else _Peers(cases, peer_settings, results.notes)
        for case in cases:
            print(f"running {case}", flush=True)
            contenders = {READ: measure_read, **(peers.contenders(case) if peers else {}), **ours}
            if not _measure_case(case, contenders, results):
                break
        return results
