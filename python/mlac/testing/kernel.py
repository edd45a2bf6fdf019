"""The kernel that a test problem is posed for."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from ..options import Options

_ELEMENTS: dict[str, type] = {
    "i32": np.int32, "i64": np.int64, "bf16": ml_dtypes.bfloat16, "f16": np.float16, "f32": np.float32,
    "f64": np.float64,
}  # fmt: skip


def _wide_dtype(name: str) -> np.dtype[np.generic]:
    return np.dtype(np.float16 if name == "fp16" else ml_dtypes.bfloat16)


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
        """The type of `q` unless that is fp8, and of `k` and `v`."""
        return _wide_dtype(self.kv_format if self.kv_format in ("bf16", "fp16") else self.wide_format)

    @property
    def out_dtype(self) -> np.dtype[np.generic]:
        return self.wide_dtype if self.out_format == "same" else _wide_dtype(self.out_format)

    @property
    def other_dtypes(self) -> dict[str, np.dtype[np.generic]]:
        """Of the tensors that `types` names."""
        pairs = [choice.partition(":") for choice in self.types.split(",") if choice]
        return {name: np.dtype(_ELEMENTS[element]) for name, _, element in pairs}

    def __str__(self) -> str:
        return ",".join(flag.removeprefix("--") for flag in self.flags()) or "default"
