"""Writes the first corpus of each fuzzer: `seeds.py FOLDER` fills FOLDER/object and FOLDER/safetensors."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy

MANIFEST = b"""mla-object 3
target gfx950
entry seed
tensor q in bf16 16 ?:free 16:free 64
tensor scale in f32 4
tensor offsets in i32 4 ?
tensor lengths in i32 4 ?
tensor table in i32 4 ?:free ?
tensor pool inout e4m3 16 ?:free 64
tensor result out f16 16 ? 16
let %0 dim q 0
let %1 stride pool 0
let %2 option splits
let %3 option units
let %4 ceildiv %3 %0
let %5 select %2 %2 %4
let %6 mul %5 %1
let %7 dim lengths 0
let %8 add %7 1
let %9 rem %8 -7
scalar count i32
let %10 value count
multiple %10 1
size offsets 0 le %8
size table 1 ge 1
size result 0 eq %0
span pool 0 1048576
offsets offsets %0 3
entries table -1 %0 all
entries lengths 0 9 between offsets
entries lengths 0 9 nonempty offsets
entries table 0 %3 leading lengths 4
scratch parts %6 zeroed
launch main grid %5 1 1 block 64 shared 0 dependent args ptr:q i32:%0 i64:%9 ptr:parts
entry second
tensor flags in bool 1 ?
"""
# The sizes and strides that the fuzzer draws, then the scalar and the two options, then the indices.
DRAWS = bytes([5, 0, 0, 3, 2, 2, 2, 0, 8, 0, 5, 4, 0, 0, 0, 1, 2, 3, 5, 0, 1, 2, 3])


def write_object(path: Path) -> None:
    source = f'.data\n.globl mla_manifest\nmla_manifest: .asciz "{repr(MANIFEST)[2:-1]}"\n'
    assemble = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx950", "-filetype=obj", "-o", str(path)]
    subprocess.run(assemble, input=source, text=True, check=True)
    subprocess.run(["ld.lld-22", "-shared", "-N", path, "-o", path.with_suffix(".hsaco")], check=True)


def main(folder: Path) -> None:
    for name in ("object", "safetensors"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "object/manifest").write_bytes(MANIFEST + b"\0" + DRAWS)
    write_object(folder / "object/seed.o")
    tensors = {"a": np.ones((2, 3), np.float16), "b": np.array(7, np.int64), "c": np.ones((0, 2), np.uint8)}
    safetensors.numpy.save_file(tensors, folder / "safetensors/seed", metadata={"key": "value"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
