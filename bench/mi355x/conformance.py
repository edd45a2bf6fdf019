"""Runs the project's tests, a process for each file, so that a fault costs no more than that file."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlac._paths import PREFIX

from .machine import ROOT
from .results import Tested
from .worker import kill_group, last_words

_ON_GPU = (
    "test/Exec/test_decode.py",
    "test/Exec/test_layouts.py",
    "test/Exec/test_query_lengths.py",
    "test/Exec/test_planning.py",
    "test/Exec/test_merge.py",
    "test/Exec/test_cache_writers.py",
    "test/Exec/test_append_kv.py",
    "test/Package/test_functions.py",
    "test/Package/test_attention.py",
)
_IN_SIMULATOR = ("test/Exec/test_merge.py",)
_NO_GPUS = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}


def select_tests(given: Sequence[str] | None, simulate: bool) -> list[str]:
    """Paths are relative to the checkout. A folder stands for its files."""
    if given is None:
        return list(_IN_SIMULATOR if simulate else _ON_GPU)
    selections: list[str] = []
    for each in given:
        path = ROOT / each.partition("::")[0]
        if path.is_file():
            selections.append(each)
        elif files := sorted(path.glob("test_*.py")):
            selections += (str(Path(each, file.name)) for file in files)
        else:
            raise ValueError(f"--tests: expected a file or a folder of tests, found {each!r}")
    return selections


def _run_pytest(selection: str, simulate: bool, journal: Path, log: Path, timeout: float) -> str | None:
    """Why it did not come to its end, if it did not."""
    device = {"MLA_DEVICE": "sim", **_NO_GPUS} if simulate else {"MLA_DEVICE": "hip"}
    environment = os.environ | device | {"MLA_TARGET": "gfx950", "MLA_BUILD_DIR": str(PREFIX)}
    # A driver's message must reach the log, and no dump of Python's stack may follow it.
    flags = "--quiet", "--capture=sys", "-p", "no:faulthandler", "-p", f"{__package__}.journal"
    command = [sys.executable, "-m", "pytest", *flags, f"--journal={journal}", selection]
    with log.open("ab") as file:
        start = file.tell()
        process = subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=file, stderr=file, start_new_session=True
        )
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        return f"hung: the file had not ended after {timeout} s"
    finally:
        kill_group(process.pid)
    return None if status in (0, 1) else f"pytest ended with status {status}: {last_words(log, start)}"


def run_tests(selection: str, simulate: bool, log: Path, timeout: float) -> Tested:
    with tempfile.NamedTemporaryFile("r") as journal:
        early_end = _run_pytest(selection, simulate, Path(journal.name), log, timeout)
        entries = {test: (status, reason) for test, status, reason in map(json.loads, journal)}
    statuses = [status for status, _ in entries.values()]
    failures = {test: reason for test, (status, reason) in entries.items() if status == "failed"}
    if early_end or not entries:
        culprit = next((test for test, (status, _) in entries.items() if status == "started"), selection)
        failures[culprit] = f"no later test of the file ran; {early_end or 'pytest did not start'}"
    return Tested(selection, statuses.count("passed"), statuses.count("skipped"), failures)
