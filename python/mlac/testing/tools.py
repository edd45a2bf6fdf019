"""Drives the command-line tools."""

import hashlib
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._paths import PREFIX
from .._targets import NO_LOCATIONS, OBJECT_FORMATS
from .bounds import Error, check_result
from .formats import Tensors, load_tensors, save_tensors
from .kernel import Kernel
from .problem import Problem

_COMPILER = ("mla-gen", "mla-opt", "mla-translate")
_TIMEOUT_SECONDS = 900


class ToolError(Exception):
    """A tool ended with a non-zero status, which is negative if a signal ended it."""

    def __init__(self, tool: str, status: int, stderr: str) -> None:
        super().__init__(f"{tool} exited with {status}: {stderr.strip()}")
        self.tool, self.status, self.stderr = tool, status, stderr

    def __reduce__(self) -> tuple[type, tuple[str, int, str]]:
        return type(self), (self.tool, self.status, self.stderr)


def _default_build_dir() -> Path:
    return Path(os.environ.get("MLA_BUILD_DIR") or PREFIX).resolve()


@dataclass(frozen=True)
class Tools:
    """The tools of one build. The defaults come from MLA_BUILD_DIR, MLA_TARGET and MLA_DEVICE."""

    build_dir: Path = field(default_factory=_default_build_dir)
    target: str = field(default_factory=lambda: os.environ.get("MLA_TARGET", "gfx950"))
    device: str = field(default_factory=lambda: os.environ.get("MLA_DEVICE", "sim"))
    launcher: tuple[str, ...] = ()
    """A command that starts mla-run, such as a sanitizer."""

    def path(self, tool: str) -> Path:
        return self.build_dir / "bin" / tool

    def call(self, tool: str, *arguments: str | Path, stdin: str = "") -> str:
        """The tool's standard output."""
        done = subprocess.run(
            [*(self.launcher if tool == "mla-run" else ()), self.path(tool), *arguments],
            input=stdin,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
        if done.returncode != 0:
            raise ToolError(tool, done.returncode, done.stderr)
        return done.stdout

    def generate(self, kernel: Kernel | tuple[str, ...]) -> str:
        return self.call("mla-gen", *(kernel.flags() if isinstance(kernel, Kernel) else kernel))

    def lower(self, source: str, options: str = "") -> str:
        """`options` are further options of --mla-lower, separated by spaces."""
        pipeline = f"--mla-lower=target={self.target} {options}".strip()
        return self.call("mla-opt", pipeline, NO_LOCATIONS, stdin=source)

    def compile(self, source: Kernel | tuple[str, ...] | str, options: str = "") -> Path:
        """The code object of a kernel, of flags for mla-gen, or of IR text.

        Objects are kept in the build's `objects` folder and reused until the compiler is rebuilt, so a
        copy of that folder serves a machine that has only mla-run.
        """
        kind = OBJECT_FORMATS[self.target]
        key = hashlib.sha256(repr((self.target, str(source), options)).encode()).hexdigest()[:20]
        path = self.build_dir / "objects" / f"{key}.{kind}"
        if self._is_current(path):
            return path
        lowered = self.lower(source if isinstance(source, str) else self.generate(source), options)
        path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            fresh = Path(folder, path.name)
            self.call("mla-translate", f"--mla-to-{kind}", "-o", fresh, stdin=lowered)
            return fresh.replace(path)

    def _is_current(self, path: Path) -> bool:
        built = [tool.stat().st_mtime_ns for tool in map(self.path, _COMPILER) if tool.exists()]
        return path.exists() and path.stat().st_mtime_ns > max(built, default=0)

    def _exchange(self, tool: str, tensors: Tensors, *arguments: str | Path, stdin: str = "") -> Tensors:
        with tempfile.TemporaryDirectory() as folder:
            inputs, outputs = Path(folder, "in.safetensors"), Path(folder, "out.safetensors")
            save_tensors(inputs, tensors)
            self.call(tool, f"--input={inputs}", f"--output={outputs}", *arguments, stdin=stdin)
            return load_tensors(outputs)

    def run(self, code_object: Path, tensors: Tensors, *flags: str) -> Tensors:
        """The tensors that mla-run writes. `flags` go to it."""
        return self._exchange("mla-run", tensors, code_object, f"--device={self.device}", *flags)

    def report(self, code_object: Path, tensors: Tensors, *flags: str) -> dict[str, Any]:
        """The simulator's counters and modelled times. `flags` go to mla-run."""
        with tempfile.TemporaryDirectory() as folder:
            inputs, report = Path(folder, "in.safetensors"), Path(folder, "report.json")
            save_tensors(inputs, tensors)
            self.call(
                "mla-run", code_object, "--device=sim", f"--input={inputs}", f"--report={report}", *flags
            )
            return dict(json.loads(report.read_text()))

    def evaluate(self, source: str, tensors: Tensors, *flags: str) -> Tensors:
        """The tensors that mla-eval writes for the IR text of any stage. `flags` go to it."""
        return self._exchange("mla-eval", tensors, *flags, stdin=source)

    def solve(self, problem: Problem, *flags: str, options: str = "") -> Tensors:
        return self.run(self.compile(problem.kernel, options), problem.tensors, *flags)

    def check(self, problem: Problem, *flags: str, options: str = "") -> Error:
        """Compiles, runs, and raises AssertionError unless the result is within its bound."""
        return check_result(problem, self.solve(problem, *flags, options=options))
