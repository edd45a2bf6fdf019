"""Code that meets one of the errata is warned of, and its nearest sound neighbour is not."""

import re
import warnings

import pytest
from simdevice import Device, FaultError
from toolchain import assemble_kernel, compile_for_gpu

ADD = "v_pk_add_f32 v[2:3], v[4:5], v[6:7] "
MUL = "v_pk_mul_f32 v[2:3], v[4:5], v[6:7] "
FMA = "v_pk_fma_f32 v[2:3], v[4:5], v[6:7], v[8:9] "
LARGE = "v_mfma_scale_f32_32x32x64_f8f6f4 v[16:31], {}, v[40:47], {}, v0, v0"
# Of 4, 4, 4 and 8 passes.
BF16 = "v_mfma_f32_16x16x32_bf16 v[8:11], v[12:15], v[16:19], v[8:11];"
SHALLOW = "v_mfma_f32_16x16x16_bf16 v[8:11], v[12:13], v[16:17], v[8:11];"
FP4 = "v_mfma_scale_f32_16x16x128_f8f6f4 v[8:11], v[12:15], v[16:19], v[8:11], v0, v0 cbsz:4 blgp:4;"
FP8 = "v_mfma_scale_f32_16x16x128_f8f6f4 v[8:11], v[12:19], v[20:27], v[8:11], v0, v0;"
UNSCALED = "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[12:19], v[20:23], v[8:11] blgp:4;"
LOW = "v_cvt_scalef32_pk_fp8_f32 v5, v0, v0, v1;"
HIGH = "v_cvt_scalef32_pk_fp8_f32 v5, v0, v0, v1 op_sel:[0,0,0,1];"


def pair(first, second):
    return f"{first}; {second}", f"{first}; s_nop 0; {second}"


CASES = {
    "the low result can be wrong": [
        (ADD + "op_sel:[0,1]", ADD + "op_sel:[1,0]"),
        (MUL + "op_sel:[0,1] op_sel_hi:[1,0]", MUL + "op_sel_hi:[1,0]"),
        (FMA + "op_sel:[0,1,0]", FMA + "op_sel:[1,0,0]"),
        (FMA + "op_sel:[1,0,1]", "v_pk_fma_f16 v2, v4, v6, v8 op_sel:[1,0,1]"),
    ],
    "the result partly overlaps": [
        (LARGE.format("v[40:47]", "v[2:17]"), LARGE.format("v[40:47]", "v[0:15]")),
        (LARGE.format("v[40:47]", "v[30:45]"), LARGE.format("v[40:47]", "v[32:47]")),
        (LARGE.format("v[40:47]", "v[18:33]"), LARGE.format("v[18:25]", "v[16:31]")),
        (LARGE.format("v[40:47]", "v[14:29]"), BF16.replace("v[8:11];", "v[10:13]")),
    ],
    "the accumulator is not forwarded": [
        (BF16 + "s_nop 4;" + FP8, BF16 + "s_nop 5;" + FP8),
        (FP8 + "s_nop 8;" + BF16, FP8 + "s_nop 9;" + BF16),
        (FP4 + FP8, FP4 + FP4),
        (FP8 + FP4, FP8 + UNSCALED),
        (BF16 + SHALLOW, BF16 + BF16),
    ],
    "an MFMA reads and writes all lanes": [
        ("s_mov_b64 exec, 1;" + FP8, "s_mov_b64 exec, 1; s_mov_b64 exec, -1;" + FP8),
    ],
    "a conversion has just written part of v5": [
        pair(LOW, HIGH),
        pair(LOW, "v_mov_b32 v6, v5"),
        pair("v_cvt_pk_bf8_f32 v5, v0, v0", "v_cvt_pk_bf8_f32 v5, v0, v0 op_sel:[0,0,1]"),
        pair(*(f"v_cvt_scalef32_pk_fp4_bf16 v5, v0, v1 op_sel:[0,0,{byte},0]" for byte in (0, 1))),
        (LOW + "s_mov_b32 s20, 0;" + HIGH, LOW + "v_mov_b32 v6, 0;" + HIGH),
    ],
    "the scale must be a VGPR": [
        (LOW.replace("v1", "s2"), LOW.replace("v1", "2.0")),
        ("v_cvt_scalef32_pk_bf16_fp4 v5, v0, s2", "v_cvt_scalef32_pk_bf16_fp4 v5, v0, v1"),
        ("v_cvt_scalef32_f32_fp8 v5, v0, s2", "v_cvt_scalef32_f32_fp8 v5, v0, v1"),
    ],
}


def errata_of(code, **options):
    with Device(strict=True, **options) as device:
        device.launch(assemble_kernel(code), grid=3)
        return device.report()["launches"][0]["errata"]


@pytest.mark.parametrize(
    ("diagnosis", "faulty", "sound"),
    [(diagnosis, *case) for diagnosis, cases in CASES.items() for case in cases],
)
def test_erratum(diagnosis, faulty, sound):
    pattern = rf"`v_.*` at 0x\w+: erratum: {diagnosis}"
    (warning,) = errata_of(faulty)
    assert re.match(pattern, warning)
    with pytest.raises(FaultError, match=f"wave 0, {pattern}"):
        errata_of(faulty, strict_errata=True)
    assert errata_of(faulty, strict_errata=True, without=["errata"]) == []
    assert errata_of(sound, strict_errata=True) == []


def test_a_workgroup_inherits_nothing_from_the_one_before():
    assert errata_of(HIGH + BF16 + "s_nop 15; v_mov_b32 v6, 0;" + FP8 + LOW, threads=1) == []


WITH_MANIFEST = """
#define EXPORT __attribute__((visibility("protected")))
EXPORT const char mla_manifest[] = "mla-object 1\\ntarget gfx950\\nentry test\\ntensor y out i32 4 1\\n"
                                   "launch test grid 1 1 1 block 64 shared 0 args ptr:y\\n";
EXPORT __attribute__((amdgpu_kernel)) void test(int *y) {
  __asm__ volatile("v_pk_add_f32 v[2:3], v[2:3], v[2:3] op_sel:[0,1]" ::: "v2", "v3");
  *y = 7;
}
"""


def test_python_warns_once(monkeypatch):
    torch = pytest.importorskip("torch")
    native = pytest.importorskip("mlac._native")
    monkeypatch.delenv("MLA_SIM_STRICT_ERRATA")
    device = native.Device(native.DeviceKind.SIM, 0, torch.Tensor)
    kernel, y = native.Kernel(device, compile_for_gpu(WITH_MANIFEST, "c")), torch.zeros(1, dtype=torch.int32)
    with pytest.warns(RuntimeWarning, match="kernel 'test', `v_pk_add_f32 .* erratum: the low result"):
        kernel.launch({"y": y})
    assert y.item() == 7
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        kernel.launch({"y": y})
