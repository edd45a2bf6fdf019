"""A pytest plugin that records each test as it goes. pytest's own reports are lost when a fault ends it."""

import json
from pathlib import Path

import pytest


class _Journal:
    """A line is a test, its status and a reason. The last line for a test counts."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def _write(self, test: str, status: str, reason: str = "") -> None:
        with self._path.open("a") as file:
            print(json.dumps([test, status, reason]), file=file)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write(nodeid, "started")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self._write(report.nodeid, report.outcome, crash.message if crash else report.longreprtext)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--journal", type=Path, help="the file that gets a line of JSON for each test")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Journal(config.getoption("journal")))
