"""Checks and times one kernel on one case. This runs in the worker."""

from functools import lru_cache
from importlib import import_module

import torch

from mlac._kernels import load_image, open_device
from mlac.bench import devices, workload
from mlac.bench.inputs import Tensors, make_input_sets
from mlac.bench.outcome import Outcome
from mlac.bench.reference import Attention, attend
from mlac.bench.timing import REST_SECONDS, leave_default_stream
from mlac.bundle import find_image

from .cases import Case
from .peers import peers
from .results import OURS

DEVICE = torch.device("cuda", 0)
COLD_BYTES = 5 * (256 << 20)
"""Five times the MI355X's Infinity Cache."""


@lru_cache(maxsize=1)
class _Workload(workload.Workload):
    """The last one is kept, for the next kernel."""

    def __init__(self, case: Case) -> None:
        leave_default_stream()
        self.case, self.rest_seconds = case, REST_SECONDS
        self.sets = make_input_sets(case, DEVICE, COLD_BYTES)
        self.expected = attend(case, self.sets[0])


def _ours(case: Case) -> workload.Attend:
    kernel = load_image(DEVICE, case.kernel, lambda: find_image(case.kernel, open_device(DEVICE).target))

    def call(tensors: Tensors) -> Attention:
        kernel.launch({name: tensor for name, tensor in tensors.items() if name != "cache"})
        return Attention(tensors["out"], tensors["lse"])

    return call


def _theirs(case: Case, name: str, sets: list[Tensors]) -> workload.Attend:
    aiter, prepare = import_module("aiter"), peers(case)[name]
    launches = {id(tensors): prepare(aiter, case, tensors) for tensors in sets}

    def call(tensors: Tensors) -> Attention:
        launches[id(tensors)]()
        return Attention(tensors["out"], None)

    return call


def measure(case: Case, name: str) -> Outcome:
    torch.cuda.empty_cache()  # or the memory of every earlier graph stays reserved
    shared = _Workload(case)
    return shared.measure(
        _ours(case) if name == OURS else _theirs(case, name, shared.sets), case.kernel.precision
    )


def model(case: Case, name: str) -> Outcome:
    """Only our kernel runs in the simulator."""
    assert name == OURS
    return devices.simulate(case, splits=0).ours
