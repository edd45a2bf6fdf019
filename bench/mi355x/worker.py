"""A process for work that may take its process down, or never end."""

import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import TypeVar

from .results import Failure

Value = TypeVar("Value")


def kill_group(leader: int) -> None:
    """A process, and the compilers or tools that it has started."""
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def last_words(log: Path, start: int) -> str:
    """The end of what has been written since `start`, where a driver or an assertion gives its reason."""
    return " ".join(log.read_bytes()[start:].decode(errors="replace").splitlines()[-3:]).strip()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        kill_group(os.getpid())


def _detach(log: Path) -> int:
    os.setsid()
    Thread(target=_end_with_parent, daemon=True).start()
    with log.open("ab") as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    return os.getpid()


def _attempt(function: Callable[..., Value], *arguments: object) -> Value | Failure:
    try:
        return function(*arguments)
    except Exception as error:
        traceback.print_exc()
        return Failure("failed", f"{type(error).__name__}: {error}")


class Worker:
    """The process starts with the first call, and again with the first one after `stop` or a failure."""

    def __init__(self, log: Path, timeout: float) -> None:
        self._log, self._timeout = log, timeout
        self._pool: ProcessPoolExecutor | None = None
        log.touch()

    def call(self, function: Callable[..., Value], *arguments: object) -> Value | Failure:
        if not self._pool:
            pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self._pool, self._pid = pool, pool.submit(_detach, self._log).result()
        start = self._log.stat().st_size
        try:
            result: Value | Failure = self._pool.submit(_attempt, function, *arguments).result(self._timeout)
        except futures.TimeoutError:
            result = Failure("hung", f"no answer in {self._timeout} s")
        except BrokenProcessPool:
            result = Failure("crashed", last_words(self._log, start) or "its process ended without a message")
        if isinstance(result, Failure):
            self.stop()
        return result

    def stop(self) -> None:
        if self._pool:
            kill_group(self._pid)
            self._pool.shutdown(wait=False)  # a process may be stuck in the driver
            self._pool = None
