"""Where AITER's code objects are: a copy of hsa/gfx950 from ROCm/aiter at e4048607."""

import os
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ["MLA_AITER_DIR"]) if "MLA_AITER_DIR" in os.environ else None
COMPUTE_UNITS = 256
NULL = np.uint64(0)


def read_object(folder: Path, family: str, name: str) -> bytes:
    """`folder` is hsa/gfx950, or the family's own folder in it."""
    for path in (folder / family / name, folder / name):
        if path.exists():
            return path.read_bytes()
    raise FileNotFoundError(f"{folder} does not hold AITER's {family}/{name}")
