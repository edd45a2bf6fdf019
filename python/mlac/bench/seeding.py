"""The flags that say where the inputs of an IR file come from. mla-tune has them too."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .lengths import read_batch

FILE_FLAGS = "entry", "input", "with", "fill", "size", "tolerance"
"""Those that mean nothing without a file."""


def _tolerance(text: str) -> float:
    if not (value := float(text)) >= 0:
        raise argparse.ArgumentTypeError(f"expected 0 or more, found {text!r}")
    return value


def add_file_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """All but the lengths and `--shape`, which the two commands also take without a file."""
    group = parser.add_argument_group("an IR file, in place of the flags of a kernel")
    add = group.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="mla or tile IR")
    add("--entry", metavar="NAME", help="the function to run, if there are several")
    add("--input", type=Path, metavar="FILE", help="all the inputs, as safetensors; by default seeded")
    add("--with", type=Path, metavar="FILE", help="some of the inputs, as safetensors; the rest is seeded")
    add("--fill", action="append", metavar="NAME:KIND", help="how to seed a tensor, as for mla-eval")
    add("--size", metavar="N", help="of each dynamic axis of a seeded tensor that nothing else fixes")
    add("--tolerance", type=_tolerance, metavar="X", help="the relative error that a row may have")
    return group


def refuse_given(arguments: argparse.Namespace, names: Sequence[str], reason: str) -> None:
    for name in names:
        if getattr(arguments, name, None) is not None:
            raise ValueError(f"--{name.replace('_', '-')} {reason}")


def seeding_flags(
    arguments: argparse.Namespace, queries: int, kv_lens: str, prefill_lens: str | None = None
) -> list[str]:
    """Those with which mla-eval makes the inputs. The others are defaults; 0 `queries` is a prefill."""
    if arguments.input:
        seeded = "kv_lens", "q_lens", "with", "fill", "shape", "size"
        refuse_given(arguments, seeded, "cannot go with --input")
        return []
    q_lens = "all" if arguments.q_lens is None and not queries else arguments.q_lens
    if arguments.kv_lens is not None:
        kv_lens = arguments.kv_lens
    elif q_lens == "all":
        kv_lens = prefill_lens or kv_lens
    lengths = (",".join(map(str, counts)) for counts in read_batch(kv_lens, q_lens, queries))
    values = [
        *zip(("lengths", "q-lengths"), lengths, strict=True),
        *((name, value) for name in ("fill", "shape") for value in getattr(arguments, name) or ()),
        *((name, getattr(arguments, name)) for name in ("size", "with")),
    ]
    return [f"--{name}={value}" for name, value in values if value is not None]
