"""The tensors that a mod reads, which are arguments of the kernel."""

from typing import NamedTuple

import torch
from torch import Tensor

from .scalars import Scalars, Term, Unsupported, Value, range_of

_MOST_TENSORS, _MOST_AXES = 8, 6


class _Storage(NamedTuple):
    """How the runtime takes a type: as `dtype`, which is `element` in IR. `casts` widen that."""

    dtype: torch.dtype
    element: str
    casts: tuple[tuple[str, str], ...] = ()
    limits: tuple[int, int] = (0, 1)


_STORAGES = {
    torch.bool: _Storage(torch.uint8, "i8", (("trunci", "i1"),)),
    torch.uint8: _Storage(torch.uint8, "i8", (("extui", "i32"),), (0, 255)),
    torch.int8: _Storage(torch.uint8, "i8", (("extsi", "i32"),), range_of(8)),
    torch.int16: _Storage(torch.float16, "f16", (("bitcast", "i16"), ("extsi", "i32")), range_of(16)),
    torch.int32: _Storage(torch.int32, "i32", (), range_of(32)),
    torch.int64: _Storage(torch.int64, "i64", (), range_of(64)),
    torch.float16: _Storage(torch.float16, "f16", (("extf", "f32"),)),
    torch.bfloat16: _Storage(torch.bfloat16, "bf16", (("extf", "f32"),)),
    torch.float32: _Storage(torch.float32, "f32"),
    torch.float64: _Storage(torch.float64, "f64", (("truncf", "f32"),)),
}


class Indexed(NamedTuple):
    """A tensor with indices for its first few axes."""

    tensor: Tensor
    indices: tuple[Term, ...] = ()

    def at(self, indices: object) -> "Indexed":
        more = indices if type(indices) is tuple else (indices,)
        for index in more:
            if not (index.type in ("i32", "i64") if isinstance(index, Value) else type(index) is int):
                raise Unsupported("an index must be one integer")
        if len(self.indices) + len(more) > self.tensor.ndim:
            raise Unsupported(f"a tensor of shape {list(self.tensor.shape)} has too few axes")
        return Indexed(self.tensor, self.indices + more)


def type_of(tensor: Tensor) -> str:
    """It says nothing of sizes, so that another length needs no other kernel."""
    strides = ["?"] * tensor.ndim
    if tensor.ndim and (tensor.stride(-1) == 1 or tensor.shape[-1] == 1):
        strides[-1] = "1"
    layout = "" if strides in ([], ["1"]) else f", strided<[{', '.join(strides)}]>"
    return f"memref<{'?x' * tensor.ndim}{_STORAGES[tensor.dtype].element}{layout}>"


def as_argument(tensor: Tensor, device: torch.device) -> Tensor:
    if tensor.ndim == 0 and tensor.is_cpu and device.type != "cpu":
        # PyTorch takes such a number beside any device. A graph can capture a fill, but not a copy.
        tensor = torch.full((), tensor.item(), dtype=tensor.dtype, device=device)
    return tensor.detach().view(_STORAGES[tensor.dtype].dtype)


class Captured:
    def __init__(self, prefix: str) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._prefix = prefix

    def _name_of(self, tensor: Tensor) -> str:
        for name, known in self.tensors.items():
            if known is tensor:
                return name
        if tensor.dtype not in _STORAGES or tensor.layout is not torch.strided:
            raise Unsupported(f"a kernel cannot read a {tensor.layout} tensor of {tensor.dtype}")
        if tensor.ndim > _MOST_AXES or not tensor.numel():
            raise Unsupported(
                f"a tensor of shape {list(tensor.shape)} is empty or has over {_MOST_AXES} axes"
            )
        if len(self.tensors) == _MOST_TENSORS:
            raise Unsupported(f"a mod reads at most {_MOST_TENSORS} tensors")
        self.tensors[name := f"{self._prefix}_{len(self.tensors)}"] = tensor
        return name

    def load(self, s: Scalars, source: Indexed) -> Value:
        tensor, indices = source
        if any(size != 1 for size in tensor.shape[len(indices) :]):
            raise Unsupported(f"a tensor of shape {list(tensor.shape)} needs an index for each axis")
        name, names = self._name_of(tensor), []
        for index in (*indices, *[0] * (tensor.ndim - len(indices))):
            if (index := s.as_integer(index)).type == "i64":
                least, most = range_of(32)
                index = s.extreme("min", s.extreme("max", index, least), most)
            names.append(index.name)
        storage = _STORAGES[tensor.dtype]
        value = s.emit(
            f"mla.gather %{name}[{', '.join(names)}] : {type_of(tensor)}", storage.element, *storage.limits
        )
        for op, kind in storage.casts:
            value = s.cast(op, value, kind)
        return value
