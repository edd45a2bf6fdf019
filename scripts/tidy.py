"""Runs clang-tidy on the files that have not yet passed with their present contents.

A pass is recorded under the file, its compile command, the configuration and clang-tidy's version, with a
digest of every file that clang-tidy read. Paths are recorded relative to the current folder, so that clones
share the records.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
ROOT = Path.cwd()
SCOPE = Path(__file__).with_name("TidyScope.cpp")


@cache
def digest(path: str) -> str | None:
    """None if there is no such file. CMake's source of a precompiled header names the current folder."""
    with suppress(FileNotFoundError):
        return hashlib.sha256(Path(path).read_bytes().replace(bytes(ROOT) + b"/", b"")).hexdigest()
    return None


def shorten(text: str) -> str:
    return text.replace(f"{ROOT}/", "")


def read_dependencies(rule: str) -> list[str]:
    """From a rule for make. A precompiled header differs in each build, and its sources are listed too."""
    words = re.split(r"(?<!\\)\s+", rule.replace("\\\n", " ").partition(": ")[2].strip())
    return [shorten(word.replace("\\ ", " ")) for word in words if not word.endswith(".pch")]


def build_scope_plugin(folder: Path, version: str) -> Path:
    """Compiles TidyScope.cpp, unless `folder` has that already."""
    plugin = folder / f"{hashlib.sha256(SCOPE.read_bytes() + version.encode()).hexdigest()}.so"
    if plugin.exists():
        return plugin
    headers = subprocess.check_output(["llvm-config-22", "--includedir"], text=True).strip()
    with tempfile.TemporaryDirectory(dir=folder) as work:
        fresh, faulty = Path(work, "scope.so"), Path(work, "faulty.cpp")
        flags = "-std=c++20", "-shared", "-fPIC", f"-isystem{headers}"
        subprocess.run(["clang++-22", *flags, SCOPE, "-o", fresh], check=True)
        # With too small a scope, every file would pass.
        faulty.write_text("namespace ours { int *pointer = 0; }")
        command = CLANG_TIDY, f"--load={fresh}", "--config={Checks: modernize-use-nullptr}", faulty, "--"
        if b"use nullptr" not in subprocess.run(command, capture_output=True).stdout:
            sys.exit(f"tidy: with {SCOPE.name}, clang-tidy misses a fault")
        return fresh.replace(plugin)


class Linter:
    def __init__(self, build: Path, records: Path) -> None:
        self._build, self._records = build, records
        self._version = subprocess.check_output([CLANG_TIDY, "--version"], text=True)
        self._plugins: list[str] = []
        self._commands: dict[str, list[str]] = {}
        for entry in json.loads((build / "compile_commands.json").read_text()):
            self._commands.setdefault(shorten(entry["file"]), []).append(shorten(entry["command"]))

    def skip_system_headers(self) -> None:
        self._plugins = [f"--load={build_scope_plugin(self._records, self._version)}"]

    def _find_record(self, source: str) -> Path:
        configuration = [digest(str(folder / ".clang-tidy")) for folder in Path(source).parents]
        key = source, digest(source), self._commands.get(source), configuration, self._version
        return self._records / hashlib.sha256(repr(key).encode()).hexdigest()

    def has_passed(self, source: str) -> bool:
        try:
            recorded = json.loads(self._find_record(source).read_text())
        except (FileNotFoundError, ValueError):
            return False
        return all(digest(path) == expected for path, expected in recorded.items())

    def check(self, source: str) -> bool:
        with tempfile.NamedTemporaryFile(suffix=".d") as rule:
            started = Path(rule.name).stat().st_mtime_ns
            # clang-tidy drops a plain -MD.
            flags = "--quiet", f"-p={self._build}", f"--extra-arg=-Wp,-MD,{rule.name}", *self._plugins
            done = subprocess.run([CLANG_TIDY, *flags, source], capture_output=True, errors="replace")
            if done.returncode != 0:
                print(done.stdout + done.stderr, end="", flush=True)
                return False
            inputs = read_dependencies(Path(rule.name).read_text())
        # If a file was saved meanwhile, it is not known which contents have passed.
        if all(os.path.exists(path) and os.stat(path).st_mtime_ns <= started for path in inputs):
            self._find_record(source).write_text(json.dumps({path: digest(path) for path in inputs}))
        return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder of compile_commands.json")
    parser.add_argument("--own-scope", action="store_true", help="be quicker, by way of TidyScope.cpp")
    parser.add_argument("sources", nargs="+", help="relative to the current folder")
    options = parser.parse_args()
    records = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mlac-tidy")
    records.mkdir(parents=True, exist_ok=True)

    linter = Linter(options.build, records)
    changed = [source for source in options.sources if not linter.has_passed(source)]
    print(f"clang-tidy: checking {len(changed)} of {len(options.sources)} files", flush=True)
    if changed and options.own_scope:
        linter.skip_system_headers()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(linter.check, changed))) else 1


if __name__ == "__main__":
    sys.exit(main())
