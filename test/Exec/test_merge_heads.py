"""--op=merge on the results of general attention over two parts of each request's keys."""

from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import Kernel, attend, check_result, make_problem


def attend_to_parts(problem):
    """Keys go to either side at random, so a short request may leave a side with none."""
    kernel, tensors = replace(problem.kernel, mask=True), problem.tensors
    chosen = np.random.default_rng(0).random((len(tensors["q"]), len(tensors["k"]))) < 0.5
    sides = {}
    for side, mask in ("a", chosen), ("b", ~chosen):
        part = attend(kernel, tensors | {"mask": mask})
        sides[f"out_{side}"] = part["out"].astype(kernel.out_dtype)
        sides[f"lse_{side}"] = part["lse"].astype(np.float32)
    return sides


@pytest.mark.parametrize(
    ("heads", "v_dim", "kv_format"),
    [(3, 32, "bf16"), (1, 40, "fp16"), (7, 96, "bf16"), (130, 72, "fp16"), (2, 504, "bf16")],
)
def test_two_parts_merge_into_the_whole(tools, heads, v_dim, kv_format):
    shape = {"heads": heads, "v_dim": v_dim, "kv_format": kv_format}
    problem = make_problem(
        Kernel(op="attention", kv_heads=1, **shape), [40, 0, 3], [2, 1, 4], scores="gaussian"
    )
    merge, sides = Kernel(op="merge", **shape), attend_to_parts(problem)
    check_result(problem, tools.run(tools.compile(merge), sides))
    lowered = replace(tools, target="sm_90a").lower(tools.generate(merge), "stop-after=convert-tile-to-lane")
    check_result(problem, tools.evaluate(lowered, sides))
