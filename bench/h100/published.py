"""Earlier measurements of the peers, which stand in for those that a machine lacks.

Microseconds a call on one H100 80GB HBM3, for 16 heads and one query token: CUDA-graph replay over input
sets that together exceed 250 MB, median of 9, merge included. Triton 3.6 ran other split-KV kernels than
this benchmark's, at the best of up to 12 settings a shape; the fp8 one adds 3% error. FlashMLA was at
commit 9edee0c, with pages of 64 and its planning not timed. No peer was found that reads MXFP4.
"""

from .results import FLASH_MLA, PEERS, READ, TRITON, Row

_SHAPES = ("4x1k", "4x8k", "32x1k", "32x8k", "64x1k", "64x8k", "256x1k", "256x8k")
_MICROSECONDS = {
    ("bf16", READ): (3.0, 14.1, 14.1, 97.3, 26.3, 191.4, 97.3, 757.1),
    ("bf16", TRITON): (9.5, 23.6, 21.7, 110.6, 36.8, 207.9, 117.0, 804.7),
    ("bf16", FLASH_MLA): (20.9, 40.2, 28.8, 130.3, 45.9, 242.0, 128.7, 916.8),
    ("fp8", READ): (2.3, 8.1, 8.1, 49.9, 13.8, 97.0, 49.9, 379.9),
    ("fp8", TRITON): (9.6, 25.7, 21.5, 104.5, 36.1, 195.1, 108.3, 740.3),
    ("mxfp4", READ): (2.3, 5.3, 5.4, 27.6, 8.3, 52.8, 27.6, 203.4),
}


def _published(row: Row, contender: str) -> float | None:
    times = _MICROSECONDS.get((row.case.kv_format, contender))
    return times[_SHAPES.index(row.case.name)] if times and row.case.name in _SHAPES else None


def scaled_best_peer(row: Row) -> float | None:
    """The best published peer's time, times this run's read time over the published one."""
    best = min(filter(None, (_published(row, peer) for peer in PEERS)), default=None)
    read_now, read_then = row.time(READ), _published(row, READ)
    return best * read_now / read_then if best and read_now and read_then else None
