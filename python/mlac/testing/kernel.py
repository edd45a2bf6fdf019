"""The kernel that a test problem is posed for."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from ..formats import read_format
from ..options import Options

_ELEMENTS: dict[str, type] = {
    "i32": np.int32, "i64": np.int64, "bf16": ml_dtypes.bfloat16, "f16": np.float16, "f32": np.float32,
    "f64": np.float64,
}  # fmt: skip


_DTYPES: dict[str, type] = {
    "bf16": ml_dtypes.bfloat16,
    "fp16": np.float16,
    "fp8": ml_dtypes.float8_e4m3fn,
    "int8": np.int8,
}


@dataclass(frozen=True)
class Kernel(Options):
    """The flags of mla-gen for attention or decode, and the sizes and types that follow from them."""

    @property
    def is_latent(self) -> bool:
        """Whether one pool `kv` holds both keys and values. Otherwise there are `k` and `v`, with heads."""
        return self.op not in ("attention", "append-kv")

    @property
    def key_heads(self) -> int:
        return self.kv_heads or (1 if self.is_latent else self.heads)

    @property
    def key_dim(self) -> int:
        return self.latent_dim + self.rope_dim if self.is_latent else self.head_dim

    @property
    def value_dim(self) -> int:
        return self.v_dim or (self.latent_dim if self.is_latent else self.head_dim)

    @property
    def wide_dtype(self) -> np.dtype[np.generic]:
        """The type of `q`, `k` and `v`, unless they are narrow."""
        return np.dtype(_DTYPES[self.wide_type])

    @property
    def out_dtype(self) -> np.dtype[np.generic]:
        return self.wide_dtype if self.out_format == "same" else np.dtype(_DTYPES[self.out_format])

    def format_of(self, pool: str) -> tuple[str, int]:
        """The format and the channels of the pool of this name."""
        if pool == "v":
            return self.kv_format if self.v_format == "same" else self.v_format, self.value_dim
        return self.extra_format if pool == "extra_kv" else self.kv_format, self.key_dim

    def scaling_of(self, name: str) -> str:
        """What shares a scale of whole rows of `q` or a pool: "tensor", "head", a number of tokens, or ""."""
        if name == "q":
            return "" if self.q_format == "same" else self.q_scale
        scaling = read_format(*self.format_of(name)).scaling
        return {"k": self.k_scale, "v": self.v_scale}.get(name, scaling) if scaling == "tensor" else scaling

    @property
    def other_dtypes(self) -> dict[str, np.dtype[np.generic]]:
        """Of the tensors that `types` names."""
        pairs = [choice.partition(":") for choice in self.types.split(",") if choice]
        return {name: np.dtype(_ELEMENTS[element]) for name, _, element in pairs}

    def __str__(self) -> str:
        return ",".join(flag.removeprefix("--") for flag in self.flags()) or "default"
