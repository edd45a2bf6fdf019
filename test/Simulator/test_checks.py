"""Each check objects to a faulty kernel, and accepts the same kernel once it is mended."""

import numpy as np
import pytest
from check_harness import LOAD, MFMA, TO_LDS, WIDE_MFMA, faulty, mended, only, run
from simdevice import Device, FaultError
from toolchain import compile_for_gpu


def expect(check, code, diagnosis, **launch):
    assert run(mended(code), **launch)[1] == []
    run(faulty(code), without=[check], **launch)
    for shuffle in (0, 1, 2):
        with pytest.raises(FaultError, match=diagnosis):
            run(faulty(code), shuffle=shuffle, strict=False, **launch)


@pytest.mark.parametrize(
    ("code", "diagnosis"),
    [
        (LOAD + "; {{s_waitcnt vmcnt(0)}}; v_mov_b32 v6, v5", r"v5 is read while `global_load.*vmcnt\(0\)"),
        (LOAD + "; {{s_waitcnt vmcnt(0)}}; v_mov_b32 v5, 0", "v5 is overwritten"),
        (
            LOAD + "; {{global_store_dword v1, v1, s[4:5]}}; s_waitcnt vmcnt(1); v_mov_b32 v6, v5",
            "v5 is read",
        ),
        (
            "ds_read_b32 v5, v1; ds_read_b32 v6, v1; {{s_waitcnt lgkmcnt(1)}}; v_mov_b32 v7, v5",
            r"lgkmcnt\(1\)",
        ),
        (
            "s_load_dword s20, s[4:5]; s_load_dword s21, s[4:5]; s_waitcnt lgkmcnt(1);"
            "{{s_waitcnt 0}}; s_mov_b32 s22, s20",
            r"s20 is read .*lgkmcnt\(0\)",
        ),
        (
            TO_LDS + "; s_waitcnt lgkmcnt(0); {{s_waitcnt vmcnt(0)}}; ds_read_b32 v5, v1",
            "LDS address 0x0 is read",
        ),
        (TO_LDS + "; {{s_waitcnt vmcnt(0)}}; ds_write_b32 v1, v1", "LDS address 0x0 is written"),
    ],
)
def test_waits(code, diagnosis):
    expect("waits", code, "missing wait: .*" + diagnosis)


def test_a_full_counter_stalls_the_wave():
    """lgkmcnt counts to 15, so the 16th read is issued only when the first has returned."""
    reads = "ds_read_b32 v5, v1; " + "ds_read_b32 v6, v1; " * 14
    expect("waits", reads + "{{ds_read_b32 v6, v1}}; v_mov_b32 v7, v5", "missing wait: .*v5 is read")


def test_llvm_counting_a_global_load_to_lds_in_lgkmcnt_is_caught():
    """LLVM 22.1 waits for the LDS read with lgkmcnt(1), as if the load to LDS were behind it."""
    source = """
    @lds = addrspace(3) global [2 x [256 x i32]] poison, align 16
    define amdgpu_kernel void @race(ptr addrspace(1) %memory) {
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %slot = getelementptr i32, ptr addrspace(3) @lds, i32 %id
      %row = getelementptr <4 x i32>, ptr addrspace(1) %memory, i32 %id
      %half = getelementptr i8, ptr addrspace(3) @lds, i32 1024
      store i32 %id, ptr addrspace(1) %row
      call void @llvm.amdgcn.sched.barrier(i32 0)
      %value = load i32, ptr addrspace(3) %slot
      call void @llvm.amdgcn.sched.barrier(i32 0)
      call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %row, ptr addrspace(3) %half,
                                             i32 16, i32 0, i32 0)
      call void @llvm.amdgcn.sched.barrier(i32 0)
      store i32 %value, ptr addrspace(1) %row
      ret void
    }"""
    with (
        Device(strict=False) as device,
        pytest.raises(FaultError, match=r"missing wait: .* while `ds_read_b32"),
    ):
        device.launch(compile_for_gpu(source, "ir"), [np.zeros(256, np.uint32)])


