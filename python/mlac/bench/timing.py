"""Times calls by replaying them as a CUDA graph."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from statistics import median
from typing import Generic, TypeVar

import torch

from .inputs import Tensors

REPLAYS = 9
MIN_CALLS = 16
"""Spreads the cost of starting a replay over several calls."""
REST_SECONDS = 0.2
"""The card lowers its clock after about 0.1 s of load, which would punish whoever is timed last."""

_FEWEST_CALLS = 2
_REPLAY_OPERATIONS = 5e12
"""About 8 ms of an H100's products, beside which the start of a replay does not show."""

Result = TypeVar("Result")


@cache
def leave_default_stream() -> None:
    """It cannot be captured, so this comes before any `Graph` and its inputs.

    Only once: after a process has used a second stream, each kernel of a graph takes 0.35 us longer.
    """
    torch.cuda.set_stream(torch.cuda.Stream())


def calls_for(operations: int) -> int:
    """How many calls a graph needs at least: long calls need fewer."""
    return max(_FEWEST_CALLS, min(MIN_CALLS, int(_REPLAY_OPERATIONS / max(operations, 1))))


class Graph(Generic[Result]):
    """Calls that take the input sets in turn. Each replay writes `last_result` anew."""

    def __init__(
        self, call: Callable[[Tensors], Result], sets: Sequence[Tensors], min_calls: int = MIN_CALLS
    ) -> None:
        turns = [*sets] * -(-min_calls // len(sets))
        self._calls = len(turns)
        self._graph = torch.cuda.CUDAGraph()
        # torch.cuda.graph would also empty the allocator's cache, which takes longer than the timing.
        self._graph.capture_begin()
        try:
            for tensors in turns:
                self.last_result = call(tensors)
        finally:
            self._graph.capture_end()

    def microseconds(self, replays: int = REPLAYS, rest_seconds: float = REST_SECONDS) -> float:
        """The median time of one call, after a rest and a replay to warm up."""
        torch.cuda.synchronize()
        time.sleep(rest_seconds)
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(replays + 1)]
        for mark in marks:
            self._graph.replay()
            mark.record()
        marks[-1].synchronize()
        milliseconds: float = median(start.elapsed_time(end) for start, end in pairwise(marks))
        return 1000 * milliseconds / self._calls
