"""The kernel that a test problem is posed for."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from ..options import Options

_ELEMENTS: dict[str, type] = {
    "i32": np.int32, "i64": np.int64, "bf16": ml_dtypes.bfloat16, "f16": np.float16, "f32": np.float32,
    "f64": np.float64,
}  # fmt: skip


_DTYPES: dict[str, type] = {
    "bf16": ml_dtypes.bfloat16,
    "fp16": np.float16,
    "fp8": ml_dtypes.float8_e4m3fn,
    "fp8-fnuz": ml_dtypes.float8_e4m3fnuz,
    "int8": np.int8,
}


@dataclass(frozen=True)
class Kernel(Options):
    """The flags of mla-gen for attention or decode, and the types that follow from them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_variant()

    @property
    def wide_dtype(self) -> np.dtype[np.generic]:
        """The type of `q`, `k` and `v`, unless they are narrow."""
        return np.dtype(_DTYPES[self.wide_type])

    @property
    def out_dtype(self) -> np.dtype[np.generic]:
        return self.wide_dtype if self.out_format == "same" else np.dtype(_DTYPES[self.out_format])

    @property
    def other_dtypes(self) -> dict[str, np.dtype[np.generic]]:
        """Of the tensors that `types` names."""
        pairs = [choice.partition(":") for choice in self.types.split(",") if choice]
        return {name: np.dtype(_ELEMENTS[element]) for name, _, element in pairs}

    def __str__(self) -> str:
        return ",".join(flag.removeprefix("--") for flag in self.flags()) or "default"
