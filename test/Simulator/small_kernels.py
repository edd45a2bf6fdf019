"""Kernels small enough for their counters and modelled times to be worked out by hand."""

from contextlib import contextmanager

import numpy as np
from simdevice import Device
from toolchain import assemble_kernel

SETUP = "s_load_dwordx2 s[4:5], s[0:1], 0; v_and_b32 v0, 63, v0; v_lshlrev_b32 v1, 4, v0; s_waitcnt 0;"
MFMA = "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[12:19], v[20:27], v[8:11]"


def repeat(count, body, counter="s20"):
    step = f"s_sub_u32 {counter}, {counter}, 1; s_cmp_lg_u32 {counter}, 0"
    return f"s_mov_b32 {counter}, {count}; .L{counter}: {body}; {step}; s_cbranch_scc1 .L{counter};"


@contextmanager
def device_after(code, *, chip="gfx950", grid=1, block=64, megabytes=1, model=None, sample_from=0, **kernel):
    memory = np.zeros(megabytes << 20, np.uint8)
    with Device(chip) as device:
        device.sample_from(sample_from)
        for name, value in (model or {}).items():
            device.set_model(name, value)
        device.launch(assemble_kernel(SETUP + code, chip, **kernel), [memory], grid=grid, block=block)
        yield device


def launch(code, **options):
    with device_after(code, **options) as device:
        return device.report()["launches"][0]


def cycles(code, **options):
    return launch(code, **options)["modelled"]["cycles"]


def stream(depth, left, count=50):
    """Each wave reads its own MiB / 4, `depth` KiB at a time, and waits until `left` are in flight."""
    loads = "global_load_dwordx4 v[8:11], v1, s[4:5]; v_add_u32 v1, 1024, v1;" * depth
    return f"v_lshl_add_u32 v1, s2, 18, v1; {repeat(count, f'{loads} s_waitcnt vmcnt({left})')}"
