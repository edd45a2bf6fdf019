"""From a Python function, through a graph of torch.fx, to the ops of a score region."""

import linecache
import operator
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor, fx

from .._flags import RANGES
from .._native import ArgumentError
from .._shapes import refusal
from .captured import Captured, Indexed
from .operations import DTYPES, OPERATIONS, ROUGH, SMOOTH
from .scalars import Scalars, Unsupported, Value

MOST_OPERATIONS = 512
_MOST_INDEX = 1 << 29
_LIBRARIES = str(Path(torch.__file__).parent), str(Path(__file__).parent)
_PYTHON_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}
_AUGMENTED = "add sub mul truediv floordiv mod pow and or xor lshift rshift"
_NAMESPACES = "aten", "approx"
"""Of `torch.ops`, those whose names mean what ours do. attention-gym's `tanh` is in the second."""

_SCORE = Value("%score", "f32")
_INDICES = (
    Value("%request", "i32", 0, _MOST_INDEX),
    Value("%head", "i32", 0, RANGES["heads"][-1]),
    Value("%position", "i32", -_MOST_INDEX, _MOST_INDEX),
    Value("%key", "i32", 0, _MOST_INDEX),
)
_ARGUMENTS = {"score_mod": (_SCORE, *_INDICES), "mask_mod": _INDICES}

Place = tuple[str, int]


class TraceError(ArgumentError):
    """A `score_mod` or `mask_mod` does something that a kernel cannot."""


@dataclass(frozen=True, eq=False)
class Traced:
    """A mod as ops. It keeps its Python numbers as they were, and reads its tensors at each call."""

    kind: str
    ops: str
    """Empty if the mod changes nothing."""
    tensors: dict[str, Tensor]


def _users_place(frames: Iterable[tuple[FrameType, int]]) -> Place | None:
    """The first that is neither in PyTorch nor here."""
    places = ((frame.f_code.co_filename, line) for frame, line in frames)
    return next((place for place in places if not place[0].startswith(_LIBRARIES)), None)


def _refuse(kind: str, what: str, place: Place | None, reason: object) -> TraceError:
    where = f" at {place[0]}:{place[1]}" if place else ""
    source = linecache.getline(*place).strip() if place else ""
    return TraceError(f"{kind}: cannot trace {what}{where}: {reason}" + (f"\n    {source}" if source else ""))


def _in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    """Every name of the number then stands for the result."""

    def method(self: fx.Proxy, *positional: object, **keywords: object) -> fx.Proxy:
        self.node = function(self, *positional, **keywords).node
        return self

    return method


class TracedTensor(fx.Proxy):
    """What a mod gets in place of a tensor. Python's own errors give this name."""

    tracer: "_Tracer"
    __array_ufunc__ = None  # A number of NumPy on the left leaves the operator to this.

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name.endswith("_") and name[:-1] in OPERATIONS:
            return partial(_in_place(lambda x, *rest, **named: getattr(x, name[:-1])(*rest, **named)), self)
        return super().__getattr__(name)

    def __len__(self) -> NoReturn:
        raise TypeError("it is a tensor of no axes already, which .to(dtype) converts")

    @property
    def dtype(self) -> torch.dtype:
        """A real one, which `torch.finfo` needs."""
        return _Translator(self.tracer.kind, self.tracer.graph).dtype_of(self.node)


for _name in _AUGMENTED.split():
    setattr(TracedTensor, f"__i{_name}__", _in_place(getattr(operator, f"__{_name}__")))


class _Tracer(fx.proxy.GraphAppendingTracer):
    def __init__(self, kind: str) -> None:
        super().__init__(fx.Graph())
        self.kind = kind

    def _here(self) -> Place | None:
        return _users_place(traceback.walk_stack(sys._getframe()))

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return TracedTensor(node, self)

    def create_arg(self, a: Any) -> Any:
        if isinstance(a, Tensor):
            node = self.create_node("get_attr", "captured", (), {})
            node.meta["tensor"] = a
            return node
        if isinstance(a, np.generic | np.ndarray) and a.ndim == 0:
            a = a.item()
        if isinstance(a, type) and a in _PYTHON_TYPES:
            return _PYTHON_TYPES[a]
        if isinstance(a, Real) and not isinstance(a, bool):
            return int(a) if isinstance(a, Integral) else float(a)
        return super().create_arg(a)

    def create_node(self, *positional: Any, **keywords: Any) -> fx.Node:
        if len(self.graph.nodes) > MOST_OPERATIONS + len(_INDICES):
            raise _refuse(self.kind, "it", self._here(), f"a mod has at most {MOST_OPERATIONS} operations")
        node = super().create_node(*positional, **keywords)
        node.meta["place"] = self._here()
        return node

    def to_bool(self, obj: fx.Proxy) -> NoReturn:
        advice = "use torch.where, &, |, ~, torch.minimum and torch.maximum"
        raise _refuse(self.kind, "a branch (if, while, and, or, not, min or max)", self._here(), advice)

    def iter(self, obj: fx.Proxy) -> Iterator[Any]:
        raise _refuse(self.kind, "a loop", self._here(), "a mod computes with single numbers")


def _record(kind: str, function: Callable[..., object]) -> fx.Graph:
    tracer = _Tracer(kind)
    inputs = [tracer.create_proxy("placeholder", each.name[1:], (), {}) for each in _ARGUMENTS[kind]]
    try:
        result = tracer.create_arg(function(*inputs))
    except TraceError:
        raise
    except Exception as error:
        place = _users_place(reversed(list(traceback.walk_tb(error.__traceback__))))
        raise _refuse(kind, "the call" if place is None else "this line", place, repr(error)) from error
    code = getattr(function, "__code__", None)
    tracer.graph.output(result).meta["place"] = code and (code.co_filename, code.co_firstlineno)
    return tracer.graph


