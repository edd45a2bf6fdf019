"""The sm_90a kernels of 64 rows or more, lane by lane under mla-eval, against float64."""

import random
from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import SCORES, Kernel, ToolError, check_result, make_problem

SMALL = Kernel(heads=64, latent_dim=128, rope_dim=32)
PREFILL = Kernel(op="attention", heads=2, kv_heads=1, head_dim=64)
FP8 = {"kv_format": "fp8", "q_format": "fp8", "precision": "fast"}

DEFAULTS = (
    *(Kernel(heads=64, kv_format=kv_format) for kv_format in ("fp16", "fp8", "mxfp4")),
    Kernel(heads=128, kv_format="fp8-block", layout="sparse", page_size=64),
    Kernel(max_q_len=4, layout="paged", page_size=16),
    Kernel(heads=5, max_q_len=8, layout="block-table", page_size=5, window=70, alibi=True, sinks=True),
    replace(SMALL, kv_format="fp8", q_format="fp8", softcap=2),
    PREFILL,
    replace(PREFILL, causal=False),
    replace(PREFILL, head_dim=192, v_dim=128, layout="paged", page_size=128, causal=False),
    replace(PREFILL, head_dim=72, layout="block-table", page_size=5, window=50, alibi=True, mask=True),
    replace(PREFILL, head_dim=256, kv_format="fp16", sinks=True),
    replace(PREFILL, head_dim=512),
    replace(SMALL, layout="sparse", page_size=64),
    replace(PREFILL, head_dim=128, **FP8),
    replace(PREFILL, head_dim=96, layout="block-table", page_size=16, **FP8),
    replace(PREFILL, head_dim=128, kv_format="fp8", layout="block-table", page_size=16),
    replace(PREFILL, head_dim=256, kv_format="int8", q_format="int8", layout="paged"),
)
SCHEDULES = (
    "waves = 4",
    "lead_waves = 8",
    "lead_waves = 8, k_waves = 2",
    "waves = 16, tile = 16",
    "tile = 32, depth = 4",
    "tile = 128, depth = 1",
    "launches = 1",
    "roles = 1",
    "roles = 2, lead_waves = 8, k_waves = 2",
    "copy = 1, piece = 64, speculate = 2",
    "rows = 128, waves = 8, row_waves = 8, k_waves = 1, mma = 64",
)
VARIANTS = ({}, {"kv_format": "fp16"}, {"layout": "paged", "page_size": 16}, {"softcap": 5.0})
NARROW_VARIANTS = ({"kv_format": "fp8"}, {"kv_format": "fp8", "layout": "paged", "page_size": 16}, FP8)
CHOICES = {
    "rows": (64, 128),
    "tile": (32, 64, 128),
    "waves": (4, 8),
    "row_waves": (4, 8),
    "lead_waves": (4, 32),
    "depth": (1, 2, 3),
    "piece": (64, 512),
    **dict.fromkeys(("copy", "turn", "phases", "launches"), (1, 2)),
    **dict.fromkeys(("overlap", "speculate"), (1, 2, 3)),
}


@pytest.mark.parametrize("kernel", DEFAULTS, ids=str)
def test_the_default_has_roles_and_asynchronous_products(check_lanes, kernel):
    lanes = check_lanes(kernel)
    assert "lane.mbarrier_wait" in lanes and "lane.mma_async" in lanes
    assert "lane.mma " not in lanes or not kernel.is_latent


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_other_schedules(check_lanes, schedule):
    assert "lane.mma_async" in check_lanes(SMALL, schedule)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_schedule_is_right_or_refused(check_lanes, seed):
    rng = random.Random(seed)
    kernel = replace(rng.choice((SMALL, PREFILL)), **rng.choice(VARIANTS if seed < 24 else NARROW_VARIANTS))
    schedule = ", ".join(f"{name} = {rng.choice(values)}" for name, values in CHOICES.items())
    try:
        check_lanes(kernel, f"{schedule}, mma = 64, k_waves = 1, roles = 2")
    except ToolError as error:
        assert (error.tool, error.status) == ("mla-opt", 1) and "bytes of shared memory" in error.stderr


