import json
import os

import pytest
from caller import Caller

from mlac.testing import Tools


class AlsoForSm90a(Tools):
    """Leaves a cubin beside each object, for a machine that has a GPU but no compiler."""

    def compile(self, source, options=""):
        code_object = super().compile(source, options)
        if getattr(source, "precision", None) != "fp4":
            Tools(self.build_dir, "sm_90a").compile(source, options)
        return code_object


@pytest.fixture(scope="session")
def tools(tools):
    return AlsoForSm90a() if os.environ.get("MLA_ALSO_SM90A") else tools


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
