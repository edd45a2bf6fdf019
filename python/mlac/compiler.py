"""From a `Spec` to a code object, through the command-line tools and the disk cache."""

import hashlib
import mmap
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import BinaryIO

from . import __version__, _process, _ptxas
from ._native import ArgumentError
from ._paths import PREFIX
from ._targets import NO_LOCATIONS, OBJECT_FORMATS
from .cache import cached
from .spec import Spec

_TOOLS = "mla-gen", "mla-opt", "mla-translate"
_ALL_TOOLS = "mla-tools"
"""In a wheel, the one binary that the others start."""


class CompileError(RuntimeError):
    """There is no compiler, or it failed."""


def _find_ptxas() -> str:
    try:
        return _ptxas.find_ptxas()
    except FileNotFoundError as error:
        raise CompileError(str(error)) from None


def _environment(ptxas: str | None) -> dict[str, str]:
    environment = dict(os.environ)
    if ptxas:
        environment["MLA_PTXAS"] = ptxas
    if (device_libraries := PREFIX / "lib/rocm").is_dir():
        environment["ROCM_PATH"] = str(device_libraries)
    return environment


def _run(
    tool: str, *arguments: str, stdin: bytes = b"", files: Sequence[BinaryIO] = (), ptxas: str | None = None
) -> bytes:
    done = _process.run([str(PREFIX / "bin" / tool), *arguments], stdin, _environment(ptxas), files)
    message = done.stderr.decode(errors="replace").strip()
    if done.returncode == 0:
        for problem in re.findall(r"warning: tuning table \S+: (.*)", message):
            warnings.warn(f"MLAC_TUNING_TABLE: {problem}", stacklevel=2)
        return done.stdout
    if tool == "mla-gen" and done.returncode == 1:
        # Its flags are the caller's arguments.
        raise ArgumentError(re.sub(r"--([a-z-]+)", lambda flag: flag[1].replace("-", "_"), message))
    raise CompileError(f"{tool} ended with status {done.returncode}: {message}")


@cache
def _digest(tool: str) -> str:
    with (PREFIX / "bin" / tool).open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as code:
        return hashlib.sha256(code).hexdigest()


def _compiler_version(target: str) -> list[str]:
    """The release, and the binaries themselves, since builds between releases differ too."""
    binaries = [_ALL_TOOLS] if (PREFIX / "bin" / _ALL_TOOLS).exists() else _TOOLS[1:]
    assembler = [_ptxas.describe(_find_ptxas())] if target == "sm_90a" else []
    return [__version__, *map(_digest, binaries), *assembler]


def _read_table() -> bytes | None:
    path = os.environ.get("MLAC_TUNING_TABLE")
    try:
        return Path(os.path.expanduser(path)).read_bytes() if path else None
    except OSError as error:
        raise CompileError(f"MLAC_TUNING_TABLE: cannot read {path}: {error.strerror}") from None


def _lower(source: bytes, target: str, spec: Spec, table: bytes | None) -> bytes:
    options = f"target={target}" + (f" schedule='{spec.schedule}'" if spec.schedule else "")
    # The bytes that are in the key, under a name that needs no quoting.
    with _process.memory_file(table or b"") as file:
        if table is not None:
            options += f" table=/dev/fd/{file.fileno()}"
        lowered = _run("mla-opt", f"--mla-lower={options}", NO_LOCATIONS, stdin=source, files=[file])
    ptxas = _find_ptxas() if target == "sm_90a" else None
    # A user's own variant is compiled while they wait, and most spill a few bytes at any try.
    hurry = ["--mla-hurry"] if spec.score_mod or spec.mask_mod or spec.block_queries else []
    return _run("mla-translate", f"--mla-to-{OBJECT_FORMATS[target]}", *hurry, stdin=lowered, ptxas=ptxas)


def has_compiler() -> bool:
    return all((PREFIX / "bin" / tool).exists() for tool in _TOOLS)


def generate(spec: Spec) -> bytes:
    """The kernel's IR. Raises ArgumentError for options that are out of range or do not combine."""
    return _run("mla-gen", *replace(spec, schedule="").flags())


def compile_kernel(spec: Spec, target: str) -> bytes:
    """An hsaco or a cubin."""
    if target not in OBJECT_FORMATS:
        raise CompileError(f"mlac compiles for {', '.join(OBJECT_FORMATS)}, not for {target}")
    if not re.fullmatch(r"[\w=, ]*", spec.schedule):
        raise ArgumentError(f"schedule: expected choices such as 'tile = 64', found {spec.schedule!r}")
    if not has_compiler():
        raise CompileError(
            f"this installation has no compiler, and no loaded bundle has the kernel `{spec}` for {target}"
        )
    source = generate(spec)
    table = _read_table()
    key = repr((source, spec.schedule, table, target, _compiler_version(target)))
    return cached(key, lambda: _lower(source, target, spec, table))
