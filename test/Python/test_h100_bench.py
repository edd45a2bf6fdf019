"""The parts of the H100 benchmark that need neither torch nor a GPU."""

import json
import math
import os
import subprocess
import sys

import pytest

from bench.h100 import triton_settings
from bench.h100.__main__ import main
from bench.h100.cases import FORMATS, SHAPES, SUITES, decode_case, parse_shape, select_cases, serving_cases
from bench.h100.cliffs import find_cliffs
from bench.h100.objects import read_objects
from bench.h100.plot import write_plot
from bench.h100.report import to_markdown
from bench.h100.results import CUDNN, FA3, OURS, READ, TRITON, Outcome, RefusedError, Results, Row
from bench.h100.stored import from_json, to_json
from mlac.spec import Spec
from mlac.testing import Error

WRONG = Outcome("wrong", error=Error(math.nan, math.nan, 0), reason="a single call: nan")


def make_row(case, times):
    return Row(case, {name: Outcome("right", time) if time else WRONG for name, time in times.items()})


def table_lines(results):
    lines = (line.strip("|").split("|") for line in to_markdown(results).splitlines() if line[:1] == "|")
    return {label.strip(): [cell.strip() for cell in cells] for label, *cells in lines}


@pytest.fixture
def sweep():
    rows = [
        make_row(decode_case("fp8", 4, 1024), {READ: 2, TRITON: 8, "a": 4, "b": None, "c": 9}),
        make_row(decode_case("fp8", 64, 8192), {READ: 40, TRITON: 200, "a": 100, "b": 50, "c": 70}),
    ]
    return Results("a test", ("a", "b", "c"), rows)


def test_shapes_have_two_spellings():
    assert parse_shape("64x8k") == parse_shape("64x8192") == (64, 8192)


@pytest.mark.parametrize("text", ["64", "0x1k", "4x", "4xk", "4x-1", "4x1kk"])
def test_a_bad_shape_is_refused(text):
    with pytest.raises(ValueError, match=text):
        parse_shape(text)


def test_a_serving_row_has_the_tokens_of_its_baseline():
    cases = {case.name: case for case in serving_cases("bf16")}
    compared = [case for case in cases.values() if case.baseline]
    assert len(compared) == 6
    assert all(sum(case.kv_lens) == sum(cases[case.baseline].kv_lens) for case in compared)


def test_every_stored_triton_setting_is_a_candidate():
    cases = filter(triton_settings.supports, select_cases(["decode", "serving"], FORMATS, SHAPES))
    candidates = {str(case): set(triton_settings.candidates(case, 132)) for case in cases}
    stored = triton_settings.read_settings()
    assert stored.keys() == candidates.keys()
    assert all(settings in candidates[name] for name, settings in stored.items())


def test_triton_settings_are_written_as_they_are_stored(tmp_path):
    triton_settings.write_settings(tmp_path / "copy", triton_settings.read_settings())
    assert (tmp_path / "copy").read_text() == triton_settings.STORED.read_text()


def test_the_suites_have_their_shapes():
    gqa = select_cases(["gqa"])
    assert len(gqa) == 15
    assert {(case.kernel.page_size, case.kernel.max_q_len, case.kv_format) for case in gqa} == {
        (16, 1, "bf16")
    }
    [uneven] = select_cases(["mla"], patterns=["fp8 *uneven 1024x300"])
    assert (uneven.batch, sum(uneven.kv_lens), uneven.is_even) == (1024, 1024 * 300, False)
    everything = select_cases(SUITES)
    assert len({(case.suite, str(case)) for case in everything}) == len(everything)


def test_an_uneven_batch_of_128_heads_has_an_equal_one_beside_it():
    cases = {case.name: case for case in select_cases(["mla-wide"], ["bf16"], patterns=["h128 *"])}
    uneven = [case for case in cases.values() if case.baseline]
    assert len(uneven) == 4
    for case in uneven:
        equal = cases[case.baseline]
        assert equal.is_even and equal.kernel == case.kernel
        assert sum(case.kv_lens) == pytest.approx(sum(equal.kv_lens), rel=0.01 * ("trimmed" in case.name))


