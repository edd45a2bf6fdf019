"""Compiles, checks and times one schedule."""

import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .._targets import OBJECT_FORMATS
from ..testing import Kernel, Tensors, ToolError, Tools, check_result, make_problem, save_tensors


class UnfitError(Exception):
    """The compiler refuses the schedule, or it spills."""


class WrongError(Exception):
    """The compiler accepts the schedule, but the kernel faults or misses its bound."""


def first_error(error: ToolError) -> str:
    lines = error.stderr.strip().splitlines() or [str(error)]
    first = next((line for line in lines if "error: " in line), lines[0])
    return re.sub(r" #tile.schedule<.*?>", "", first.split("error: ")[-1])


class Bench:
    """Tries schedules of one kernel, with its files in `folder`."""

    def __init__(self, tools: Tools, kernel: Kernel, folder: Path) -> None:
        self._tools, self._source = tools, tools.generate(kernel)
        self._object, self._inputs, self._report = (folder / name for name in ("object", "inputs", "report"))
        # More tiles than any ring has slots, a ragged end, an empty request and a short one.
        self._problem = make_problem(kernel, [1100, 0, 33], [kernel.max_q_len, 1, 1])

    def compile(self, schedule: str) -> None:
        """Makes the object that `check` and `time` run."""
        kind = OBJECT_FORMATS[self._tools.target]
        try:
            lowered = self._tools.lower(self._source, f"schedule='{schedule}'")
        except ToolError as error:
            raise (UnfitError if error.status == 1 else WrongError)(first_error(error)) from None
        command = [str(self._tools.path("mla-translate")), f"--mla-to-{kind}", "-o", str(self._object)]
        done = subprocess.run(command, input=lowered, capture_output=True, errors="replace")
        for line in done.stderr.splitlines():
            if " spills " in line:
                raise UnfitError(line[line.index("spills ") :])
        if done.returncode != 0:
            raise ToolError("mla-translate", done.returncode, done.stderr)

    def check(self) -> None:
        """Against float64. The long request is split, so the merge runs too."""
        try:
            result = self._tools.run(self._object, self._problem.tensors, "--splits=2")
            check_result(self._problem, result)
        except ToolError as error:
            if "expected a GPU that runs" in error.stderr:  # No schedule can help that.
                raise
            raise WrongError(first_error(error)) from None
        except AssertionError as error:
            raise WrongError(str(error)) from None

    def load(self, tensors: Tensors) -> None:
        """Sets the inputs for `time`."""
        save_tensors(self._inputs, tensors)

    def time(self, flags: Sequence[str] = ()) -> float:
        """Microseconds a call: measured on a GPU, modelled in the simulator."""
        run = (
            "mla-run",
            str(self._object),
            f"--device={self._tools.device}",
            f"--input={self._inputs}",
            *flags,
        )
        if self._tools.device != "sim":
            return float(self._tools.call(*run, "--time").split()[0])
        self._tools.call(*run, "--no-check=all", f"--report={self._report}")
        return float(json.loads(self._report.read_text())["modelled_microseconds"])
