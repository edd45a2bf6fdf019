"""What checking and timing a kernel finds."""

from dataclasses import dataclass
from typing import Literal

from ..testing import Error


class RefusedError(Exception):
    """A contender cannot take a case, and has launched nothing."""


@dataclass(frozen=True)
class Outcome:
    status: Literal["right", "wrong", "refused"]
    microseconds: float | None = None
    """Only a right result has a time."""
    error: Error | None = None
    reason: str = ""
    setting: str = ""
    """The fastest, where several were tried."""
