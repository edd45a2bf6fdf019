"""`python -m mlac bench`, and the inputs, reference and counts that it shares with the H100 benchmark."""

import argparse
import math
import re
import statistics
import subprocess
import sys
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from bench.h100.cases import select_cases
from bench.h100.measure import measure_case
from bench.h100.results import Results
from mlac import bench
from mlac.bench import devices
from mlac.bench.case import Case
from mlac.bench.command import read_case
from mlac.bench.inputs import make_input_sets
from mlac.bench.lengths import parse_lengths
from mlac.bench.outcome import Outcome, RefusedError
from mlac.bench.reference import Attention, attend, measure_error, requests, score_bias
from mlac.bench.report import describe
from mlac.bench.sampling import STRIDE, sample_tokens
from mlac.bench.sdpa import DenseAttention
from mlac.bench.timing import MIN_CALLS, calls_for
from mlac.spec import Spec
from mlac.testing import BOUNDS, Error, Kernel
from mlac.testing import attend as attend_in_numpy

GQA = "--op=attention --heads=4 --kv-heads=2 --head-dim=64"
MASKS = (
    "",
    "--causal=false",
    "--window=9",
    "--chunk=16",
    "--causal=false --window=9 --window-right=3",
    "--causal=false --chunk=16 --chunk-end",
)


def parse(flags):
    parser = argparse.ArgumentParser()
    bench.add_arguments(parser)
    return parser.parse_args(flags.split())


def make(flags):
    case = read_case(parse(flags))
    return case, make_input_sets(case, "cpu", cold_bytes=0)[0]


def to_numpy(tensor):
    if tensor.dtype == torch.float8_e4m3fn:
        return tensor.view(torch.uint8).numpy()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def assert_references_agree(**options):
    case = Case(Spec(**options), kv_lens=(70, 2, 0, 9, 128), q_lens=(1, 4, 1, 0, 3))
    [tensors] = make_input_sets(case, "cpu", cold_bytes=0)
    expected = attend_in_numpy(Kernel(**options), {name: to_numpy(each) for name, each in tensors.items()})
    for name, found in attend(case, tensors)._asdict().items():
        np.testing.assert_allclose(found.numpy(), expected[name], rtol=1e-9, atol=1e-12)


def test_lengths_come_in_groups():
    assert parse_lengths("300, 0,2x1k,3x7") == (300, 0, 1024, 1024, 7, 7, 7)


def test_uneven_lengths_are_log_normal_with_the_tokens_of_an_equal_batch():
    lengths = parse_lengths("1024x~300")
    assert (len(lengths), sum(lengths)) == (1024, 1024 * 300)
    assert statistics.stdev(map(math.log, lengths)) == pytest.approx(0.8, abs=0.05)
    assert lengths == parse_lengths("1024x~300")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--kv-lens=4x", "--kv-lens: expected lengths such as"),
        ("--kv-lens=0x5", "--kv-lens: expected lengths such as"),
        ("--kv-lens=4096x1024k", "--kv-lens: expected at most 2147483647 tokens"),
        ("--q-lens=1,2", "--q-lens: expected 1 or 4 lengths"),
        ("--q-lens=0", "--q-lens: expected at least one query token"),
        ("--op=merge", "--op: expected decode or attention"),
        ("--head-dim=64", "--head-dim is no flag of --op=decode"),
        ("--kv-heads=8", "--kv-heads: the benchmark makes its own tensors"),
        ("--extra-format=bf16", "--extra-format: the benchmark makes its own tensors"),
        ("--op=attention --out-format=int8", "--out-format: the benchmark's bounds are for"),
        ("--block-queries=128", "--block-queries: the float64 reference does not know it"),
        ("--heads=many", "--heads: expected int"),
        ("--layout=tiled", "layout: expected one of"),
        ("--heads=0", "heads"),
        ("--splits=-1", "--splits: expected a count"),
    ],
)
def test_bad_arguments_are_named(flags, message):
    with pytest.raises(ValueError, match=message):
        bench.run(parse(f"--simulate {flags}"))


