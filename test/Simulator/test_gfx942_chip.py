"""Where gfx942 differs from gfx950, by the CDNA3 manual."""

import ml_dtypes
import numpy as np
import pytest
from check_harness import faulty, mended, run
from simdevice import Device, FaultError, RefusalError, poisoned
from small_kernels import cycles, launch, repeat
from toolchain import assemble, assemble_kernel, kernel_source

CHIP = "gfx942"
SMALL = "v_mfma_f32_16x16x16_bf16 v[8:11], v[12:13], v[16:17], v[20:23]"
LARGE = "v_mfma_f32_32x32x16_fp8_fp8 v[16:31], v[12:13], v[14:15], v[32:47]"

GFX950_ONLY = [
    "v_mfma_f32_16x16x32_bf16 v[8:11], v[12:15], v[16:19], v[20:23]",
    "v_mfma_f32_32x32x16_f16 v[16:31], v[8:11], v[12:15], v[16:31]",
    "v_mfma_i32_16x16x64_i8 v[8:11], v[12:15], v[16:19], v[20:23]",
    "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[12:19], v[20:27], v[8:11]",
    "v_mfma_scale_f32_16x16x128_f8f6f4 v[8:11], v[12:19], v[20:27], v[8:11], v0, v0",
    "v_smfmac_f32_16x16x64_f16 v[8:11], v[12:15], v[16:23], v0",
    "v_cvt_pk_bf16_f32 v5, v0, v0",
    "v_cvt_pk_f16_f32 v5, v0, v0",
    "v_cvt_f32_bf16 v5, v0",
    "v_cvt_scalef32_pk_fp8_f32 v5, v0, v0, v1",
    "v_cvt_scalef32_pk_bf16_fp4 v5, v0, v1",
    "v_permlane16_swap_b32 v5, v6",
    "v_permlane32_swap_b32 v5, v6",
    "v_bitop3_b32 v5, v0, v0, v0 bitop3:0x96",
    "v_maximum3_f32 v5, v0, v0, v0",
    "v_dot2_f32_bf16 v5, v0, v0, v0",
    "v_dot2c_f32_bf16 v5, v0, v0",
    "ds_read_b64_tr_b16 v[6:7], v0",
    "ds_read_b64_tr_b8 v[6:7], v0",
    "global_load_lds_dwordx4 v0, s[4:5]",
    "global_load_lds_dwordx3 v0, s[4:5]",
    "buffer_load_dwordx4 v0, s[8:11], 0 offen lds",
    "buffer_load_dwordx3 v0, s[8:11], 0 offen lds",
]


def test_an_instruction_that_the_chip_lacks_is_an_error():
    """The code is assembled for gfx950, and its ELF header then made to say gfx942."""
    padding = "; s_nop 0" * 4  # lets the decoder find its way back to the next kernel's start
    sources = (kernel_source(code + padding, f"case{i}") for i, code in enumerate(GFX950_ONLY))
    image = bytearray(assemble("".join(sources)))
    image[48] = assemble_kernel("", CHIP)[48]
    with Device(CHIP) as device:
        for i, code in enumerate(GFX950_ONLY):
            with pytest.raises(FaultError, match=r"unknown instruction: .*gfx942") as fault:
                device.launch(bytes(image), kernel=f"case{i}")
            assert code.split()[0] in str(fault.value)


def test_choosing_the_chip():
    with Device(CHIP) as device:
        assert (device.target, device.compute_units) == (CHIP, 304)
        with pytest.raises(RefusalError, match=r"\(gfx950\), expected .* \(gfx942\)"):
            device.load(assemble_kernel(""))
        with pytest.raises(RefusalError, match="no chip 'gfx90a'; expected gfx950 or gfx942"):
            device.set_target("gfx90a")
        device.load(assemble_kernel("", CHIP))
        with pytest.raises(RefusalError, match="once code for gfx942 is loaded"):
            device.set_target("gfx950")


