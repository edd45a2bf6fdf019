"""The kernel that clears scratch on HIP, where a captured memset cannot be trusted.

Run as a script, this compiles lib/Runtime/ClearKernel.ll into ClearKernel.inc.
"""

import re
import struct
import subprocess
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest

SOURCE = Path(__file__).parents[2] / "lib/Runtime/ClearKernel.ll"
EMBEDDED = SOURCE.with_suffix(".inc")
HEADING = "// The code object of ClearKernel.ll, as 64-bit words. That file says how this one is written.\n"

# y is the scratch, which starts as 0xFF bytes, less one.
SCRATCH_AS_IT_STARTS = """
tensor y out i32 16 4 64
scratch before 256
scratch counters 1024 zeroed
launch add_rows grid 4 1 1 block 64 shared 0 args ptr:y ptr:counters i64:64
"""


def compile_source(folder):
    bitcode, unlinked, linked = (Path(folder, name) for name in ("clear.bc", "clear.o", "clear.hsaco"))
    for command in (
        ["opt-22", "-mcpu=gfx950", "-passes=amdgpu-attributor", SOURCE.name, "-o", bitcode],
        ["llc-22", "-mcpu=gfx950", "-filetype=obj", bitcode, "-o", unlinked],
        ["ld.lld-22", "-shared", unlinked, "-o", linked],
    ):
        subprocess.run(command, cwd=SOURCE.parent, check=True)
    return linked


@pytest.fixture
def embedded(tmp_path):
    words = [int(word, 0) for word in re.findall(r"(\w+),", EMBEDDED.read_text().removeprefix(HEADING))]
    path = tmp_path / "embedded.hsaco"
    path.write_bytes(struct.pack(f"{len(words)}Q", *words))
    return path


def test_the_embedded_object_is_that_of_its_source(embedded, tmp_path):
    def contents(path):
        sections = [f"--section={name}" for name in (".note", ".rodata", ".text")]
        dump = subprocess.check_output(["llvm-objdump-22", "-s", *sections, path], text=True)
        return dump[dump.index("Contents of section") :]

    assert contents(embedded) == contents(compile_source(tmp_path))


@pytest.mark.parametrize(("size", "workgroups"), [(1, 1), (16, 1), (31, 1), (4100, 2), (50_007, 3)])
def test_it_clears_its_bytes_and_no_others(tools, embedded, tmp_path, size, workgroups):
    memory = tmp_path / "memory"
    arguments = f"out={memory}:{size + 40}", f"u64={size}", f"u64={256 * workgroups}"
    tools.call("mla-sim", embedded, "--strict", f"--grid={workgroups}", "--block=256", *arguments)
    assert memory.read_bytes() == bytes(size) + b"\xff" * 40


@pytest.fixture
def run(run, tools):
    run.environment |= {"LD_LIBRARY_PATH": str(tools.build_dir / "lib/fake-hip"), "FAKE_HIP_TRACE": "1"}
    return run


def test_a_launch_on_hip_starts_with_zeros(run):
    assert np.all(run.results(SCRATCH_AS_IT_STARTS, {}, device="hip")["y"] == -1)
    assert np.all(run.results(SCRATCH_AS_IT_STARTS.replace(" zeroed", ""), {}, device="hip")["y"] == -2)
    assert run.last.stderr.count("hipModuleLoadData") == 1


def test_a_graph_holds_only_kernels(run):
    padding = {"padding": np.zeros(64_000_000, np.uint8)}  # so that --time needs few copies
    run.results("tensor padding in u8 1 ?" + SCRATCH_AS_IT_STARTS, padding, "--time", device="hip")
    calls = run.last.stderr.split()
    captured = calls[calls.index("hipStreamBeginCapture") + 1 : calls.index("hipStreamEndCapture")]
    assert set(captured) == {"hipGetDevice", "hipModuleLaunchKernel"}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        image = compile_source(temporary).read_bytes()
    items = [f"{word:#x}," if word else "0," for (word,) in struct.iter_unpack("Q", image)]
    EMBEDDED.write_text(HEADING + textwrap.fill(" ".join(items), 100) + "\n")
