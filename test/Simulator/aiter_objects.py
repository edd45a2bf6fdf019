"""Where AITER's code objects are: a copy of hsa/ from ROCm/aiter at e4048607, or of a part of it."""

import os
from pathlib import Path

import numpy as np
from simdevice import TARGETS

FOLDER = Path(os.environ["MLA_AITER_DIR"]) if "MLA_AITER_DIR" in os.environ else None
COMPUTE_UNITS = {"gfx950": 256, "gfx942": 304}
NULL = np.uint64(0)


def chip_folder(folder: Path, target: str) -> Path:
    """`folder` is hsa/, or any chip's folder in it."""
    if folder.name in TARGETS:
        return folder.with_name(target)
    return folder / target if any((folder / chip).is_dir() for chip in TARGETS) else folder


def read_object(folder: Path, target: str, family: str, name: str) -> bytes:
    """`folder` may also be the family's own folder."""
    folder = chip_folder(folder, target)
    for path in (folder / family / name, folder / name):
        if path.exists():
            return path.read_bytes()
    raise FileNotFoundError(f"{folder} does not hold AITER's {family}/{name} for {target}")
