"""What differs between a call that runs and a call that PyTorch traces."""

import inspect
from collections.abc import Callable
from functools import wraps
from numbers import Real
from typing import Any

import torch
from torch import Tensor
from torch._C import _len_torch_dispatch_stack
from torch.compiler import is_compiling

from ._shapes import refusal

_FLOAT32_MAX = torch.finfo(torch.float32).max
_MAX_CONSTANTS = 4096
_constants: dict[tuple[Any, ...], Tensor] = {}
_constant_ids: set[int] = set()


def is_eager(tensor: Tensor) -> bool:
    """Whether nothing watches the dispatcher, which would cost more than the rest of a call."""
    return not is_compiling() and type(tensor) is Tensor and not _len_torch_dispatch_stack()


def register_attention(name: str, function: Callable[..., None]) -> Callable[..., None]:
    """As an op that writes `out` and `lse`. It lacks the keyword-only parameters."""

    @wraps(function)
    def call(*arguments: object) -> None:
        function(*arguments)

    signature = inspect.signature(function)
    kept = [each for each in signature.parameters.values() if each.kind is not each.KEYWORD_ONLY]
    call.__signature__ = signature.replace(parameters=kept)  # type: ignore[attr-defined]
    return torch.library.custom_op(name, call, mutates_args=("out", "lse"))


def refuse_jit_trace() -> None:
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        raise NotImplementedError(
            "torch.jit.trace: its trace would lack mlac's kernels; use torch.compile or torch.export"
        )


def name_wrapper(wrapper: Callable[..., object], name: str) -> None:
    """Gives it code of its own, since torch.compile limits the compilations of one code object."""
    wrapper.__code__ = wrapper.__code__.replace(co_name=name)


def _constant(make: Callable[..., Tensor], like: Tensor, *arguments: object) -> Tensor:
    """A small tensor that is made once, and then kept for ever, since a graph may hold its address."""
    if not is_eager(like):
        return make(like.device, *arguments)
    key = make, like.device, arguments
    if (tensor := _constants.get(key)) is not None:
        return tensor
    tensor = make(like.device, *arguments)
    if len(_constants) >= _MAX_CONSTANTS:
        return tensor
    if tensor.is_cuda:
        with torch.cuda.device(tensor.device):
            if torch.cuda.is_current_stream_capturing():
                return tensor  # Only a replay fills it.
            torch.cuda.current_stream().synchronize()  # Other streams may read it from now on.
    tensor = _constants.setdefault(key, tensor)
    _constant_ids.add(id(tensor))
    return tensor


def is_constant(tensor: Tensor) -> bool:
    return id(tensor) in _constant_ids


def _make_scalar(device: torch.device, name: str, value: float) -> Tensor:
    if not is_compiling() and not abs(value) <= _FLOAT32_MAX:
        raise refusal(name, "a number that is finite as a float32", value)
    return torch.full((), value, dtype=torch.float32, device=device)


def _make_offsets(device: torch.device, count: int, step: int) -> Tensor:
    return torch.arange(count + 1, dtype=torch.int32, device=device) * step


def _make_list(device: torch.device, count: int, entry: int) -> Tensor:
    return torch.full((count,), entry, dtype=torch.int32, device=device)


def _make_runs(device: torch.device, count: int, run: int, outer: int, inner: int) -> Tensor:
    numbers = torch.arange(count, dtype=torch.int32, device=device)
    return numbers // run * outer + numbers % run * inner


def as_scalar(name: str, value: Tensor | float | None, like: Tensor) -> Tensor | None:
    """Kernels read their scales from the device."""
    if type(value) is not float:
        if value is None or isinstance(value, Tensor):
            return value
        if not isinstance(value, Real):
            raise refusal(name, "a tensor or a number", type(value).__name__)
        value = float(value)
    return _constant(_make_scalar, like, name, value)


def even_offsets(count: int, step: int, like: Tensor) -> Tensor:
    return _constant(_make_offsets, like, count, step)


def repeated(entry: int, count: int, like: Tensor) -> Tensor:
    return _constant(_make_list, like, count, entry)


def offsets_in_runs(count: int, run: int, outer: int, inner: int, like: Tensor) -> Tensor:
    """Runs of `run` entries start `outer` apart, and their entries are `inner` apart."""
    return _constant(_make_runs, like, count, run, outer, inner)