def test_the_prefill_suite_has_24_shapes_of_as_many_tokens():
    cases = select_cases(["prefill"])
    assert len({(case.kernel, case.batch) for case in cases}) == len(cases) == 24
    assert {sum(case.q_lens) for case in cases} == {16384}
    sizes = {(case.key_dim, case.value_dim) for case in cases}
    assert sizes == {(64, 64), (128, 128), (192, 128), (256, 256)}


def test_no_request_has_more_query_tokens_than_keys():
    for case in select_cases(SUITES):
        assert all(q_len <= kv_len for q_len, kv_len in zip(case.q_lens, case.kv_lens, strict=True)), case


def test_only_the_sparse_suite_has_pools_and_scaled_blocks():
    assert {case.suite for case in select_cases(SUITES, ["fp8-block"])} == {"sparse"}
    pools = [(case.kv_format, case.pool_slots) for case in select_cases(SUITES) if case.pool_slots]
    assert pools == [("bf16", 32768)] * 2 + [("fp8-block", 524288)] * 6 + [("deepseek-v4", 524288)] * 4


def test_a_pattern_that_selects_nothing_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["--list", "--suites=gqa", "--cases", "h32/8*", "h33*"])
    assert "matches 'h33*'" in capsys.readouterr().err


@pytest.mark.parametrize("rounds", ["0", "-1", "many"])
def test_rounds_must_be_a_positive_count(rounds, capsys):
    with pytest.raises(SystemExit):
        main(["--list", f"--rounds={rounds}"])
    assert "--rounds" in capsys.readouterr().err.splitlines()[-1]


def test_a_wrong_result_is_marked_and_enters_no_figure(sweep):
    lines = table_lines(sweep)
    assert lines["a"] == ["4.0", "100.0", "20.0", "-"]
    assert lines["b"] == ["WRONG", "50.0", "-", "-"]
    assert lines["Triton / best"] == ["2.00", "4.00", "2.83", "2.00"]
    assert lines["best / read"] == ["2.00", "1.25", "1.58", "2.00"]
    assert "`b` was wrong on fp8 4x1k: a single call" in to_markdown(sweep)
    assert sweep.any_wrong


def test_a_ratio_covers_the_cases_that_a_peer_takes_unless_we_fail_one():
    first, second, third, *_ = select_cases(["gqa"])
    rows = [
        make_row(first, {FA3: 30, CUDNN: 40, OURS: 10}),
        make_row(second, {FA3: 15, CUDNN: 20, OURS: 20}),
        make_row(third, {FA3: 30, OURS: None}),
    ]
    lines = table_lines(Results("a test", (OURS,), rows))
    assert lines["gqa, bf16"][3:] == ["FA3 / mlac", "cuDNN / mlac"]
    assert lines["geomean"][3:] == ["-", "2.00"]
    assert lines["worst"][3:] == ["-", "1.00"]


def test_a_case_is_held_against_its_baseline():
    equal, halving, *_ = select_cases(["serving"])
    rows = [make_row(equal, {READ: 100, OURS: 110}), make_row(halving, {READ: 100, OURS: 132})]
    assert table_lines(Results("a test", (OURS,), rows))[halving.name] == ["100.0", "132.0", "1.32", "1.20"]


