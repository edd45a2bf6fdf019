"""Checks the installation, or compiles kernels ahead of time."""

import argparse
import sys

from .bundle import save_bundle
from .compiler import OBJECT_FORMATS
from .spec import Spec

_SELFTEST_FORMATS = "bf16", "fp8", "mxfp4"


def _selftest(options: argparse.Namespace) -> None:
    import torch

    from ._kernels import open_device
    from .testing import Kernel, make_problem
    from .testing.pytorch import best_device, check_decode

    device = best_device()
    if (found := open_device(device)).target not in OBJECT_FORMATS:
        print(f"{found.name} is {found.target}, for which mlac has no kernels.")
        device = torch.device("cpu")
    print(f"Decode on the {open_device(device).name}, against float64:")
    for kv_format in _SELFTEST_FORMATS:
        problem = make_problem(Kernel(kv_format=kv_format), kv_lens=[300, 0, 17])
        print(f"  {kv_format:<6} {check_decode(problem, device)}", flush=True)
    print("The self-test passed.")


def _bundle(options: argparse.Namespace) -> None:
    specs = [Spec.parse(text) for text in options.kernel]
    if options.selftest:
        specs += [Spec(kv_format=kv_format) for kv_format in _SELFTEST_FORMATS]
    save_bundle(options.output, options.target, specs)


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
    return parser.parse_args()


def main() -> None:
    options = _parse()
    try:
        options.run(options)
    except (AssertionError, OSError, RuntimeError, ValueError) as error:
        sys.exit(f"mlac {options.command}: {error}")


if __name__ == "__main__":
    main()