@pytest.mark.parametrize(
    ("code", "diagnosis"),
    [
        ("ds_write_b32 v1, v0; s_waitcnt 0; {{s_barrier}}; ds_read_b32 v5, v3", "LDS race: .* no barrier"),
        ("ds_read_b32 v5, v3; s_waitcnt 0; {{s_barrier}}; ds_write_b32 v1, v0", "LDS race"),
        ("ds_write_b32 v1, v0; s_waitcnt 0; {{s_barrier}}; ds_write_b32 v3, v0", "LDS race: .* is written"),
        ("ds_write_b8 v1, v0; ds_write_b8 v3, v0 {{offset:1}}", "LDS race"),
        ("ds_read_b32 v5, v3; s_waitcnt 0; {{s_barrier}}; ds_write_b16 v1, v0 offset:2", "LDS race"),
        ("ds_write_b8 v1, v0 offset:3; s_waitcnt 0; {{s_barrier}}; ds_read_b32 v5, v3", "LDS race"),
        ("ds_add_u32 v2, v0; s_waitcnt 0; {{s_barrier}}; ds_read_b32 v5, v2", "LDS race"),
        (only(0, TO_LDS + "; s_waitcnt 0") + "; {{s_barrier}};" + only(1, "ds_read_b32 v5, v1"), "LDS race"),
        (
            only(0, TO_LDS + "; {{s_waitcnt vmcnt(0)}}") + "; s_barrier;" + only(1, "ds_read_b32 v5, v1"),
            "missing wait: .* of wave 0 .* without the vmcnt wait",
        ),
    ],
)
def test_lds_races(code, diagnosis):
    expect("lds-races", code, diagnosis, block=128)


def test_waves_may_write_the_same_value():
    code = "ds_write_b32 v2, v2; s_waitcnt 0; s_barrier; ds_read_b32 v5, v2; s_waitcnt 0"
    memory, _ = run(code + "; global_store_dword v1, v5, s[4:5]", block=128)
    np.testing.assert_array_equal(memory[:128], np.arange(128) % 64 * 16)


def test_barriers():
    expect(
        "barriers",
        only(1, "s_barrier") + ";" + only(0, "{{s_barrier}}"),
        "wave 1, .*unreached barrier: wave 0",
        block=128,
    )


@pytest.mark.parametrize(
    ("first", "needed", "second"),
    [
        (MFMA, 8, "v_mov_b32 v5, v8"),
        (MFMA, 8, "v_mov_b32 v9, 0"),
        (MFMA, 8, "ds_write_b32 v1, v11"),
        (MFMA, 8, MFMA.replace("v[12:15]", "v[8:11]")),
        (MFMA, 6, MFMA.replace("v[20:23]", "v[10:13]")),
        (MFMA, 3, "v_mov_b32 v20, 0"),
        (WIDE_MFMA, 12, "v_mov_b32 v5, v8"),
        (WIDE_MFMA.replace("v[16:23]", "v[16:19]") + " blgp:4", 8, "v_mov_b32 v5, v8"),
        ("v_mfma_f32_32x32x64_f8f6f4 a[0:15], v[8:15], v[16:23], 0", 20, "v_accvgpr_read_b32 v5, a7"),
        ("v_mov_b32 v12, 0", 2, MFMA),
        ("v_mov_b32 v5, 0", 2, "v_permlane32_swap_b32 v5, v6"),
        ("v_mov_b32 v5, 0", 1, "v_readfirstlane_b32 s20, v5"),
        ("v_exp_f32 v5, v0", 1, "v_add_f32 v6, v5, v5"),
        ("v_cvt_pk_fp8_f32 v5, v0, v0 op_sel:[0,0,1]", 1, "v_mov_b32 v6, v5"),
        ("v_dot2_f32_f16 v5, v0, v0, 0", 3, "v_mov_b32 v6, v5"),
        ("v_readfirstlane_b32 s20, v0", 2, "v_mov_b32 v6, s20"),
        ("v_readfirstlane_b32 s20, v0", 4, "v_readlane_b32 s21, v0, s20"),
        ("v_readfirstlane_b32 s20, v0", 5, "buffer_load_dword v5, off, s[8:11], s20"),
        ("v_cmp_eq_u32 vcc, v0, v0", 4, "v_div_fmas_f32 v5, v0, v0, v0"),
        ("v_cmpx_eq_u32 vcc, v0, v0", 4, MFMA),
        ("v_cmpx_eq_u32 vcc, v0, v0", 5, "v_mov_b32_dpp v6, v0 row_mirror"),
        ("global_store_dwordx4 v2, v[8:11], s[4:5]", 2, "v_mov_b32 v9, 0"),
        ("buffer_store_dwordx4 v[8:11], v2, s[8:11], s3 offen", 1, "v_mov_b32 v9, 0"),
    ],
)
def test_hazards(first, needed, second):
    code = first + "; s_nop 0" * (needed - 1) + "; {{s_nop 0}};" + second
    expect("hazards", code, f"missing wait states: .* needs {needed} after .* but has {needed - 1}")


