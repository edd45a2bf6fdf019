import json

import pytest
from caller import Caller


@pytest.fixture
def caller(tools):
    with Caller(tools) as caller:
        yield caller


@pytest.fixture
def simulate(tools, tmp_path):
    """Runs like `tools.run`, and also gives the simulator's report."""
    if tools.device != "sim":
        pytest.skip("only the simulator counts and shuffles")

    def run(kernel, tensors, *flags, options=""):
        report = tmp_path / "report.json"
        result = tools.run(tools.compile(kernel, options), tensors, f"--report={report}", *flags)
        return result, json.loads(report.read_text())

    return run
