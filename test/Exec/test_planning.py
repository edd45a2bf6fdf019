"""How tokens are shared among workgroups: batch invariance, merging in one launch, and hidden tiles."""

import random
from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import Kernel, check_result, make_problem

ONE_LAUNCH = "schedule='launches = 1'"
KERNELS = (
    Kernel(layout="block-table", page_size=16),
    Kernel(layout="block-table", page_size=16, kv_format="mxfp4", heads=20, max_q_len=4, sinks=True),
)
SKEWED = (3, 1500, 0, 700, 65)

each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=str)


def skewed_problem(kernel):
    return make_problem(kernel, SKEWED, [kernel.max_q_len] * len(SKEWED))


def same_bits(first, second):
    return all(first[name].tobytes() == second[name].tobytes() for name in ("out", "lse"))


@each_kernel
@pytest.mark.parametrize("splits", [(), ("--splits=2",), ("--splits=5",)], ids=str)
def test_a_request_has_the_same_bits_alone_and_in_a_batch(tools, kernel, splits):
    batch = skewed_problem(kernel)
    together = tools.solve(batch, "--batch-invariant", *splits)
    check_result(batch, together)
    # Invariance is not bought by leaving requests whole.
    assert not same_bits(together, tools.solve(batch, "--splits=1"))
    for request in (1, 3, 4):
        tokens = slice(*batch.tensors["qo_indptr"][request : request + 2])
        own = {name: batch.tensors[name][request : request + 1] for name in ("block_table", "kv_len")}
        alone = batch.with_tensors(
            q=batch.tensors["q"][tokens], qo_indptr=batch.tensors["qo_indptr"][:2], **own
        )
        result = tools.solve(alone, "--batch-invariant", *splits)
        assert same_bits(result, {name: data[tokens] for name, data in together.items()})


@each_kernel
@pytest.mark.parametrize("splits", [(), ("--splits=3",)], ids=str)
def test_whichever_workgroup_arrives_last_merges(simulate, kernel, splits):
    problem = skewed_problem(kernel)
    in_order, report = simulate(kernel, problem.tensors, *splits, options=ONE_LAUNCH)
    check_result(problem, in_order)
    assert len(report["launches"]) == 1
    for seed in (1, 2, 3):
        shuffled, _ = simulate(kernel, problem.tensors, *splits, f"--shuffle={seed}", options=ONE_LAUNCH)
        assert same_bits(shuffled, in_order)


