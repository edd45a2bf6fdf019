"""Scalar arithmetic with PyTorch's meaning, as the text of MLIR ops.

Floats are f32. An integer carries its range, and has 64 bits only where 32 could overflow.
"""

import ctypes
import math
import operator
import struct
from collections.abc import Callable
from typing import NamedTuple

INTEGER_OF_FLOAT = 1 << 30
"""The largest magnitude of an integer that is made from a float."""


class Value(NamedTuple):
    name: str
    type: str
    low: int = 0
    high: int = 1


Number = bool | int | float
Term = Value | Number

_ORDER = "i1", "i32", "i64", "f32"
_COMPARISONS = {
    "eq": ("eq", "oeq"), "ne": ("ne", "une"), "lt": ("slt", "olt"), "le": ("sle", "ole"),
    "gt": ("sgt", "ogt"), "ge": ("sge", "oge"),
}  # fmt: skip


class Unsupported(Exception):
    """Says why, of an operation that the caller names."""


def range_of(bits: int) -> tuple[int, int]:
    return -(1 << bits - 1), (1 << bits - 1) - 1


def _type_for(low: int, high: int) -> str:
    least, most = range_of(32)
    return "i32" if least <= low and high <= most else "i64"


def _widest(*types: str) -> str:
    return max(types, key=_ORDER.index)