@pytest.mark.parametrize(
    ("code", "diagnosis"),
    [
        (
            "v_add_u32 v1, 4000, v1; {{v_mov_b32 v1, 4092}}; ds_read_b32 v5, v1",
            "out of range: lane 24 .* 4096 bytes",
        ),
        (
            "v_or_b32 v2, 4, v2; ds_read_b64_tr_b8 v[6:7], v2 {{offset:4}}",
            "misaligned access: .* multiple of 8",
        ),
        ("v_or_b32 v2, 2, v2; ds_write_b32 v2, v0 {{offset:2}}", "misaligned access: .* multiple of 4"),
        ("v_or_b32 v2, 2, v2; global_atomic_add v2, v0, s[4:5] {{offset:2}}", "misaligned access: lane 0"),
        ("v_or_b32 v2, 2, v2; {{v_add_u32 v2, 2, v2}};" + TO_LDS, "misaligned access: lane 0"),
        ("s_add_u32 s4, s4, 1; s_load_dword s20, s[4:5], {{2+}}1", "misaligned access: a scalar load"),
        (
            "s_movk_i32 s20, 8000; {{v_mov_b32 v1, 0}}; buffer_load_dword v5, v1, s[8:11], s20 offen",
            "once soffset",
        ),
        ("s_mov_b32 s11, 0{{x20000}}; buffer_load_dword v5, v1, s[8:11], 0 offen", "data format is 0"),
    ],
)
def test_addresses(code, diagnosis):
    expect("addresses", code, diagnosis)


def last_arriver(steps, hint=""):
    """Each workgroup stores its number; the last to arrive copies all four to offset 4096."""
    return f"""
    s_mov_b64 exec, 1; v_mov_b32 v5, s2; v_lshlrev_b32 v6, 2, v5; v_mov_b32 v7, 1; v_mov_b32 v8, 8188
    global_store_dword v6, v5, s[4:5] {hint}; {steps[0]}
    global_atomic_add v9, v8, v7, s[4:5] sc0; {steps[1]}; s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 3, v9; s_cbranch_vccz 1f; {steps[2]}
    global_load_dwordx4 v[12:15], v0, s[4:5] {hint}; s_waitcnt vmcnt(0); v_mov_b32 v6, 4096
    global_store_dwordx4 v6, v[12:15], s[4:5]; 1:"""


@pytest.mark.parametrize(
    ("code", "diagnosis"),
    [
        (last_arriver(["{{buffer_wbl2 sc1}}; s_waitcnt 0", "", "buffer_inv sc1"]), "did not write it back"),
        (last_arriver(["buffer_wbl2 {{sc1}}; s_waitcnt 0", "", "buffer_inv sc1"]), "did not write it back"),
        (last_arriver(["buffer_wbl2 sc1; {{s_waitcnt 0}}", "", "buffer_inv sc1"]), "did not write it back"),
        (last_arriver(["buffer_wbl2 sc1; s_waitcnt 0", "", "{{buffer_inv sc1}}"]), "has not invalidated"),
        (
            last_arriver(["buffer_wbl2 sc1; s_waitcnt 0", "buffer_inv sc1", "{{buffer_inv sc1}}"]),
            "not invalidated",
        ),
        (last_arriver(["{{s_waitcnt 0}}", "", ""], hint="sc1"), "did not wait for the store"),
        (last_arriver(["s_waitcnt 0", "", ""], hint="{{sc1}}"), "did not write it back"),
    ],
)
def test_coherence(code, diagnosis):
    expect("coherence", code, "incoherent read: offset 0 of buffer 'argument 0' .*" + diagnosis, grid=4)
    assert list(run(mended(code), grid=4, shuffle=3)[0][1024:1028]) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("release", "acquire"),
    [
        ("{{s_waitcnt 0}}; s_barrier", "s_barrier"),
        ("s_waitcnt 0; {{s_barrier}}", "s_barrier"),
        ("s_waitcnt 0; s_barrier", "{{s_barrier}}"),
    ],
)
def test_coherence_between_waves_needs_barriers(release, acquire):
    """Wave 1 stores and loads; wave 0 does the rest. Workgroup 1 runs second."""
    signal = (
        "buffer_wbl2 sc1; s_waitcnt 0; global_atomic_add v9, v8, v7, s[4:5] sc0; s_waitcnt 0; buffer_inv sc1"
    )
    code = f"""v_mov_b32 v7, 1; v_mov_b32 v8, 8188; v_lshl_add_u32 v6, s2, 9, v1
    {only(1, "global_store_dword v6, v0, s[4:5]")}; {release}
    {only(0, signal)}; {acquire}; {only(1, LOAD)}"""
    run(mended(code), grid=2, block=128, threads=1)
    with pytest.raises(FaultError, match=r"workgroup \(1, 0, 0\), wave 1, .*incoherent read"):
        run(faulty(code), grid=2, block=128, threads=1)


