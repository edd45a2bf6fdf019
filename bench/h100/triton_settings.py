"""The Triton peer's settings: those that tuning tries, and the stored best for each case."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path

from .cases import Case

STORED = Path(__file__).with_suffix(".json")

_ELEMENT_BYTES = {"bf16": 2, "fp8": 1}
_TILES_AND_WARPS = ((32, 4), (32, 8), (64, 4), (64, 8), (128, 8))
_SHARED_BYTES = 227 * 1024


@dataclass(frozen=True)
class Settings:
    tile: int
    warps: int
    stages: int
    transposed: bool
    widened: bool
    splits: int = 1


def supports(case: Case) -> bool:
    return case.suite == "decode" and case.kv_format in _ELEMENT_BYTES


def candidates(case: Case, multiprocessors: int) -> Iterator[Settings]:
    """Tilings whose buffers might fit, each with splits for up to four programs a multiprocessor."""
    row_bytes = case.key_dim * _ELEMENT_BYTES[case.kv_format]
    widenings = (False, True) if case.kv_format == "fp8" else (False,)
    choices = product(_TILES_AND_WARPS, (2, 3, 4), (False, True), widenings)
    for (tile, warps), stages, transposed, widened in choices:
        tiling = Settings(tile, warps, stages, transposed, widened)
        too_short_for_wgmma = tiling.transposed and tiling.tile < 64
        if too_short_for_wgmma or (tiling.stages - 1) * tiling.tile * row_bytes > _SHARED_BYTES:
            continue
        tiles = -(-max(case.kv_lens) // tiling.tile)
        limits = (max(int(multiprocessors * load) // case.batch, 1) for load in (0.5, 1, 2, 3, 4))
        shares = {-(-tiles // limit) for limit in limits}
        for splits in sorted({-(-tiles // share) for share in shares}):
            yield replace(tiling, splits=splits)


def read_settings(path: Path = STORED) -> dict[str, Settings]:
    return {case: Settings(**fields) for case, fields in json.loads(path.read_text()).items()}


def write_settings(path: Path, settings: dict[str, Settings]) -> None:
    lines = (f"  {json.dumps(case)}: {json.dumps(asdict(best))}" for case, best in settings.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
