"""wgmma with swapped operands, lane by lane under mla-eval, against float64."""

from dataclasses import replace

import numpy as np
import pytest
from random_formats import draw_format, pick

from mlac.testing import SCORES, Kernel, ToolError

FP8 = Kernel(heads=32, kv_format="fp8")
MXFP4 = replace(FP8, kv_format="mxfp4")
DEFAULTS = (
    FP8,
    replace(FP8, heads=8, max_q_len=4, q_format="fp8", precision="fast", layout="paged", page_size=16),
    replace(FP8, heads=20, kv_format="int8", layout="sparse", page_size=64, softcap=3.0),
    MXFP4,
    replace(MXFP4, heads=5, max_q_len=4, layout="block-table", page_size=256, window=70, sinks=True),
    replace(MXFP4, wide_format="fp16", rope_dim=0, layout="block-table", page_size=5, alibi=True),
)
CHOICES = {
    "rows": (16, 32, 64),
    "tile": (16, 64, 128),
    "waves": (4, 8),
    "row_waves": (1, 8),
    "k_waves": (1, 1, 2),
    "lead_waves": (4, 32),
    "depth": (1, 2, 3),
    "piece": (64, 512, 512),
    "speculate": (1, 2, 3),
    "turn": (1, 2),
    **dict.fromkeys(("roles", "copy", "overlap", "phases", "launches"), (1, 2)),
}


@pytest.mark.parametrize("kernel", DEFAULTS, ids=str)
def test_32_rows_over_a_narrow_cache_swap_by_default(check_lanes, sm_90a, kernel):
    lanes = check_lanes(kernel)
    assert 'lane.mma_async "wgmma_64x32x16"' in lanes and "lane.mma " not in lanes
    assert sm_90a.compile(kernel).exists()


@pytest.mark.parametrize("scores", SCORES)
def test_the_waves_agree_when_to_raise_the_maximum(check_lanes, scores):
    assert " any %" in check_lanes(replace(FP8, rope_dim=0), scores=scores)


@pytest.mark.parametrize("schedule", ["tile = 32", "waves = 4", "k_waves = 2", "mma = 16", "occupancy = 2"])
def test_a_schedule_that_does_not_suit_it_keeps_the_plain_instruction(check_lanes, schedule):
    assert "lane.mma_async" not in check_lanes(replace(MXFP4, rope_dim=0), schedule)


@pytest.mark.parametrize("seed", range(6))
def test_the_default_takes_any_format(check_lanes, seed):
    rng = np.random.default_rng(seed)
    check_lanes(replace(FP8, kv_format=draw_format(rng, 576), layout="block-table", page_size=64))


def draw_kernel(rng):
    layout = pick(
        rng, ({}, {"layout": "block-table", "page_size": 128}, {"layout": "paged", "page_size": 16})
    )
    if rng.random() < 0.3:
        kv_format = pick(rng, ("bf16", "fp8", "int8", "mxfp4"))
        return Kernel(op="attention", heads=4, kv_heads=2, kv_format=kv_format, **layout)
    latent, rope = pick(rng, (128, 256)), pick(rng, (0, 32, 64))
    kv_format = pick(rng, ("fp16", "fp8", "mxfp4", draw_format(rng, latent + rope)))
    return Kernel(heads=pick(rng, (8, 40)), latent_dim=latent, rope_dim=rope, kv_format=kv_format, **layout)


@pytest.mark.parametrize("seed", range(24))
def test_a_random_schedule_is_right_or_refused(check_lanes, seed):
    rng = np.random.default_rng(seed)
    kernel = draw_kernel(rng)
    schedule = ", ".join(f"{name} = {pick(rng, values)}" for name, values in CHOICES.items())
    try:
        assert "lane.mma_async" in check_lanes(kernel, f"{schedule}, mma = 64, swap = 2")
    except ToolError as error:
        assert (error.tool, error.status) == ("mla-opt", 1) and "bytes of shared memory" in error.stderr