def _corners(function: Callable[[int, int], int], x: Value, y: Value) -> tuple[int, int]:
    results = [function(a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
    return min(results), max(results)


def _is_power_of_two(x: Value) -> bool:
    return x.low == x.high and x.low > 0 and x.low.bit_count() == 1


class Scalars:
    """Collects ops, whose results are named `prefix` and a number."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._names: dict[str, str] = {}

    def text(self, result: Value) -> str:
        return "".join(f"{name} = {op}\n" for op, name in self._names.items()) + f"return {result.name}"

    def emit(self, op: str, kind: str, low: int = 0, high: int = 1) -> Value:
        return Value(self._names.setdefault(op, f"%{self._prefix}{len(self._names)}"), kind, low, high)

    def apply(self, op: str, *operands: Value, flags: str = "") -> Value:
        kind = operands[0].type
        return self.emit(f"{op} {', '.join(x.name for x in operands)}{flags} : {kind}", kind)

    def cast(self, op: str, x: Value, kind: str) -> Value:
        return self.emit(f"arith.{op} {x.name} : {x.type} to {kind}", kind, x.low, x.high)

    # Types

    def _type_of(self, x: Term) -> str:
        if isinstance(x, Value):
            return x.type
        return "i1" if isinstance(x, bool) else "f32" if isinstance(x, float) else _type_for(x, x)

    def _constant(self, x: Number, kind: str) -> Value:
        if kind == "f32":
            x = ctypes.c_float(x).value
            literal = f"{x:.8e}" if math.isfinite(x) else f"0x{struct.pack('>f', x).hex()}"
            return self.emit(f"arith.constant {literal} : f32", kind)
        if kind == "i1":
            return self.emit(f"arith.constant {str(bool(x)).lower()}", kind)
        least, most = range_of(64)
        if not least <= x <= most:
            raise Unsupported(f"{x} is no integer of 64 bits")
        return self.emit(f"arith.constant {int(x)} : {kind}", kind, int(x), int(x))

    def as_type(self, x: Term, kind: str) -> Value:
        """An integer must fit, and a float only becomes a truth value."""
        if not isinstance(x, Value):
            return self._constant(x, kind)
        if x.type == kind:
            return x
        if kind == "i1":
            return self.compare("ne", x, 0)
        if kind == "f32":
            return self.cast("uitofp" if x.type == "i1" else "sitofp", x, kind)
        return self.cast({"i1": "extui", "i32": "extsi", "i64": "trunci"}[x.type], x, kind)

    def unify(self, *terms: Term, least: str = "i1") -> list[Value]:
        kind = _widest(least, *map(self._type_of, terms))
        return [self.as_type(x, kind) for x in terms]

    def is_float(self, *terms: Term) -> bool:
        return "f32" in map(self._type_of, terms)

    def as_integer(self, x: Term) -> Value:
        """Rounds a float toward zero."""
        (x,) = self.unify(x, least="i32")
        if x.type != "f32":
            return x
        for op, limit in ("maxnumf", -INTEGER_OF_FLOAT), ("minnumf", INTEGER_OF_FLOAT):
            x = self.apply(f"arith.{op}", x, self.as_type(limit, "f32"))
        return self.cast("fptosi", x, "i32")._replace(low=-INTEGER_OF_FLOAT, high=INTEGER_OF_FLOAT)

    def _within(self, x: Value, low: int, high: int) -> Value:
        """`x` in the narrowest type. Past 64 bits it has wrapped around, and may be anything."""
        least, most = range_of(64)
        if low < least or high > most:
            low, high = least, most
        return self.as_type(x._replace(low=low, high=high), _type_for(low, high))

    def _integer(self, op: str, x: Value, y: Value, low: int, high: int) -> Value:
        return self._within(self.apply(op, *self.unify(x, y, least=_type_for(low, high))), low, high)

    # Arithmetic

    def arithmetic(self, name: str, x: Term, y: Term) -> Value:
        """`add`, `sub` or `mul`."""
        if self._type_of(x) == self._type_of(y) == "i1":
            return self.bitwise({"add": "or", "sub": "xor", "mul": "and"}[name], x, y)
        x, y = self.unify(x, y)
        if x.type == "f32":
            return self.apply(f"arith.{name}f", x, y)
        return self._integer(f"arith.{name}i", x, y, *_corners(getattr(operator, name), x, y))

    def extreme(self, name: str, x: Term, y: Term) -> Value:
        """`min` or `max`."""
        x, y = self.unify(x, y)
        if x.type == "i1":
            return self.bitwise("and" if name == "min" else "or", x, y)
        if x.type == "f32":
            return self.apply(f"arith.{name}imumf", x, y)
        return self._integer(f"arith.{name}si", x, y, *_corners(min if name == "min" else max, x, y))

    def negate(self, x: Term) -> Value:
        return self.real("arith.negf", x) if self.is_float(x) else self.arithmetic("sub", 0, x)

    def magnitude(self, x: Term) -> Value:
        if self.is_float(x):
            return self.real("math.absf", x)
        (x,) = self.unify(x, least="i32")
        high = max(-x.low, x.high)
        return self._within(self.apply("math.absi", *self.unify(x, least=_type_for(0, high))), 0, high)

    def real(self, op: str, *terms: Term) -> Value:
        return self.apply(op, *self.unify(*terms, least="f32"))

    def divide(self, x: Term, y: Term, exactly: bool) -> Value:
        """If not `exactly`, the last bit or two may be off."""
        if isinstance(y, Value) or not 2.0**-100 < abs(y) < 2.0**100:
            flags = "" if exactly else " fastmath<afn>"
            return self.apply("arith.divf", *self.unify(x, y, least="f32"), flags=flags)
        y = ctypes.c_float(y).value
        rough = self.real("arith.mulf", x, 1 / y)
        if not exactly or abs(math.frexp(y)[0]) == 0.5:
            return rough
        # One step of Newton's method is much shorter than a division. It makes NaN of infinity.
        refined = self.real("math.fma", self.real("math.fma", rough, -y, x), 1 / y, rough)
        return self.select(self.compare("eq", refined, refined), refined, rough)

    def _divisor(self, x: Term, y: Term) -> list[Value]:
        """Both in one type. A divisor that is 0 at run time counts as 1."""
        x, y = self.unify(x, y, least="i32")
        if y.low == y.high == 0:
            raise Unsupported("it divides an integer by zero")
        if y.low <= 0 <= y.high:
            y = self.select(self.compare("eq", y, 0), 1, y)
        return [x, y]

    def _without_minus_one(self, y: Value) -> Value:
        """With 1 in its place. A type's least integer over -1 would overflow."""
        return self.select(self.compare("eq", y, -1), 1, y) if y.low <= -1 <= y.high else y

    def quotient(self, x: Term, y: Term, floors: bool) -> Value:
        if self.is_float(x, y):
            whole = self.real("math.floor" if floors else "math.trunc", self.divide(x, y, True))
            if not floors:
                return whole
            # A quotient just below an integer may have been rounded up to it.
            rest = self.real("math.fma", self.negate(whole), y, x)
            return self.arithmetic("sub", whole, self._is_opposed(rest, y))
        x, y = self._divisor(x, y)
        if floors and _is_power_of_two(y):
            return self.shift_right(x, y.low.bit_length() - 1)
        if x.low >= 0 and y.low >= 0:
            return self._integer("arith.divui", x, y, 0, x.high // max(y.low, 1))
        most = max(-x.low, x.high) // max(y.low, 1)
        toward_zero = self._integer("arith.divsi", x, safe := self._without_minus_one(y), -most, most)
        if safe != y:
            toward_zero = self.select(self.compare("eq", y, -1), self.negate(x), toward_zero)
        if not floors:
            return toward_zero
        return self.arithmetic("sub", toward_zero, self._is_opposed(self.remainder(x, y, False), y))

    def _is_opposed(self, rest: Value, y: Term) -> Value:
        signs = self.compare("ne", self.compare("lt", rest, 0), self.compare("lt", y, 0))
        return self.bitwise("and", self.compare("ne", rest, 0), signs)

    def remainder(self, x: Term, y: Term, floors: bool) -> Value:
        """With the sign of `y` if it `floors`, and else of `x`."""
        if self.is_float(x, y):
            rest = self.real("arith.remf", x, y)
        else:
            x, y = self._divisor(x, y)
            most = max(-y.low, y.high) - 1
            if floors and _is_power_of_two(y):
                return self.bitwise("and", x, most)
            if x.low >= 0 and y.low >= 0:
                return self._integer("arith.remui", x, y, 0, most)
            rest = self._integer("arith.remsi", x, self._without_minus_one(y), -most, most)
        if not floors:
            return rest
        moved = self.select(self._is_opposed(rest, y), self.arithmetic("add", rest, y), rest)
        return moved if moved.type == "f32" else self._within(moved, rest.low, rest.high)

    def power(self, x: Term, y: Term) -> Value:
        if not isinstance(y, Value) and y in (1, 2, 3, 4):
            (result,) = self.unify(x, least=self._type_of(y))
            for _ in range(int(y) - 1):
                result = self.arithmetic("mul", result, x)
            return result
        if self.is_float(x, y):
            return self.real("math.powf", x, y)
        return self._within(self.apply("math.ipowi", *self.unify(x, y, least="i64")), *range_of(64))

    # Bits and truth

    def _refuse_floats(self, *terms: Term) -> None:
        if self.is_float(*terms):
            raise Unsupported("it takes no floats")

    def bitwise(self, name: str, x: Term, y: Term) -> Value:
        """`and`, `or` or `xor`."""
        self._refuse_floats(x, y)
        x, y = self.unify(x, y)
        result = self.apply(f"arith.{name}i", x, y)
        if x.type == "i1":
            return result
        if name == "and" and (natural := [each.high for each in (x, y) if each.low >= 0]):
            return self._within(result, 0, min(natural))
        low, high = range_of(max(~x.low, x.high, ~y.low, y.high).bit_length() + 1)
        return self._within(result, 0 if min(x.low, y.low) >= 0 else low, high)

    def invert(self, x: Term) -> Value:
        return self.bitwise("xor", x, True if self._type_of(x) == "i1" else -1)

    def shift_right(self, x: Term, y: Term) -> Value:
        """A distance that is negative or too long leaves only the sign."""
        self._refuse_floats(x, y)
        x, y = self.unify(x, y, least="i32")
        last = int(x.type[1:]) - 1
        if y.low < 0 or y.high > last:
            y = self.apply("arith.minui", y, self.as_type(last, y.type))._replace(low=0, high=last)
        return self._integer("arith.shrsi", x, y, *_corners(operator.rshift, x, y))

    def shift_left(self, x: Term, y: Term) -> Value:
        """A distance that is negative or too long gives 0."""
        self._refuse_floats(x, y)
        x, y = self.unify(x, y, least="i32")
        if y.low >= 0 and y.high < 64:
            low, high = _corners(operator.lshift, x, y)
            return self._integer("arith.shli", self.unify(x, 1 << min(y.high, 62))[0], y, low, high)
        within = self.bitwise("and", y, 63)
        return self.select(self.compare("eq", within, y), self.shift_left(x, within), 0)

    def compare(self, name: str, x: Term, y: Term) -> Value:
        x, y = self.unify(x, y, least="i1" if name in ("eq", "ne") else "i32")
        op, predicate = (
            ("cmpf", _COMPARISONS[name][1]) if x.type == "f32" else ("cmpi", _COMPARISONS[name][0])
        )
        return self.emit(f"arith.{op} {predicate}, {x.name}, {y.name} : {x.type}", "i1")

    def select(self, condition: Term, x: Term, y: Term) -> Value:
        holds, (x, y) = self.as_type(condition, "i1"), self.unify(x, y)
        op = f"arith.select {holds.name}, {x.name}, {y.name} : {x.type}"
        return self.emit(op, x.type, min(x.low, y.low), max(x.high, y.high))
