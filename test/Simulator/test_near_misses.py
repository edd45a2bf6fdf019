"""What shipped kernels leave to timing is a warning, unless strict. The fault next to it is an error."""

import numpy as np
import pytest
from check_harness import LOAD, MFMA, TO_LDS, faulty, mended, only, run
from simdevice import FaultError

SLOW_MFMA = "v_mfma_f32_32x32x64_f8f6f4 a[0:15], v[24:31], v[32:39], 0;"
READ_A = "ds_read_b128 v[12:15], v2;"
CLIPPED = "s_movk_i32 s20, 8000; buffer_load_dword {}v1, s[8:11], s20 offen {}"


def pause(instructions):
    return "s_nop 0;" * instructions


def lacking(code, diagnosis):
    """The fault is the near miss without its {{...}}."""
    return mended(code), faulty(code), diagnosis


@pytest.mark.parametrize(
    ("near_miss", "fault", "diagnosis"),
    [
        lacking("ds_read_b32 v5, v1;" + pause(14) + "{{s_nop 0}}; v_mov_b32 v6, v5", "v5 is read"),
        lacking(READ_A + "{{" + SLOW_MFMA + "}}" + MFMA, "v12 is read"),
        lacking(
            "ds_read_b64 v[12:13], v2; ds_read_b64 v[14:15], v2; {{s_waitcnt lgkmcnt(1)}};" + MFMA, "is read"
        ),
        lacking(READ_A + "{{s_waitcnt 0}};" + READ_A + MFMA, "v12 is read"),
        (
            READ_A + "s_waitcnt 0;" + READ_A + MFMA,
            READ_A + "s_waitcnt 0;" + MFMA + ";" + READ_A + MFMA,
            "v12 is read",
        ),
        lacking(LOAD + ";" + pause(198) + "{{s_nop 0}}; v_mov_b32 v6, v5", "v5 is read"),
        (
            LOAD + ";" + pause(200) + "v_mov_b32 v5, 0",
            "global_load_dwordx2 v[4:5], v1, s[4:5];" + pause(200) + "v_mov_b32 v5, 0",
            "v5 is overwritten",
        ),
        lacking("ds_write_b32 v1, v0; {{s_barrier}}; ds_read_b32 v5, v3", "LDS address"),
        lacking("ds_read_b32 v5, v3; {{" + pause(20) + "}} ds_write_b32 v1, v0", "LDS race"),
        lacking("ds_read_b32 v5, v3; {{" + pause(1100) + "}} ds_write_b32 v1, v0", "LDS race"),
        lacking(only(0, "{{" + pause(3) + "}}" + TO_LDS) + ";" + only(1, "ds_read_b32 v5, v2"), "LDS race"),
        (only(0, "ds_read_b32 v5, v1;" + TO_LDS), only(0, TO_LDS + "; ds_read_b32 v5, v1"), "LDS address"),
        lacking(
            only(0, TO_LDS) + ";" + pause(60) + "s_barrier; {{" + pause(70) + "}} ds_write_b32 v1, v1",
            "LDS address .* is written",
        ),
        lacking("v_mov_b32 v6, 0; {{s_nop 0}}; v_permlane16_swap_b32 v5, v6", "v6 needs 2"),
        lacking("v_mov_b32 v5, 0; {{s_nop 0}}; v_mov_b32_dpp v6, v5 row_shr:8", "v5 needs 2"),
        lacking(MFMA + ";" + SLOW_MFMA + "s_barrier; s_nop 0; {{s_nop 0}}; v_mov_b32 v5, v8", "v8 needs 8"),
        lacking(MFMA + ";" + SLOW_MFMA + "{{s_barrier}}; s_nop 4; v_mov_b32 v5, v8", "v8 needs 8"),
        lacking(MFMA + "; {{" + SLOW_MFMA + "}} s_barrier; s_nop 4; v_mov_b32 v5, v8", "v8 needs 8"),
        lacking(MFMA + "; s_branch 2f; s_nop 0; 2: {{s_barrier}}; s_nop 4; v_mov_b32 v5, v8", "v8 needs 8"),
        (only(0, "s_mov_b32 m0, 0;" + TO_LDS), "v_readfirstlane_b32 s10, v2;" + TO_LDS, "(m0|s10) needs"),
        (only(0, CLIPPED.format("", "lds")), CLIPPED.format("v5, ", ""), "once soffset"),
        ("v_mov_b32 v127, 0", "v_mov_b32 v128, 0", "allocates only 64 VGPRs"),
    ],
    ids=lambda text: text[:40],
)
@pytest.mark.parametrize("shuffle", [0, 1])
def test_a_near_miss_and_the_fault_next_to_it(near_miss, fault, diagnosis, shuffle):
    assert run(near_miss, block=128, strict=False, shuffle=shuffle)[1]
    for code, strict in ((near_miss, True), (fault, False)):
        with pytest.raises(FaultError, match=diagnosis):
            run(code, block=128, strict=strict, shuffle=shuffle)


def test_vgprs_and_agprs_are_one_file():
    code = """v_mov_b32 v66, v0; v_accvgpr_write_b32 a3, v1; v_accvgpr_read_b32 v8, a2; v_mov_b32 v9, v67
    global_store_dwordx2 v2, v[8:9], s[4:5]"""
    memory, warnings = run(code, strict=False)
    np.testing.assert_array_equal(memory[:256].reshape(64, 4)[:, :2], np.outer(range(64), [1, 4]))
    assert len(warnings) == 2 and "v64 is the same as a0" in warnings[0]


def test_a_check_sees_through_the_two_names_of_a_register():
    with pytest.raises(FaultError, match="a1 is read while `global_load_dword v65"):
        run("global_load_dword v65, v1, s[4:5]; v_accvgpr_read_b32 v5, a1", strict=False)


@pytest.mark.parametrize(("delay", "when", "factor"), [(7, "after", 2), (16, "before", 3)])
@pytest.mark.parametrize("without", [[], ["waits"]])
def test_a_read_lands_late(delay, when, factor, without):
    """One read gives 2 and the next 3. The first MFMA races with the next; the second waits for it."""
    code = f"""v_mov_b32 v5, 2.0; v_mov_b32 v6, 0x40400000; v_mov_b32 v7, 1.0
    ds_write2st64_b32 v1, v5, v6 offset1:1; ds_read_b32 v20, v1; s_waitcnt 0
    ds_read_b32 v20, v1 offset:256; {pause(delay)} v_mfma_f32_16x16x4_f32 v[8:11], v20, v7, 0
    s_waitcnt 0; v_mfma_f32_16x16x4_f32 v[12:15], v20, v7, 0; s_nop 15
    global_store_dword v1, v8, s[4:5]; global_store_dword v1, v12, s[4:5] offset:256"""
    memory, warnings = run(code, strict=False, without=without)
    np.testing.assert_array_equal(memory[:128].view(np.float32), np.repeat([4 * factor, 4 * 3], 64))
    reported = f"the result depends on when the load lands, taken here to be {when} this instruction"
    assert [warning.endswith(reported) for warning in warnings] == ([] if without else [True])


def test_an_overdue_load_lands_before_the_write_that_follows_it():
    load = only(0, TO_LDS) + "; s_barrier;" + pause(130)
    check = "s_waitcnt 0; s_barrier; ds_read_b32 v5, v1; s_waitcnt 0; global_store_dword v1, v5, s[4:5]"
    code = load + only(1, "ds_write_b32 v3, v0") + ";" + pause(40) + check
    np.testing.assert_array_equal(run(code, block=128, strict=False)[0][:64], range(64, 128))
