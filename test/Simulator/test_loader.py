"""Bad objects, buffers and launches are refused with their cause."""

import contextlib
import mmap
import struct

import numpy as np
import pytest
from simdevice import Device, FaultError, RefusalError
from toolchain import assemble, assemble_kernel, compile_for_gpu, kernel_source

COPY = """
__attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(1, 128), visibility("default")))
void copy(const int *from, int *to, long offset) { to[0] = from[offset]; }
"""


@pytest.fixture
def device():
    with Device(instruction_limit=1000) as device:
        yield device


def test_foreign_files(device):
    source, image = kernel_source(""), assemble_kernel("")
    for data, reason in [
        (b"", "ELF magic"),
        (b"#!/bin/sh\n" * 20, "ELF magic"),
        (image[:18] + struct.pack("H", 62) + image[20:], "not an AMD GPU code object"),
        (assemble(source, chip="gfx942"), r"another GPU: .* \(gfx942\), expected .* \(gfx950\)"),
        (assemble(source, chip="gfx90a"), "another GPU: its chip number is 0x3f, expected"),
        (assemble(source, link=False), "not linked"),
        (assemble("s_endpgm"), "no kernel"),
        (assemble(source + ".data\n.quad missing\n"), "undefined symbol 'missing'"),
    ]:
        with pytest.raises(RefusalError, match=reason):
            device.load(data)


def test_every_truncation_is_refused(device):
    image = compile_for_gpu(COPY, "c")
    for size in range(4, len(image), 7):
        with pytest.raises(RefusalError, match="truncated"):
            device.load(image[:size])


@pytest.mark.parametrize(
    "words",
    [
        [0x04C8AEF9, 0x5601B714],
        [0xD3AC7AA5, 0x95A400FF, 0xD3AD0C00, 0x0402E4C1],
        [0xD3AD02A4, 0xBF45E977],
        [0x0D4042FF],
    ],
    ids=["reserved SDWA selector", "scaled MFMA on constants", "MFMA on a scalar", "literal past the end"],
)
def test_encodings_that_crash_llvms_disassembler(device, words):
    source = kernel_source(f".long {', '.join(map(str, words))}").replace("s_endpgm", "")
    with pytest.raises(FaultError, match="unknown instruction"):
        device.launch(assemble(source))


def test_corrupt_objects_never_crash():
    image, rng = compile_for_gpu(COPY, "c"), np.random.default_rng(0)
    memory, loaded = np.zeros(4, np.int32), 0
    for _ in range(300):
        corrupt = np.frombuffer(image, np.uint8).copy()
        corrupt[rng.integers(len(image), size=4)] = rng.integers(256, size=4)
        with Device(instruction_limit=1000) as device, contextlib.suppress(RefusalError, FaultError):
            device.launch(corrupt.tobytes(), [memory, memory, np.int64(1)])
            loaded += 1
    assert 0 < loaded < 300


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        ({"kernel": "paste"}, "no kernel 'paste'; it has 'copy'"),
        ({"grid": (4, 0)}, "grid is 4x0x1"),
        ({"grid": (1 << 31, 1 << 31, 4)}, "grid is"),
        ({"block": 129}, "takes 1 to 128"),
        ({"lds": 163841}, "163841 bytes of LDS"),
        ({"lds": 2**32 - 1}, "bytes of LDS"),
        ({"arguments": [np.int64(0)]}, "takes 24 bytes of arguments, but was given 8"),
    ],
)
def test_impossible_launches(device, launch, reason):
    with pytest.raises(RefusalError, match=reason):
        device.launch(compile_for_gpu(COPY, "c"), **{"arguments": [np.int64(0)] * 3, **launch})


def test_too_many_registers_for_the_block(device):
    with pytest.raises(RefusalError, match="8 waves do not fit"):
        device.launch(assemble_kernel("", registers=264), block=512)


def test_buffers(device):
    memory = np.arange(16, dtype=np.int32)
    device.register("whole", memory)
    with pytest.raises(RefusalError, match="'part' overlaps buffer 'whole'"):
        device.register("part", memory[4:])
    with pytest.raises(RefusalError, match="no buffer starts"):
        device.unregister(memory[4:])
    device.unregister(memory)
    with pytest.raises(FaultError, match="outside every buffer"):
        device.launch(compile_for_gpu(COPY, "c"), [np.uint64(memory.ctypes.data)] * 2 + [np.int64(0)])


def test_a_buffer_larger_than_4_gib(device):
    pool = np.frombuffer(mmap.mmap(-1, 5 << 30, flags=mmap.MAP_PRIVATE), np.int32)
    pool[-1], out = 42, np.zeros(1, np.int32)
    device.launch(compile_for_gpu(COPY, "c"), [pool, out, np.int64(len(pool) - 1)])
    assert out[0] == 42
