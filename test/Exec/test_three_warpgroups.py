"""sm_90a's kernels of 192 rows, whose layouts are for 256, lane by lane under mla-eval."""

import random
from dataclasses import replace

import pytest

from mlac.testing import Kernel, ToolError, check_result, make_problem

PREFILL = Kernel(op="attention", heads=2, kv_heads=1, head_dim=64)
VARIANTS = (
    {},
    {"causal": False, "kv_format": "fp16"},
    {"heads": 7, "window": 150, "sinks": True},
    {"heads": 6, "kv_heads": 2, "head_dim": 40, "chunk": 100},
    {"heads": 1, "head_dim": 32},
)
# With two heads, these lie on each side of one warpgroup's rows, of a block's, and of a layout's.
QUERIES = (31, 33, 95, 96, 97, 128, 129, 193)


def check(sm_90a, kernel, kv_lens, q_lens, *runs, schedule=""):
    problem = make_problem(kernel, kv_lens, q_lens)
    lanes = sm_90a.lower(sm_90a.generate(kernel), f"schedule='{schedule}' stop-after=lane-schedule")
    assert "lane.threads = 512" in lanes
    for flags in runs:
        check_result(problem, sm_90a.evaluate(lanes, problem.tensors, *flags))


@pytest.mark.parametrize(("seed", "variant"), list(enumerate(VARIANTS)), ids=str)
def test_each_row_is_computed_once(sm_90a, seed, variant):
    rng = random.Random(seed)
    q_lens = [*rng.sample(QUERIES, 2), 1, 0]
    kv_lens = [count + rng.randrange(200) for count in q_lens]
    runs = ("--units=2",), ("--reverse", "--splits=2")
    check(sm_90a, replace(PREFILL, **variant), kv_lens, q_lens, *runs)


def test_a_batch_that_is_planned_in_chunks(sm_90a):
    q_lens = [0] * 140
    q_lens[3], q_lens[70], q_lens[139] = 20, 100, 30
    check(sm_90a, PREFILL, q_lens, q_lens, ("--units=2",))


@pytest.mark.parametrize(
    "variant",
    [{"layout": "paged", "page_size": 16}, {"softcap": 5.0}, {"kv_format": "fp8"}, {"head_dim": 128}],
    ids=str,
)
def test_other_kernels_can_ask_for_them(sm_90a, variant):
    kernel = replace(PREFILL, prefill=True, **variant)
    check(sm_90a, kernel, (170, 30), (100, 30), ("--units=2",), schedule="rows = 192, tile = 64")


@pytest.mark.parametrize(
    ("target", "schedule", "cause"),
    [
        ("sm_90a", "rows = 256, waves = 12, row_waves = 16", "last quarter of those must be masked off"),
        ("sm_90a", "rows = 128, waves = 12, row_waves = 16, tile = 32", "needs a fourth warpgroup"),
        ("sm_90a", "rows = 192, waves = 12, row_waves = 4, tile = 32", "needs a fourth warpgroup"),
        ("sm_90a", "rows = 192, waves = 12, roles = 1", "12 waves, which need warpgroups and a producer"),
        ("gfx950", "rows = 192, waves = 12", "12 waves, which need warpgroups and a producer"),
        ("sm_90a", "rows = 96", "a power of two from 1 to 256, or 192"),
    ],
)
def test_no_result_is_left_to_a_fourth(tools, target, schedule, cause):
    source = tools.generate(replace(PREFILL, prefill=True))
    with pytest.raises(ToolError, match=cause):
        replace(tools, target=target).lower(source, f"schedule='{schedule}'")


def test_192_rows_need_not_have_three_warpgroups(check_lanes):
    check_lanes(PREFILL, "rows = 192, waves = 8, tile = 64")