@each_kernel
def test_one_launch_can_reuse_its_workspace(caller, kernel):
    problem = skewed_problem(kernel)
    decode = caller.prepare(problem, ONE_LAUNCH)
    for lengths in (SKEWED, np.array(SKEWED) // 3, SKEWED):
        kv_len = np.array(lengths, np.int32)
        check_result(problem.with_tensors(kv_len=kv_len), decode(kv_len=kv_len))


@pytest.mark.parametrize("requests", [1, 2, 60, 64, 65, 128, 129, 256, 257])
@pytest.mark.parametrize("longer", [0, 900], ids=["equal", "skewed"])
def test_batches_on_either_side_of_the_planner_s_limits(tools, requests, longer):
    lengths = [70] * requests
    lengths[requests // 2] += longer
    tools.check(make_problem(Kernel(latent_dim=128, rope_dim=0), lengths, scores="gaussian"))


def planned(sm_90a, kernel, options=""):
    return sm_90a.lower(sm_90a.generate(kernel), f"stop-after=mla-split-kv {options}")


def is_cut_on_nine_units(sm_90a, problem, options=""):
    """Also checks the result."""
    source = planned(sm_90a, problem.kernel, options)
    shared, whole = (sm_90a.evaluate(source, problem.tensors, flag) for flag in ("--units=9", "--splits=1"))
    check_result(problem, shared)
    return not same_bits(shared, whole)


@pytest.mark.parametrize("seed", range(8))
def test_gangs_with_a_producer_cover_their_ranges_in_either_direction(sm_90a, seed):
    rng = random.Random(seed)
    kernel = Kernel(heads=rng.choice([64, 128]), max_q_len=rng.choice([1, 2]), latent_dim=128, rope_dim=0)
    kv_lens = [rng.choice([0, 3, 64, rng.randrange(900)]) for _ in range(rng.randint(5, 14))]
    q_lens = [min(length, rng.choice([0, 1, 1, 2, 3])) for length in kv_lens]
    problem, source = make_problem(kernel, kv_lens, q_lens), planned(sm_90a, kernel)
    for units in rng.sample(range(4, 24), 2):
        check_result(problem, sm_90a.evaluate(source, problem.tensors, f"--units={units}"))


@pytest.mark.parametrize(("shortest", "is_cut"), [(1970, False), (900, True)])
def test_nearly_equal_requests_stay_whole(sm_90a, shortest, is_cut):
    kernel = Kernel(heads=64, latent_dim=128, rope_dim=0)
    assert is_cut_on_nine_units(sm_90a, make_problem(kernel, [2048] * 7 + [shortest])) == is_cut


@pytest.mark.parametrize(("tiles", "is_cut"), [(140, False), (170, True)])
def test_equal_requests_are_cut_if_a_gang_would_idle_for_long(sm_90a, tiles, is_cut):
    """A ninth gang relieves each of eight of a ninth of its tiles, which pays from 16 on."""
    kernel = Kernel(heads=16, latent_dim=128, rope_dim=0)
    problem = make_problem(kernel, [16 * tiles] * 8)
    assert is_cut_on_nine_units(sm_90a, problem, "schedule='tile = 16'") == is_cut


@pytest.mark.parametrize("units", [2, 4, 8, 17])
def test_nearly_equal_requests_in_runs(sm_90a, units):
    kernel = Kernel(heads=64, latent_dim=128, rope_dim=0)
    problem = make_problem(kernel, [1400, 1408, 1300, 1345])
    check_result(problem, sm_90a.evaluate(planned(sm_90a, kernel), problem.tensors, f"--units={units}"))


@pytest.mark.parametrize("exponent", [-100, -30, 0, 30, 100])
def test_partials_lose_nothing_at_any_magnitude(tools, exponent):
    """They are kept in f16, whose own range is far shorter than that of the cache."""
    problem = make_problem(Kernel(), [1500, 200], scores="gaussian")
    q, kv = problem.tensors["q"], problem.tensors["kv"]
    problem = problem.with_tensors(
        q=(q.astype(np.float32) * 2.0**-exponent).astype(q.dtype),
        kv=(kv.astype(np.float32) * 2.0**exponent).astype(kv.dtype),
    )

    def error(*flags):
        result = tools.solve(problem, *flags)
        check_result(problem, result)
        return np.linalg.norm(result["out"].astype(np.float64) - problem.expected["out"])

    assert error() < 1.03 * error("--splits=1")


def bytes_read(report):
    return sum(launch["bytes_read"] for launch in report["launches"])


@pytest.mark.parametrize("mask", [{"window": 200}, {"chunk": 1900}], ids=str)
def test_hidden_tiles_are_not_read(simulate, mask):
    """Either mask leaves the last 200 of 4000 tokens."""
    plain = KERNELS[0]
    problem = make_problem(replace(plain, **mask), [4000])
    result, masked = simulate(problem.kernel, problem.tensors, "--splits=1")
    check_result(problem, result)
    _, short = simulate(plain, make_problem(plain, [200]).tensors, "--splits=1")
    assert 200 * 576 * 2 <= bytes_read(masked) <= bytes_read(short)


def test_64_rows_share_one_read_of_the_cache(simulate):
    def bytes_for_1024_more(kernel):
        problems = (make_problem(kernel, [length], [kernel.max_q_len]) for length in (256, 1280))
        few, many = (simulate(kernel, problem.tensors, "--splits=1")[1] for problem in problems)
        return bytes_read(many) - bytes_read(few)

    assert bytes_for_1024_more(Kernel(heads=16, max_q_len=4)) == 1024 * 576 * 2
