"""What a run finds."""

from dataclasses import dataclass, field
from functools import cached_property

from mlac.bench.outcome import Outcome as Outcome
from mlac.bench.outcome import RefusedError as RefusedError

from .cases import Case

OURS = "mlac"
READ = "read"
TRITON = "Triton"
FLASH_MLA = "FlashMLA"
FLASH_INFER = "FlashInfer"
FA3 = "FA3"
CUDNN = "cuDNN"
PEERS = (TRITON, FLASH_MLA, FA3, CUDNN, FLASH_INFER)


@dataclass(frozen=True)
class Row:
    case: Case
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By the contender's name."""

    def time(self, contender: str) -> float | None:
        outcome = self.outcomes.get(contender)
        return outcome.microseconds if outcome else None

    def best_time(self, contenders: tuple[str, ...]) -> float | None:
        return min(filter(None, map(self.time, contenders)), default=None)

    def teraflops(self, contenders: tuple[str, ...]) -> float | None:
        """Of the fastest of these."""
        time = self.best_time(contenders)
        return self.operations / time / 1e6 if time else None

    @cached_property
    def operations(self) -> int:
        return self.case.count_work()[0]


@dataclass(frozen=True)
class Results:
    machine: str
    variants: tuple[str, ...]
    """The names under which our kernels ran: one for each schedule and split count."""
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def any_wrong(self) -> bool:
        return any(outcome.status == "wrong" for row in self.rows for outcome in row.outcomes.values())
