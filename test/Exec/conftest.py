import json
import os
from dataclasses import replace

import pytest
from caller import Caller

from mlac.testing import Tools, check_result, make_problem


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


@pytest.fixture
def sm_90a(tools):
    return replace(tools, target="sm_90a")


@pytest.fixture
def check_lanes(sm_90a):
    """Checks a kernel's results, with the waves in either order, and gives its IR."""

    def check(kernel, schedule="", scores="blocky"):
        q_lens = [min(count, kernel.max_q_len) for count in (1, 1, 8, 3)]
        problem = make_problem(
            kernel, (0, 1, 65, 200), q_lens if kernel.is_latent else (40, 1, 65, 70), scores=scores
        )
        lanes = sm_90a.lower(sm_90a.generate(kernel), f"schedule='{schedule}' stop-after=lane-schedule")
        for flags in (("--units=2",), ("--reverse", "--splits=2")):
            check_result(problem, sm_90a.evaluate(lanes, problem.tensors, *flags))
        return lanes

    return check
