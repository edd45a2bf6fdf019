"""Compiling many kernels at once."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

Key = TypeVar("Key")


def side_by_side(jobs: Mapping[Key, Callable[[], bytes]], progress: bool) -> dict[Key, bytes]:
    """Runs as many at a time as this process has cores. The first failure ends those that still wait."""
    start, pool = time.monotonic(), ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        images = {key: pool.submit(job) for key, job in jobs.items()}
        for done, image in enumerate(as_completed(images.values()), 1):
            image.result()
            if progress:
                seconds = time.monotonic() - start
                print(f"mlac: {done} of {len(jobs)} kernels ready after {seconds:.0f} s", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    return {key: image.result() for key, image in images.items()}
