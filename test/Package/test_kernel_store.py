"""The disk cache, and bundles."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import mlac
from mlac import Spec, compiler
from mlac import bundle as bundles
from mlac.cache import cached
from mlac.compiler import compile_kernel

SMALL = Spec(op="merge")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MLAC_CACHE_DIR", str(tmp_path / "it's a cache"))
    return tmp_path / "it's a cache"


@pytest.fixture
def compiled(monkeypatch):
    """Gains an entry for each real compilation."""
    calls, lower = [], compiler._lower
    monkeypatch.setattr(compiler, "_lower", lambda *arguments: calls.append(arguments) or lower(*arguments))
    return calls


def test_damaged_entry_is_compiled_again(folder, compiled):
    image = compile_kernel(SMALL, "gfx950")
    assert compile_kernel(SMALL, "gfx950") == image and len(compiled) == 1
    [entry] = folder.iterdir()
    whole = entry.read_bytes()
    for damaged in b"", whole[:1000], whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]:
        entry.write_bytes(damaged)
        assert compile_kernel(SMALL, "gfx950") == image and entry.read_bytes() == whole
    assert len(compiled) == 4


def test_key_holds_all_that_matters(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "_lower", lambda *arguments: b"object")
    compile_kernel(Spec(), "gfx950")
    compile_kernel(Spec(heads=8), "gfx950")
    compile_kernel(Spec(schedule="tile = 32"), "gfx950")
    compile_kernel(Spec(), "sm_90a")
    monkeypatch.setenv("MLAC_TUNING_TABLE", str(tmp_path / "table"))
    for text in "one", "two":
        (tmp_path / "table").write_text(text)
        compile_kernel(Spec(), "gfx950")
    monkeypatch.setattr(compiler, "_compiler_version", lambda target: ["another"])
    compile_kernel(Spec(), "gfx950")
    assert len(list(folder.iterdir())) == 7


def test_schedule_and_table_reach_the_compiler(folder, tmp_path, monkeypatch):
    with pytest.raises(mlac.CompileError, match="bad schedule 'tiles = 64'"):
        compile_kernel(Spec(schedule="tiles = 64"), "gfx950")
    (table := tmp_path / "it's a table").write_text('{"version": 99, "entries": []}')
    monkeypatch.setenv("MLAC_TUNING_TABLE", str(table))
    with pytest.raises(mlac.CompileError, match="version is 99"):
        compile_kernel(Spec(), "gfx950")


def test_kill_while_writing(folder, python):
    script = """
import os, resource, signal
from mlac.cache import cached
signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
cached("key", lambda: bytes(100_000))
"""
    python("-B", "-c", script, status=-9)
    assert [entry.stat().st_size for entry in folder.iterdir()] == [4096]
    assert cached("key", lambda: b"whole") == b"whole" == cached("key", pytest.fail)


def test_two_processes_at_once(folder):
    script = """
from mlac.cache import cached
for key in range(200):
    assert cached(str(key), lambda: bytes([key]) * 50_000) == bytes([key]) * 50_000
"""
    processes = [subprocess.Popen([sys.executable, "-Werror", "-c", script]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(list(folder.iterdir())) == 200


def test_cache_that_cannot_be_written(folder):
    folder.write_text("a file")
    with pytest.warns(UserWarning, match="cannot keep"):
        assert cached("key", lambda: b"object") == b"object"


def test_home_in_a_variable(tmp_path, monkeypatch):
    """Files of settings, unlike shells, leave the tilde."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MLAC_CACHE_DIR", "~/kernels")
    cached("key", lambda: b"object")
    assert len(list((tmp_path / "kernels").iterdir())) == 1


@pytest.mark.parametrize("chosen", ["", "~/kernels"])
def test_no_home_directory(tmp_path, monkeypatch, chosen):
    """As in a container that runs under a user number with no entry."""

    def no_entry(_):
        raise KeyError

    monkeypatch.setattr("pwd.getpwuid", no_entry)
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("MLAC_CACHE_DIR", chosen)
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning, match="without a home directory; set MLAC_CACHE_DIR"):
        assert compile_kernel(SMALL, "gfx950").startswith(b"\x7fELF")
    assert not list(tmp_path.iterdir())


def test_full_disk(folder, tmp_path, python):
    """The cache only warns. A bundle is an error that names its file, which stays."""
    (bundle := tmp_path / "kernels.zip").write_text("earlier")
    script = f"""
import resource
from mlac import Spec, bundle, cache
bundle.compile_kernel = lambda *_: cache.cached("key", lambda: bytes(100_000))
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
bundle.save_bundle({str(bundle)!r}, ["gfx950"], [Spec()])
"""
    said = python("-B", "-c", script, status=1)
    assert "mlac cannot keep a kernel in" in said and f"File too large: '{bundle}'" in said
    assert bundle.read_text() == "earlier" and set(tmp_path.rglob("*")) == {bundle, folder}


def test_table_entry_that_can_never_match(folder, tmp_path, monkeypatch):
    entry = '{"match": {"format": "fp8-block"}, "schedule": "tile = 32"}'
    (table := tmp_path / "table").write_text(f'{{"version": 1, "entries": [{entry}]}}')
    monkeypatch.setenv("MLAC_TUNING_TABLE", str(table))
    with pytest.warns(UserWarning, match="MLAC_TUNING_TABLE: entry 0 can never match: .*fp8-block"):
        compile_kernel(SMALL, "gfx950")


