"""The operations of PyTorch that a mod may use, by name. Each takes a `Scalars` first."""

import math
from collections.abc import Callable
from functools import partial

import torch

from .scalars import Scalars, Term, Unsupported, Value

Operation = Callable[..., object]

_NARROW_FLOATS = {torch.float16: "f16", torch.bfloat16: "bf16"}
_NARROW_INTEGERS = torch.int8, torch.int16, torch.int32, torch.uint8
DTYPES = {"i1": torch.bool, "i32": torch.int64, "i64": torch.int64, "f32": torch.float32}


def _convert(s: Scalars, x: Term, dtype: torch.dtype) -> Value:
    if dtype is torch.bool:
        return s.as_type(x, "i1")
    if dtype in _NARROW_FLOATS:
        return s.cast("extf", s.cast("truncf", s.as_type(x, "f32"), _NARROW_FLOATS[dtype]), "f32")
    if dtype in (torch.float32, torch.float64):
        return s.as_type(x, "f32")
    if dtype is not torch.int64 and dtype not in _NARROW_INTEGERS:
        raise Unsupported(f"a kernel does not compute in {dtype}")
    x, limits = s.as_integer(x), torch.iinfo(dtype)
    if limits.min <= x.low and x.high <= limits.max:
        return x
    wrapped = s.bitwise("and", s.arithmetic("sub", x, limits.min), limits.max - limits.min)
    return s.arithmetic("add", wrapped, limits.min)


def _to(s: Scalars, x: Term, *others: object, dtype: torch.dtype | None = None, **_: object) -> Term:
    """A device is ignored."""
    for other in others:
        dtype = (
            DTYPES[other.type]
            if isinstance(other, Value)
            else other
            if isinstance(other, torch.dtype)
            else dtype
        )
    return _convert(s, x, dtype) if dtype else x


def _fill(
    s: Scalars, like: Value, fill_value: Term, *, dtype: torch.dtype | None = None, **_: object
) -> Value:
    return _convert(s, fill_value, dtype or DTYPES[like.type])


def _new_full(
    s: Scalars, like: Value, size: tuple[int, ...], fill_value: Term, **options: torch.dtype | None
) -> Value:
    if (size if isinstance(size, int) else math.prod(size)) != 1:
        raise Unsupported("a mod computes with single numbers")
    return _fill(s, like, fill_value, **options)


def _full(
    s: Scalars, size: tuple[int, ...], fill_value: Term, *, dtype: torch.dtype | None = None, **_: object
) -> Value:
    return _new_full(s, s.unify(fill_value)[0], size, fill_value, dtype=dtype)


def _filled(fill_value: float) -> Operation:
    return lambda s, size, **options: _full(s, size, fill_value, **options)


def _sum(name: str) -> Operation:
    def operation(s: Scalars, x: Term, other: Term, *, alpha: Term = 1) -> Value:
        return s.arithmetic(name, x, other if alpha == 1 else s.arithmetic("mul", other, alpha))

    return operation


def _divide(s: Scalars, x: Term, other: Term, *, rounding_mode: str | None = None, exactly: bool) -> Value:
    if rounding_mode is None:
        return s.divide(x, other, exactly)
    return s.quotient(x, other, floors={"floor": True, "trunc": False}[rounding_mode])


def _clamp(s: Scalars, x: Term, min: Term | None = None, max: Term | None = None) -> Term:
    x = x if min is None else s.extreme("max", x, min)
    return x if max is None else s.extreme("min", x, max)


def _extreme(name: str) -> Operation:
    def operation(s: Scalars, x: Term, other: Term | None = None) -> Value:
        if other is None or (not isinstance(other, Value) and not isinstance(x, Value)):
            raise Unsupported("a mod computes with single numbers")
        return s.extreme(name, x, other)

    return operation


def _rounding(op: str) -> Operation:
    return lambda s, x: s.real(op, x) if s.is_float(x) else x


def _sign(s: Scalars, x: Term) -> Value:
    return s.arithmetic("sub", s.unify(s.compare("gt", x, 0), x, least="i32")[0], s.compare("lt", x, 0))


def _sigmoid(s: Scalars, x: Term, *, exactly: bool) -> Value:
    return s.divide(1, s.arithmetic("add", s.real("math.exp", s.negate(x)), 1), exactly)


def _softplus(s: Scalars, x: Term, beta: Term = 1, threshold: Term = 20) -> Value:
    scaled = s.real("arith.mulf", x, beta)
    soft = s.divide(s.real("math.log1p", s.real("math.exp", scaled)), beta, False)
    return s.select(s.compare("gt", scaled, threshold), x, soft)


def _attribute(_: Scalars, x: Value, name: str) -> None:
    if name != "device":
        raise Unsupported(f"a mod has no attribute '{name}' of a number")


def _named(method: Operation, name: str) -> Operation:
    return lambda s, x, other: method(s, name, x, other)


def _logical(name: str) -> Operation:
    return lambda s, x, other: s.bitwise(name, s.as_type(x, "i1"), s.as_type(other, "i1"))


