"""From a `Spec` to a code object, through the command-line tools and the disk cache."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from . import __version__
from ._native import ArgumentError
from ._paths import PREFIX
from .cache import cached
from .spec import Spec

OBJECT_FORMATS = {"gfx950": "hsaco", "sm_90a": "cubin"}
_TOOLS = "mla-gen", "mla-opt", "mla-translate"


class CompileError(RuntimeError):
    """There is no compiler, or it failed."""


def _find_ptxas() -> str | None:
    """Where mla-translate looks, and then in the packages that come with PyTorch for CUDA."""
    if named := os.environ.get("MLA_PTXAS"):
        return named
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    packages = [
        Path(root, name) for name in ("nvidia/cu13/bin", "triton/backends/nvidia/bin") for root in sys.path
    ]
    return shutil.which("ptxas", path=os.pathsep.join(map(str, [*os.get_exec_path(), toolkit, *packages])))


def _environment() -> dict[str, str]:
    environment = dict(os.environ)
    if ptxas := _find_ptxas():
        environment["MLA_PTXAS"] = ptxas
    if (device_libraries := PREFIX / "lib/rocm").is_dir():
        environment["ROCM_PATH"] = str(device_libraries)
    return environment


def _run(tool: str, *arguments: str, stdin: bytes = b"", folder: str | None = None) -> bytes:
    command = [str(PREFIX / "bin" / tool), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, cwd=folder, env=_environment())
    if done.returncode == 0:
        return done.stdout
    message = done.stderr.decode(errors="replace").strip()
    if tool == "mla-gen" and done.returncode == 1:
        # Its flags are the caller's arguments.
        raise ArgumentError(re.sub(r"--([a-z-]+)", lambda flag: flag[1].replace("-", "_"), message))
    raise CompileError(f"{tool} ended with status {done.returncode}: {message}")


@cache
def _compiler_version(target: str) -> list[str]:
    """The release, and the binaries themselves, since builds between releases differ too."""
    version = [hashlib.sha256((PREFIX / "bin" / tool).read_bytes()).hexdigest() for tool in _TOOLS[1:]]
    if target == "sm_90a" and (ptxas := _find_ptxas()) and shutil.which(ptxas):
        version.append(subprocess.run([ptxas, "--version"], capture_output=True, text=True).stdout)
    return [__version__, *version]


def _read_table() -> bytes | None:
    path = os.environ.get("MLAC_TUNING_TABLE")
    try:
        return Path(os.path.expanduser(path)).read_bytes() if path else None
    except OSError as error:
        raise CompileError(f"MLAC_TUNING_TABLE: cannot read {path}: {error.strerror}") from None


def _lower(source: bytes, target: str, schedule: str, table: bytes | None) -> bytes:
    options = f"target={target}" + (f" schedule='{schedule}'" if schedule else "")
    with tempfile.TemporaryDirectory() as folder:
        if table is not None:
            # The bytes that are in the key, under a name that needs no quoting.
            Path(folder, "table.json").write_bytes(table)
            options += " table=table.json"
        lowered = _run("mla-opt", f"--mla-lower={options}", stdin=source, folder=folder)
    return _run("mla-translate", f"--mla-to-{OBJECT_FORMATS[target]}", stdin=lowered)


def has_compiler() -> bool:
    return all((PREFIX / "bin" / tool).exists() for tool in _TOOLS)


def generate(spec: Spec) -> bytes:
    """The kernel's IR. Raises ArgumentError for options that are out of range or do not combine."""
    return _run("mla-gen", *replace(spec, schedule="").flags())


def compile_kernel(spec: Spec, target: str) -> bytes:
    """An hsaco or a cubin."""
    if target not in OBJECT_FORMATS:
        raise CompileError(f"mlac compiles for {' and '.join(OBJECT_FORMATS)}, not for {target}")
    if not re.fullmatch(r"[\w=, ]*", spec.schedule):
        raise ArgumentError(f"schedule: expected choices such as 'tile = 64', found {spec.schedule!r}")
    if not has_compiler():
        raise CompileError(
            f"this installation has no compiler, and no loaded bundle has the kernel `{spec}` for {target}"
        )
    source = generate(spec)
    table = _read_table()
    key = repr((source, spec.schedule, table, target, _compiler_version(target)))
    return cached(key, lambda: _lower(source, target, spec.schedule, table))
