"""examples/tree-mask.mlir against float64."""

from pathlib import Path

import numpy as np
import pytest

from mlac.testing import BOUNDS, Kernel, ToolError, attend, make_problem, measure_error
from mlac.testing.reference import slots_of

SOURCE = (Path(__file__).parents[2] / "examples/tree-mask.mlir").read_text()
KERNEL = Kernel(layout="block-table", page_size=16, max_q_len=8)
# Each draft's parent, or -1: a bush, a chain, no drafts, siblings, and a tree that is all there is.
TREES = ([-1, 0, 0, 1, 1, 2, 4, 2], [-1, 0, 1], [], [-1] * 5, [-1, 0, 0, 2])
KV_LENS = (132, 66, 9, 20, 4)


def lineage(parents, draft):
    return [] if draft < 0 else [*lineage(parents, parents[draft]), draft]


@pytest.fixture(scope="module")
def tensors():
    ancestors = np.zeros((len(TREES), KERNEL.max_q_len), np.int32)
    for row, parents in zip(ancestors, TREES, strict=True):
        row[: len(parents)] = [sum(1 << k for k in lineage(parents, i)) for i in range(len(parents))]
    return make_problem(KERNEL, KV_LENS, list(map(len, TREES))).tensors | {"ancestors": ancestors}


def attend_to_lineages(tensors):
    """Lists the slots that each draft may see, and solves that as a sparse problem."""
    lists = []
    for pages, length, parents in zip(tensors["block_table"], KV_LENS, TREES, strict=True):
        prefix, drafts = np.split(slots_of(pages, KERNEL.page_size, length), [length - len(parents)])
        lists += [[*prefix, *drafts[lineage(parents, draft)]] for draft in range(len(parents))]
    indices = np.array([slots + [-1] * (max(KV_LENS) - len(slots)) for slots in lists])
    return attend(Kernel(layout="sparse", page_size=KERNEL.page_size), tensors | {"indices": indices})


@pytest.mark.parametrize("flags", [(), ("--splits=1",)], ids=str)
def test_a_draft_sees_only_its_ancestors(tools, tensors, flags):
    result = tools.run(tools.compile(SOURCE), tensors, *flags)
    error = measure_error(result, attend_to_lineages(tensors))
    assert error.within(BOUNDS["accurate"]), error
    assert not measure_error(result, attend(KERNEL, tensors)).within(BOUNDS["accurate"])


def test_a_short_table_is_refused(tools, tensors):
    with pytest.raises(ToolError, match=r"'ancestors'.*5.*\[4, 8\]"):
        tools.run(tools.compile(SOURCE), tensors | {"ancestors": tensors["ancestors"][:4]})