def _dividing(method: Operation, floors: bool) -> Operation:
    return lambda s, x, other: method(s, x, other, floors)


def _real(name: str) -> Operation:
    return lambda s, x: s.real(f"math.{name}", x)


_REAL = "acos asin atan cos cosh erf exp exp2 expm1 log log10 log1p log2 rsqrt sin sinh sqrt tan tanh"
_CASTS = {
    "bool": torch.bool, "byte": torch.uint8, "char": torch.int8, "short": torch.int16, "int": torch.int32,
    "long": torch.int64, "half": torch.float16, "bfloat16": torch.bfloat16, "float": torch.float32,
    "double": torch.float64,
}  # fmt: skip
_COMPARISONS = "eq", "ne not_equal", "lt less", "le less_equal", "gt greater", "ge greater_equal"

ROUGH: dict[str, Operation] = {
    "div divide truediv true_divide": _divide,
    "reciprocal": lambda s, x, *, exactly: s.divide(1, x, exactly),
    "sigmoid expit": _sigmoid,
    "silu": lambda s, x, inplace=False, *, exactly: s.real("arith.mulf", x, _sigmoid(s, x, exactly=exactly)),
}
"""These are told whether they must round `exactly`."""

SMOOTH: dict[str, Operation] = {
    **ROUGH,
    **{name: _real(name) for name in _REAL.split()},
    **{f"arc{name}": _real(f"a{name}") for name in ("cos", "sin", "tan")},
    "atan2 arctan2": lambda s, x, other: s.real("math.atan2", x, other),
    "softplus": _softplus,
    "log_sigmoid": lambda s, x: s.negate(_softplus(s, s.negate(x))),
    "add": _sum("add"),
    "sub subtract": _sum("sub"),
    "mul multiply": _named(Scalars.arithmetic, "mul"),
    "neg negative": Scalars.negate,
    "abs absolute": Scalars.magnitude,
    "pow": lambda s, x, exponent: s.power(x, exponent),
    "square": lambda s, x: s.power(x, 2),
    "min minimum": _extreme("min"),
    "max maximum": _extreme("max"),
    "clamp clip clamp_min": _clamp,
    "clamp_max": lambda s, x, max: _clamp(s, x, None, max),
    "relu": lambda s, x, inplace=False: s.extreme("max", x, 0),
    "where": lambda s, condition, input, other: s.select(condition, input, other),
    "keep_where": lambda s, x, condition, other: s.select(condition, x, other),
    "masked_fill": lambda s, x, mask, value: s.select(mask, _fill(s, x, value), x),
    "pos positive clone contiguous detach": lambda s, x: x,
    "squeeze unsqueeze": lambda s, x, dim=0: x,
}
"""A small error in a float that these take makes a small error in what they give."""

_OTHERS: dict[str, Operation] = {
    **{names: _named(Scalars.compare, names[:2]) for names in _COMPARISONS},
    **{f"{name} bitwise_{name}": _named(Scalars.bitwise, name) for name in ("and", "or", "xor")},
    **{f"logical_{name}": _logical(name) for name in ("and", "or", "xor")},
    **{name: partial(_convert, dtype=dtype) for name, dtype in _CASTS.items()},
    **{name: _rounding(f"math.{name}") for name in ("floor", "ceil", "trunc")},
    "round": _rounding("math.roundeven"),
    "floordiv floor_divide": _dividing(Scalars.quotient, floors=True),
    "mod remainder": _dividing(Scalars.remainder, floors=True),
    "fmod": _dividing(Scalars.remainder, floors=False),
    "invert bitwise_not": Scalars.invert,
    "logical_not": lambda s, x: s.invert(s.as_type(x, "i1")),
    "lshift bitwise_left_shift": lambda s, x, other: s.shift_left(x, other),
    "rshift bitwise_right_shift": lambda s, x, other: s.shift_right(x, other),
    "sign sgn": _sign,
    "isnan": lambda s, x: s.compare("ne", x, x),
    "isinf": lambda s, x: s.compare("eq", s.magnitude(x), math.inf),
    "isfinite": lambda s, x: s.compare("lt", s.magnitude(x), math.inf),
    "to": _to,
    "type_as": lambda s, x, other: _to(s, x, other),
    "type": _convert,
    "tensor as_tensor": lambda s, data, **options: _full(s, (), data, **options),
    "full": _full,
    "zeros": _filled(0.0),
    "ones": _filled(1.0),
    "full_like new_tensor": _fill,
    "zeros_like": partial(_fill, fill_value=0),
    "ones_like": partial(_fill, fill_value=1),
    "new_full": _new_full,
    "new_zeros": partial(_new_full, fill_value=0),
    "new_ones": partial(_new_full, fill_value=1),
    "getattr": _attribute,
}


def _by_name(table: dict[str, Operation]) -> dict[str, Operation]:
    return {name: operation for names, operation in table.items() for name in names.split()}


ROUGH, SMOOTH = _by_name(ROUGH), _by_name(SMOOTH)
OPERATIONS = SMOOTH | _by_name(_OTHERS)