@pytest.mark.parametrize(
    ("name", "dtype"), [("fp8", ml_dtypes.float8_e4m3fnuz), ("bf8", ml_dtypes.float8_e5m2fnuz)]
)
def test_rounding_at_every_code_and_tie(name, dtype):
    exact = np.arange(128, dtype=np.uint8).view(dtype).astype(np.float32)
    ties = exact + np.diff(exact, append=2 * exact[-1] - exact[-2]) / 2
    values = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.concatenate([values, -values])
    found = poisoned(len(values), np.uint32)
    code = f"""s_load_dwordx4 s[4:7], s[0:1], 0; v_lshlrev_b32 v1, 2, v0; s_waitcnt 0
    global_load_dword v2, v1, s[4:5]; s_waitcnt 0; v_cvt_pk_{name}_f32 v2, v2, v2; s_nop 0
    global_store_dword v1, v2, s[6:7]"""
    with Device(CHIP) as device:
        device.launch(assemble_kernel(code, CHIP), [values, found], block=len(values))
    np.testing.assert_array_equal(found & 0xFF, values.astype(dtype).view(np.uint8))


def test_a_load_to_lds_takes_16_bits_of_m0():
    code = """s_mov_b32 m0, 0x10100; s_nop 0; buffer_load_dword v1, s[8:11], 0 offen offset:512 lds
    s_waitcnt 0; ds_read_b32 v5, v1 offset:768; s_waitcnt 0; global_store_dword v1, v5, s[4:5]"""
    np.testing.assert_array_equal(run(code, chip=CHIP)[0][:64], range(128, 192))


@pytest.mark.parametrize(("lds", "workgroups"), [(65536, 1), (32768, 2), (21504, 3), (21505, 2)])
def test_lds_comes_in_units_of_512_bytes(lds, workgroups):
    assert launch("", chip=CHIP, lds=lds)["resources"]["workgroups_per_cu"] == workgroups


def test_lds_ends_at_64_kib():
    with Device(CHIP) as device, pytest.raises(RefusalError, match=r"65537 bytes of LDS; .* has 65536"):
        device.launch(assemble_kernel("", CHIP, lds=65536), lds=1)


@pytest.mark.parametrize(
    ("first", "needed", "second"),
    [
        (SMALL, 7, "v_mov_b32 v5, v11"),
        (SMALL, 7, "v_mov_b32 v9, 0"),
        (SMALL, 7, "ds_write_b32 v1, v11"),
        (SMALL, 7, SMALL.replace("v[12:13]", "v[8:9]")),
        (SMALL, 5, SMALL.replace("v[20:23]", "v[10:13]")),
        (SMALL, 3, "v_mov_b32 v20, 0"),
        (LARGE, 11, "v_mov_b32 v5, v16"),
        (LARGE, 9, SMALL.replace("v[16:17]", "v[14:15]")),
        (LARGE, 7, "v_mov_b32 v32, 0"),
        ("v_mfma_f32_16x16x4_f32 v[8:11], v0, v0, 0", 10, "v_mov_b32 v5, v8"),
        ("v_mfma_f32_16x16x8_xf32 v[8:11], v[0:1], v[0:1], 0", 7, "v_mov_b32 v5, v8"),
    ],
)
def test_hazards(first, needed, second):
    """Table 37."""
    code = first + "; s_nop 0" * (needed - 1) + "; {{s_nop 0}};" + second
    assert run(mended(code), chip=CHIP)[1] == []
    with pytest.raises(FaultError, match=f"missing wait states: .* needs {needed} after"):
        run(faulty(code), chip=CHIP)


CLIPPED = "s_movk_i32 s20, 8000; buffer_{}_dword v5, v1, s[8:11], s20 offen"


@pytest.mark.parametrize(
    ("near_miss", "fault", "diagnosis"),
    [
        (LARGE + "; s_nop 3; v_mov_b32 v5, v17", LARGE + "; s_nop 2; v_mov_b32 v5, v17", "v17 needs 1[12]"),
        (LARGE + "; s_nop 9; v_mov_b32 v5, v29", LARGE + "; s_nop 9; v_mov_b32 v5, v30", "needs 1[12]"),
        (CLIPPED.format("load"), CLIPPED.format("store"), "once soffset"),
    ],
)
def test_near_misses_that_are_errors_on_gfx950(near_miss, fault, diagnosis):
    assert run(near_miss, chip=CHIP, strict=False)[1]
    for code, chip, strict in (near_miss, CHIP, True), (fault, CHIP, False), (near_miss, "gfx950", False):
        with pytest.raises(FaultError, match=diagnosis):
            run(code, chip=chip, strict=strict)


