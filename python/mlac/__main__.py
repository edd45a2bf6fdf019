"""Checks the installation, compiles kernels ahead of time, or makes inputs for one or times it."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path

from . import bench
from ._files import replacing
from ._targets import OBJECT_FORMATS
from .bundle import save_bundle
from .compiler import generate, has_compiler
from .engines import command as models
from .spec import Spec

_SELFTEST_FORMATS = "bf16", "fp8", "mxfp4"
_FAILURES = ArithmeticError, AssertionError, ImportError, MemoryError, OSError, RuntimeError, ValueError


def _selftest(options: argparse.Namespace) -> None:
    from ._selftest import run

    run(_SELFTEST_FORMATS)


def _bundle(options: argparse.Namespace) -> None:
    specs = [Spec.parse(text) for text in options.kernel]
    specs += models.model_kernels(options)
    if options.selftest:
        specs += [Spec(kv_format=kv_format) for kv_format in _SELFTEST_FORMATS]
    save_bundle(options.output, options.target, specs, progress=options.model is not None)


def _inputs(options: argparse.Namespace) -> None:
    from .testing import Kernel, make_problem
    from .testing.formats import serialize_tensors

    spec = Spec.parse(options.kernel)
    if spec.op not in ("decode", "attention") or spec.split_q:
        raise ValueError("--kernel: expected attention, or a decode without --split-q")
    q_lens = options.q_lengths or [spec.max_q_len or 1] * len(options.lengths)
    if len(q_lens) != len(options.lengths):
        raise ValueError(f"--q-lengths: expected {len(options.lengths)} counts, as --lengths has")
    if has_compiler():
        generate(spec)
    kernel = Kernel(**{field.name: getattr(spec, field.name) for field in fields(Kernel)})
    problem = make_problem(kernel, options.lengths, q_lens)
    with replacing(options.output) as file:
        file.write(serialize_tensors(problem.tensors))


def _lengths(text: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if not all(map(str.isdecimal, words)):
        raise argparse.ArgumentTypeError(f"expected counts such as 300,0,17, found {text!r}")
    return list(map(int, words))


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m mlac", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    selftest = commands.add_parser("selftest", help="compile, run and check kernels on the best device")
    selftest.set_defaults(run=_selftest)
    bundle = commands.add_parser("bundle", help="compile kernels for a machine without the compiler")
    bundle.set_defaults(run=_bundle)
    add = bundle.add_argument
    add("-o", "--output", required=True, metavar="FILE")
    add("--target", action="append", required=True, choices=OBJECT_FORMATS, help="may be repeated")
    add("--kernel", action="append", default=[], metavar="FLAGS", help="mla-gen's flags; may be repeated")
    add("--selftest", action="store_true", help="add the kernels of the self-test")
    models.add_arguments(bundle)
    inputs = commands.add_parser("inputs", help="write seeded inputs of a kernel, for mla-run or mla-eval")
    inputs.set_defaults(run=_inputs)
    add = inputs.add_argument
    add("-o", "--output", required=True, type=Path, metavar="FILE")
    add("--kernel", default="", metavar="FLAGS", help="mla-gen's flags")
    add("--lengths", default="300,0,17", type=_lengths, help="each request's tokens; default: %(default)s")
    add("--q-lengths", type=_lengths, help="each request's query tokens; default: --max-q-len or 1")
    timing = commands.add_parser("bench", help="check a kernel or an IR file on a batch, and time it")
    timing.set_defaults(run=bench.run)
    bench.add_arguments(timing)
    return parser.parse_args()


def main() -> None:
    options = _parse()
    try:
        sys.exit(options.run(options))
    except _FAILURES as error:
        sys.exit(f"mlac {options.command}: {error}")


if __name__ == "__main__":
    main()
