"""mla-tune, and the tables that it writes."""

import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import Kernel, attend
from mlac.tune import __main__ as command_line
from mlac.tune import options
from mlac.tune.space import CHOICES, all_kernels, match_of, schedules
from mlac.tune.trial import Bench, WrongError
from mlac.tune.workload import Shape, make_batch

SMALL = "--latent-dim=128", "--shape=1x512", "--vary=waves=4", "--vary=depth=2"
FOREIGN = {"match": {"target": "sm_90a"}, "schedule": "tile = 32", "note": "mine"}


@pytest.fixture
def tune(tools):
    def run(*flags):
        command = [tools.path("mla-tune"), "--device=sim", *flags]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_the_compiler_takes_the_winner_from_the_table(tools, tune, tmp_path):
    table, kernel = tmp_path / "table.json", Kernel(latent_dim=128)
    stale = {"match": match_of(kernel, "gfx950"), "schedule": "tile = 16"}
    table.write_text(json.dumps({"version": 1, "owner": "me", "entries": [FOREIGN, stale]}))
    done = tune(*SMALL, "--vary=tile=32,128,512", f"--table={table}")
    assert done.returncode == 0, done.stderr
    assert "[3/3] tile = 512" in done.stderr and "skipped: the schedule needs" in done.stderr

    heading, *places = done.stdout.splitlines()
    assert heading == "latent-dim=128: 2 passed, 0 wrong; modelled at 1x512"
    times, ranked = zip(*(place.split(" us  ") for place in places), strict=True)
    assert float(times[0]) <= float(times[1])
    winner = stale | {"schedule": ranked[0], "basis": "modelled"}
    assert json.loads(table.read_text()) == {"version": 1, "owner": "me", "entries": [winner, FOREIGN]}
    assert ranked[0] in tools.lower(tools.generate(kernel), f"table={table} stop-after=mla-expand")
    assert list(tmp_path.iterdir()) == [table]


def test_a_choice_outside_the_sweep_can_be_varied(tune):
    done = tune(*SMALL, "--vary=tile=64", "--vary=ahead=1,4")
    assert "2 passed, 0 wrong" in done.stdout and "ahead = 4" in done.stdout


def test_a_schedule_that_spills_is_skipped(tune, tmp_path):
    choices = "tile=32", "waves=1", "row_waves=1", "depth=2", "mma=32"
    done = tune("--heads=64", *(f"--vary={choice}" for choice in choices), f"--table={tmp_path}/table.json")
    assert done.returncode == 1
    assert "skipped: spills" in done.stderr and "no schedule compiles without spills" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_winner_is_benchmarked(monkeypatch, capsys):
    monkeypatch.setattr(command_line, "BENCHMARK_SHAPES", [Shape(2, 64)])
    monkeypatch.setattr("sys.argv", ["mla-tune", "--device=sim", *SMALL, "--vary=tile=64", "--benchmark"])
    with pytest.raises(SystemExit, match=r"^0$"):
        command_line.main()
    assert re.search(r"2x64 +[0-9.]+ us +[0-9.]+ TB/s, modelled\n$", capsys.readouterr().out)