def test_query_lengths_follow_the_keys_or_the_kernel():
    assert read_case(parse("--kv-lens=5,9 --q-lens=all")).q_lens == (5, 9)
    assert read_case(parse("--kv-lens=5,9 --max-q-len=3")).q_lens == (3, 3)
    assert read_case(parse(f"{GQA} --kv-lens=5,9")).q_lens == (1, 1)


def test_the_arguments_need_no_pytorch():
    script = "import sys, mlac.bench; sys.exit('torch' in sys.modules or 'numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", f"import sys; sys.path = {sys.path}; {script}"], check=True)


@pytest.mark.parametrize("kv_format", ["bf16", "fp16", "fp8", "mxfp4", "fp8-block"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"layout": "paged", "window": 20, "alibi": True},
        {"layout": "paged", "page_size": 64, "chunk": 32, "sinks": True},
        {"layout": "block-table", "page_size": 16, "softcap": 2.0, "q_format": "fp8"},
        {"layout": "sparse", "page_size": 8},
    ],
    ids=str,
)
def test_the_reference_agrees_with_numpy_on_decode(kv_format, options):
    assert_references_agree(kv_format=kv_format, max_q_len=4, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"v_dim": 32, "sinks": True, "softcap": 2.0},
        {"layout": "paged", "page_size": 8, "causal": False, "window": 9, "window_right": 2, "alibi": True},
        {"layout": "block-table", "page_size": 16, "mask": True, "alibi": True, "request_slopes": True},
        {"causal": False, "chunk": 4, "chunk_end": True},
    ],
    ids=str,
)
def test_the_reference_agrees_with_numpy_on_attention(options):
    assert_references_agree(op="attention", heads=6, kv_heads=2, head_dim=64, **options)


@pytest.mark.parametrize(
    "batch", ["--kv-lens=2x40", "--kv-lens=2x40 --q-lens=all", "--kv-lens=70,5,33 --q-lens=9,5,1"]
)
@pytest.mark.parametrize(
    "kernel",
    [
        *(f"{GQA} {mask}" for mask in MASKS),
        f"{GQA} --v-dim=32 --layout=block-table --page-size=16 --kv-format=fp16",
        f"{GQA} --causal=false --mask",
        f"{GQA} --alibi --request-slopes",
        "--op=attention --heads=2",
        "--kv-format=mxfp4 --split-q",
    ],
)
def test_pytorch_is_given_the_same_problem(kernel, batch):
    case, tensors = make(f"{kernel} {batch}")
    settings = DenseAttention(case, [tensors]).settings()
    assert "grouped heads" in settings
    for call in settings.values():
        assert measure_error(call(tensors), attend(case, tensors)).within(BOUNDS["accurate"])


def test_pytorch_is_not_given_what_it_lacks():
    case, tensors = make("--softcap=30 --kv-lens=9")
    with pytest.raises(RefusedError, match="no soft cap"):
        DenseAttention(case, [tensors])


@pytest.mark.parametrize("mask", MASKS)
def test_the_count_is_of_the_keys_that_are_seen(mask):
    case, tensors = make(f"{GQA} --v-dim=32 {mask} --kv-lens=70,5,33 --q-lens=9,8,0")
    seen = [score_bias(case, tensors, request, slice(None)) == 0 for request in requests(case, tensors)]
    pairs, keys = sum(each.sum() for each in seen), sum(each.any(dim=0).sum() for each in seen)
    others = sum(tensors[name].nbytes for name in ("q", "out", "lse"))
    assert case.count_work() == (pairs * 4 * 2 * (64 + 32), keys * 2 * 2 * (64 + 32) + others)


