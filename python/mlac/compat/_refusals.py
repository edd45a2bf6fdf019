"""Refusals in the words of another library's signature."""

import re

from .._native import ArgumentError


def refuse_given(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ArgumentError(f"{name}: expected None, since mlac does not support it")


def renamed(error: ArgumentError, **names: str) -> ArgumentError:
    """The same error, with the caller's name for each of our tensors."""
    return ArgumentError(re.sub(r"'(\w+)'", lambda name: repr(names.get(name[1], name[1])), str(error)))
