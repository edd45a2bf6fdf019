"""The form that each of AITER's kernels is given."""

from collections.abc import Callable, Iterator
from typing import Any

from mlac.bench.inputs import Tensors

from ..cases import Case

Launch = Callable[[], object]
"""Enqueues one call, which writes `out`. This alone is timed."""

Peer = Callable[[Any, Case, Tensors], Launch]
"""Given the module `aiter` and one set of inputs, makes the layouts, plans and buffers that a call needs."""

Peers = Iterator[tuple[str, Peer]]
