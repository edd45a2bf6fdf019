"""Functions for the MI355X command's worker to run where there is no GPU. It imports them by name."""

import os
import resource
import sys
import time
from contextlib import contextmanager
from unittest.mock import patch

from mlac.bench.outcome import Outcome


class EagerGraph:
    """Replays by calling again, and times by the host's clock."""

    def __init__(self, call, sets):
        self._replay = lambda: call(sets[-1])
        self.last_result = self._replay()

    def microseconds(self, rest_seconds):
        start = time.perf_counter()
        self._replay()
        return 1e6 * (time.perf_counter() - start)


@contextmanager
def cpu_as_gpu():
    """Our kernel then runs in the simulator. There are two sets of inputs."""
    import torch

    from bench.mi355x import measure
    from mlac.bench import inputs

    with (
        patch.multiple(measure, DEVICE=torch.device("cpu"), leave_default_stream=lambda: None),
        patch.object(inputs, "_MOST_SETS", 2),
        patch("mlac.bench.workload.Graph", EagerGraph),
    ):
        yield measure.measure


def fault(*_, **__):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    print(f"Memory access fault by GPU node-1, in {__file__}", file=sys.stderr, flush=True)
    os.abort()


def scribble(q, *_, **__):
    q.fill_(float("nan"))


def measure_with_broken_peers(case, name):
    """Of GQA's four peers, the first spoils its inputs and the last faults."""
    import aiter
    from aiter.ops.triton.gluon import pa_decode_gluon

    aiter.pa_fwd_asm, pa_decode_gluon.pa_decode_gluon = scribble, fault
    with cpu_as_gpu() as measure:
        return measure(case, name)


def hang_or_raise(case, name):
    if name == "asm":
        time.sleep(600)
    if (name, case.batch) == ("HIP", 1):
        raise RuntimeError("no such kernel")
    return Outcome("right", 1.0)
