"""What is fixed when a kernel is compiled."""

import shlex
from dataclasses import dataclass, fields
from typing import Any

from .options import Options

_TRUTH = {"true": True, "": True, "false": False}


@dataclass(frozen=True, order=True)
class Spec(Options):
    """Every flag of mla-gen, and a schedule for --mla-lower."""

    op: str = "decode"
    split_q: bool = False
    schedule: str = ""
    scale: str = "dynamic"
    padding_slot: int = -1

    @classmethod
    def parse(cls, text: str) -> "Spec":
        """The inverse of `str`, for flags in any order. A value may also be the word after its flag."""
        kinds: dict[str, type] = {field.name: type(field.default) for field in fields(cls)}
        values: dict[str, Any] = {}
        words = shlex.split(text)
        while words:
            flag = words.pop(0)
            name, equals, value = flag.removeprefix("--").partition("=")
            field = name.replace("-", "_")
            if (kind := kinds.get(field)) is None:
                raise ValueError(f"{flag!r} is no flag of a kernel")
            if not equals and kind is not bool and words:
                value = words.pop(0)
            try:
                values[field] = _TRUTH[value] if kind is bool else kind(value)
            except (KeyError, ValueError):
                raise ValueError(f"--{name}: expected {kind.__name__}, found {value!r}") from None
        return cls(**values)

    def __str__(self) -> str:
        return shlex.join(self.flags()) or "--op=decode"