def test_json_and_plot(sweep, tmp_path):
    outcomes = json.loads(to_json(sweep))["rows"][0]["outcomes"]
    assert outcomes["a"]["microseconds"] == 4
    assert outcomes["b"]["microseconds"] is outcomes["b"]["error"]["overall"] is None
    write_plot(sweep, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def prefill():
    rates = {FA3: 600, CUDNN: 500, OURS: 660}
    rows = [
        make_row(case, {name: case.count_work()[0] / rate / 1e6 for name, rate in rates.items()})
        for case in select_cases(["prefill"])
    ]
    return Results("a test", (OURS,), rows)


def test_prefill_is_reported_in_teraflops(prefill):
    lines = table_lines(prefill)
    assert lines["prefill, bf16"][3:6] == ["FA3 TFLOP/s", "cuDNN TFLOP/s", "mlac TFLOP/s"]
    assert lines["geomean"][3:] == ["600", "500", "660", "1.10", "1.32"]
    assert lines["worst"][6:] == ["1.10", "1.32"]


def test_stored_results_give_the_same_tables_and_a_small_plot(prefill, sweep, tmp_path):
    assert from_json(to_json(prefill)) == prefill
    assert to_markdown(from_json(to_json(sweep))) == to_markdown(sweep)
    (tmp_path / "results.json").write_text(to_json(prefill))
    assert main([f"--redraw={tmp_path / 'results.json'}", f"--output={tmp_path / 'again'}"]) == 0
    assert (tmp_path / "again/results.md").read_text() == to_markdown(prefill)
    assert 10_000 < (tmp_path / "again/prefill.png").stat().st_size < 100_000


@pytest.mark.parametrize("text", ["", "[]", '{"rows": [{"case": 1}]}'])
def test_other_files_are_not_redrawn(text, tmp_path):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(SystemExit, match="expected the results"):
        main([f"--redraw={tmp_path / 'other.json'}", f"--output={tmp_path}"])


def cliff_results(times):
    rows = [make_row(case, {OURS: times.get(str(case), 100)}) for case in select_cases(["cliffs"])]
    return Results("a test", (OURS,), rows)


def test_a_cliff_is_held_against_the_fastest_heavier_case_of_its_batch():
    results = cliff_results({"mxfp4 h32 4x1k": 110, "fp8 h32 4x1k": 98, "bf16 h16 uneven 128x4k": 104})
    assert [(str(cliff.case), str(cliff.heavier)) for cliff in find_cliffs(results)] == [
        ("bf16 h16 uneven 128x4k", "bf16 h32 uneven 128x4k"),
        ("mxfp4 h32 4x1k", "fp8 h32 4x1k"),
    ]
    assert table_lines(results)["mxfp4 h32 4x1k"] == ["110.0", "fp8 h32 4x1k", "98.0", "1.12"]


def test_more_work_and_small_differences_are_no_cliffs():
    results = cliff_results({"bf16 h128 4x1k": 200, "mxfp4 h16 4x1k": 102.9, "fp8 h16 4x1k": None})
    assert "No timed case is over 3% slower" in to_markdown(results)


@pytest.fixture
def echoing_compiler(tmp_path, monkeypatch):
    """A build whose objects hold the flags that made them, and which refuses a tile of 7."""
    scripts = {
        "mla-gen": 'echo "$@"',
        "mla-opt": 'case "$1" in *"tile = 7"*) echo "no such tile" >&2; exit 1;; esac; cat; echo "$1"',
        "mla-translate": 'cat > "$3"',
    }
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    (tmp_path / "lib/libmla_runtime.so").write_text("runtime")
    for name, script in scripts.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("MLA_BUILD_DIR", str(tmp_path))


def test_the_compile_phase_skips_a_refused_schedule(echoing_compiler, tmp_path, capsys):
    schedules = "--schedule=tile = 64, depth = 3", "--schedule=tile = 7"
    assert main(["--compile-only", f"--objects={tmp_path / 'kept'}", "--formats=fp8", *schedules]) == 0
    assert "compiled 1 of 2" in capsys.readouterr().out

    objects, kernel = read_objects(tmp_path / "kept"), Spec(kv_format="fp8")
    assert objects.runtime.read_text() == "runtime"
    assert objects.image(kernel, objects.schedules(kernel)[0]).decode().splitlines() == [
        "--kv-format=fp8",
        "--mla-lower=target=sm_90a schedule='tile = 64, depth = 3'",
    ]
    with pytest.raises(RefusedError, match="no such tile"):
        objects.image(kernel, "tile = 7")
    with pytest.raises(RefusedError, match="no such object"):
        objects.image(Spec(), "")


def test_the_compile_phase_takes_only_what_is_selected_and_can_add_to_a_folder(echoing_compiler, tmp_path):
    common = "--compile-only", f"--objects={tmp_path / 'kept'}", "--suites=gqa"
    assert main([*common, "--cases=h8/1*"]) == 0
    assert main([*common, "--cases=h64/8*", "--schedule=tile = 32", "--keep"]) == 0
    objects = read_objects(tmp_path / "kept")
    kernels = dict.fromkeys(case.kernel for case in select_cases(["gqa"]))
    assert list(map(objects.schedules, kernels)) == [[], [""], ["tile = 32"]]
    assert b"--op=attention" in objects.image(list(kernels)[1], "")


def test_the_run_phase_needs_no_build(tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"MLA_BUILD_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    program = "import bench.h100.__main__, bench.h100.run, bench.h100.sanitize"
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
