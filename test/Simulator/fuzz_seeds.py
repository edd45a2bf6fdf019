"""Writes the first corpus of the simulator's fuzzer: `fuzz_seeds.py FOLDER`."""

import sys
from pathlib import Path

import alu_cases
import wave_cases
from toolchain import assemble_kernel, compile_for_gpu

WITH_METADATA = """
static const int table[] = {1, 2, 3};
const int *pointer = table;
__attribute__((amdgpu_kernel, visibility("default"))) void copy(int *to) {
  for (int i = 0; i <= to[9]; ++i) to[i] = pointer[i] + __builtin_amdgcn_workgroup_size_x();
}
"""


def main(folder):
    images = [compile_for_gpu(WITH_METADATA, "c", flag) for flag in ("-g0", "-gline-tables-only")]
    for start in range(0, len(alu_cases.CASES), 12):
        cases = alu_cases.CASES[start : start + 12]
        images.append(assemble_kernel("; s_nop 3;".join(case.code for case in cases)))
    images += [assemble_kernel(case.body()) for case in wave_cases.CASES[::3]]
    for cases in (alu_cases.GFX942_CASES[::3], wave_cases.GFX942_CASES[::3]):
        images += [assemble_kernel(case.body(), "gfx942") for case in cases]
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        (folder / f"seed{index}").write_bytes(image + bytes(index % 2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
