"""Running a tool, in a way that survives a fork by another thread.

A forked child inherits every descriptor. If one is the writing end of a pipe to or from the tool, the
reader waits until that child ends. So the tool's input is a file in memory, and no fork is let in during the
moment in which this process holds the other pipes' writing ends.
"""

import ctypes
import os
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import BinaryIO

_CLOSE_ON_EXEC = 1
_starting = threading.RLock()
os.register_at_fork(
    before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_starting.release
)


def _create_memory_file() -> int:
    """Through libc, since conda's Python and others built for an old glibc lack `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"mlac", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


@contextmanager
def memory_file(contents: bytes) -> Iterator[BinaryIO]:
    """It needs no disk. A tool that `run` passes it to opens it as `/dev/fd/{file.fileno()}`."""
    with open(_create_memory_file(), "w+b") as file:
        file.write(contents)
        file.seek(0)
        yield file


def run(
    command: Sequence[str],
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    files: Sequence[BinaryIO] = (),
) -> subprocess.CompletedProcess[bytes]:
    """Like `subprocess.run` with captured output."""
    with memory_file(stdin) as source, _starting:
        process = subprocess.Popen(
            command,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            pass_fds=[file.fileno() for file in files],
        )
    with process:
        try:
            stdout, stderr = process.communicate()
        except BaseException:
            process.kill()
            raise
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
