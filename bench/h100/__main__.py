"""Compiles the sm_90a kernels, then checks and times them and their peers on an H100."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from mlac.testing import Tools

from .cases import FORMATS, SHAPES, Case, parse_shape, select_cases
from .objects import Objects, compile_objects, read_objects
from .plot import write_plot
from .report import to_json, to_markdown
from .triton_settings import STORED, read_settings


def _shape(text: str) -> tuple[int, int]:
    try:
        return parse_shape(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def _split_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a count, found {text!r}")
    return int(text)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.h100", description=__doc__)
    add = parser.add_argument
    add("--objects", type=Path, metavar="DIR", help="run the objects in DIR, and compile nothing")
    add("--compile-only", action="store_true", help="compile into the DIR of --objects, and run nothing")
    add("--output", type=Path, default=Path("build/h100"), metavar="DIR", help="default: %(default)s")
    add("--rows", nargs="+", choices=("decode", "serving"), default=["decode"])
    add("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    add("--shapes", nargs="+", type=_shape, default=SHAPES, help="of the decode rows, such as 64x8k")
    add("--schedule", action="append", help="may be repeated; '' is the compiler's own choice")
    add("--splits", nargs="+", type=_split_count, default=[0], help="limits to try; 0 lets the object choose")
    add("--no-ours", action="store_true", help="time only the read and the peers")
    peers = parser.add_mutually_exclusive_group()
    peers.add_argument("--no-peers", action="store_true", help="time only the read and our kernels")
    peers.add_argument("--tune-triton", action="store_true", help="search for Triton's settings first")
    options = parser.parse_args(arguments)
    if options.compile_only and not options.objects:
        parser.error("--compile-only needs --objects")
    if not options.compile_only and not find_spec("torch"):
        parser.error("running needs torch and a GPU; --compile-only needs neither")
    return options


def _compile(options: argparse.Namespace, cases: Sequence[Case], folder: Path) -> Objects:
    kernels = (case.kernel for case in cases)
    objects = compile_objects(Tools(target="sm_90a"), kernels, options.schedule or [""], folder)
    refused = [entry for entry in objects.entries if entry.refusal]
    for entry in refused:
        print(f"skipped {entry.kernel} with schedule '{entry.schedule}': {entry.refusal}")
    print(f"compiled {len(objects.entries) - len(refused)} of {len(objects.entries)} objects")
    if len(refused) == len(objects.entries):
        sys.exit(1)
    return objects


def _run(options: argparse.Namespace, cases: Sequence[Case], objects: Objects | None) -> int:
    from .run import run, tune_triton  # needs torch, which the compile phase does without

    output: Path = options.output
    output.mkdir(parents=True, exist_ok=True)
    settings = tune_triton(cases, output / STORED.name) if options.tune_triton else read_settings()
    schedules = options.schedule or (objects.schedules if objects else [])
    results = run(cases, objects, schedules, options.splits, None if options.no_peers else settings)

    markdown = to_markdown(results)
    print(f"\n{markdown}", end="", flush=True)
    (output / "results.md").write_text(markdown)
    (output / "results.json").write_text(to_json(results))
    write_plot(results, output / "results.png")
    return 1 if results.any_wrong else 0


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    cases = select_cases(options.rows, options.formats, options.shapes)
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