def _name_of(node: fx.Node) -> str:
    """Python's operators, PyTorch's functions and its methods agree in their names. A user's own op keeps its
    namespace."""
    if isinstance(node.target, str):
        name = node.target
    else:
        name = node.target.__name__.partition(".")[0].removeprefix("special_")
        _, is_op, namespace = (node.target.__module__ or "").partition("torch._ops.")
        if is_op and namespace not in _NAMESPACES:
            return f"{namespace}::{name}"
    return name.strip("_") if name.startswith("__") or name in ("and_", "or_") else name


def _find_sensitive(graph: fx.Graph) -> set[fx.Node]:
    """The nodes whose last bit may decide a comparison or a rounding."""
    found: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        if node.op != "output" and (node in found or _name_of(node) not in SMOOTH):
            found.update(node.all_input_nodes)
    return found


class _Translator:
    def __init__(self, kind: str, graph: fx.Graph) -> None:
        self.scalars, self.captured = Scalars(kind[0]), Captured(kind)
        self._kind, self._graph, self._sensitive = kind, graph, _find_sensitive(graph)
        self._results: dict[fx.Node, object] = dict(zip(graph.nodes, _ARGUMENTS[kind], strict=False))

    def _read(self, node: fx.Node) -> Any:
        result = self._results[node]
        return self.captured.load(self.scalars, result) if isinstance(result, Indexed) else result

    def _tensor_at(self, node: object) -> Indexed | None:
        found = self._results[node] if isinstance(node, fx.Node) else None
        return found if isinstance(found, Indexed) else None

    def _part_of_tensor(self, name: str, node: fx.Node) -> Indexed | None:
        """The result of an operation that reads nothing yet."""
        if name == "getitem":
            if (source := self._tensor_at(node.args[0])) is None:
                raise Unsupported("only a captured tensor can be indexed")
            return source.at(fx.map_arg(node.args[1], self._read))
        if name == "embedding" and node.kwargs.get("max_norm") is None:
            source = self._tensor_at(node.args[1])
            return None if source is None else source.at(fx.map_arg(node.args[0], self._read))
        if name == "to":
            others = *node.args[1:], *node.kwargs.values()
            if all(isinstance(x, fx.Node) and self._results[x] is None for x in others):  # Only a device.
                return self._tensor_at(node.args[0])
        return None

    def _translate(self, node: fx.Node) -> object:
        if node.op == "get_attr":
            return Indexed(node.meta["tensor"])
        if node.op == "output":
            return self._finish(fx.map_arg(node.args[0], self._read))
        name = _name_of(node)
        if (part := self._part_of_tensor(name, node)) is not None:
            return part
        if name not in OPERATIONS:
            raise Unsupported("mlac has no such operation on single numbers")
        positional: list[Any] = list(fx.map_arg(node.args, self._read))
        keywords: dict[str, Any] = dict(fx.map_arg(node.kwargs, self._read))
        if name == "where" and node.op == "call_method":
            name = "keep_where"
        elif name != "where" and "input" in keywords:
            positional.insert(0, keywords.pop("input"))
        if name in ROUGH:
            keywords["exactly"] = node in self._sensitive
        try:
            return OPERATIONS[name](self.scalars, *positional, **keywords)
        except (TypeError, AttributeError, KeyError, ValueError, OverflowError):
            raise Unsupported("mlac has no form of it that takes these arguments") from None

    def _finish(self, result: object) -> Value:
        if not isinstance(result, Value | Real):
            raise Unsupported(f"a mod returns one number, not {type(result).__name__}")
        (value,) = self.scalars.unify(result)  # type: ignore[arg-type]
        if self._kind == "mask_mod" and value.type != "i1":
            raise Unsupported("a mask_mod returns a truth value")
        return value if self._kind == "mask_mod" else self.scalars.as_type(value, "f32")

    def _advance(self) -> None:
        for node in self._graph.nodes:
            try:
                if node not in self._results:
                    self._results[node] = self._translate(node)
            except Unsupported as reason:
                what = "the result" if node.op == "output" else f"'{_name_of(node)}'"
                raise _refuse(self._kind, what, node.meta["place"], reason) from None

    def dtype_of(self, node: fx.Node) -> torch.dtype:
        self._advance()
        found: Any = self._results[node]
        return found.tensor.dtype if isinstance(found, Indexed) else DTYPES[self.scalars.unify(found)[0].type]

    def run(self) -> Value:
        self._advance()
        result: Value = self._read(next(iter(reversed(self._graph.nodes))))
        return result


def trace(kind: str, function: Callable[..., object] | Traced) -> Traced:
    """`kind` is "score_mod" or "mask_mod"."""
    if isinstance(function, Traced):
        if function.kind != kind:
            raise refusal(kind, f"a traced {kind}", f"a {function.kind}")
        return function
    if not callable(function):
        raise refusal(kind, "a function", type(function).__name__)
    translator = _Translator(kind, _record(kind, function))
    result = translator.run()
    ops = translator.scalars.text(result)
    if result == (_SCORE if kind == "score_mod" else translator.scalars.as_type(True, "i1")):
        return Traced(kind, "", {})
    return Traced(kind, ops, translator.captured.tensors)


def trace_score_mod(function: Callable[..., object]) -> Traced:
    """Traces `function(score, b, h, q_idx, kv_idx)` once. A call that is given the result saves that time."""
    return trace("score_mod", function)


def trace_mask_mod(function: Callable[..., object]) -> Traced:
    """The same for `function(b, h, q_idx, kv_idx)`."""
    return trace("mask_mod", function)
