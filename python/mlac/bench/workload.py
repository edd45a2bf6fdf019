"""Holds any attention kernel to a case's reference on a GPU, and times it if it is right."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import torch

from ..testing import BOUNDS
from .case import Case
from .inputs import Tensors, make_input_sets
from .outcome import Outcome
from .reference import Attention, attend, measure_error
from .sampling import sample_tokens
from .timing import REST_SECONDS, Graph

Attend = Callable[[Tensors], Attention]
"""Enqueues one call, with all its launches, on the current stream."""


def _poison(*results: torch.Tensor | None) -> None:
    for tensor in results:
        if tensor is not None:
            tensor.fill_(torch.nan)


class Workload:
    """A case's inputs and answer, which all contenders share."""

    sample: list[int] | None = None
    """The query tokens of `expected`, unless it has all."""

    def __init__(self, case: Case, rest_seconds: float = REST_SECONDS) -> None:
        self.case, self.rest_seconds = case, rest_seconds
        self.sets = make_input_sets(case, "cuda")
        self.sample = sample_tokens(case)
        self.expected = attend(case, self.sets[0], self.sample)

    def measure(self, call: Attend, precision: str = "accurate") -> Outcome:
        """Checks a call on its own, times a graph of calls, and checks what the last replay left."""
        with self.lengths_at_capture() as expected:
            _poison(self.sets[0]["out"], self.sets[0]["lse"])
            error = measure_error(call(self.sets[0]), expected, self.sample)
            if not error.within(BOUNDS[precision]):
                return Outcome("wrong", error=error, reason=f"a single call: {error}")
            graph = self.capture(call)
        _poison(*graph.last_result)
        microseconds = graph.microseconds(rest_seconds=self.rest_seconds)
        error = measure_error(graph.last_result, self.expected, self.sample)
        if not error.within(BOUNDS[precision]):
            return Outcome("wrong", error=error, reason=f"the replayed graph: {error}")
        return Outcome("right", microseconds, error)

    def measure_fastest(self, calls: Mapping[str, Attend], precision: str = "accurate") -> Outcome:
        """Ranks a library's settings by a short timing, and measures the best that it accepts."""
        rough: dict[str, float] = {}
        refusal = ""
        for setting, call in calls.items():
            try:
                call(self.sets[0])
            except RuntimeError as error:
                torch.cuda.synchronize()  # raises again after a fault
                refusal = refusal or str(error).partition("\n")[0]
                continue
            if len(calls) > 1:
                rough[setting] = Graph(call, self.sets, min_calls=4).microseconds(replays=3, rest_seconds=0)
            else:
                rough[setting] = 0
        if not rough:
            return Outcome("refused", reason=refusal)
        best = min(rough, key=rough.__getitem__)
        return replace(self.measure(calls[best], precision), setting=best)

    def capture(self, call: Attend) -> Graph[Attention]:
        return Graph(call, self.sets)

    def lengths_at_capture(self) -> AbstractContextManager[Attention]:
        """Gives the requests the lengths that the graph is captured at, and yields the answer for those."""
        return nullcontext(self.expected)
