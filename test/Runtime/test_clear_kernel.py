"""The kernel that clears scratch on HIP, where a captured memset cannot be trusted.

Run as a script, this compiles lib/Runtime/ClearKernel.ll into a ClearKernel.CHIP.inc for each chip.
"""

import re
import struct
import subprocess
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest
from handmade import make_object

SOURCE = Path(__file__).parents[2] / "lib/Runtime/ClearKernel.ll"
EMBEDDED = {chip: SOURCE.with_suffix(f".{chip}.inc") for chip in ("gfx942", "gfx950")}
HEADING = "// The code object of ClearKernel.ll, as 64-bit words. That file says how this one is written.\n"

# y is the scratch, which starts as 0xFF bytes, less one.
SCRATCH_AS_IT_STARTS = """
tensor y out i32 16 4 64
scratch before 256
scratch counters 1024 zeroed
launch add_rows grid 4 1 1 block 64 shared 0 args ptr:y ptr:counters i64:64
"""


def compile_source(folder, chip):
    bitcode, unlinked, linked = (Path(folder, name) for name in ("clear.bc", "clear.o", "clear.hsaco"))
    for command in (
        ["opt-22", f"-mcpu={chip}", "-passes=amdgpu-attributor", SOURCE.name, "-o", bitcode],
        ["llc-22", f"-mcpu={chip}", "-filetype=obj", bitcode, "-o", unlinked],
        ["ld.lld-22", "-shared", unlinked, "-o", linked],
    ):
        subprocess.run(command, cwd=SOURCE.parent, check=True)
    return linked


@pytest.fixture(params=EMBEDDED)
def chip(request):
    return request.param


@pytest.fixture
def embedded(chip, tmp_path):
    text = EMBEDDED[chip].read_text().removeprefix(HEADING)
    words = [int(word, 0) for word in re.findall(r"(\w+),", text)]
    path = tmp_path / "embedded.hsaco"
    path.write_bytes(struct.pack(f"{len(words)}Q", *words))
    return path


def test_the_embedded_object_is_that_of_its_source(embedded, chip, tmp_path):
    def contents(path):
        sections = [f"--section={name}" for name in (".note", ".rodata", ".text")]
        dump = subprocess.check_output(["llvm-objdump-22", "-s", *sections, path], text=True)
        return dump[dump.index("Contents of section") :]

    assert contents(embedded) == contents(compile_source(tmp_path, chip))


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


def test_a_launch_on_hip_starts_with_zeros(run, chip):
    run.environment["FAKE_HIP_GPUS"] = chip
    for statements, found in (SCRATCH_AS_IT_STARTS, -1), (SCRATCH_AS_IT_STARTS.replace(" zeroed", ""), -2):
        assert np.all(run.results(make_object(statements, chip), {}, device="hip")["y"] == found)
    assert run.last.stderr.count("hipModuleLoadData") == 1


def test_a_graph_holds_only_kernels(run):
    padding = {"padding": np.zeros(64_000_000, np.uint8)}  # so that --time needs few copies
    run.results("tensor padding in u8 1 ?" + SCRATCH_AS_IT_STARTS, padding, "--time", device="hip")
    calls = run.last.stderr.split()
    captured = calls[calls.index("hipStreamBeginCapture") + 1 : calls.index("hipStreamEndCapture")]
    assert set(captured) == {"hipGetDevice", "hipModuleLaunchKernel"}


if __name__ == "__main__":
    for name, path in EMBEDDED.items():
        with tempfile.TemporaryDirectory() as temporary:
            image = compile_source(temporary, name).read_bytes()
        items = [f"{word:#x}," if word else "0," for (word,) in struct.iter_unpack("Q", image)]
        path.write_text(HEADING + textwrap.fill(" ".join(items), 100) + "\n")