@pytest.mark.parametrize("kv_format", ["bf16", "fp8-block"])
def test_sparse_requests_select_distinct_slots_of_a_shared_pool(kv_format):
    options = {"kv_format": kv_format, "layout": "sparse", "page_size": 8}
    case = Case(Spec(**options), (40, 40, 7), (1, 1, 1), pool_slots=64)
    [tensors] = make_input_sets(case, "cpu", cold_bytes=0)
    lists = [set(slots) - {-1} for slots in tensors["indices"].tolist()]
    assert tensors["kv"].shape[:2] == (8, 8)
    assert tuple(map(len, lists)) == case.kv_lens and lists[0] != lists[1]
    assert set().union(*lists) <= set(range(64))
    expected = attend_in_numpy(Kernel(**options), {name: to_numpy(each) for name, each in tensors.items()})
    np.testing.assert_allclose(attend(case, tensors).out.numpy(), expected["out"], rtol=1e-9, atol=1e-12)


def test_only_the_selected_slots_of_a_pool_count_as_cold():
    case = Case(Spec(layout="sparse"), (64,), (1,), pool_slots=1024)
    assert len(make_input_sets(case, "cpu", cold_bytes=3 * case.cache_bytes)) == 4


def test_a_sample_has_every_tile_of_rows_and_the_ends_of_each_request():
    case = read_case(parse(f"{GQA} --kv-lens=300,9,9,70 --q-lens=200,0,1,40"))
    assert sample_tokens(case) is None
    sample = sample_tokens(case, most_scores=0)
    assert {0, 199, 200, 201, 240} < set(sample) and len(sample) < 24
    assert {token // STRIDE for token in sample if token < 200} == set(range(13))


@pytest.mark.parametrize("kernel", [*MASKS, "--mask --alibi"])
def test_a_sampled_answer_is_part_of_the_whole(kernel):
    case, tensors = make(f"{GQA} {kernel} --kv-lens=70,9,9,33 --q-lens=50,3,1,20")
    sample = [0, 7, 49, 53, 60]
    for part, whole in zip(attend(case, tensors, sample), attend(case, tensors), strict=True):
        torch.testing.assert_close(part, whole[sample])


@pytest.mark.parametrize("name", ["out", "lse"])
@pytest.mark.parametrize(("token", "spoil"), [(7, 1.05), (8, torch.nan)])
def test_a_sampled_check_finds_a_bad_row_in_it_and_nan_anywhere(name, token, spoil):
    case, tensors = make(f"{GQA} --kv-lens=2x20 --q-lens=all")
    sample = [0, 7, 39]
    expected = attend(case, tensors, sample)
    result = Attention(*(each.float().unflatten(0, (2, 20)) for each in attend(case, tensors)))
    assert measure_error(result, expected, sample).within(BOUNDS["accurate"])
    getattr(result, name)[0, token, 1] *= spoil
    assert not measure_error(result, expected, sample).within(BOUNDS["accurate"])


def test_long_calls_are_repeated_less():
    assert [calls_for(operations) for operations in (0, 10**9, 10**12, 10**14)] == [
        MIN_CALLS,
        MIN_CALLS,
        5,
        2,
    ]


def test_a_time_is_printed_before_the_next_contender_starts(capsys):
    seen = []

    def second(_):
        seen.append(capsys.readouterr().out)
        return Outcome("refused", reason="no such tile")

    workload, results = SimpleNamespace(case=select_cases(["decode"])[0]), Results("a test", ())
    assert measure_case(workload, {"a": lambda _: Outcome("right", 12.34), "b": second}, results)
    assert seen == ["decode: bf16 4x1k | a: 12.3 | b: "]
    assert capsys.readouterr().out == "refused (no such tile)\n"
    assert list(results.rows[0].outcomes) == ["a", "b"]


def measure_rounds(rounds, **times):
    """The order in which the contenders ran, and their outcomes. A time of None is a wrong result."""
    order = []

    def measure(name, _):
        order.append(name)
        time = times[name].pop(0)
        return Outcome("right" if time else "wrong", time)

    workload, results = SimpleNamespace(case=select_cases(["decode"])[0]), Results("a test", ())
    assert measure_case(workload, {name: partial(measure, name) for name in times}, results, rounds)
    return "".join(order), results.rows[0].outcomes


def test_contenders_take_turns_back_and_forth_and_the_median_counts():
    order, outcomes = measure_rounds(3, a=[5, 9, 1], b=[2, 3, 4], c=[9, 8, 7])
    assert order == "abccbaabc"
    assert [(name, each.microseconds) for name, each in outcomes.items()] == [("a", 5), ("b", 3), ("c", 8)]


def test_a_contender_that_is_wrong_in_one_round_has_no_time():
    order, outcomes = measure_rounds(4, a=[5, None, 5, 5], b=[4, 1, 3, 2])
    assert order == "abbabb"
    assert outcomes == {"a": Outcome("wrong"), "b": Outcome("right", 2)}


def test_input_sets_are_equal_copies_that_exceed_the_cold_size():
    case = Case(Spec(kv_format="mxfp4"), (70, 4, 128), (1, 1, 1))
    sets = make_input_sets(case, "cpu", cold_bytes=2 * 202 * 306)
    assert len({tensors["kv"].data_ptr() for tensors in sets}) == 3
    assert all(torch.equal(tensors["kv_scale"], sets[0]["kv_scale"]) for tensors in sets)


@pytest.mark.parametrize("name", ["out", "lse"])
@pytest.mark.parametrize(("token", "spoil"), [(2, 1.02), (2, torch.nan), (1, torch.nan), (1, None)])
def test_one_bad_row_is_outside_the_bound(name, token, spoil):
    expected = attend(*make("--kv-lens=70,0,128"))
    result = Attention(expected.out.bfloat16(), expected.lse.float())
    assert measure_error(result, expected).within(BOUNDS["accurate"])
    tensor = getattr(result, name)
    tensor[token, 5] = 1e-3 if spoil is None else tensor[token, 5] * spoil
    assert not measure_error(result, expected).within(BOUNDS["accurate"])


@pytest.mark.parametrize(
    "flags",
    [
        "--kv-format=fp8 --layout=block-table --page-size=16 --kv-lens=3x~100,0",
        f"{GQA} --kv-lens=70,33 --q-lens=20,1",
    ],
    ids=["decode", "attention"],
)
def test_the_simulator_gives_a_checked_and_modelled_time(flags, capsys):
    assert bench.run(parse(f"--simulate {flags}")) == 0
    printed = capsys.readouterr().out
    assert "right against float64" in printed
    microseconds = float(re.search(r"Time +([0-9.]+) us \(modelled\)", printed)[1])
    rates = re.search(r"Rate +(\S+) TFLOP/s, (\S+) GB/s \(counted work over modelled time\)", printed)
    operations, moved = read_case(parse(flags)).count_work()
    expected = [operations / microseconds / 1e6, moved / microseconds / 1e3]
    assert list(map(float, rates.groups())) == pytest.approx(expected, rel=0.03)
    assert "Ratio" not in printed


def test_a_wrong_result_gets_no_time(monkeypatch, capsys):
    def attend_through_a_window(case, tensors):
        return attend(replace(case, kernel=replace(case.kernel, window=8)), tensors)

    monkeypatch.setattr(devices, "attend", attend_through_a_window)
    assert bench.run(parse("--simulate --kv-lens=40")) == 1
    printed = capsys.readouterr().out
    assert "WRONG against float64" in printed
    assert "Time" not in printed


def test_a_measured_time_is_held_against_pytorch():
    case, ours = read_case(parse("--kv-lens=5,9")), Outcome("right", 20, Error(0, 0, 0))
    printed = describe(case, "a GPU", ours, Outcome("right", 50))
    assert "20.0 us (measured)" in printed
    assert "a call for each request" in printed
    assert "2.50 times as fast as PyTorch" in printed
    assert "not compared: no sinks" in describe(case, "a GPU", ours, Outcome("refused", reason="no sinks"))
