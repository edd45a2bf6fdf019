"""Runs the conformance tests on an MI355X, times mlac beside AITER, and writes a report to send back."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .needs import find_missing


def _seconds(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive count of seconds, found {text!r}")
    return int(text)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.mi355x", description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, default=Path("build/mi355x"), metavar="DIR", help="default: %(default)s")
    add("--tests", nargs="*", metavar="PATH", help="files, folders or pytest's ids; with none, no test runs")
    add(
        "--cases", nargs="*", default=["*"], metavar="PATTERN", help="such as 'mla fp8 *'; with none, no case"
    )
    add("--list", action="store_true", help="print the tests and cases, and run nothing")
    add(
        "--timeout",
        type=_seconds,
        default=900,
        metavar="SECONDS",
        help="for a file of tests, or for a kernel with its compilation; default: %(default)s",
    )
    add("--simulate", action="store_true", help="rehearse on tiny shapes in the simulator, without AITER")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _make_parser()
    options = parser.parse_args(arguments)
    needs_gpu = not options.simulate and not options.list
    if missing := find_missing(gpu=needs_gpu, pytest=options.tests != [] and not options.list):
        parser.exit(2, "".join(f"error: {each}\n" for each in missing))

    # These import what was just looked for.
    from .cases import select_cases
    from .conformance import select_tests
    from .run import run

    try:
        tests = select_tests(options.tests, options.simulate)
        cases = select_cases(options.cases, options.simulate)
        if not tests and not cases:
            raise ValueError("expected a test or a case to run, found neither")
        if options.list:
            print(*tests, *cases, sep="\n")
            return 0
        options.output.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return 0 if run(tests, cases, options.output, options.timeout, options.simulate).passed else 1


if __name__ == "__main__":
    sys.exit(main())
