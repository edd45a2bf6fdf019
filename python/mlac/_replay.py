"""Warm calls, which skip the Python of a function.

A function's checks and choices depend only on its signature: the tensors' types, shapes, strides and
devices, and the values of its other arguments. So once a signature recurs, a call is watched, and later
ones only allocate and launch, natively. The runtime still checks every launch.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar, get_args

import torch
from torch import Tensor
from torch._C import _len_torch_dispatch_stack
from torch.compiler import is_compiling
from torch.nn import Parameter

from ._native import WORKSPACE_ALIGNMENT, Kernel, Replays
from ._tracing import is_constant, name_wrapper, refuse_jit_trace

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", bound=tuple[Tensor | None, ...] | None)

_TENSOR_TYPES = {Tensor, Parameter}
_VALUE_TYPES = {type(None), bool, int, float, str, torch.dtype}
_QUICK_ALLOCATORS = {
    kind: getattr(torch._C._dynamo.guards, f"_empty_strided_{kind}", None) for kind in ("cpu", "cuda")
}
"""Inductor's, which take half the time of torch.empty. They know only the current device."""


class Launch(NamedTuple):
    kernel: Kernel
    tensors: dict[str, Tensor | None]
    splits: int
    batch_invariant: bool
    workspace_bytes: int


class Recipe(NamedTuple):
    """How to repeat a call. Its operands are its arguments, then the tensors that it allocates."""

    launch: Launch
    allocate: Callable[..., Tensor]
    allocations: tuple[tuple[Any, ...], ...]
    """The shape, strides and type of each."""
    has_scratch: bool
    """Whether the last allocation holds the workspace, and after it the results that nobody gets."""
    sources: dict[str, tuple[int, int]]
    """For each tensor of the launch but the constants, an operand and an offset into it in bytes."""
    results: tuple[int | None, ...] | None
    """The operands to return."""
    values: list[object]
    """Kept alive, since the signature holds their identities."""


_watched: ContextVar[list[Launch | None] | None] = ContextVar("launches", default=None)


def launch(
    kernel: Kernel, tensors: dict[str, Tensor | None], splits: int = 0, invariant: bool = False
) -> None:
    workspace_bytes = kernel.launch(tensors, splits, invariant)
    if (launches := _watched.get()) is not None:
        launches.append(Launch(kernel, tensors, splits, invariant, workspace_bytes))


@contextmanager
def watch_launches() -> Iterator[list[Launch | None]]:
    """Collects the launches within it, none of which is a replay. None stands for a `forbid_replay`."""
    launches: list[Launch | None] = []
    token = _watched.set(launches)
    try:
        yield launches
    finally:
        _watched.reset(token)


def forbid_replay() -> None:
    """For a call that has read a tensor on the host, whose contents are in no signature."""
    if (launches := _watched.get()) is not None:
        launches.append(None)


def _is_frozen(value: object) -> bool:
    return all(map(_is_frozen, value)) if type(value) is tuple else type(value) in _VALUE_TYPES


def _round_up(size: int) -> int:
    return size + -size % WORKSPACE_ALIGNMENT


def _choose_allocator(device: torch.device) -> Callable[..., Tensor]:
    quick: Callable[..., Tensor] | None = _QUICK_ALLOCATORS[device.type]
    if quick and (device.type == "cpu" or device.index == torch.cuda.current_device()):
        return quick
    return lambda shape, strides, dtype: torch.empty_strided(shape, strides, dtype=dtype, device=device)


