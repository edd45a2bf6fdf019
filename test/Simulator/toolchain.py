"""Builds small code objects with LLVM's own tools."""

import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

_KERNEL = """
.text
.globl {name}
.p2align 8
.type {name}, @function
{name}:
{body}
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel {name}
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_next_free_vgpr {registers}
.amdhsa_next_free_sgpr 96
.amdhsa_accum_offset 64
.amdhsa_float_denorm_mode_32 3
.amdhsa_group_segment_fixed_size {lds}
.amdhsa_private_segment_fixed_size 64
.end_amdhsa_kernel
"""


def _call(*command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _build(command, source, link):
    with tempfile.TemporaryDirectory() as folder:
        unlinked, linked = Path(folder, "kernel.o"), Path(folder, "kernel.hsaco")
        _call(*command, "-o", unlinked, stdin=source)
        if not link:
            return unlinked.read_bytes()
        _call("ld.lld-22", "-shared", unlinked, "-o", linked)
        return linked.read_bytes()


def kernel_source(body, name="test", *, lds=4096, registers=128):
    """`body` has one instruction on each line, or between semicolons.

    It finds the arguments' address in s[0:1], the workgroup in s2 and the thread in v0.
    """
    return _KERNEL.format(name=name, body=body.replace(";", "\n"), lds=lds, registers=registers)


@cache
def assemble(source, *flags, chip="gfx950", link=True):
    target = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}"]
    return _build(["llvm-mc-22", *target, "-filetype=obj", *flags], source, link)


def assemble_kernel(body, chip="gfx950", **options):
    return assemble(kernel_source(body, **options), chip=chip)


@cache
def compile_for_gpu(source, language, *flags):
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx950", "-nogpulib"]
    return _build(["clang-22", *target, "-O2", *flags, "-c", "-x", language, "-"], source, link=True)


def compile_for_host(source, library, *flags):
    _call("clang-22", "-O1", "-shared", "-fPIC", *flags, "-x", "c", "-", "-lm", "-o", library, stdin=source)


def disassemble(path):
    """The text of every instruction."""
    return re.findall(r"^\t(.*?) *//", _call("llvm-objdump-22", "-d", path), re.MULTILINE)
