"""What is fixed when a kernel is compiled."""

import shlex
from typing import Any, NamedTuple

_TRUTH = {"true": True, "": True, "false": False}


class Spec(NamedTuple):
    """The flags of mla-gen, with their defaults, and a schedule for --mla-lower."""

    op: str = "decode"
    heads: int = 16
    kv_format: str = "bf16"
    precision: str = "accurate"
    latent_dim: int = 512
    rope_dim: int = 64
    q_format: str = "same"
    split_q: bool = False
    layout: str = "ragged"
    page_size: int = 1
    max_q_len: int = 1
    causal: bool = True
    window: int = 0
    chunk: int = 0
    softcap: float = 0.0
    alibi: bool = False
    sinks: bool = False
    schedule: str = ""
    scale: str = "dynamic"
    padding_slot: int = -1

    @classmethod
    def parse(cls, text: str) -> "Spec":
        """The inverse of `str`, for flags in any order."""
        values: dict[str, Any] = {}
        for flag in shlex.split(text):
            name, _, value = flag.removeprefix("--").partition("=")
            field = name.replace("-", "_")
            if field not in cls._fields:
                raise ValueError(f"{flag!r} is no flag of a kernel")
            kind = type(cls._field_defaults[field])
            try:
                values[field] = _TRUTH[value] if kind is bool else kind(value)
            except (KeyError, ValueError):
                raise ValueError(f"--{name}: expected {kind.__name__}, found {value!r}") from None
        return cls(**values)

    def flags(self) -> list[str]:
        """Those that differ from their defaults."""
        return [
            f"--{field.replace('_', '-')}={str(value).lower() if isinstance(value, bool) else value}"
            for field, value in self._asdict().items()
            if value != self._field_defaults[field]
        ]

    def __str__(self) -> str:
        return shlex.join(self.flags()) or "--op=decode"
