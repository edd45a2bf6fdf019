"""Refusals in the words of another library's signature."""

import re
from collections.abc import Container, Mapping

from .._native import ArgumentError


def refuse_given(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ArgumentError(f"{name}: expected None, since mlac does not support it")


def refuse_others(keywords: Mapping[str, object], unread: Container[str] = (), **neutral: object) -> None:
    """For the keywords that forks and later versions add.

    Those in `unread` only steer the original's kernels. Any other must be None, or its `neutral` value.
    """
    for name, value in keywords.items():
        if value is None or name in unread:
            continue
        expected = neutral.get(name)
        if not isinstance(value, (int, float, str)) or value != expected:
            raise ArgumentError(f"{name}: expected {expected!r}, since mlac does not support it")


def renamed(error: ArgumentError, **names: str) -> ArgumentError:
    """The same error, with the caller's name for each of our tensors."""
    return ArgumentError(re.sub(r"'(\w+)'", lambda name: repr(names.get(name[1], name[1])), str(error)))
