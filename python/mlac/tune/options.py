"""The command line of mla-tune."""

import argparse
import re
import sys
from dataclasses import fields
from pathlib import Path

from .._flags import OPS
from ..bench.seeding import FILE_FLAGS, add_file_arguments, refuse_given
from ..testing import Kernel
from .space import CHOICES, UNSWEPT, all_kernels
from .workload import Shape

_AMD_TARGETS = "gfx950", "gfx942"
_DEVICES = {"sim": _AMD_TARGETS, "hip": _AMD_TARGETS, "cuda": ("sm_90a",)}
_AMD_DRIVER = Path("/dev/kfd")
_MOST_TOKENS = 1 << 24
_GPU_SHAPE, _MODEL_SHAPE = Shape(64, 4096), Shape(1, 2048)
_GPU_PREFILL, _MODEL_PREFILL = Shape(4, 4096), Shape(1, 1024)
_KERNEL_FIELDS = [
    field
    for field in fields(Kernel)
    if field.name not in ("op", "split_q") and "decode" in OPS.get(field.name, ["decode"])
]


def _shape(text: str) -> Shape | str:
    """A batch, or the shape of a tensor as mla-eval takes it."""
    if ":" in text:
        return text
    found = re.fullmatch(r"([1-9][0-9]{0,8})x([1-9][0-9]{0,8})", text)
    if not found or int(found[1]) * int(found[2]) > _MOST_TOKENS:
        raise argparse.ArgumentTypeError(
            f"expected BATCHxTOKENS, {_MOST_TOKENS} tokens at most, found {text!r}"
        )
    return Shape(int(found[1]), int(found[2]))


def _variation(text: str) -> tuple[str, list[int]]:
    name, _, values = text.partition("=")
    names = dict.fromkeys(known for choices in (*CHOICES.values(), UNSWEPT) for known in choices)
    if name not in names:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(names)}, found {name!r}")
    if not re.fullmatch(r"[1-9][0-9]{0,3}(,[1-9][0-9]{0,3})*", values):
        raise argparse.ArgumentTypeError(f"expected values such as {name}=2,4, found {text!r}")
    return name, sorted({int(value) for value in values.split(",")})


def _truth(text: str) -> bool:
    if text not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected true or false, found {text!r}")
    return text == "true"


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mla-tune", description="Checks and ranks the schedules of a kernel.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--table", type=Path, metavar="FILE", help="the table to write or update")
    add("--all", action="store_true", help="every format, precision, count of rows and kind of layout")
    add("--benchmark", action="store_true", help="time each winner on the eight benchmark shapes")
    add("--device", choices=_DEVICES, help="by default hip if there is an AMD GPU, or else sim")
    add("--target", choices=CHOICES, help="by default gfx950, or sm_90a with --device=cuda")
    add("--vary", type=_variation, action="append", default=[], metavar="CHOICE=N,N", help="values to try")
    add(
        "--shape",
        type=_shape,
        action="append",
        default=[],
        metavar="BATCHxTOKENS",
        help="the batch to rank by; or NAME:4x64 for a seeded tensor of an IR file",
    )
    add = add_file_arguments(parser).add_argument
    add("--kv-lens", metavar="LENGTHS", help="each request's keys, such as 300,0,17 or 64x8k or 64x~8k")
    add("--q-lens", metavar="LENGTHS", help="query tokens: a list, one count for each request, or 'all'")
    flags = parser.add_argument_group("the kernel, as for mla-gen", argument_default=argparse.SUPPRESS)
    for field in _KERNEL_FIELDS:
        flag = f"--{field.name.replace('_', '-')}"
        if field.type is bool:
            flags.add_argument(flag, type=_truth, nargs="?", const=True, metavar="true|false")
        else:
            flags.add_argument(flag, type=field.type, metavar="VALUE")
    return parser


def _choose_device() -> str:
    if _AMD_DRIVER.exists():
        return "hip"
    print(
        f"mla-tune: using the simulator, because there is no AMD GPU ({_AMD_DRIVER} is missing). "
        "For an NVIDIA GPU, pass --device=cuda.",
        file=sys.stderr,
    )
    return "sim"


def _read_kernels(options: argparse.Namespace) -> list[Kernel]:
    """None if there is an IR file."""
    given = {field.name: getattr(options, field.name) for field in _KERNEL_FIELDS if field.name in options}
    if options.file:
        asked = [name for name in ("all", "benchmark") if getattr(options, name)]
        refuse_given(options, [*asked, *given], "cannot go with an IR file")
        return []
    refuse_given(options, [*FILE_FLAGS, "kv_lens", "q_lens"], "needs an IR file")
    if options.shape:
        raise ValueError(f"--shape: expected BATCHxTOKENS without an IR file, found {options.shape[0]!r}")
    if options.all and given:
        raise ValueError(f"--all takes no flags of a kernel, found --{next(iter(given)).replace('_', '-')}")
    return list(all_kernels(options.target)) if options.all else [Kernel(**given)]


def parse_options() -> argparse.Namespace:
    """Besides the flags: `target`, `kernels`, `choices`, and `run_flags` for timing a schedule.

    `batch` is what to rank by, or `prefill` if every key is a query token.
    `shape` keeps only the shapes of tensors.
    """
    parser = _make_parser()
    options = parser.parse_args()
    options.device = options.device or _choose_device()
    options.target = options.target or _DEVICES[options.device][0]
    if options.target not in _DEVICES[options.device]:
        parser.error(f"--device={options.device} does not run --target={options.target}")
    options.choices = {**CHOICES[options.target], **dict(options.vary)}

    batches = [shape for shape in options.shape if isinstance(shape, Shape)]
    if batches and (options.kv_lens or options.input):
        parser.error(f"--shape={batches[-1]} cannot go with --kv-lens or --input")
    options.shape = [shape for shape in options.shape if isinstance(shape, str)] or None
    usual = (_MODEL_SHAPE, _MODEL_PREFILL) if options.device == "sim" else (_GPU_SHAPE, _GPU_PREFILL)
    options.batch, options.prefill = batches[-1:] * 2 or usual
    # The model needs only one workgroup to tell how fast a loop is.
    is_default = not (batches or options.kv_lens or options.input)
    options.run_flags = ["--splits=1"] if options.device == "sim" and is_default else []
    try:
        options.kernels = _read_kernels(options)
    except ValueError as error:
        parser.error(str(error))
    return options
