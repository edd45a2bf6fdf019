"""The sweep. Progress goes to standard error, and results to standard output."""

import os
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from .._paths import PREFIX
from .._ptxas import find_ptxas
from ..testing import Kernel, ToolError, Tools
from .file import PLACES_SHOWN, tune_file
from .options import parse_options
from .space import match_of, schedules
from .table import TableError, read_table, update_table
from .trial import Bench, UnfitError, WrongError
from .workload import BENCHMARK_SHAPES, cache_bytes, make_batch


def _sweep(bench: Bench, candidates: list[str], options: Namespace) -> tuple[dict[str, float], int]:
    """The time of each sound schedule, and how many were wrong."""
    times, wrong = {}, 0
    for number, schedule in enumerate(candidates, 1):
        try:
            bench.compile(schedule)
            bench.check()
            times[schedule] = bench.time(options.run_flags)
            outcome = f"{times[schedule]:.2f} us"
        except UnfitError as error:
            outcome = f"skipped: {error}"
        except WrongError as error:
            outcome, wrong = f"WRONG: {error}", wrong + 1
        print(f"  [{number}/{len(candidates)}] {schedule}: {outcome}", file=sys.stderr, flush=True)
    return times, wrong


def _benchmark(bench: Bench, kernel: Kernel, schedule: str, basis: str) -> None:
    bench.compile(schedule)
    for shape in BENCHMARK_SHAPES:
        tensors = make_batch(kernel, shape)
        bench.load(tensors)
        time = bench.time()
        print(
            f"  {shape!s:>9} {time:9.2f} us {cache_bytes(tensors) / time / 1e6:5.2f} TB/s, {basis}",
            flush=True,
        )


def _tune(kernel: Kernel, options: Namespace, folder: Path) -> bool:
    """Whether there was a winner, and no wrong result."""
    bench = Bench(Tools(PREFIX, options.target, options.device), kernel, folder)
    bench.load(make_batch(kernel, options.batch))
    times, wrong = _sweep(bench, list(schedules(kernel, options.choices)), options)
    if not times:
        print(f"mla-tune: {kernel}: no schedule compiles without spills and passes", file=sys.stderr)
        return False

    basis = "modelled" if options.device == "sim" else "measured"
    ranking = sorted(times, key=times.__getitem__)
    print(f"{kernel}: {len(times)} passed, {wrong} wrong; {basis} at {options.batch}")
    for schedule in ranking[:PLACES_SHOWN]:
        print(f"  {times[schedule]:9.2f} us  {schedule}", flush=True)
    if options.table:
        update_table(options.table, match_of(kernel, options.target), ranking[0], basis)
    if options.benchmark:
        _benchmark(bench, kernel, ranking[0], basis)
    return not wrong


def main() -> None:
    options = parse_options()
    sound = True
    try:
        if options.table:
            read_table(options.table)  # Refuse a bad table before the sweep, not after it.
        if options.target == "sm_90a":
            os.environ["MLA_PTXAS"] = find_ptxas()
        with tempfile.TemporaryDirectory() as folder:
            if options.file:
                options.folder = Path(folder)
                sound = tune_file(options)
            for number, kernel in enumerate(options.kernels, 1):
                print(f"Kernel {number}/{len(options.kernels)}: {kernel}", file=sys.stderr, flush=True)
                sound &= _tune(kernel, options, Path(folder))
    except (OSError, TableError, ToolError, ValueError) as error:
        sys.exit(f"mla-tune: {error}")
    except KeyboardInterrupt:
        sys.exit("mla-tune: interrupted; the table holds the kernels that were finished")
    sys.exit(0 if sound else 1)


if __name__ == "__main__":
    main()