class _Operands:
    def __init__(self, arguments: Sequence[object]) -> None:
        self.count = len(arguments)
        self.allocations: list[tuple[Any, ...]] = []
        self._tensors = {index: each for index, each in enumerate(arguments) if isinstance(each, Tensor)}
        self._by_address = {tensor.data_ptr(): index for index, tensor in self._tensors.items()}

    def add_result(self, tensor: Tensor | None) -> int | None:
        if tensor is None:
            return None
        for index, operand in self._tensors.items():
            if operand is tensor:
                return index
        self._by_address[tensor.data_ptr()] = self.count
        return self.allocate(tuple(tensor.shape), tensor.stride(), tensor.dtype)

    def allocate(self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> int:
        self.allocations.append((shape, strides, dtype))
        self.count += 1
        return self.count - 1

    def source_of(self, tensor: Tensor) -> tuple[int, int] | None:
        """The operand that starts where `tensor` does, or else the only one that shares its storage."""
        if (address := tensor.data_ptr()) in self._by_address:
            return self._by_address[address], 0
        if tensor.storage_offset() == 0:
            return None
        storage = tensor.untyped_storage().data_ptr()
        owners = [i for i, each in self._tensors.items() if each.untyped_storage().data_ptr() == storage]
        return (owners[0], address - self._tensors[owners[0]].data_ptr()) if len(owners) == 1 else None


def _find_recipe(
    arguments: Sequence[object], names: Sequence[str], seen: Launch, result: Sequence[Tensor | None] | None
) -> Recipe | None:
    """None if the launch read something that the function had computed, such as a copy."""
    tensors = {name: tensor for name, tensor in seen.tensors.items() if tensor is not None}
    values = [each for each in arguments if type(each) not in _TENSOR_TYPES]
    if not all(map(_is_frozen, values)) or 0 in map(Tensor.numel, tensors.values()):
        return None

    operands = _Operands(arguments)
    results = None if result is None else tuple(map(operands.add_result, result))
    sources, scratch_bytes, written = {}, seen.workspace_bytes, seen.kernel.result_names
    for name, tensor in tensors.items():
        if is_constant(tensor):
            continue
        if source := operands.source_of(tensor):
            if source[0] >= len(arguments) and name not in written:
                return None
            sources[name] = source
        elif name in written:
            sources[name] = operands.count, _round_up(scratch_bytes)
            scratch_bytes = _round_up(scratch_bytes) + tensor.nbytes
        else:
            return None
    if scratch_bytes:
        operands.allocate((scratch_bytes + WORKSPACE_ALIGNMENT,), (1,), torch.uint8)
    allocate = _choose_allocator(next(iter(tensors.values())).device)
    allocations = tuple(operands.allocations)
    return Recipe(seen, allocate, allocations, scratch_bytes > 0, sources, results, [*values, *names])


def _value_parameters(function: Callable[..., object]) -> set[int | str]:
    """Those that are not declared to take a tensor, by position and by name."""
    found: set[int | str] = set()
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        kinds = parameter.annotation, *get_args(parameter.annotation)
        if Tensor not in kinds and parameter.kind is not parameter.VAR_POSITIONAL:
            found |= {position, name}
    return found


def replayed(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function that calls `launch` once, and changes no tensor in any other way.

    Each tensor that it returns must be an argument, or the whole of a new tensor that the kernel writes.
    """
    replays, value_parameters = Replays(Tensor, Parameter), _value_parameters(function)

    def watch(*positional: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with watch_launches() as launches:
            result = function(*positional, **keywords)
        given: dict[Any, object] = dict(enumerate(positional)) | keywords
        # A tensor in place of a value has been read on the host, and its contents are in no signature.
        if any(isinstance(given[key], Tensor) for key in value_parameters & given.keys()):
            return result
        if len(launches) != 1 or (seen := launches[0]) is None:
            return result
        if recipe := _find_recipe(list(given.values()), list(keywords), seen, result):
            replays.keep(positional, keywords, recipe)
        return result

    @wraps(function)
    def call(*positional: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if is_compiling() or _len_torch_dispatch_stack() or _watched.get() is not None:
            return function(*positional, **keywords)
        refuse_jit_trace()
        outcome: Result | int = replays.replay(positional, keywords)
        if not isinstance(outcome, int):
            return outcome
        # Watching costs several calls. It is tried at the 2nd miss, the 4th, the 8th and so on.
        return (watch if outcome > 1 and outcome.bit_count() == 1 else function)(*positional, **keywords)

    name_wrapper(call, function.__name__)
    return call
