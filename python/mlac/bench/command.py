"""The command line of `python -m mlac bench`. PyTorch is imported only once it has been understood."""

import argparse
import shlex
from dataclasses import fields

from .._flags import CHOICES, OPS
from .._torch import require_torch
from ..options import CALL_FLAGS
from ..spec import Spec
from .case import Case
from .lengths import DEFAULT_KV_LENS, read_batch
from .seeding import FILE_FLAGS, add_file_arguments, refuse_given

_OPS = "decode", "attention"
_KERNEL_FIELDS = [field for field in fields(Spec) if set(OPS.get(field.name, _OPS)) & set(_OPS)]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--kv-lens",
        metavar="LENGTHS",
        help=f"each request's keys, such as 300,0,17 or 64x8k or, uneven, 64x~8k; default: {DEFAULT_KV_LENS}",
    )
    add(
        "--q-lens",
        metavar="LENGTHS",
        help="query tokens: a list, one count for each request, or 'all'; default: --max-q-len or 1",
    )
    add("--splits", default="0", metavar="N", help="the most parts of a request; 0 lets the kernel choose")
    add("--simulate", action="store_true", help="use the simulator even if there is a GPU")
    add = add_file_arguments(parser).add_argument
    add("--shape", action="append", metavar="NAME:4x64", help="of a seeded tensor with dynamic axes")
    add("--table", metavar="FILE", help="a tuning table; by default that of MLAC_TUNING_TABLE")
    add("--remarks", action="store_true", default=None, help="print the compiler's slow fallbacks")
    kernel = parser.add_argument_group("the kernel: the flags of mla-gen, and a schedule")
    for field in _KERNEL_FIELDS:
        if field.type is bool:
            kernel.add_argument(_flag(field.name), nargs="?", const="true", metavar="true|false")
        else:
            choices = _OPS if field.name == "op" else CHOICES.get(field.name, ["VALUE"])
            kernel.add_argument(_flag(field.name), metavar="|".join(map(str, choices)))


def _read_kernel(arguments: argparse.Namespace) -> Spec:
    values = {field.name: getattr(arguments, field.name) for field in _KERNEL_FIELDS}
    given = {name: value for name, value in values.items() if value is not None}
    if (op := given.get("op", "decode")) not in _OPS:
        raise ValueError(f"--op: expected {' or '.join(_OPS)}, found {op!r}")
    for name in given:
        if op not in OPS.get(name, _OPS):
            raise ValueError(f"{_flag(name)} is no flag of --op={op}")
        if name in CALL_FLAGS or name.startswith("extra_") or (op, name) == ("decode", "kv_heads"):
            raise ValueError(f"{_flag(name)}: the benchmark makes its own tensors, and not in this way")
    if op == "attention" and given.get("out_format") in ("fp8", "fp8-fnuz", "int8"):
        raise ValueError("--out-format: the benchmark's bounds are for results of 16 bits or more")
    spec = Spec.parse(shlex.join(f"{_flag(name)}={value}" for name, value in given.items()))
    spec.refuse_variant()
    return spec


def read_case(arguments: argparse.Namespace) -> Case:
    kernel = _read_kernel(arguments)
    queries = max(int(arguments.max_q_len or 1), 1)
    keys = DEFAULT_KV_LENS if arguments.kv_lens is None else arguments.kv_lens
    return Case(kernel, *read_batch(keys, arguments.q_lens, queries))


def run(arguments: argparse.Namespace) -> int:
    """1 if the result is wrong, else 0. Bad arguments raise ValueError."""
    if not arguments.splits.isdecimal() or (splits := int(arguments.splits)) >= 1 << 32:
        raise ValueError(f"--splits: expected a count below 2^32, found {arguments.splits!r}")
    if arguments.file:
        flags = [field.name for field in _KERNEL_FIELDS if field.name != "schedule"]
        refuse_given(arguments, flags, "cannot go with an IR file, which is the kernel")
        from .file import run_file

        return run_file(arguments, splits)

    refuse_given(arguments, [*FILE_FLAGS, "shape", "table", "remarks"], "needs an IR file")
    case = read_case(arguments)
    require_torch()
    from .devices import choose_gpu, measure, simulate
    from .report import describe

    gpu = None if arguments.simulate else choose_gpu()
    found = simulate(case, splits) if gpu is None else measure(case, splits, gpu)
    print(describe(case, found.device, found.ours, found.pytorch))
    return int(found.ours.status != "right")
