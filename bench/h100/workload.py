"""A workload whose graph has fewer calls if they are long, and may be captured at other lengths."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch

from mlac.bench import workload
from mlac.bench.reference import Attention, attend
from mlac.bench.timing import Graph, calls_for

from .cases import Case


class Workload(workload.Workload):
    case: Case

    def capture(self, call: workload.Attend) -> Graph[Attention]:
        # The one call that `ncu --profile-from-start off` sees. Without a profiler the marks do nothing.
        torch.cuda.profiler.start()
        call(self.sets[0])
        torch.cuda.profiler.stop()
        return Graph(call, self.sets, calls_for(self.case.count_work()[0]))

    @contextmanager
    def lengths_at_capture(self) -> Iterator[Attention]:
        if not self.case.captured_short:
            yield self.expected
            return
        offsets = self.sets[0]["kv_indptr"].clone()
        self._set_offsets(torch.arange(len(offsets)))
        try:
            yield attend(replace(self.case, kv_lens=(1,) * self.case.batch), self.sets[0], self.sample)
        finally:
            self._set_offsets(offsets)

    def _set_offsets(self, offsets: torch.Tensor) -> None:
        for tensors in self.sets:
            tensors["kv_indptr"].copy_(offsets)
