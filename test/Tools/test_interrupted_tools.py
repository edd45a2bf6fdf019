"""Ctrl-C ends mla-sim and mla-run at once, and leaves no file half written."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest

from mlac.testing import Kernel, Tools, make_problem, save_tensors

TOOLS = Tools(target="gfx950", device="sim")
IDLE = '__attribute__((amdgpu_kernel, visibility("default"))) void idle(char *y) {}'


@pytest.fixture(params=["mla-run", "mla-sim"])
def command(request, tmp_path):
    """Gives the words of a short or an endless run, which writes `output`."""

    def mla_run(endless):
        kernel = Kernel(layout="block-table", page_size=64)
        tensors = make_problem(kernel, [64]).tensors
        if endless:
            tensors["block_table"] = np.full((1, 2**22), tensors["block_table"][0, 0], np.int32)
            tensors["kv_len"] = np.int32([2**28])
        save_tensors(tmp_path / "input", tensors)
        return [TOOLS.compile(kernel), "--device=sim", "--input=input", "--output=output"]

    def mla_sim(endless):
        clang = ["clang-22", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx950", "-nogpulib", "-c", "-xc", "-"]
        source = IDLE.replace("{}", "{ while (1) {} }") if endless else IDLE
        subprocess.run([*clang, "-O1", "-o", tmp_path / "idle.o"], input=source.encode(), check=True)
        subprocess.run(["ld.lld-22", "-shared", "idle.o", "-o", "idle.hsaco"], cwd=tmp_path, check=True)
        return ["idle.hsaco", f"--instruction-limit={2**60}", "out=output:1000"]

    words = mla_run if request.param == "mla-run" else mla_sim
    return lambda endless: [TOOLS.path(request.param), *words(endless)]


def interrupt(words, folder, is_ready):
    (folder / "output").write_text("earlier results")
    before = set(folder.iterdir())
    # A test run in the background would pass on that SIGINT is ignored.
    with subprocess.Popen(["env", "--default-signal=INT", *words], cwd=folder) as process:
        try:
            start = time.monotonic()
            while not is_ready(time.monotonic() - start, set(folder.iterdir()) - before):
                assert process.poll() is None and time.monotonic() - start < 60
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            assert process.wait(10) == -signal.SIGINT
        finally:
            process.kill()
    assert (folder / "output").read_text() == "earlier results"
    assert set(folder.iterdir()) == before


def test_while_simulating(command, tmp_path):
    interrupt(command(endless=True), tmp_path, lambda seconds, _: seconds > 0.5)


def test_while_writing(command, tmp_path):
    """The tool has begun one file, and waits for a reader of the next."""
    os.mkfifo(tmp_path / "pipe")
    words = [*command(endless=False), "--report=report", "--listing=pipe"]
    interrupt(words, tmp_path, lambda _, new_files: new_files)
