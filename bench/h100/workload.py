"""Holds any attention kernel to a case's reference, and times it if it is right."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from mlac.testing import BOUNDS

from .cases import Case
from .inputs import Tensors, make_input_sets
from .reference import Attention, attend, measure_error
from .results import Outcome
from .timing import Graph

Attend = Callable[[Tensors], Attention]
"""Enqueues one call, with all its launches, on the current stream."""


class Workload:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.sets = make_input_sets(case)
        self.expected = attend(case.kernel, self.sets[0])

    def measure(self, call: Attend, precision: str = "accurate") -> Outcome:
        """Checks a call on its own, times a graph of calls, and checks what the last replay left."""
        with self._lengths_at_capture() as expected:
            self._poison(self.sets[0])
            error = measure_error(call(self.sets[0]), expected)
            if not error.within(BOUNDS[precision]):
                return Outcome("wrong", error=error, reason=f"a single call: {error}")
            graph = Graph(call, self.sets)
        self._poison(self.sets[-1])
        microseconds = graph.microseconds()
        error = measure_error(graph.last_result, self.expected)
        if not error.within(BOUNDS[precision]):
            return Outcome("wrong", error=error, reason=f"the replayed graph: {error}")
        return Outcome("right", microseconds, error)

    @staticmethod
    def _poison(tensors: Tensors) -> None:
        for name in ("out", "lse"):
            tensors[name].fill_(torch.nan)

    @contextmanager
    def _lengths_at_capture(self) -> Iterator[Attention]:
        """Gives the requests the lengths that the case is captured at, and yields the answer for those."""
        if not self.case.captured_short:
            yield self.expected
            return
        offsets = self.sets[0]["kv_indptr"].clone()
        self._set_offsets(torch.arange(len(offsets)))
        try:
            yield attend(self.case.kernel, self.sets[0])
        finally:
            self._set_offsets(offsets)

    def _set_offsets(self, offsets: torch.Tensor) -> None:
        for tensors in self.sets:
            tensors["kv_indptr"].copy_(offsets)
