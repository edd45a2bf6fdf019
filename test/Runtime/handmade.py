"""Code objects for the runtime's tests: the kernels in Inputs/, under any manifest."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from mlac.testing import load_tensors, save_tensors

INPUTS = Path(__file__).parent / "Inputs"

# y = x - 1, since y starts as 0xFF bytes. It goes by way of scratch, in two launches.
DECREMENT = """
tensor x in i32 16 ?:free 64
tensor y out i32 16 ? 64
let %0 dim x 0
let %1 stride x 0
let %2 mul %0 256
size y 0 eq %0
span x 0 65536
scratch unused 100
scratch copy %2 zeroed
launch add_rows grid %0 1 1 block 64 shared 0 args ptr:copy ptr:x i64:%1
launch add_rows grid %0 1 1 block 64 shared 0 dependent args ptr:y ptr:copy i64:64
"""


def rows(count):
    return np.arange(count * 64, dtype=np.int32).reshape(count, 64)


@functools.cache
def template(target):
    with tempfile.TemporaryDirectory() as folder:
        compiled, linked = Path(folder, "compiled"), Path(folder, "linked")
        if target == "sm_90a":
            subprocess.run(["ptxas", "-arch=sm_90a", INPUTS / "kernels.ptx", "-o", linked], check=True)
        else:
            llc = ["llc-22", f"-mcpu={target}", "-filetype=obj"]
            subprocess.run([*llc, INPUTS / "kernels.ll", "-o", compiled], check=True)
            subprocess.run(["ld.lld-22", "-shared", compiled, "-o", linked], check=True)
        return linked.read_bytes()


def with_manifest(text, target="gfx950"):
    image, manifest = template(target), text.encode() + b"\0"
    start = image.index(b"MANIFEST")
    return image[:start] + manifest + image[start + len(manifest) :]


def make_object(statements, target="gfx950"):
    return with_manifest(f"mla-object 1\ntarget {target}\nentry test\n{statements}", target)


class Runner:
    """Calls mla-run on files in a folder of its own."""

    def __init__(self, tools, folder):
        self.command = [tools.path("mla-run")]
        self.folder = folder
        self.object, self.input, self.output = folder / "object", folder / "input", folder / "output"
        self.environment = {}

    def raw(self, *words):
        environment = os.environ | self.environment
        return subprocess.run(
            [*self.command, *words], capture_output=True, errors="replace", env=environment, timeout=300
        )

    def call(self, code, tensors, *flags, device="sim"):
        """`code` is an image or a manifest's statements; `tensors` a file's bytes or a dict."""
        self.object.write_bytes(code if isinstance(code, bytes) else make_object(code))
        if isinstance(tensors, bytes):
            self.input.write_bytes(tensors)
        else:
            save_tensors(self.input, tensors)
        device_flags = [f"--device={device}"] if device else []
        self.last = self.raw(
            self.object, f"--input={self.input}", f"--output={self.output}", *device_flags, *flags
        )
        return self.last

    def results(self, *arguments, **options):
        done = self.call(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return load_tensors(self.output)

    def refusal(self, *arguments, **options):
        """The message of a run that must fail and leave every file as it was."""
        self.output.write_text("earlier results")
        before = {*self.folder.iterdir(), self.object, self.input}
        done = self.call(*arguments, **options)
        assert done.returncode == 1, done.stderr
        assert self.output.read_text() == "earlier results"
        assert set(self.folder.iterdir()) == before
        return done.stderr
