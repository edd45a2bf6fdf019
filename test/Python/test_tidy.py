"""scripts/tidy.py checks a file again whenever its result could differ."""

import json
import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("clang-tidy-22"), reason="the linters are not installed")


def make_project(folder, flags=""):
    (folder / "build").mkdir(parents=True, exist_ok=True)
    (folder / ".clang-tidy").write_text("Checks: -*,modernize-use-nullptr\nWarningsAsErrors: '*'\n")
    (folder / "the type.h").write_text("using Type = long;\n")
    (folder / "a.cpp").write_text(
        '#include "the type.h"\nType value = 0;\n#ifdef BAD\nint *bad = 0;\n#endif\n'
    )
    source = folder / "a.cpp"
    entry = {"directory": str(folder / "build"), "file": str(source), "command": f"c++ {flags} -c {source}"}
    (folder / "build/compile_commands.json").write_text(json.dumps([entry]))
    return folder


@pytest.fixture
def tidy(pytestconfig, tmp_path):
    """Whether it passes, and whether it ran clang-tidy."""

    def run(folder):
        command = sys.executable, pytestconfig.rootpath / "scripts/tidy.py", "--build=build", "a.cpp"
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.stderr == ""
        return done.returncode == 0, "checking 1 of 1" in done.stdout

    return run


def test_a_pass_serves_every_clone(tidy, tmp_path):
    assert tidy(make_project(tmp_path / "first")) == (True, True)
    assert tidy(make_project(tmp_path / "second")) == (True, False)
    (tmp_path / "second/the type.h").write_text("using Type = int *;\n")
    assert tidy(tmp_path / "second") == (False, True)


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: (folder / "a.cpp").write_text("int *pointer = 0;"),
        lambda folder: make_project(folder, "-DBAD"),
        lambda folder: (folder / ".clang-tidy").write_text(
            "Checks: -*,google-*\nWarningsAsErrors: '*'\nHeaderFilterRegex: .*\n"
        ),
    ],
    ids=["source", "flags", "configuration"],
)
def test_a_change_is_checked_and_a_failure_is_not_kept(tidy, tmp_path, change):
    folder = make_project(tmp_path / "project")
    assert tidy(folder) == (True, True)
    change(folder)
    assert tidy(folder) == tidy(folder) == (False, True)
