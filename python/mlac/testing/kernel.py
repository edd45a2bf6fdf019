"""The compile-time options of a decode kernel."""

from dataclasses import dataclass, fields

import ml_dtypes
import numpy as np

_CHOICES = {
    "kv_format": ("bf16", "fp16", "fp8", "mxfp4", "fp8-block"),
    "precision": ("accurate", "fast", "fp4"),
    "q_format": ("same", "fp8"),
    "layout": ("ragged", "paged", "block-table", "sparse"),
}


@dataclass(frozen=True)
class Kernel:
    """One field for each flag of mla-gen, with the same default. Zero turns a numeric option off."""

    heads: int = 16
    kv_format: str = "bf16"
    precision: str = "accurate"
    latent_dim: int = 512
    rope_dim: int = 64
    q_format: str = "same"
    layout: str = "ragged"
    page_size: int = 1
    max_q_len: int = 1
    causal: bool = True
    window: int = 0
    chunk: int = 0
    softcap: float = 0
    alibi: bool = False
    sinks: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name}: expected one of {choices}, found {getattr(self, name)!r}")

    @property
    def key_dim(self) -> int:
        return self.latent_dim + self.rope_dim

    @property
    def out_dtype(self) -> np.dtype[np.generic]:
        """Also the type of `q`, unless that is fp8."""
        return np.dtype(np.float16 if self.kv_format == "fp16" else ml_dtypes.bfloat16)

    def flags(self) -> list[str]:
        """The flags of mla-gen that differ from its defaults."""
        return [
            f"--{field.name.replace('_', '-')}={str(getattr(self, field.name)).lower()}"
            for field in fields(self)
            if getattr(self, field.name) != field.default
        ]

    def __str__(self) -> str:
        return ",".join(flag.removeprefix("--") for flag in self.flags()) or "default"
