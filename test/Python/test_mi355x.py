"""The MI355X command, as far as it runs without one."""

import getpass
import json
import math
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import mi355x_stand_ins as stand_ins
import pytest
import torch

from bench.mi355x import needs, run
from bench.mi355x.__main__ import main
from bench.mi355x.cases import gqa
from bench.mi355x.conformance import run_tests, select_tests
from bench.mi355x.machine import ROOT
from bench.mi355x.privacy import anonymize
from bench.mi355x.report import to_json, to_markdown
from bench.mi355x.results import OURS, Failure, Results, Row
from bench.mi355x.results import Tested as Counts
from bench.mi355x.worker import Worker
from mlac.bench.outcome import Outcome
from mlac.testing import Error

ONE_TEST = "test/Exec/test_merge.py::test_sides_of_different_lengths_are_refused"
WRONG = Outcome("wrong", error=Error(math.nan, math.nan, 0), reason="a single call: nan")


@pytest.fixture(autouse=True)
def kernel_cache(tools, monkeypatch):
    monkeypatch.setenv("MLAC_CACHE_DIR", str(tools.build_dir / "mlac-cache"))


def read_report(folder):
    return (folder / "report.md").read_text(), json.loads((folder / "report.json").read_text())


def statuses(outcomes):
    return {
        name: each["status"] if isinstance(each, dict) else each.status for name, each in outcomes.items()
    }


def test_a_rehearsal_in_the_simulator(tmp_path):
    assert main(["--simulate", f"--output={tmp_path}", "--tests", ONE_TEST, "--cases", "mla *"]) == 0
    markdown, report = read_report(tmp_path)
    assert "No GPU was used" in markdown and "(us, modelled)" in markdown and "measured" not in markdown
    assert report["tests"] == [{"selection": ONE_TEST, "passed": 1, "skipped": 0, "failures": {}}]
    assert report["times"] == "modelled" and report["cases"][0]["outcomes"][OURS]["microseconds"] > 0


def test_wrong_and_faulting_peers_cost_no_other_result(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "Inputs")
    monkeypatch.setattr(run, "measure", stand_ins.measure_with_broken_peers)
    monkeypatch.setattr(run, "describe_gpu", str)
    assert run.run([], [gqa(16, 2, "3x~20")], tmp_path, 300, simulate=False).passed
    markdown, report = read_report(tmp_path)
    [row] = report["cases"]
    expected = {OURS: "right", "asm": "wrong", "HIP shuffled": "right", "HIP": "right", "Gluon": "crashed"}
    assert statuses(row["outcomes"]) == expected
    assert row["outcomes"]["asm"]["microseconds"] is None and row["fastest_aiter"].startswith("HIP")
    assert "Memory access fault by GPU node-1, in PATH`" in markdown and "(us, measured)" in markdown


def test_the_run_goes_on_after_a_hang_or_an_exception(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "measure", stand_ins.hang_or_raise)
    worker = Worker(tmp_path / "log", timeout=2)
    first, second = run._rows(worker, [gqa(8, 1, "1x9"), gqa(8, 1, "2x9")], simulate=False, with_aiter=True)
    worker.stop()
    right = dict.fromkeys(first.outcomes, "right")
    assert statuses(first.outcomes) == right | {"asm": "hung", "HIP": "failed"}
    assert statuses(second.outcomes) == right | {"asm": "skipped"}
    assert first.outcomes["HIP"].reason == "RuntimeError: no such kernel"


@pytest.mark.parametrize(("source", "reason"), [(None, "it is not installed"), ("import no_hip", "no_hip")])
def test_without_aiter_our_times_stand_alone(tmp_path, monkeypatch, source, reason):
    if source:
        (tmp_path / "aiter.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(run, "find_spec", lambda _: source)
    monkeypatch.setattr(run, "measure", stand_ins.hang_or_raise)
    monkeypatch.setattr(run, "describe_gpu", str)
    assert run.run([], [gqa(8, 1, "1x9")], tmp_path, 300, simulate=False).passed
    markdown, report = read_report(tmp_path)
    assert list(report["cases"][0]["outcomes"]) == [OURS] and reason in report["machine"]["AITER"]
    assert "AITER: not run" in markdown and "Nothing was compared" in markdown


def test_an_interrupted_run_leaves_what_it_found(tmp_path, monkeypatch):
    def run_one(selection, *_):
        if selection == "second":
            raise KeyboardInterrupt
        return Counts(selection, 3, 0, {})

    monkeypatch.setattr(run, "run_tests", run_one)
    assert not run.run(["first", "second"], [], tmp_path, 1, simulate=True).passed
    markdown, report = read_report(tmp_path)
    assert "did not finish" in markdown and [each["passed"] for each in report["tests"]] == [3]


def test_the_conformance_tests_go_through_hip(tools, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tools.build_dir / "lib/fake-hip"))
    test = "test/Exec/test_decode.py::test_fp8_block_scales_do_not_round_the_keys"
    assert run_tests(test, False, tmp_path / "log", 300) == Counts(test, 1, 0, {})
    monkeypatch.setenv("FAKE_HIP_GPUS", "gfx942")
    assert "expected a GPU that runs gfx950" in run_tests(test, False, tmp_path / "log", 300).failures[test]


