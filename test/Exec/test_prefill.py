"""Long requests: the staggered loop of gfx950, and the launches that a prefill is spared."""

from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import Kernel, check_result, make_problem

SMALL = Kernel(op="attention", heads=2, kv_heads=1, head_dim=64)
STAGGERED = (
    SMALL,
    replace(SMALL, head_dim=128, kv_format="fp16", window=150),
    replace(SMALL, head_dim=192, v_dim=128, layout="block-table", page_size=16),
    replace(SMALL, head_dim=128, layout="paged", page_size=5, causal=False, sinks=True),
)


@pytest.mark.parametrize("kernel", STAGGERED, ids=str)
def test_the_halves_may_run_in_any_order(tools, simulate, kernel):
    assert "lane.phase" in tools.lower(tools.generate(kernel), "stop-after=lane-schedule")
    problem = make_problem(kernel, [520, 0, 70, 3], [140, 40, 70, 1], scores="ascending")
    for seed in 1, 2:
        check_result(problem, simulate(kernel, problem.tensors, f"--shuffle={seed}", "--splits=1")[0])


@pytest.mark.parametrize(
    "schedule", ["depth = 1", "depth = 2", "depth = 4, tile = 64", "ahead = 1", "ahead = 16"]
)
def test_other_schedules_of_a_staggered_loop(tools, schedule):
    tools.check(make_problem(SMALL, [400, 9], [140, 1]), options=f"schedule='{schedule}'")


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_keys_that_are_the_values_can_be_staggered(tools, simulate, depth):
    """Their ring is read in both phases."""
    kernel = Kernel(heads=64, latent_dim=128, rope_dim=0)
    problem = make_problem(kernel, [400, 9])
    options = f"schedule='phases = 2, depth = {depth}'"
    check_result(problem, simulate(kernel, problem.tensors, "--shuffle=1", "--splits=1", options=options)[0])


def without_a_cache(lengths, padding=0):
    """The pools hold the requests' tokens and no others."""
    problem = make_problem(SMALL, lengths, lengths, padding=padding)
    offsets = problem.tensors["kv_indptr"]
    pools = {name: problem.tensors[name][offsets[0] : offsets[-1]] for name in ("k", "v")}
    return problem.with_tensors(kv_indptr=offsets - offsets[0], **pools)


@pytest.mark.parametrize("padding", [0, 70])
def test_a_prefill_needs_only_the_kernel_of_long_requests(tools, simulate, padding):
    problem = without_a_cache([300, 1, 0, 20], padding)
    result, report = simulate(SMALL, problem.tensors)
    check_result(problem, result)
    assert [launch["kernel"] for launch in report["launches"]] == ["attention_2", "attention_3"]
    for stage in "mla-expand", "mla-split-kv", "lane-schedule":
        lowered = replace(tools, target="sm_90a").lower(tools.generate(SMALL), f"stop-after={stage}")
        check_result(problem, tools.evaluate(lowered, problem.tensors, "--units=3"))


def test_a_prefill_keeps_its_bits_where_batch_invariance_is_asked_for(tools):
    together, code = without_a_cache([300, 5]), tools.compile(SMALL)
    last = {name: together.tensors[name][-5:] for name in ("q", "k", "v")}
    offsets = np.int32([0, 5])
    alone = together.tensors | last | {"qo_indptr": offsets, "kv_indptr": offsets}
    results = (tools.run(code, tensors, "--batch-invariant")["out"] for tensors in (together.tensors, alone))
    assert len({out[-5:].tobytes() for out in results}) == 1


def test_no_merge_is_launched_where_there_are_items_enough(simulate):
    kernel = replace(SMALL, heads=256)
    tensors = make_problem(kernel, [1], [260]).tensors
    assert "attention_3" not in [launch["kernel"] for launch in simulate(kernel, tensors)[1]["launches"]]


def test_long_requests_fill_the_chip_evenly(simulate):
    """Dealt out head by head, some workgroups would get two of the longest blocks."""
    kernel, lengths = replace(SMALL, heads=64, kv_heads=8, head_dim=32, prefill=True), [800, 600]
    tensors = make_problem(kernel, lengths, lengths, scores="gaussian").tensors
    [launch] = simulate(kernel, tensors, "--no-check=all")[1]["launches"]
    assert launch["modelled"]["utilization"]["compute_units"] > 0.8


@pytest.mark.parametrize("requests", [1, 64, 65, 200])
def test_every_block_is_dealt_once(tools, requests):
    """Up to 64 requests are ordered together. A few have blocks for several turns, and many have none."""
    rng = np.random.default_rng(requests)
    lengths = rng.choice([0, 1, 9], requests, p=[0.7, 0.2, 0.1])
    lengths[[0, requests // 2, -1]] = 70, 33, 101
    kernel = replace(SMALL, heads=4, kv_heads=2, head_dim=32, prefill=True)
    problem = make_problem(kernel, lengths.tolist(), lengths.tolist())
    lowered = tools.lower(tools.generate(kernel), "schedule='rows = 16' stop-after=mla-split-kv")
    check_result(problem, tools.evaluate(lowered, problem.tensors, "--units=3"))
    tools.check(problem, options="schedule='rows = 32'")
