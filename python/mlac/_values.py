"""Arguments that are not tensors, as the plain Python values that key a kernel."""

import operator
from numbers import Real
from typing import Any

from ._native import ArgumentError

INT32_MAX = 2**31 - 1
MAX_SPLITS = 2**32 - 1


def as_integer(name: str, value: Any, least: int = 0, most: int = INT32_MAX) -> int:
    try:
        number = value if type(value) is int else operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name}: expected an integer, found {value!r}") from None
    if least <= number <= most:
        return number
    raise ArgumentError(f"{name}: expected {least} to {most}, found {number}")


def as_number(name: str, value: object) -> float:
    if type(value) is float:
        return value
    if isinstance(value, Real):
        return float(value)
    raise ArgumentError(f"{name}: expected a number, found {value!r}")


def as_text(name: str, value: object) -> str:
    if isinstance(value, str):
        return value
    raise ArgumentError(f"{name}: expected a string, found {value!r}")
