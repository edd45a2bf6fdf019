"""Compiles the sm_90a kernels, then checks and times them and their peers on an H100."""

import argparse
import re
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from mlac.testing import Tools

from .cases import FORMATS, SHAPES, SUITES, Case, parse_shape, select_cases
from .objects import Objects, compile_objects, read_objects
from .report import to_markdown
from .results import Results
from .stored import from_json, to_json
from .triton_settings import STORED, read_settings

_NEEDS_GPU = "running needs torch and a GPU; --compile-only needs neither"


def _shape(text: str) -> tuple[int, int]:
    try:
        return parse_shape(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a count, found {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"expected seconds such as 0.05, found {text!r}")
    return float(text)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.h100", description=__doc__)
    add = parser.add_argument
    add("--objects", type=Path, metavar="DIR", help="run the objects in DIR, and compile nothing")
    add("--compile-only", action="store_true", help="compile into the DIR of --objects, and run nothing")
    add("--keep", action="store_true", help="with --compile-only, add to the objects that DIR has")
    add("--against", type=Path, action="append", default=[], metavar="DIR", help="another build's objects")
    add("--output", type=Path, default=Path("build/h100"), metavar="DIR", help="default: %(default)s")
    add(
        "--redraw",
        type=Path,
        metavar="JSON",
        help="write the tables and plots of an earlier run; needs no GPU",
    )
    add("--suites", "--rows", nargs="+", choices=SUITES, default=["decode"], help="default: decode")
    add("--cases", nargs="+", default=["*"], metavar="PATTERN", help="only these, such as 'fp8 *uneven*'")
    add("--list", action="store_true", help="print the cases, and do nothing else")
    add("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    add("--shapes", nargs="+", type=_shape, default=SHAPES, help="of the decode suite, such as 64x8k")
    add("--schedule", action="append", help="may be repeated; '' is the compiler's own choice")
    add("--splits", nargs="+", type=_count, default=[0], help="limits to try; 0 lets the object choose")
    add("--rest", type=_seconds, metavar="SECONDS", help="for the card to rest before each timing")
    add("--rounds", type=_count, default=1, help="how often the contenders of a case take turns")
    add("--no-ours", action="store_true", help="time only the read and the peers")
    peers = parser.add_mutually_exclusive_group()
    peers.add_argument("--no-peers", action="store_true", help="time only the read and our kernels")
    peers.add_argument("--tune-triton", action="store_true", help="search for Triton's settings first")
    options = parser.parse_args(arguments)
    if options.compile_only and not options.objects:
        parser.error("--compile-only needs --objects")
    if not options.rounds:
        parser.error("--rounds must be at least 1")
    if options.keep and not options.compile_only:
        parser.error("--keep needs --compile-only")
    if not (options.compile_only or options.list or options.redraw) and not find_spec("torch"):
        parser.error(_NEEDS_GPU)
    try:
        options.cases = select_cases(options.suites, options.formats, options.shapes, options.cases)
    except ValueError as error:
        parser.error(str(error))
    return options


def _compile(options: argparse.Namespace, cases: Sequence[Case], folder: Path) -> Objects:
    kernels = (case.kernel for case in cases)
    objects = compile_objects(Tools(target="sm_90a"), kernels, options.schedule or [""], folder, options.keep)
    refused = [entry for entry in objects.entries if entry.refusal]
    for entry in refused:
        print(f"skipped {entry.kernel} with schedule '{entry.schedule}': {entry.refusal}")
    print(f"compiled {len(objects.entries) - len(refused)} of {len(objects.entries)} objects")
    if len(refused) == len(objects.entries):
        sys.exit(1)
    return objects


def _run(options: argparse.Namespace, cases: Sequence[Case], objects: Objects | None) -> int:
    # These need torch, which the compile phase does without.
    import torch

    from mlac.bench.timing import REST_SECONDS

    from .run import Choices, run, tune_triton

    against = list(map(read_objects, options.against))
    if not torch.cuda.is_available():
        sys.exit(f"error: {_NEEDS_GPU}")
    output: Path = options.output
    output.mkdir(parents=True, exist_ok=True)
    settings = tune_triton(cases, output / STORED.name) if options.tune_triton else read_settings()
    peer_settings = None if options.no_peers else settings
    rest = REST_SECONDS if options.rest is None else options.rest
    schedules = options.schedule or []
    results = run(
        cases, Choices(objects, schedules, options.splits, against, peer_settings, rest, options.rounds)
    )
    (output / "results.json").write_text(to_json(results))
    return _report(results, output)


def _report(results: Results, output: Path) -> int:
    markdown = to_markdown(results)
    print(f"\n{markdown}", end="", flush=True)
    (output / "results.md").write_text(markdown)
    if any(row.case.suite in ("decode", "prefill") for row in results.rows):
        # Only these need matplotlib.
        from .plot import write_plot
        from .prefill_plot import write_prefill_plot

        write_plot(results, output / "results.png")
        write_prefill_plot(results, output / "prefill.png")
    return 1 if results.any_wrong else 0


def _redraw(stored: Path, output: Path) -> int:
    try:
        results = from_json(stored.read_text())
    except ValueError as error:
        sys.exit(f"error: {stored}: {error}")
    output.mkdir(parents=True, exist_ok=True)
    return _report(results, output)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    cases: list[Case] = options.cases
    if options.list:
        print("\n".join(f"{case.suite}: {case}" for case in cases))
        return 0
    if options.redraw:
        return _redraw(options.redraw, options.output)
    if options.compile_only:
        _compile(options, cases, options.objects)
        return 0
    if options.no_ours:
        return _run(options, cases, None)
    if options.objects:
        return _run(options, cases, read_objects(options.objects))
    with tempfile.TemporaryDirectory() as folder:
        return _run(options, cases, _compile(options, cases, Path(folder)))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FileNotFoundError as error:
        sys.exit(f"error: {error.filename} is missing")
