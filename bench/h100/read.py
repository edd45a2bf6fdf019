"""The floor: a kernel that only reads a case's cache."""

import torch

from mlac.bench.inputs import Tensors
from mlac.bench.timing import Graph

from .results import Outcome
from .triton_kernels import sum_words
from .workload import Workload

_BLOCK_WORDS = 8192
_WARPS = 16


def _measure_read(workload: Workload) -> Outcome:
    """The sum of the cache's 32-bit words shows that all of them were read."""
    count = workload.case.cache_bytes // 4
    sums = torch.zeros(-(-count // _BLOCK_WORDS), dtype=torch.int32, device="cuda")

    def words(tensors: Tensors) -> torch.Tensor:
        return tensors["cache"][: 4 * count].view(torch.int32)

    def call(tensors: Tensors) -> None:
        sum_words[(len(sums),)](words(tensors), count, sums, _BLOCK_WORDS, num_warps=_WARPS)

    call(workload.sets[0])
    if sums.sum(dtype=torch.int32) != words(workload.sets[0]).sum(dtype=torch.int32):
        return Outcome("wrong", reason="the sum of the words differs from torch's")
    return Outcome("right", Graph(call, workload.sets).microseconds(rest_seconds=workload.rest_seconds))


class Reads:
    """The read depends only on the cache's size, so each size is timed once."""

    def __init__(self) -> None:
        self._outcomes: dict[int, Outcome] = {}

    def measure(self, workload: Workload) -> Outcome:
        size = workload.case.cache_bytes
        if size not in self._outcomes:
            self._outcomes[size] = _measure_read(workload)
        return self._outcomes[size]
