"""An IR file: what the compiler chose for it, its code object, and a run of that."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import _process
from .._paths import PREFIX
from .._targets import OBJECT_FORMATS
from ..testing import ToolError

Schedule = Mapping[str, int]

_GRID_REMARK = re.compile(r"remark: \[Analysis\] Schedule \| Category:mla-expand \| Function=(.*?) \| (.*)")
_FIELD = re.compile(r'(\w+)="?(\{.*?\}|(?<=")[^"]*|[^,\s]*)')


def call(tool: str, *arguments: str | Path, stdin: bytes = b"", table: bytes = b"") -> tuple[bytes, str]:
    """A tool's output and its messages. `{table}` in `--mla-lower` names a file with the bytes of `table`."""
    with _process.memory_file(table) as file:
        words = [
            word.replace("{table}", f"/dev/fd/{file.fileno()}") if word.startswith("--mla-lower=") else word
            for word in map(str, arguments)
        ]
        done = _process.run([str(PREFIX / "bin" / tool), *words], stdin, files=[file])
    messages = done.stderr.decode(errors="replace")
    if done.returncode != 0:
        raise ToolError(tool, done.returncode, messages)
    return done.stdout, messages


def as_argument(path: Path) -> str:
    """No tool takes this for a flag, or for standard input."""
    return os.path.join(".", path) if str(path).startswith("-") else str(path)


def spell(schedule: Schedule) -> str:
    return ", ".join(f"{name} = {value}" for name, value in schedule.items())


def _read_schedule(text: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(\w+) = (\d+)", text)}


@dataclass(frozen=True)
class Grid:
    """A grid that has choices, as `mla-expand` reports it."""

    schedule: Schedule
    match: Mapping[str, Any]
    """What a tuning table can match on. Empty for a `tile.grid` of the file's own."""
    requests: str
    """Those that it takes: "all", or the "short" or the "long" ones."""
    queries: int
    """The query tokens of a request that it is shaped for. A long one has more. 0 stands for any."""

    @classmethod
    def parse(cls, remark: str) -> "Grid":
        fields = dict(_FIELD.findall(remark))
        return cls(
            _read_schedule(fields["Schedule"]),
            json.loads(fields.get("Match", "{}")),
            fields.get("Requests", "all"),
            int(fields.get("Queries", 1)),
        )

    def takes(self, queries: int) -> bool:
        """Whether a request with so many query tokens is this grid's work."""
        return queries > 0 and self.requests in ("all", "long" if queries > self.queries else "short")


@dataclass(frozen=True)
class Program:
    source: Path
    target: str
    device: str
    """As mla-run names it."""
    entry: str | None = None

    @property
    def _entry_flags(self) -> list[str]:
        return [f"--entry={self.entry}"] if self.entry else []

    def evaluate(self, *flags: str) -> None:
        call("mla-eval", as_argument(self.source), *self._entry_flags, *flags)

    def _lower(self, options: str, schedule: str, table: bytes, *flags: str) -> tuple[bytes, str]:
        if not re.fullmatch(r"[\w=, ]*", schedule):
            raise ValueError(f"--schedule: expected choices such as 'tile = 64', found {schedule!r}")
        options += f" target={self.target} schedule='{schedule}'" + " table={table}" * bool(table)
        return call(
            "mla-opt", as_argument(self.source), f"--mla-lower={options.strip()}", *flags, table=table
        )

    def find_grids(self, schedule: str = "", table: bytes = b"") -> list[Grid]:
        _, messages = self._lower(
            "stop-after=mla-expand", schedule, table, "--remarks-filter-analyse=mla-expand"
        )
        found = _GRID_REMARK.findall(messages)
        return [Grid.parse(remark) for function, remark in found if self.entry in (None, function)]

    def lower(self, schedule: str = "", table: bytes = b"", *flags: str) -> tuple[bytes, str]:
        """What mla-translate takes, and the compiler's messages. `flags` go to mla-opt."""
        return self._lower("", schedule, table, *flags)

    def translate(self, lowered: bytes, code: Path) -> str:
        """Writes the code object, and returns the compiler's messages."""
        return call("mla-translate", f"--mla-to-{OBJECT_FORMATS[self.target]}", "-o", code, stdin=lowered)[1]

    def run(self, code: Path, inputs: Path, outputs: Path, flags: Sequence[str] = ()) -> float:
        """Writes a call's results, and returns its microseconds: measured, or modelled in the simulator."""
        files = f"--input={inputs}", f"--output={outputs}"
        command = [str(code), f"--device={self.device}", *files, *self._entry_flags, *flags]
        if self.device != "sim":
            return float(call("mla-run", *command, "--time")[0].split()[0])
        report = outputs.with_name("report")
        call("mla-run", *command, f"--report={report}")
        return float(json.loads(report.read_text())["modelled_microseconds"])


def usual_queries(grids: Sequence[Grid]) -> int:
    """The query tokens of a request, unless the user says."""
    return max((grid.queries for grid in grids if grid.requests == "all"), default=1)
