"""Reports and faults name the source line, if the object has DWARF line tables."""

import re

import numpy as np
import pytest
from simdevice import Device, FaultError
from toolchain import assemble, compile_for_gpu, kernel_source

CODE = """.file 1 "ir" "attend.mlir"; .file 2 "other.mlir"
.loc 1 10 3; v_mov_b32 v1, 0; s_mov_b32 s20, 2
.loc 1 11; 1: ds_read_b32 v2, v1
.loc 2 7; {wait}; v_mov_b32 v3, v2
.loc 1 0; s_sub_u32 s20, s20, 1; s_cmp_lg_u32 s20, 0; s_cbranch_scc1 1b"""


def build(wait="s_waitcnt 0", version=5, code=CODE):
    return assemble(kernel_source(code.format(wait=wait)), f"--dwarf-version={version}")


@pytest.mark.parametrize("version", [4, 5])
def test_reports_name_the_line(version):
    with Device() as device:
        device.launch(build(version=version))
        listing, table, launch = device.listing(), device.table(), device.report()["launches"][0]
    assert re.findall(r"^; (?!loop)(.*)\n +\d+  0x\w+  (\w+)", listing, re.MULTILINE) == [
        ("ir/attend.mlir:10", "v_mov_b32_e32"),
        ("ir/attend.mlir:11", "ds_read_b32"),
        ("other.mlir:7", "s_waitcnt"),
        ("no source line", "s_sub_u32"),
    ]
    assert "(other.mlir:7): lds" in table
    assert launch["hottest_loop"]["source"] == "ir/attend.mlir:11"
    assert [stall["source"] for stall in launch["modelled"]["stalls"]] == ["other.mlir:7"]


def test_a_fault_names_the_lines_of_both_instructions():
    both = r"`v_mov_b32_e32 v3, v2` at 0x\w+ \(other.mlir:7\): .* at 0x\w+ \(ir/attend.mlir:11\) may still"
    with Device() as device, pytest.raises(FaultError, match=both):
        device.launch(build(wait="s_nop 0"))


def test_lines_from_a_compiler():
    source = """__attribute__((amdgpu_kernel, visibility("default"))) void clear(int *to) {
      to[0] = 1;
      to[100] = 2;
    }"""
    with Device() as device, pytest.raises(FaultError, match=r"<stdin>:3\): out of range"):
        device.launch(compile_for_gpu(source, "c", "-gline-tables-only"), [np.zeros(4, np.int32)])


def test_an_odd_file_name_leaves_the_report_readable():
    with Device() as device:
        device.launch(build(code=CODE.replace("other", r"a\377\nb")))
        assert device.report()["launches"][0]["modelled"]["stalls"][0]["source"] == "a\ufffd?b.mlir:7"


@pytest.mark.parametrize("version", [4, 5])
def test_a_corrupt_line_table_does_not_stop_the_kernel(version, capfd):
    image, rng = build(version=version), np.random.default_rng(version)
    # The table's header has these counts of operands for the standard opcodes.
    start = image.index(bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])) - (18 if version == 5 else 16)
    size = 4 + int.from_bytes(image[start : start + 4], "little")
    listings = set()
    for _ in range(200):
        corrupt = np.frombuffer(image, np.uint8).copy()
        corrupt[start + rng.integers(size, size=2)] = rng.integers(256, size=2)
        with Device() as device:
            device.launch(corrupt.tobytes())
            assert device.report()["wave_instructions"] == 15
            listings.add(device.listing())
    assert len(listings) > 10 and capfd.readouterr().err == ""
