"""Runs small kernels that break a rule.

In a kernel's text, {{...}} marks the part that the faulty version lacks.
"""

import re

import numpy as np
from simdevice import Device
from toolchain import assemble_kernel

# s[4:5] and the descriptor s[8:11] point to 8 KiB. v1 is 4 times the thread, v2 16 times the lane,
# and v3 is v1 of the same lane in the other wave. s3 is the wave.
SETUP = """
s_load_dwordx2 s[4:5], s[0:1], 0; v_lshlrev_b32 v1, 2, v0; v_and_b32 v2, 63, v0; v_lshlrev_b32 v2, 4, v2
v_xor_b32 v3, 256, v1; v_readfirstlane_b32 s3, v0; s_lshr_b32 s3, s3, 6; s_mov_b32 m0, 0; s_waitcnt 0
s_mov_b64 s[8:9], s[4:5]; s_movk_i32 s10, 0x2000; s_mov_b32 s11, 0x20000; s_nop 7
"""
LOAD = "global_load_dword v5, v1, s[4:5]"
TO_LDS = "buffer_load_dwordx4 v2, s[8:11], 0 offen lds"
MFMA = "v_mfma_f32_16x16x32_bf16 v[8:11], v[12:15], v[16:19], v[20:23]"
WIDE_MFMA = "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[12:15], v[16:23], 0 cbsz:4"


def only(wave, code):
    return f"s_cmp_eq_u32 s3, {wave}; s_cbranch_scc0 1f; {code}; 1:"


def run(code, *, chip="gfx950", block=64, grid=1, **options):
    memory = np.arange(2048, dtype=np.uint32)
    memory[-1] = 0
    with Device(chip, **options) as device:
        device.launch(assemble_kernel(SETUP + code, chip), [memory], grid=grid, block=block)
        return memory, device.report()["launches"][0]["warnings"]


def faulty(code):
    return re.sub(r"{{.*?}}", "", code)


def mended(code):
    return code.replace("{{", "").replace("}}", "")
