"""The MI355X command's calls of AITER, on the stand-in in Inputs/aiter."""

import ast
import os
from pathlib import Path

import pytest
from mi355x_stand_ins import cpu_as_gpu

from bench.mi355x.cases import gqa, mla, prefill, select_cases
from bench.mi355x.peers import peers

INPUTS = Path(__file__).parent / "Inputs"
DENSE, VARLEN = ["asm", "OPUS", "CK"], ["asm varlen", "CK varlen"]
VARLEN_192 = ["asm varlen", "OPUS varlen", "CK varlen"]
GQA = ["asm", "HIP shuffled", "HIP", "Gluon"]
SPLIT, PERSISTENT = "asm split-KV", "asm persistent"
KERNELS = {
    prefill(128, False, "2x24", heads=2): DENSE + VARLEN,
    prefill(128, True, "3x~20", heads=2): VARLEN,
    prefill(192, True, "2x24", heads=2): DENSE + VARLEN_192,
    prefill(192, False, "3x~20", heads=2): VARLEN_192,
    gqa(8, 2, "2x32"): GQA,
    gqa(16, 1, "300,17,1"): GQA,
    mla("bf16", 16, "3x~20"): [SPLIT, PERSISTENT, "Gluon"],
    mla("bf16", 64, "64x2"): [SPLIT, PERSISTENT, "Gluon"],
    mla("bf16", 128, "3x~20"): [SPLIT, PERSISTENT],
    mla("fp8", 16, "2x20"): [SPLIT, PERSISTENT, "OPUS"],
    mla("fp8", 64, "3x~20"): [PERSISTENT, "OPUS"],
    mla("fp8", 128, "3x~20"): [SPLIT, PERSISTENT, "OPUS"],
}


@pytest.fixture
def measure(monkeypatch):
    monkeypatch.syspath_prepend(INPUTS)
    monkeypatch.setenv("AITER_MLA_USE_OPUS", "1")
    with cpu_as_gpu() as measure:
        yield measure


@pytest.mark.parametrize("case", KERNELS, ids=str)
def test_each_kernel_is_given_what_it_expects(measure, case):
    outcomes = {name: measure(case, name) for name in peers(case)}
    assert {name: each.status for name, each in outcomes.items()} == dict.fromkeys(KERNELS[case], "right")
    assert all(each.error.worst_row < 0.01 for each in outcomes.values())


def test_each_name_reaches_its_own_mla_kernel(measure):
    from aiter.mla import kernels_run

    case = mla("fp8", 16, "2x20")
    for name in "OPUS", PERSISTENT, SPLIT:
        kernels_run.clear()
        measure(case, name)
        assert set(kernels_run) == {name.removeprefix("asm ")}


def test_a_cache_in_another_order_is_wrong_and_has_no_time(measure, monkeypatch):
    from bench.mi355x.peers.gqa import _shuffled

    def only_reshaped(tensors):
        k, v = _shuffled(tensors)
        return k, tensors["v"].view(v.shape)

    monkeypatch.setattr("bench.mi355x.peers.gqa._shuffled", only_reshaped)
    outcome = measure(gqa(8, 2, "2x32"), "asm")
    assert (outcome.status, outcome.microseconds) == ("wrong", None)


def test_every_case_has_a_peer_and_a_name_of_its_own():
    cases = select_cases(["*"], tiny=False)
    assert all(map(peers, cases)) and len(set(map(str, cases))) == len(cases)


def parameters(path):
    """For each public function, the names in order, and how many of them have a default."""
    functions = (node for node in ast.parse(path.read_text()).body if isinstance(node, ast.FunctionDef))
    return {
        node.name: ([each.arg for each in node.args.args], len(node.args.defaults))
        for node in functions
        if not node.name.startswith("_")
    }


@pytest.mark.skipif("AITER_SOURCE" not in os.environ, reason="AITER_SOURCE names no checkout of AITER")
@pytest.mark.parametrize(
    "path", [INPUTS / "aiter/mla.py", *sorted(INPUTS.glob("aiter/ops/**/*.py"))], ids=lambda path: path.name
)
def test_the_stand_in_has_the_signatures_of_aiter(path):
    ours, theirs = parameters(path), parameters(os.environ["AITER_SOURCE"] / path.relative_to(INPUTS))
    assert ours and ours == {name: theirs[name] for name in ours}
