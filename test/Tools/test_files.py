"""No tool loses a file: not to a full disk, an error, or an output that is also an input."""

import os
import resource
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from mlac.testing.formats import save_tensors

SOURCE = """func.func @copy(
    %x: memref<4096xf32> {host.name = "x", host.align = 16},
    %y: memref<4096xf32> {host.name = "y", host.align = 16}) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 1> {
  ^bb0(%id: i32):
    %values = tile.load %x[%c0 : i32] : memref<4096xf32> -> tensor<4096xf32>
    tile.store %values, %y[%c0 : i32] : tensor<4096xf32>, memref<4096xf32>
  }
  return
}"""

WRITERS = [
    "mla-gen -o {}",
    "mla-opt source --mla-lower -o {}",
    "mla-opt source --mla-lower --emit-bytecode -o {}",
    "mla-translate lowered --mla-to-asm -o {}",
    "mla-translate lowered --mla-to-hsaco -o {}",
    "mla-eval source --input=tensors --output={}",
    "mla-run object --device=sim --input=tensors --output={}",
    "mla-run object --input=tensors --listing={}",
    "mla-sim object in=raw out={}:16384",
]


@pytest.fixture(scope="module")
def inputs(tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    tools = replace(tools, target="gfx950")
    (folder / "source").write_text(SOURCE)
    (folder / "other").write_text(SOURCE)
    lowered = tools.call("mla-opt", "--mla-lower", stdin=SOURCE)
    (folder / "lowered").write_text(lowered.replace("<stdin>", "source"))
    (folder / "table").write_text('{"version": 1, "entries": []}')
    (folder / "raw").write_bytes(bytes(16384))
    shutil.copy(tools.compile(SOURCE), folder / "object")
    save_tensors(folder / "tensors", {"x": np.arange(4096, dtype=np.float32)})
    return folder


@pytest.fixture
def folder(inputs, tmp_path):
    return shutil.copytree(inputs, tmp_path / "files")


@pytest.fixture
def shell(tools, folder):
    """Gives the status and the messages. Temporary files go into the folder too, so that strays show."""

    def run(command, most_bytes=resource.RLIM_INFINITY):
        done = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=os.environ
            | {"PATH": f"{tools.build_dir / 'bin'}:{os.environ['PATH']}", "TMPDIR": str(folder)},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
            capture_output=True,
            errors="replace",
        )
        return done.returncode, done.stderr

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("command", WRITERS)
def test_full_disk_keeps_the_old_file(shell, folder, command):
    (folder / "old").write_text("earlier")
    before = contents(folder)
    status, said = shell(command.format("old"), most_bytes=100)
    assert status == 1 and "File too large" in said and "Stack dump" not in said
    assert contents(folder) == before


@pytest.mark.parametrize(
    "command",
    [
        *(command.format("/dev/full") for command in WRITERS),
        "mla-gen > /dev/full",
        "mla-opt source > /dev/full",
        "mla-translate lowered --mla-to-hsaco > /dev/full",
        "mla-eval source --print > /dev/full",
        "mla-run object --describe > /dev/full",
        "mla-sim object --list > /dev/full",
    ],
)
def test_full_device_is_an_error(shell, command):
    status, said = shell(command)
    assert status == 1 and "error: " in said and "cannot write" in said


@pytest.mark.parametrize(
    "command",
    [
        "mla-opt raw -o lowered",
        "mla-opt source --mla-lower=target=none -o lowered",
        "mla-translate source --mla-to-hsaco -o object",
        "mla-opt source --mla-lower=target=none -o source",
    ],
)
def test_error_keeps_the_old_file(shell, folder, command):
    (folder / "raw").write_text("not IR")
    before = contents(folder)
    assert shell(command)[0] == 1 and contents(folder) == before


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("mla-opt source '--mla-lower=target=gfx950 table=table' -o {}", "table"),
        ("mla-translate lowered --mla-to-hsaco -o {}", "lowered"),
        ("mla-translate --mla-to-hsaco -o {} < lowered", "lowered"),
        ("mla-eval source --output={}", "source"),
        ("mla-eval source --input=tensors --output={}", "tensors"),
        ("mla-eval source --compare-with=other --output={}", "other"),
        ("mla-run object --device=sim --input=tensors --output={}", "tensors"),
        ("mla-run object --input=tensors --report={}", "object"),
        ("mla-sim object in=raw out={}:16384", "raw"),
        ("mla-sim object in=raw out=new:16384 --report={}", "object"),
    ],
)
def test_output_that_is_an_input_is_refused(shell, folder, command, name, link):
    if link:
        link(folder / name, folder / "link")
    before = contents(folder)
    status, said = shell(command.format("link" if link else f"../files/{name}"))
    assert status == 1 and "expected a file of its own" in said
    assert contents(folder) == before


def test_mla_opt_rewrites_its_input_with_a_warning(shell, folder):
    """A file this large is mapped, and so must not be emptied while it is read."""
    (folder / "source").write_text(SOURCE + "\n" * 100_000)
    status, said = shell("mla-opt source --mla-lower -o source")
    assert status == 0 and "warning: -o replaces the input" in said
    assert (folder / "source").read_text() == (folder / "lowered").read_text()


def test_output_goes_through_links_and_descriptors(shell, folder):
    (folder / "link").symlink_to("new")
    assert shell("mla-opt source --mla-lower -o link") == (0, "")
    assert (folder / "link").is_symlink() and (folder / "new").read_text() == (folder / "lowered").read_text()
    with (folder / "held").open("w+") as held:
        assert shell("mla-opt source --mla-lower -o /dev/stdout > held") == (0, "")
        assert held.read() == (folder / "lowered").read_text()
