"""A workload whose graph may be captured at other lengths than it is replayed at."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch

from mlac.bench import workload
from mlac.bench.reference import Attention, attend

from .cases import Case


class Workload(workload.Workload):
    case: Case

    @contextmanager
    def lengths_at_capture(self) -> Iterator[Attention]:
        if not self.case.captured_short:
            yield self.expected
            return
        offsets = self.sets[0]["kv_indptr"].clone()
        self._set_offsets(torch.arange(len(offsets)))
        try:
            yield attend(replace(self.case, kv_lens=(1,) * self.case.batch), self.sets[0])
        finally:
            self._set_offsets(offsets)

    def _set_offsets(self, offsets: torch.Tensor) -> None:
        for tensors in self.sets:
            tensors["kv_indptr"].copy_(offsets)
