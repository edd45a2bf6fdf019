"""`mla-tune FILE`."""

import hashlib
import json
import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..bench.oracle import Oracle, WrongError
from ..bench.program import Grid, Program, Schedule, as_argument, spell, usual_queries
from ..bench.seeding import seeding_flags
from ..testing import ToolError
from .search import descend, sweep
from .table import VERSION, read_table, update_table
from .trial import first_error

Entry = Mapping[str, Any]

PLACES_SHOWN = 5


@dataclass(frozen=True)
class _Result:
    changes: Schedule
    microseconds: float

    def __str__(self) -> str:
        return spell(self.changes) or "as the compiler chooses"


class _Trials:
    """Checks and times changes to the schedule of one grid. A table's `entries` settle the other grids."""

    def __init__(
        self, program: Program, oracle: Oracle, grid: Grid, entries: Sequence[Entry], options: Namespace
    ) -> None:
        self._program, self._oracle, self._grid = program, oracle, grid
        self._entries = [entry for entry in entries if entry["match"] != grid.match]
        self._code, self._outputs = (options.folder / name for name in ("code", "outputs"))
        self._run_flags = options.run_flags
        self._by_changes: dict[frozenset[tuple[str, int]], float | None] = {}
        self._by_code: dict[bytes, float | None] = {}
        self.results: list[_Result] = []
        self.wrong = 0

    def _ask_for(self, changes: Schedule) -> tuple[str, bytes]:
        """The options `schedule` and `table`. Only a table tells the grids of attention apart."""
        if not self._grid.match:
            return spell(changes), b""
        entries = [{"match": self._grid.match, "schedule": spell(changes)}, *self._entries]
        return "", json.dumps({"version": VERSION, "entries": entries}).encode()

    def complete(self, changes: Schedule) -> Schedule:
        """With all that the compiler chooses."""
        grids = self._program.find_grids(*self._ask_for(changes))
        return next(grid.schedule for grid in grids if grid.match == self._grid.match)

    def _run(self, changes: Schedule, lowered: bytes) -> tuple[float | None, str]:
        try:
            messages = self._program.translate(lowered, self._code)
            time = self._program.run(self._code, self._oracle.inputs, self._outputs, self._run_flags)
            self._oracle.check(self._outputs)
        except (ToolError, WrongError) as error:
            if isinstance(error, ToolError) and not changes:  # The inputs or the device are at fault.
                raise
            if isinstance(error, ToolError) and (error.tool, error.status) == ("mla-translate", 1):
                return None, f"skipped: {first_error(error)}"
            self.wrong += 1
            return None, f"WRONG: {first_error(error) if isinstance(error, ToolError) else error}"
        self.results.append(_Result(changes, time))
        return time, f"{time:.2f} us" + ", though it spills" * (" spills " in messages)

    def _try(self, changes: Schedule) -> tuple[float | None, str]:
        try:
            lowered, _ = self._program.lower(*self._ask_for(changes))
        except ToolError as error:
            self.wrong += error.status != 1
            return None, f"{'skipped' if error.status == 1 else 'WRONG'}: {first_error(error)}"
        if (key := hashlib.sha256(lowered).digest()) in self._by_code:
            return self._by_code[key], "the same code as an earlier schedule"
        self._by_code[key], outcome = self._run(changes, lowered)
        return self._by_code[key], outcome

    def time(self, changes: Schedule) -> float | None:
        if (key := frozenset(changes.items())) not in self._by_changes:
            self._by_changes[key], outcome = self._try(changes)
            print(
                f"  [{len(self._by_changes)}] {_Result(changes, 0)}: {outcome}", file=sys.stderr, flush=True
            )
        return self._by_changes[key]


def _choose_grids(grids: Sequence[Grid], oracle: Oracle) -> list[Grid]:
    """Those that the batch gives work to, and that can have schedules of their own."""
    busy = [grid for grid in grids if grid.match and any(map(grid.takes, oracle.q_lens or [1]))]
    return list({json.dumps(grid.match): grid for grid in busy}.values()) or [grids[0]]


def _print_use(options: Namespace, option: str) -> None:
    command = "mla-opt", as_argument(options.file), f"--mla-lower=target={options.target} {option}".strip()
    print("Compile it with:", shlex.join(command))


def tune_file(options: Namespace) -> bool:
    """Whether each grid had a winner, and no result was wrong."""
    program = Program(options.file, options.target, options.device, options.entry)
    if not (grids := program.find_grids()):
        owner = f"@{options.entry} of " * bool(options.entry) + str(options.file)
        raise ValueError(f"{owner} has no attention and no 'tile.grid', and so no schedule")
    if options.table and not any(grid.match for grid in grids):
        raise ValueError(f"--table: only attention takes its schedule from a table; {options.file} has none")
    seeding = seeding_flags(options, usual_queries(grids), str(options.batch), str(options.prefill))
    oracle = Oracle(program, grids, options.folder, options.input, seeding, options.tolerance)
    entries: list[Entry] = read_table(options.table)["entries"] if options.table else []
    basis = "modelled" if options.device == "sim" else "measured"

    sound = True
    for grid in _choose_grids(grids, oracle):
        name = f"{options.file}" + ("" if grid.requests == "all" else f", {grid.requests} requests")
        trials = _Trials(program, oracle, grid, entries, options)
        start = trials.complete({})
        print(f"{name}: the compiler chooses {spell(start)}", file=sys.stderr, flush=True)
        if options.vary:
            sweep(trials.time, dict(options.vary))
        else:
            descend(trials.time, start, options.target)
        if not (ranking := sorted(trials.results, key=lambda result: result.microseconds)):
            print(f"mla-tune: {name}: no schedule compiles and passes", file=sys.stderr)
            return False

        print(f"{name}: {len(ranking)} passed, {trials.wrong} wrong; {basis}")
        for place, result in enumerate(ranking):
            if place < PLACES_SHOWN or not result.changes:
                print(f"  {result.microseconds:9.2f} us  {result}", flush=True)
        sound &= not trials.wrong
        if not grid.match:
            _print_use(options, f'schedule="{ranking[0]}"' if ranking[0].changes else "")
            return sound
        winner = spell(trials.complete(ranking[0].changes))
        entries.insert(0, {"match": grid.match, "schedule": winner})
        if options.table:
            update_table(options.table, dict(grid.match), winner, basis)
    if options.table:
        quote = "'" if '"' in str(options.table) else '"'
        _print_use(options, f"table={quote}{options.table}{quote}")
    else:
        print("To keep the winner, pass --table=FILE.")
    return sound