def test_errata():
    def errata(code):
        return launch(code, chip=CHIP)["errata"]

    assert errata("v_pk_add_f32 v[2:3], v[4:5], v[6:7] op_sel:[0,1]") == []
    assert errata("v_cvt_pk_fp8_f32 v5, v0, v0; v_cvt_pk_fp8_f32 v5, v0, v0 op_sel:[0,0,1]") != []
    for sources in ("s2, v0", "v0, 0"):
        assert "sources from VGPRs" in errata(f"v_cvt_pk_fp8_f32 v5, {sources}")[0]
    assert errata("v_cvt_pk_fp8_f32 v5, v0, -v1") == []
    other = "v_mfma_f32_16x16x32_fp8_fp8 v[8:11], v[12:13], v[16:17], v[8:11]"
    assert "needs 5 wait states" in errata(f"{SMALL}; s_nop 3; {other}")[0]
    assert errata(f"{SMALL}; s_nop 4; {other}") == []


@pytest.mark.parametrize(
    ("access", "size", "groups", "conflicts"),
    [
        ("ds_read_b32 v8, v5", 4, 2, [0, 128, 384, 896, 1920, 3968, 3968]),
        ("ds_read_b64 v[8:9], v5", 8, 4, [0, 256, 768, 1792, 3840, 3840]),
        ("ds_read_b128 v[8:11], v5", 16, 8, [0, 512, 1536, 3584, 3584]),
    ],
)
def test_bank_conflicts_are_those_counted_on_an_mi300x(access, size, groups, conflicts):
    """For 64 reads at strides that double, from docs/empirical-lds/cdna3info.md in nod-ai/amd-shark-ai."""
    for power, published in enumerate(conflicts):
        report = launch(f"v_mul_u32_u24 v5, {size << power}, v0; {access}", chip=CHIP, lds=16384)
        assert 64 * report["lds_conflict_cycles"] == published
        assert report["lds_cycles"] == groups + report["lds_conflict_cycles"]


@pytest.mark.parametrize(("other", "conflicts"), [(3, 1), (4, 0), (16, 0), (20, 1), (24, 0), (52, 0)])
def test_lanes_that_a_16_byte_read_serves_together(other, conflicts):
    lanes = 1 | 1 << other
    mask = f"s_mov_b32 exec_lo, {lanes % 2**32}; s_mov_b32 exec_hi, {lanes >> 32}"
    report = launch(f"v_lshlrev_b32 v5, 7, v0; {mask}; ds_read_b128 v[8:11], v5", chip=CHIP, lds=8192)
    assert report["lds_conflict_cycles"] == conflicts


def test_modelled_rates():
    def per_iteration(body):
        short, long = (
            cycles(repeat(n, body), chip=CHIP, model={"matrix_clock_drop": 1e-6}) for n in (10, 20)
        )
        return round(long - short) / 10

    assert per_iteration(f"{SMALL};" * 2) == 2 * 16
    assert per_iteration(f"{LARGE};" + "v_mov_b32 v5, 0;" * 4) == 32
    assert per_iteration("v_exp_f32 v5, v0; v_exp_f32 v6, v0") == 2 * 16


def test_modelled_workgroups_queue_for_304_compute_units():
    code = repeat(100, "v_mov_b32 v5, 0")
    alone, full, over = (launch(code, chip=CHIP, grid=n, lds=65536)["modelled"] for n in (1, 304, 305))
    assert [each["cycles"] / alone["cycles"] for each in (full, over)] == pytest.approx([1, 2], rel=0.01)
    assert alone["microseconds"] == pytest.approx(2.2 + alone["cycles"] / 2100)
