"""The runtime and mla-run need nothing of LLVM, to build or to run."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from handmade import DECREMENT, make_object

SOURCE = Path(__file__).parents[2]


def test_build_and_move(tmp_path):
    build, moved = tmp_path / "build", tmp_path / "moved"
    options = [f"-DMLA_BUILD_{part}=OFF" for part in ("COMPILER", "SIMULATOR", "TESTS")]
    options += [f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON" for package in ("LLVM", "MLIR", "LLD")]
    # GCC where there is one, as on a machine that has no LLVM at all.
    cc, cxx = ("gcc", "g++") if shutil.which("g++") else ("clang-22", "clang++-22")
    configure = ["cmake", "-GNinja", "-S", SOURCE, "-B", build, "-DCMAKE_BUILD_TYPE=None", *options]
    subprocess.run(configure, check=True, env=os.environ | {"CC": cc, "CXX": cxx})
    subprocess.run(["ninja", "-C", build], check=True)

    headers = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    assert "Runtime.h" in headers and not re.search(r"/include/(llvm|llvm-c|mlir)/", headers)
    build.rename(moved)
    libraries = subprocess.check_output(["ldd", moved / "bin/mla-run"], text=True)
    assert str(moved) in libraries and not re.search("libLLVM|libMLIR", libraries)
    (tmp_path / "object").write_bytes(make_object(DECREMENT))
    assert b"for gfx950" in subprocess.check_output(
        [moved / "bin/mla-run", tmp_path / "object", "--describe"]
    )