@pytest.mark.parametrize(
    ("ending", "timeout", "reason"),
    [
        ("os.write(2, b'Memory access fault'); os._exit(134)", 300, "access fault"),
        ("time.sleep(600)", 4, "hung"),
    ],
)
def test_a_test_that_ends_pytest_is_named(tmp_path, ending, timeout, reason):
    bodies = {
        "good": "pass",
        "skip": "pytest.skip()",
        "bad": "assert 1 == 2",
        "fatal": ending,
        "late": "pass",
    }
    tests = (f"def test_{name}(): {body}\n" for name, body in bodies.items())
    (path := tmp_path / "test_it.py").write_text("import os, time, pytest\n" + "".join(tests))
    found = run_tests(str(path), True, tmp_path / "log", timeout)
    failures = {test.partition("::test_")[2]: text for test, text in found.failures.items()}
    assert (found.passed, found.skipped, list(failures)) == (1, 1, ["bad", "fatal"])
    assert failures["bad"] == "assert 1 == 2" and reason in failures["fatal"]


def test_the_default_tests_exist():
    for simulate in False, True:
        default = select_tests(None, simulate)
        assert select_tests(default, simulate) == default and set(default) & set(
            select_tests(["test/Exec"], simulate)
        )


def make_row(batch, times):
    outcomes = {name: Outcome("right", time) if time else WRONG for name, time in times.items()}
    return Row(gqa(8, 1, batch), outcomes)


def test_the_fastest_right_peer_counts_and_the_worst_case_is_named():
    rows = [make_row("1x9", {OURS: 10, "a": 80, "b": 40}), make_row("2x9", {OURS: 20, "a": 5, "b": None})]
    results = Results(False, {}, rows=rows, finished=True)
    assert [(row.fastest_peer, row.speedup) for row in rows] == [("b", 4), ("a", 0.25)] and results.passed
    assert "1.00 times as fast" in (text := to_markdown(results)) and "| WRONG |" in " ".join(text.split())
    assert "**at worst 0.25**, on `gqa h8/1 2x9` (measured)" in text

    rows.append(make_row("3x9", {OURS: None, "a": 5}))
    assert "no right result for `gqa h8/1 3x9`" in to_markdown(results) and not results.passed
    assert json.loads(to_json(results))["cases"][2]["outcomes"][OURS]["error"]["overall"] is None


@pytest.fixture
def alice(monkeypatch):
    monkeypatch.setenv("HOME", "/home/Alice Liddell")
    monkeypatch.setattr(getpass, "getuser", lambda: "alice")
    monkeypatch.setattr(socket, "gethostname", lambda: "node7.lab.example")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("File '/srv/secret/a.py', line 3", "File 'PATH', line 3"),
        ("no /home/Alice Liddell/x.so: gone", "no PATH: gone"),
        ("hipcc -I/srv/secret ../secret/a.cu ~/b", "hipcc -IPATH PATH PATH"),
        ("alice@node7.lab.example, node7_1, malice", "USER@HOST, HOST_1, malice"),
        ("test/Exec/a.py::b[d192/128] 1 / 2", "test/Exec/a.py::b[d192/128] 1 / 2"),
    ],
)
def test_names_and_paths_are_taken_out(alice, text, expected):
    assert anonymize(text) == expected


def test_no_part_of_the_report_tells_who_ran_it(alice):
    text = "alice on node7 in /srv/secret"
    row = Row(gqa(8, 1, "1x9"), {OURS: Failure("failed", text)})
    results = Results(False, {"AITER": text}, [Counts(text, 0, 0, {text: text})], [row])
    for written in to_markdown(results), to_json(results):
        assert written.count("USER on HOST in PATH") == 5
        assert not any(word in written for word in ("alice", "node7", "secret"))


@pytest.mark.parametrize(
    ("hip", "chip", "message"),
    [
        (None, None, "is not built for ROCm"),
        ("7.0", None, "finds no GPU"),
        ("7.0", "gfx942:sramecc+:xnack-", "the first GPU is a gfx942"),
        ("7.0", "gfx950:sramecc+:xnack-", None),
    ],
)
def test_a_missing_gpu_is_named(monkeypatch, hip, chip, message):
    monkeypatch.setattr(torch.version, "hip", hip)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(chip))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(gcnArchName=chip))
    assert [message in each for each in needs.find_missing(gpu=True, pytest=True)] == [True] * bool(message)


def test_all_that_is_missing_is_named_at_once(tmp_path):
    command = [sys.executable, "-S", "-m", "bench.mi355x"]  # without site-packages
    environment = {"PYTHONPATH": "python", "MLA_BUILD_DIR": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    for words in "torch is not installed", "pytest is not installed", "has no mla-gen", "native module":
        assert words in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cases", "mla fp4*"], "no case matches 'mla fp4*'"),
        (["--tests", "test/Nothing"], "found 'test/Nothing'"),
        (["--tests", "--cases"], "found neither"),
        (["--timeout=0"], "expected a positive count"),
        ([f"--output={__file__}"], "File exists"),
    ],
)
def test_bad_arguments_are_refused(capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        main(["--simulate", *arguments])
    assert message in capsys.readouterr().err
