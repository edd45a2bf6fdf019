"""What is fixed when a kernel is compiled."""

import math
import shlex
from dataclasses import dataclass, fields
from typing import Any

from ._flags import CHOICES, MAX_SHAPED_QUERIES, Flags
from .options import Options

_TRUTH = {"true": True, "": True, "false": False}

LONG_QUERIES = MAX_SHAPED_QUERIES + 1
"""The one `max_q_len` of decode that stands for all the larger ones."""


def round_hint(max_q_len: int) -> int:
    """The hint that attention is compiled with: a power of two, or 0 for none."""
    if max_q_len >= LONG_QUERIES:
        return 0
    return 1 << (max_q_len - 1).bit_length() if max_q_len > 0 else max_q_len


@dataclass(frozen=True, order=True)
class Spec(Options):
    """Every flag of mla-gen, and a schedule for --mla-lower.

    Ways to name one kernel become one, so that a call finds what a bundle was asked for.
    """

    schedule: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._change(types=",".join(sorted(filter(None, self.types.split(",")))))
        if self.softcap == math.inf:
            self._change(softcap=0.0)
        if self.op == "decode":
            self._change(max_q_len=min(self.max_q_len, LONG_QUERIES))
        elif self.op == "merge" and self.v_dim in CHOICES["latent_dim"]:
            self._change(latent_dim=self.v_dim, v_dim=0)
        elif self.op in ("append-kv", "quantize-blocks"):
            self._change(heads=Flags.heads, kv_heads=self.kv_heads or self.heads)
            self._drop_implied()
        elif self.op == "attention":
            self._change(max_q_len=round_hint(self.max_q_len))
            self._drop_implied()

    def _drop_implied(self) -> None:
        for name, implied in (
            ("kv_heads", self.heads),
            ("v_dim", self.head_dim),
            ("v_format", self.kv_format),
            ("out_format", self.wide_type),
        ):
            if getattr(self, name) == implied:
                self._change(**{name: getattr(Flags, name)})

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