def test_bundle_serves_without_the_compiler(tools, tmp_path, python):
    bundle, bare = tmp_path / "kernels.zip", tmp_path / "bare"
    python("-m", "mlac", "bundle", "-o", bundle, "--target=gfx950", "--selftest", "--kernel=--op=merge")
    shutil.copytree(
        tools.build_dir / "lib", bare / "lib", ignore=lambda _, names: [n for n in names if n[-3:] != ".so"]
    )
    without = {"MLA_BUILD_DIR": bare, "MLAC_BUNDLE": bundle, "CUDA_VISIBLE_DEVICES": ""}
    assert "passed" in python("-m", "mlac", "selftest", **without)
    lacking = "from mlac.bundle import *; find_image(Spec(heads=8), 'gfx950')"
    assert "no loaded bundle has the kernel `--heads=8`" in python("-c", lacking, status=1, **without)


def test_damaged_bundle(tmp_path):
    mlac.save_bundle(bundle := tmp_path / "kernels.zip", ["sm_90a"], [SMALL])
    whole = bundle.read_bytes()
    for damaged in whole[:1000], whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]:
        bundle.write_bytes(damaged)
        with pytest.raises(mlac.BundleError, match=r"kernels\.zip"):
            mlac.load_bundle(bundle)


def repack(source, destination, method):
    """As `zip -r` does, with an entry for the folder."""
    with zipfile.ZipFile(source) as stored, zipfile.ZipFile(destination, "w", method) as packed:
        packed.writestr("gfx950/", "")
        for name in stored.namelist():
            packed.writestr(name, stored.read(name))


def test_compressed_bundle(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "_images", {})
    mlac.save_bundle(stored := tmp_path / "stored.zip", ["gfx950"], [SMALL])
    repack(stored, packed := tmp_path / "packed.zip", zipfile.ZIP_DEFLATED)
    mlac.load_bundle(packed)
    assert bundles.bundled("gfx950") == {SMALL: compile_kernel(SMALL, "gfx950")}

    whole = packed.read_bytes()
    for at in range(200, 1000, 50):
        packed.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        with pytest.raises(mlac.BundleError, match=r"packed\.zip"):
            mlac.load_bundle(packed)
    repack(stored, packed, zipfile.ZIP_BZIP2)
    with pytest.raises(mlac.BundleError, match="another method than deflate"):
        mlac.load_bundle(packed)


def test_bundle_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(bundle := tmp_path / "kernels.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("gfx950/--op=merge", b"\x7fELF" + bytes(64 << 20))
    with pytest.raises(mlac.BundleError, match="the limit is 67108864"):
        mlac.load_bundle(bundle)


def test_save_through_a_link(tmp_path):
    (bundle := tmp_path / "kernels.zip").touch(0o600)
    (link := tmp_path / "link").symlink_to(bundle)
    mlac.save_bundle(link, ["gfx950"], [SMALL])
    assert link.is_symlink() and zipfile.is_zipfile(bundle) and bundle.stat().st_mode & 0o777 == 0o600


def test_bundle_does_not_replace_the_tuning_table(tmp_path, python):
    (table := tmp_path / "table").write_text(text := '{"version": 1, "entries": []}')
    (link := tmp_path / "link").symlink_to(table)
    command = "-m", "mlac", "bundle", "-o", link, "--target=gfx950", "--kernel=--op=merge"
    assert "also MLAC_TUNING_TABLE" in python(*command, status=1, MLAC_TUNING_TABLE=table)
    assert table.read_text() == text


def test_failed_save_keeps_the_bundle(tmp_path):
    (bundle := tmp_path / "kernels.zip").write_text("earlier")
    with pytest.raises(mlac.ArgumentError, match="heads"):
        mlac.save_bundle(bundle, ["gfx950"], [SMALL, Spec(heads=0)])
    assert bundle.read_text() == "earlier"


def test_bundle_in_a_missing_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/kernels\.zip"):
        mlac.save_bundle(tmp_path / "absent/kernels.zip", ["gfx950"], [SMALL])


def test_spec_round_trip():
    for spec in Spec(), Spec(causal=False, softcap=30.0, schedule="tile = 64, depth = 3"):
        assert Spec.parse(str(spec)) == spec
    assert Spec.parse("--heads 8 --sinks --layout=paged") == Spec(heads=8, sinks=True, layout="paged")
    with pytest.raises(ValueError, match="--head=8"):
        Spec.parse("--head=8")


@pytest.mark.parametrize(
    ("spelled", "usual"),
    [
        ("--max-q-len=1", ""),
        ("--max-q-len=4096", "--max-q-len=33"),
        ("--op=attention --kv-heads=16 --v-dim=128 --out-format=bf16 --max-q-len=33", "--op=attention"),
        ("--op=attention --max-q-len=5", "--op=attention --max-q-len=8"),
        ("--op=append-kv --heads=8", "--op=append-kv --heads=32 --kv-heads=8"),
        ("--op=merge --v-dim=128", "--op=merge --latent-dim=128"),
    ],
)
def test_one_kernel_has_one_spec(spelled, usual):
    spec = Spec.parse(spelled)
    assert spec == Spec.parse(usual) == Spec.parse(str(spec))


def test_one_version():
    root = Path(__file__).parents[2]
    assert f'version = "{mlac.__version__}"' in (root / "pyproject.toml").read_text()
    assert f"project(mlac VERSION {mlac.__version__} " in (root / "CMakeLists.txt").read_text()
