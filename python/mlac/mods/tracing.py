"""From a Python function, through a graph of torch.fx, to the ops of a score region."""

import linecache
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import torch
from torch import Tensor, fx

from .._flags import RANGES
from .._native import ArgumentError
from .._shapes import refusal
from .captured import Captured, Indexed
from .operations import OPERATIONS, ROUGH, SMOOTH
from .scalars import Scalars, Unsupported, Value

MOST_OPERATIONS = 512
_MOST_INDEX = 1 << 29
_LIBRARIES = str(Path(torch.__file__).parent), str(Path(__file__).parent)

_SCORE = Value("%score", "f32")
_INDICES = (
    Value("%request", "i32", 0, _MOST_INDEX),
    Value("%head", "i32", 0, RANGES["heads"][-1]),
    Value("%position", "i32", -_MOST_INDEX, _MOST_INDEX),
    Value("%key", "i32", 0, _MOST_INDEX),
)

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


class _Tracer(fx.proxy.GraphAppendingTracer):
    def __init__(self, kind: str) -> None:
        super().__init__(fx.Graph())
        self.kind = kind

    def _here(self) -> Place | None:
        return _users_place(traceback.walk_stack(sys._getframe()))

    def create_arg(self, a: Any) -> Any:
        if isinstance(a, Tensor):
            node = self.create_node("get_attr", "captured", (), {})
            node.meta["tensor"] = a
            return node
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


def _record(kind: str, function: Callable[..., object], arguments: tuple[Value, ...]) -> fx.Graph:
    tracer = _Tracer(kind)
    inputs = [tracer.create_proxy("placeholder", each.name[1:], (), {}) for each in arguments]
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
    """Python's operators, PyTorch's functions and its methods agree in their names. A method that works
    in place keeps its underscore."""
    name = node.target if isinstance(node.target, str) else node.target.__name__.partition(".")[0]
    return name.strip("_") if name.startswith("__") or name in ("and_", "or_") else name


def _find_sensitive(graph: fx.Graph) -> set[fx.Node]:
    """The nodes whose last bit may decide a comparison or a rounding."""
    found: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        if node.op != "output" and (node in found or _name_of(node) not in SMOOTH):
            found.update(node.all_input_nodes)
    return found


class _Translator:
    def __init__(self, kind: str, graph: fx.Graph, arguments: tuple[Value, ...]) -> None:
        self.scalars, self.captured = Scalars(kind[0]), Captured(kind)
        self._kind, self._graph, self._sensitive = kind, graph, _find_sensitive(graph)
        self._results: dict[fx.Node, object] = dict(zip(graph.nodes, arguments, strict=False))

    def _read(self, node: fx.Node) -> Any:
        result = self._results[node]
        return self.captured.load(self.scalars, result) if isinstance(result, Indexed) else result

    def _translate(self, node: fx.Node) -> object:
        if node.op == "get_attr":
            return Indexed(node.meta["tensor"])
        if (name := _name_of(node)) == "getitem":
            source = self._results.get(node.args[0]) if isinstance(node.args[0], fx.Node) else None
            if not isinstance(source, Indexed):
                raise Unsupported("only a captured tensor can be indexed")
            return source[fx.map_arg(node.args[1], self._read)]
        positional: list[Any] = list(fx.map_arg(node.args, self._read))
        keywords: dict[str, Any] = dict(fx.map_arg(node.kwargs, self._read))
        if node.op == "output":
            return self._finish(positional[0])
        if name not in OPERATIONS:
            raise Unsupported("mlac has no such operation on single numbers")
        if name == "where" and node.op == "call_method":
            positional[:2] = positional[1::-1]
        if name in ROUGH:
            keywords["exactly"] = node in self._sensitive
        try:
            return OPERATIONS[name](self.scalars, *positional, **keywords)
        except (TypeError, AttributeError, ValueError, OverflowError):
            raise Unsupported("mlac has no form of it that takes these arguments") from None

    def _finish(self, result: object) -> Value:
        if not isinstance(result, Value | Real):
            raise Unsupported(f"a mod returns one number, not {type(result).__name__}")
        (value,) = self.scalars.unify(result)  # type: ignore[arg-type]
        if self._kind == "mask_mod" and value.type != "i1":
            raise Unsupported("a mask_mod returns a truth value")
        return value if self._kind == "mask_mod" else self.scalars.as_type(value, "f32")

    def run(self) -> Value:
        for node in self._graph.nodes:
            try:
                if node not in self._results:
                    self._results[node] = self._translate(node)
            except Unsupported as reason:
                what = "the result" if node.op == "output" else f"'{_name_of(node)}'"
                raise _refuse(self._kind, what, node.meta["place"], reason) from None
        result: Value = self._read(node)
        return result


def trace(kind: str, function: Callable[..., object] | Traced) -> Traced:
    """`kind` is "score_mod" or "mask_mod"."""
    if isinstance(function, Traced):
        if function.kind != kind:
            raise refusal(kind, f"a traced {kind}", f"a {function.kind}")
        return function
    if not callable(function):
        raise refusal(kind, "a function", type(function).__name__)
    arguments = (_SCORE, *_INDICES) if kind == "score_mod" else _INDICES
    translator = _Translator(kind, _record(kind, function, arguments), arguments)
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