@pytest.mark.parametrize("kv_format", ["bf16", "fp16"])
@pytest.mark.parametrize("scores", ["ascending", "negative", "outlier"])
@pytest.mark.parametrize("speculate", [2, 3])
def test_the_old_maximum_is_given_up_where_it_must_be(check_lanes, scores, kv_format, speculate):
    check_lanes(replace(PREFILL, kv_format=kv_format), f"tile = 32, speculate = {speculate}", scores)


@pytest.mark.parametrize("speculate", [2, 3])
@pytest.mark.parametrize(("kv_format", "size"), [("bf16", 2.0**100), ("fp16", 60000)])
def test_weights_under_the_old_maximum_leave_room_for_large_values(sm_90a, kv_format, size, speculate):
    problem = make_problem(replace(PREFILL, kv_format=kv_format), (700,), (40,), scores="ascending")
    v = problem.tensors["v"]
    problem = problem.with_tensors(v=(v.astype(np.float32) * (size / 8)).astype(v.dtype))
    options = f"schedule='tile = 32, speculate = {speculate}' stop-after=tile-quantize"
    program = sm_90a.lower(sm_90a.generate(problem.kernel), options)
    check_result(problem, sm_90a.evaluate(program, problem.tensors, "--splits=1"))


@pytest.mark.parametrize("scores", SCORES)
def test_speculation_costs_fp8_weights_no_accuracy(sm_90a, scores):
    problem = make_problem(replace(PREFILL, causal=False, **FP8), (1500,), (64,), scores=scores)

    def error(speculate):
        options = f"schedule='speculate = {speculate}' stop-after=tile-quantize"
        program = sm_90a.lower(sm_90a.generate(problem.kernel), options)
        return check_result(problem, sm_90a.evaluate(program, problem.tensors, "--splits=1")).overall

    assert error(3) < 1.1 * error(1)


@pytest.mark.parametrize(("schedule", "rows"), [("", 64), ("depth = 2", 32)])
def test_sparse_attention_takes_more_rows_unless_a_choice_was_made(check_lanes, sm_90a, schedule, rows):
    kernel = Kernel(heads=32, kv_format="fp8-block", layout="sparse", page_size=64)
    expanded = sm_90a.lower(sm_90a.generate(kernel), f"schedule='{schedule}' stop-after=mla-expand")
    assert f"<rows = {rows}," in expanded
    check_lanes(kernel, schedule)


@pytest.mark.parametrize(("publish", "fences"), [(1, 3), (2, 1)])
def test_pieces_that_are_published_together_share_a_fence(sm_90a, publish, fences):
    options = f"schedule='piece = 256, publish = {publish}' stop-after=tile-synchronize"
    program = sm_90a.lower(sm_90a.generate(Kernel(heads=64, kv_format="mxfp4")), options)
    assert program.rpartition("tile.role")[2].count(" fenced") == fences


@pytest.mark.parametrize("overlap", [1, 2, 3])
@pytest.mark.parametrize("depth", [1, 2])
def test_publishing_keys_with_values_never_deadlocks(check_lanes, overlap, depth):
    kernel = replace(PREFILL, kv_format="fp8")
    check_lanes(kernel, f"tile = 32, publish = 2, overlap = {overlap}, depth = {depth}")


def test_lead_waves_need_a_producer(check_lanes):
    lanes = check_lanes(SMALL, "mma = 16, lead_waves = 4")
    assert "lane.mma_async" not in lanes
    assert lanes == check_lanes(SMALL, "mma = 16, lead_waves = 8")


@pytest.mark.parametrize(
    ("target", "kernel", "schedule", "cause"),
    [
        ("sm_90a", Kernel(), "rows = 16, mma = 64", "needs m, n and k of at least 64"),
        ("sm_90a", SMALL, "waves = 2", "needs 4 waves, but the schedule gives it 2"),
        ("sm_90a", Kernel(heads=64), "tile = 256", "bytes of shared memory"),
        ("gfx950", SMALL, "mma = 64", "gfx950 has no instruction of mma = 64 rows"),
    ],
)
def test_refusals(tools, target, kernel, schedule, cause):
    with pytest.raises(ToolError, match=cause):
        replace(tools, target=target).lower(tools.generate(kernel), f"schedule='{schedule}'")