def test_a_gpu_is_asked_for_its_time(tools, tmp_path, monkeypatch):
    """Each launch takes the stand-in a microsecond, and a call with one split has one."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tools.build_dir / "lib/fake-hip"))
    kernel = Kernel(latent_dim=128)
    bench = Bench(replace(tools, device="hip"), kernel, tmp_path)
    bench.compile("")
    bench.check()
    # A large pool, so that --time needs few copies of it.
    tensors = make_batch(kernel, Shape(1, 16))
    bench.load(tensors | {"kv": np.tile(tensors["kv"], (10_000, 1))})
    assert bench.time(["--splits=1"]) == 1


def test_a_missing_gpu_ends_the_sweep(tools, tune, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tools.build_dir / "lib/fake-hip"))
    monkeypatch.setenv("FAKE_HIP_GPUS", "gfx942")
    done = tune("--device=hip", *SMALL, "--vary=tile=32,64")
    assert done.returncode == 1
    assert "runs gfx942" in done.stderr and "WRONG" not in done.stderr


def test_the_default_says_why_it_simulates(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(options, "_AMD_DRIVER", tmp_path / "kfd")
    monkeypatch.setattr("sys.argv", ["mla-tune"])
    assert options.parse_options().device == "sim"
    assert "because there is no AMD GPU" in capsys.readouterr().err


def test_a_wrong_result_is_found(tools, tmp_path):
    """The object is that of another kernel."""
    bench = Bench(tools, Kernel(latent_dim=128), tmp_path)
    Bench(tools, Kernel(latent_dim=128, window=64), tmp_path).compile("")
    with pytest.raises(WrongError, match="exceeds the bound"):
        bench.check()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not JSON"),
        ("[]", "expected an object"),
        ('{"version": 2, "entries": []}', "version is 2"),
        ('{"version": 1, "entries": [{"match": {}}]}', "entry 0 needs"),
    ],
)
def test_a_bad_table_is_refused_first_and_kept(tune, tmp_path, text, cause):
    table = tmp_path / "table.json"
    table.write_text(text)
    done = tune(f"--table={table}")
    assert done.returncode == 1
    assert done.stderr.startswith(f"mla-tune: {table}: {cause}")
    assert table.read_text() == text


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--vary=speed=1"], "found 'speed'"),
        (["--vary=tile=big"], "found 'tile=big'"),
        (["--shape=0x5"], "expected BATCHxTOKENS"),
        (["--all", "--heads=8"], "--all takes no flags of a kernel"),
        (["--kv-format=fp7"], "found 'fp7'"),
        (["--heads=0"], "--heads"),
    ],
)
def test_bad_flags(tune, flags, cause):
    done = tune(*flags)
    assert done.returncode != 0
    assert cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("layout", ["ragged", "paged", "block-table", "sparse"])
def test_each_request_of_a_batch_is_the_same(layout):
    kernel = Kernel(heads=2, kv_format="mxfp4", layout=layout, page_size=1 if layout == "ragged" else 16)
    one, three = (attend(kernel, make_batch(kernel, Shape(batch, 40)))["out"] for batch in (1, 3))
    assert np.isfinite(one).all() and one.any()
    assert np.array_equal(three, np.concatenate([one] * 3))


def applies(match, kernel):
    return all(
        kernel.get(key) in (wanted if type(wanted) is list else [wanted]) for key, wanted in match.items()
    )


def test_the_built_in_table_has_a_swept_schedule_for_every_kernel(pytestconfig):
    table = json.loads((pytestconfig.rootpath / "lib/Target/Description/schedules.json").read_text())
    for kernel in all_kernels("gfx950"):
        own = match_of(kernel, "gfx950")
        found = next(entry["schedule"] for entry in table["entries"] if applies(entry["match"], own))
        assert found in schedules(kernel, CHOICES["gfx950"]), kernel


def test_the_sweep_for_sm_90a_tries_wgmma_where_it_has_the_rows(tools):
    for heads, expected in (16, []), (32, ["mma = 64, swap = 2"]):
        swept = schedules(Kernel(heads=heads), CHOICES["sm_90a"])
        assert [each for each in swept if "mma = 64" in each] == expected
    kernel = Kernel(heads=64)
    swept = list(schedules(kernel, CHOICES["sm_90a"]))
    led = [each for each in swept if each.endswith("lead_waves = 4")]
    assert all("waves = 8," in each and "mma = 64" in each for each in led)
    best = next(each for each in led if each.startswith("tile = 64"))
    lowered = replace(tools, target="sm_90a").lower(tools.generate(kernel), f"schedule='{best}'")
    assert "wgmma.mma_async.sync.aligned.m64n64k16" in lowered