@pytest.mark.parametrize(
    ("code", "diagnosis"),
    [
        ("1: s_branch 1b", "endless run: .* 10000 instructions"),
        (
            "v_add_u32 v1, 8000, v1;" + LOAD,
            r"outside every buffer; .* offset 8192 of the nearest, 'argument 0'",
        ),
        ("global_store_dword v1, v1, s[0:1]", "read-only buffer 'the kernel's arguments'"),
        ("global_load_dword v5, v[10:11], off", "0xffffffffffffffff is outside every buffer"),
        ("scratch_load_dword v5, off, off offset:64", "scratch address 0x40"),
        ("v_mov_b32 v64, 0", "allocates only 64 VGPRs"),
        ("v_accvgpr_write_b32 a64, 0", "and 64 AGPRs"),
        ("s_setpc_b64 s[4:5]", "no instruction starts"),
        ("s_branch 3000", "no instruction starts"),
        ("v_cubeid_f32 v5, v0, v0, v0", "unknown instruction: the opcode v_cubeid_f32"),
        (MFMA + " blgp:1", "unknown instruction: the modifier 'blgp'"),
        (".long 0xffffffff", "unknown instruction: these bytes encode no"),
        ("s_mov_b64 exec, 1; ds_read_b64_tr_b16 v[6:7], v2", "partial EXEC"),
        ("s_trap 2", "trap 2"),
    ],
)
def test_faults_that_cannot_be_switched_off(code, diagnosis):
    with pytest.raises(FaultError, match=diagnosis):
        run(code, without=["waits", "hazards", "addresses"], instruction_limit=10000)


def test_a_diagnosis_says_where():
    code = "s_cmp_eq_u32 s2, 2; s_cbranch_scc0 2f;" + only(1, LOAD + "; v_not_b32 v6, v5") + "; 2:"
    place = r"^kernel 'test', workgroup \(2, 0, 0\), wave 1, `v_not_b32_e32 v6, v5` at 0x[0-9a-f]+: "
    with pytest.raises(FaultError, match=place):
        run(code, grid=5, block=128)


def test_state_starts_poisoned_in_every_workgroup():
    code = """ds_read_b32 v8, v1; v_mov_b32 v9, s40; v_accvgpr_read_b32 v10, a3; s_waitcnt 0
    v_lshl_add_u32 v2, s2, 10, v2; global_store_dwordx4 v2, v[8:11], s[4:5]; s_nop 1
    ds_write_b32 v1, v0; s_mov_b32 s40, 0; v_accvgpr_write_b32 a3, 0; v_mov_b32 v11, 0"""
    assert (run(code, grid=3, threads=1)[0][:768] == 0xFFFFFFFF).all()


def test_a_seed_fixes_the_order_of_workgroups():
    code = """s_mov_b64 exec, 1; v_mov_b32 v7, 4; v_mov_b32 v8, 8188; v_mov_b32 v5, s2
    global_atomic_add v9, v8, v7, s[4:5] sc0; s_waitcnt 0; global_store_dword v9, v5, s[4:5]"""
    plain, first, again, second = (
        list(run(code, grid=16, threads=1, shuffle=seed)[0][:16]) for seed in (0, 1, 1, 2)
    )
    assert plain == sorted(first) == sorted(second) == list(range(16))
    assert plain != first == again != second
