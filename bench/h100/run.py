"""The run phase: every contender on every case."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, product
from pathlib import Path

import torch
import triton

from mlac.bench.timing import leave_default_stream

from . import triton_peer, triton_settings
from .cases import Case
from .libraries import LIBRARIES, Library
from .measure import Contenders, measure_case
from .objects import Objects
from .ours import Variant, measure_ours
from .read import Reads
from .results import OURS, READ, TRITON, Results
from .runtime import Device
from .triton_settings import Settings
from .workload import Workload


class _Peers:
    def __init__(self, cases: Sequence[Case], settings: dict[str, Settings], notes: list[str]) -> None:
        self._libraries: list[Library] = []
        for library in LIBRARIES:
            if not any(map(library.supports, cases)):
                continue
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
        return found | {each.name: each.measure for each in self._libraries if each.supports(case)}


def _start_gpu() -> str:
    """Describes the machine."""
    leave_default_stream()
    version = torch.backends.cudnn.version()
    cudnn = f"{version // 10000}.{version // 100 % 100}" if version else "absent"
    software = (
        f"CUDA {torch.version.cuda}, torch {torch.__version__}, cuDNN {cudnn}, Triton {triton.__version__}"
    )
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


def _release_graph_memory() -> None:
    """Finished graphs leave their memory cached, and a capture cannot reclaim it. Doing so is slow."""
    if torch.cuda.memory_reserved() > torch.cuda.get_device_properties().total_memory // 3:
        torch.cuda.empty_cache()


class _Ours:
    """Each folder of objects runs on its own runtime, so that they may come from different builds."""

    def __init__(self, stack: ExitStack, objects: Objects) -> None:
        self.objects, self._device = objects, stack.enter_context(Device(objects.runtime, "cuda"))

    def contenders(self, schedules: Sequence[str], splits: Sequence[int]) -> Contenders:
        variants = (Variant(*choices) for choices in product(schedules, splits))
        return {str(each): partial(measure_ours, self._device, self.objects, each) for each in variants}


@dataclass(frozen=True)
class Choices:
    objects: Objects | None
    """None leaves out our kernels."""
    schedules: Sequence[str]
    """If empty, all that were compiled for a case's kernel."""
    splits: Sequence[int]
    against: Sequence[Objects]
    peer_settings: dict[str, Settings] | None
    """None leaves out the peers."""
    rest_seconds: float
    rounds: int


def run(cases: Sequence[Case], choices: Choices) -> Results:
    with ExitStack() as stack:
        machine = _start_gpu()
        ours: dict[Case, Contenders] = {case: {} for case in cases}
        if objects := choices.objects:
            current = _Ours(stack, objects)
            for case in cases:
                schedules = choices.schedules or objects.schedules(case.kernel) or [""]
                ours[case] = current.contenders(schedules, choices.splits)
        others = [_Ours(stack, objects) for objects in choices.against]
        results = Results(machine, tuple(dict.fromkeys(chain(*ours.values()))))
        if choices.rounds > 1:
            results.notes.append(f"Each time is the median of {choices.rounds} rounds.")
        for other in choices.against:
            if lacking := [case for case in cases if "" not in other.schedules(case.kernel)]:
                results.notes.append(f"{other.folder} has no object for {len(lacking)} of the cases.")
        peers = None if choices.peer_settings is None else _Peers(cases, choices.peer_settings, results.notes)
        reads = Reads()
        for case in cases:
            _release_graph_memory()
            contenders: Contenders = {} if case.is_compute_bound else {READ: reads.measure}
            if peers and case.suite != "cliffs":
                contenders |= peers.contenders(case)
            for build in others:
                if "" in build.objects.schedules(case.kernel):
                    contenders[str(build.objects.folder)] = build.contenders([""], [0])[OURS]
            contenders |= ours[case]
            if not measure_case(Workload(case, choices.rest_seconds), contenders, results, choices.rounds):
                break
        return results
