"""mla-eval notices if any one wait or release of a specialized sm_90a kernel is deleted."""

import re
from dataclasses import replace

import pytest

from mlac.testing import Kernel, ToolError, make_problem, save_tensors

PREFILL = Kernel(op="attention", heads=2, kv_heads=1, head_dim=64)
LATENT = Kernel(heads=64, latent_dim=128, rope_dim=64)
KERNELS = (
    PREFILL,
    replace(PREFILL, prefill=True),
    replace(PREFILL, layout="block-table", page_size=16),
    replace(PREFILL, kv_format="fp8", q_format="fp8", precision="fast"),
    LATENT,
    replace(LATENT, kv_format="fp8", layout="sparse", page_size=64),
    replace(LATENT, kv_format="mxfp4"),
    Kernel(heads=32, kv_format="mxfp4"),
)

# For each stage, what to delete and what to leave in its place.
DELETIONS = {
    "tile-synchronize": (
        (r"tile\.(acquire|await) %\w+", "arith.constant 0 : i32"),
        (r"tile\.(publish|release|take_turn|pass_turn).*", ""),
    ),
    "lane-schedule": (
        (r"lane\.mbarrier_(wait|arrive|expect).*", ""),
        # A wait for no sum only frees registers. dot-swapped.mlir counts those.
        (r"lane\.mma_wait pending \d+(?=.*%)", "lane.mma_wait pending 99"),
    ),
}


def mutants(source, stage):
    for pattern, replacement in DELETIONS[stage]:
        for found in re.finditer(pattern, source):
            yield found[0], source[: found.start()] + replacement + source[found.end() :]


@pytest.mark.parametrize("stage", DELETIONS)
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_each_deletion_is_an_error(tools, tmp_path, kernel, stage):
    tools = replace(tools, target="sm_90a")
    rows = "rows = 192, " if kernel.prefill else ""
    source = tools.lower(tools.generate(kernel), f"schedule='{rows}depth = 2' stop-after={stage}")
    # One workgroup takes them all, so every ring wraps. The first rows of the second see no key.
    q_lens = (1,) * 4 if kernel.is_latent else (70, 65, 40, 50)
    inputs = tmp_path / "in.safetensors"
    save_tensors(inputs, make_problem(kernel, (300, 0, 70, 130), q_lens).tensors)

    def runs(program):
        try:
            tools.call("mla-eval", f"--input={inputs}", "--output=/dev/null", "--units=1", stdin=program)
        except ToolError as error:
            assert error.status == 1 and "error: " in error.stderr
            return False
        return True

    assert runs(source)
    outcomes = [(deleted, runs(mutant)) for deleted, mutant in mutants(source, stage)]
    assert len(outcomes) >= 16
    unnoticed = [deleted.partition("[")[0] for deleted, ran in outcomes if ran]
    # The weights that the main role awaits were made from the same keys, so it could not race without its
    # own wait for those. Only the tile stage insists on that one.
    assert unnoticed == (["lane.mbarrier_wait"] if kernel.heads == 64 and stage == "lane-schedule" else [])
