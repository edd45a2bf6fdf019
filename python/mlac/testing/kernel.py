"""The decode kernel that a test problem is posed for."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from ..options import Options


@dataclass(frozen=True)
class Kernel(Options):
    """The flags of mla-gen for a decode, and the sizes and types that follow from them."""

    @property
    def key_dim(self) -> int:
        return self.latent_dim + self.rope_dim

    @property
    def out_dtype(self) -> np.dtype[np.generic]:
        """Also the type of `q`, unless that is fp8."""
        return np.dtype(np.float16 if self.kv_format == "fp16" else ml_dtypes.bfloat16)

    def __str__(self) -> str:
        return ",".join(flag.removeprefix("--") for flag in self.flags()) or "default"
