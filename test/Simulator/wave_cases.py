"""Instructions that act on a whole wave, each with what the CDNA4 manual says it gives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle

import ml_dtypes
import numpy as np
from toolchain import assemble, kernel_source

LANE = np.arange(64)
REGISTERS, MEMORY_BYTES = 32, 4096

# v16..v47 are loaded from, and finally stored to, the first argument. The second is the memory that
# s[6:7], the descriptor s[8:11] and v[2:3] point to, and LDS starts as a copy of it. v1 is 16 times
# the lane, and v[2:3] has v1 added.
_PROLOGUE = """
s_load_dwordx4 s[4:7], s[0:1], 0; v_lshlrev_b32 v1, 4, v0; v_lshlrev_b32 v4, 2, v0; s_waitcnt lgkmcnt(0)
s_mov_b64 s[8:9], s[6:7]; s_movk_i32 s10, 4096; s_mov_b32 s11, 0x20000
v_mov_b32 v2, v1; v_mov_b32 v3, 0; v_lshl_add_u64 v[2:3], v[2:3], 0, s[6:7]
"""
_PROLOGUE += "".join(
    f"global_load_dwordx4 v[8:11], v1, s[6:7] offset:{at}; s_waitcnt 0;ds_write_b128 v1, v[8:11] offset:{at};"
    for at in range(0, MEMORY_BYTES, 1024)
)
_PROLOGUE += "v_add_u32 v4, 4096, v4;"
_PROLOGUE += "".join(
    f"global_load_dword v{16 + i}, v4, s[4:5] offset:{256 * i - 4096};" for i in range(REGISTERS)
)
_EPILOGUE = "s_mov_b64 exec, -1;"
_EPILOGUE += "".join(
    f"global_store_dword v4, v{16 + i}, s[4:5] offset:{256 * i - 4096};" for i in range(REGISTERS)
)


@dataclass(frozen=True)
class WaveCase:
    """`effect` does to arrays what `code` does to the chip: v[i] is register 16 + i, m the memory."""

    code: str
    effect: Callable
    prepare: Callable = lambda rng, v: None

    def body(self):
        return "; s_waitcnt 0; s_nop 15; s_nop 7;".join([_PROLOGUE, *self.code.split(";"), _EPILOGUE])


def assemble_cases(cases, chip="gfx950"):
    return assemble(
        "".join(kernel_source(case.body(), f"wave{i}") for i, case in enumerate(cases)), chip=chip
    )


def check_case(device, image, index, case):
    rng = np.random.default_rng(index)
    registers = rng.integers(2**32, size=(REGISTERS, 64), dtype=np.uint32)
    memory = rng.integers(256, size=MEMORY_BYTES, dtype=np.uint8)
    case.prepare(rng, registers)
    expected_registers, expected_memory = registers.copy(), memory.copy()
    case.effect(expected_registers, expected_memory)
    device.launch(image, [registers, memory], kernel=f"wave{index}")
    np.testing.assert_array_equal(registers, expected_registers)
    np.testing.assert_array_equal(memory, expected_memory)


def gives(code, formula):
    """The code writes v16, and the registers after it if the formula has more rows."""

    def effect(v, m):
        rows = np.atleast_2d(formula(v, m))
        v[: len(rows)] = rows

    return WaveCase(code, effect)


def gather(memory, addresses, size, dtype=np.uint32):
    """[element, lane]"""
    return memory[np.add.outer(addresses, np.arange(size))].view(dtype).T


def scatter(memory, addresses, size, registers):
    memory[np.add.outer(addresses, np.arange(size))] = registers.T.copy().view(np.uint8)[:, :size]


def tuple_of(first, dwords):
    return f"v[{first}:{first + dwords - 1}]" if dwords > 1 else f"v{first}"


def dpp():
    column, row = LANE % 16, LANE // 16 * 16
    sources = {
        "quad_perm:[3,0,0,2]": LANE // 4 * 4 + np.tile([3, 0, 0, 2], 16),
        "row_shl:3": np.where(column < 13, LANE + 3, -1),
        "row_shr:5": np.where(column >= 5, LANE - 5, -1),
        "row_ror:6": row + (column - 6) % 16,
        "row_mirror": row + 15 - column,
        "row_half_mirror": LANE // 8 * 8 + 7 - LANE % 8,
        "row_bcast:15": row - 1,
        "row_bcast:31": np.where(LANE > 31, 31, -1),
        "row_newbcast:9": row + 9,
        "wave_shl:1": np.where(LANE < 63, LANE + 1, -1),
        "wave_shr:1": LANE - 1,
        "wave_rol:1": (LANE + 1) % 64,
        "wave_ror:1": (LANE - 1) % 64,
    }
    for control, source in sources.items():
        code = f"v_sub_u32_dpp v16, v17, v18 {control}"
        yield gives(code, lambda v, _, s=source: np.where(s >= 0, v[1][s] - v[2], v[0]))
    code = "v_mov_b32_dpp v16, v17 row_shr:1 row_mask:0xa bank_mask:0x3 bound_ctrl:1"
    enabled = (LANE // 16 % 2 == 1) & (column < 8)
    yield gives(code, lambda v, _: np.where(enabled, np.where(column > 0, v[1][LANE - 1], 0), v[0]))


def cross_lane():
    def swapped(run):
        odd = LANE // run % 2 == 1
        return lambda v, _: [np.where(odd, v[1][LANE ^ run], v[0]), np.where(odd, v[1], v[0][LANE ^ run])]

    def pushed(v, _):
        return v[1][np.argsort(LANE * 5 % 64)]

    yield gives("v_permlane16_swap_b32 v16, v17", swapped(16))
    yield gives("v_permlane32_swap_b32 v16, v17", swapped(32))
    yield gives(
        "v_readlane_b32 s20, v17, 37; v_writelane_b32 v16, s20, 5",
        lambda v, _: np.where(LANE == 5, v[1][37], v[0]),
    )
    code = "s_lshl_b64 exec, -1, 40; v_readfirstlane_b32 s20, v17; v_mov_b32 v16, s20"
    yield gives(code, lambda v, _: np.where(LANE >= 40, v[1][40], v[0]))
    code = "s_mov_b32 s20, 0x55555555; v_mbcnt_lo_u32_b32 v16, s20, v17; v_mbcnt_hi_u32_b32 v16, s20, v16"
    yield gives(code, lambda v, _: v[1] + (LANE + 1) // 2)
    yield gives("ds_bpermute_b32 v16, v18, v17 offset:8", lambda v, _: v[1][(v[2] + 8) // 4 % 64])
    yield gives("v_mul_u32_u24 v5, 20, v0; ds_permute_b32 v16, v5, v17", pushed)
    yield gives("ds_swizzle_b32 v16, v17 offset:swizzle(SWAP,8)", lambda v, _: v[1][LANE ^ 8])
    yield gives("ds_swizzle_b32 v16, v17 offset:swizzle(BROADCAST,8,3)", lambda v, _: v[1][LANE // 8 * 8 + 3])
    yield gives("ds_swizzle_b32 v16, v17 offset:swizzle(QUAD_PERM,3,2,1,0)", lambda v, _: v[1][LANE ^ 3])
    yield gives("s_set_gpr_idx_on 5, gpr_idx(SRC0); v_mov_b32 v16, v17; s_set_gpr_idx_off", lambda v, _: v[6])


def control():
    conditions = {"scc": "s_cmp_eq_u32 1, {}", "vcc": "s_mov_b64 vcc, {}", "exec": "s_mov_b64 exec, {}"}
    for name, setter in conditions.items():
        for value in (0, 1):
            for taken_if, suffix in enumerate(("0", "1") if name == "scc" else ("z", "nz")):
                code = (
                    f"s_mov_b32 s20, 1; {setter.format(value)}; s_cbranch_{name}{suffix} 1f; s_mov_b32 s20, 0"
                )
                code += "; 1: s_mov_b64 exec, -1; v_mov_b32 v16, s20"
                yield gives(code, lambda v, _, taken=value == taken_if: np.full(64, taken))
    yield gives(
        "s_setprio 1; s_sleep 1; s_barrier; s_branch 1f; v_mov_b32 v17, 0; 1: v_mov_b32 v16, v17",
        lambda v, _: v[1],
    )
    for bit, skips in ((2, True), (3, False)):
        code = f"s_setvskip 4, {bit}; v_mov_b32 v16, v17; s_setvskip 0, 0; v_add_u32 v16, 1, v16"
        yield gives(code, lambda v, _, skips=skips: v[0 if skips else 1] + 1)
    code = "s_setvskip 1, 0; ds_read_b32 v16, v1; global_store_dword v1, v1, s[6:7]; s_setvskip 0, 0"
    yield gives(code, lambda v, _: v[0])
    code = "s_getpc_b64 s[20:21]; s_load_dword s22, s[20:21], -4; v_mov_b32 v16, s22"
    yield gives(code, lambda *_: np.full(64, 0xBE941C00))  # The encoding of that s_getpc_b64.
    for dwords in (1, 2, 4, 8, 16):
        suffix, result = (f"x{dwords}", f"s[32:{31 + dwords}]") if dwords > 1 else ("", "s32")
        for code in (
            f"s_load_dword{suffix} {result}, s[6:7]",
            f"s_buffer_load_dword{suffix} {result}, s[8:11]",
        ):
            code = f"s_mov_b32 s20, 8; {code}, s20 offset:0x20; v_mov_b32 v16, s{31 + dwords}"
            yield gives(code, lambda _, m, n=dwords: np.full(64, m.view(np.uint32)[9 + n]))


def scalar_writes():
    def changes(code, update, old_word=None):
        """The data is 5, 6, 7 and 8. `update` gives the new words of memory from the eighth on."""

        def effect(v, m):
            words = m.view(np.uint32)[8:]
            v[0] = 5 if old_word is None else words[old_word]
            new = update(words)
            words[: len(new)] = new

        data = "".join(f"s_mov_b32 s{20 + i}, {5 + i};" for i in range(4))
        return WaveCase(f"{data} {code}; s_dcache_wb; v_mov_b32 v16, s20", effect)

    for prefix, base in (("s", "s[6:7]"), ("s_buffer", "s[8:11]")):
        yield changes(f"{prefix}_store_dword s20, {base}, 0x20", lambda _: [5])
        yield changes(f"{prefix}_store_dwordx4 s[20:23], {base}, 0x20 glc", lambda _: [5, 6, 7, 8])
        yield changes(f"{prefix}_atomic_add s20, {base}, 0x20", lambda words: words[:1] + 5)
        yield changes(f"{prefix}_atomic_xor_x2 s[20:21], {base}, 0x20 glc", lambda w: w[:2] ^ [5, 6], 0)
        swap = f"s_load_dword s21, s[6:7], 0x20; {prefix}_atomic_cmpswap s[20:21], {base}, 0x20 glc"
        yield changes(swap, lambda _: [5], 0)
    yield changes("s_buffer_store_dword s20, s[8:11], 0x1000", lambda _: [])


AT = 16 * LANE + 32
ADDRESSING = {"buffer": "v1, s[8:11], 0 offen", "global": "v1, s[6:7]", "flat": "v[2:3]"}
NARROW_LOADS = {"ubyte": np.uint8, "sbyte": np.int8, "ushort": np.uint16, "sshort": np.int16}


def loads(space):
    def load(size, result, formula, hints=""):
        return gives(f"{space}_load_{size} {result}, {ADDRESSING[space]} offset:32 {hints}", formula)

    for n in range(1, 5):
        yield load(
            f"dwordx{n}" if n > 1 else "dword", tuple_of(16, n), lambda _, m, n=n: gather(m, AT, 4 * n)
        )
    yield load("dword", "v16", lambda _, m: gather(m, AT, 4), "sc0 nt sc1")
    for size, dtype in NARROW_LOADS.items():
        yield load(size, "v16", lambda _, m, t=dtype: gather(m, AT, t().itemsize, t))
    # ECC makes these zero the other half.
    yield load("short_d16", "v16", lambda _, m: gather(m, AT, 2, np.uint16))
    yield load("short_d16_hi", "v16", lambda _, m: gather(m, AT - 2, 4) & 0xFFFF0000)
    yield load("ubyte_d16", "v16", lambda _, m: gather(m, AT, 1, np.uint8))
    yield load("ubyte_d16_hi", "v16", lambda _, m: gather(m, AT - 2, 4) & 0xFF0000)


def stores(space):
    sizes = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
    for name, size in (sizes | {"byte_d16_hi": 1, "short_d16_hi": 2}).items():
        data, shift = tuple_of(16, max(size // 4, 1)), 16 * name.endswith("hi")
        operands = {
            "buffer": f"{data}, v1, s[8:11], 0 offen",
            "global": f"v1, {data}, s[6:7]",
            "flat": f"v[2:3], {data}",
        }
        code = f"{space}_store_{name} {operands[space]} offset:32"
        yield WaveCase(code, lambda v, m, n=size, shift=shift: scatter(m, AT, n, v >> shift))


def atomics():
    def signed(choose):
        return lambda old, x: choose(old.view(np.int32), x.view(np.int32)).view(np.uint32)

    operations = {
        ("add", "add_rtn_u32"): np.add,
        ("sub", "sub_rtn_u32"): np.subtract,
        ("umax", "max_rtn_u32"): np.maximum,
        ("umin", "min_rtn_u32"): np.minimum,
        ("smax", "max_rtn_i32"): signed(np.maximum),
        ("smin", "min_rtn_i32"): signed(np.minimum),
        ("and", "and_rtn_b32"): np.bitwise_and,
        ("or", "or_rtn_b32"): np.bitwise_or,
        ("xor", "xor_rtn_b32"): np.bitwise_xor,
        ("swap", "wrxchg_rtn_b32"): lambda _, x: x,
        ("inc", "inc_rtn_u32"): lambda old, x: np.where(old >= x, 0, old + 1),
        ("dec", "dec_rtn_u32"): lambda old, x: np.where((old == 0) | (old > x), x, old - 1),
    }
    for (name, lds_name), update in operations.items():

        def effect(v, m, update=update):
            old = gather(m, AT, 4)
            scatter(m, AT, 4, update(old, v[:1]))
            v[0] = old

        yield WaveCase(f"global_atomic_{name} v16, v1, v16, s[6:7] offset:32 sc0", effect)
        yield WaveCase(f"buffer_atomic_{name} v16, v1, s[8:11], 0 offen offset:32 sc0", effect)
        code = f"ds_{lds_name} v16, v1, v16 offset:32; ds_read_b32 v5, v1 offset:32"
        yield WaveCase(f"{code}; global_store_dword v1, v5, s[6:7] offset:32", effect)


def data_share():
    for size in (4, 8, 12, 16):
        yield gives(
            f"ds_read_b{8 * size} {tuple_of(16, size // 4)}, v1 offset:32",
            lambda _, m, n=size: gather(m, AT, n),
        )
    for name, dtype in zip(("u8", "i8", "u16", "i16"), NARROW_LOADS.values(), strict=True):
        yield gives(f"ds_read_{name} v16, v1 offset:32", lambda _, m, t=dtype: gather(m, AT, t().itemsize, t))
    yield gives("ds_read_u16_d16 v16, v1 offset:32", lambda _, m: gather(m, AT, 2, np.uint16))
    yield gives("ds_read_u16_d16_hi v16, v1 offset:32", lambda _, m: gather(m, AT - 2, 4) & 0xFFFF0000)
    yield gives("ds_read_u8_d16 v16, v1 offset:32", lambda _, m: gather(m, AT, 1, np.uint8))
    yield gives("ds_read_u8_d16_hi v16, v1 offset:32", lambda _, m: gather(m, AT - 2, 4) & 0xFF0000)

    dump = "".join(
        f"; ds_read_b128 v[8:11], v1 offset:{at}; global_store_dwordx4 v1, v[8:11], s[6:7] offset:{at}"
        for at in range(0, MEMORY_BYTES, 1024)
    )
    for name in ("b8", "b16", "b32", "b64", "b96", "b128", "b8_d16_hi", "b16_d16_hi"):
        size, shift = int(name.split("_")[0][1:]) // 8, 16 * name.endswith("hi")
        code = f"ds_write_{name} v1, {tuple_of(16, max(size // 4, 1))} offset:32{dump}"
        yield WaveCase(code, lambda v, m, n=size, shift=shift: scatter(m, AT, n, v >> shift))
    for size, form, unit, second in (
        (4, "2", 4, 3),
        (8, "2", 8, 2),
        (4, "2st64", 256, 6),
        (8, "2st64", 512, 4),
    ):
        n, places = size // 4, [16 * LANE + unit, 16 * LANE + unit * second]
        offsets = f"offset0:1 offset1:{second}"
        code = f"ds_read{form}_b{8 * size} {tuple_of(16, 2 * n)}, v1 {offsets}"
        yield gives(code, lambda _, m, p=places, size=size: np.vstack([gather(m, at, size) for at in p]))
        code = f"ds_write{form}_b{8 * size} v1, {tuple_of(16, n)}, {tuple_of(20, n)} {offsets}{dump}"
        yield WaveCase(code, lambda v, m, p=places, n=size: [scatter(m, p[i], n, v[4 * i :]) for i in (0, 1)])
    for size, stride, name in ((4, 4, "dword"), (12, 16, "dwordx3"), (16, 16, "dwordx4")):
        for load in (
            f"buffer_load_{name} v1, s[8:11], 0 offen offset:32 lds",
            f"global_load_lds_{name} v1, s[6:7] offset:32",
        ):
            to = 2048 + 32 + stride * LANE
            yield WaveCase(
                f"s_mov_b32 m0, 2048; {load}{dump}",
                lambda _, m, to=to, n=size: scatter(m, to, n, gather(m, AT, n)),
            )
    code = f"s_mov_b32 m0, 2048; s_mov_b32 s10, 520; buffer_load_dwordx4 v1, s[8:11], 0 offen nt lds{dump}"
    yield WaveCase(code, lambda _, m: np.copyto(m[2048:3072], np.where(np.arange(1024) < 520, m[:1024], 0)))


def addressing():
    inside = np.add.outer(4 * np.arange(4), 16 * LANE) + 4 <= 522
    code = "s_mov_b32 s10, 522; buffer_load_dwordx4 v[16:19], v1, s[8:11], 0 offen"
    yield gives(code, lambda _, m: np.where(inside, gather(m, 16 * LANE, 16), 0))
    code = "s_mov_b32 s10, 522; buffer_store_dwordx4 v[16:19], v1, s[8:11], 0 offen"
    yield WaveCase(code, lambda v, m: np.copyto(m[:520], v[:4].T.copy().view(np.uint8).ravel()[:520]))
    code = "s_or_b32 s9, s9, 0x180000; s_mov_b32 s10, 50; buffer_load_dword v16, v0, s[8:11], 8 idxen"
    yield gives(code, lambda _, m: np.where(LANE < 50, gather(m, 24 * LANE + 8, 4), 0))
    yield gives(
        "s_mov_b32 s20, 32; buffer_load_dword v16, v1, s[8:11], s20 offen", lambda _, m: gather(m, AT, 4)
    )
    code = "v_lshl_add_u64 v[2:3], v[2:3], 0, 50; global_load_dword v16, v[2:3], off offset:-17"
    yield gives(code, lambda _, m: gather(m, AT + 1, 4))
    for n in range(1, 5):
        size = f"dwordx{n}" if n > 1 else "dword"
        code = (
            f"s_mov_b32 s20, 8; v_mov_b32 v5, 24; scratch_store_{size} off, {tuple_of(20, n)}, s20 offset:16"
        )
        yield gives(f"{code}; scratch_load_{size} {tuple_of(16, n)}, v5, off", lambda v, _, n=n: v[4 : 4 + n])
    code = "s_mov_b64 s[20:21], src_shared_base; v_mov_b32 v2, v1; v_mov_b32 v3, s21"
    yield gives(f"{code}; flat_load_dword v16, v[2:3] offset:32", lambda _, m: gather(m, AT, 4))


MATRIX_TYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
    "fp8fnuz": ml_dtypes.float8_e4m3fnuz,
    "bf8fnuz": ml_dtypes.float8_e5m2fnuz,
    "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn,
    "fp4": ml_dtypes.float4_e2m1fn,
    "i8": np.int8,
}
BITS = {"f32": 32, "f16": 16, "bf16": 16, "fp6": 6, "bf6": 6, "fp4": 4}
EIGHT_BIT_PAIRS = (("fp8", "fp8"), ("fp8", "bf8"), ("bf8", "fp8"), ("bf8", "bf8"))


def lane_registers(codes, bits):
    """Packs the low bits of [lane, element], from the first register's lowest bit up."""
    stream = (codes[..., None] >> np.arange(bits) & 1).reshape(64, -1)
    return np.packbits(stream, axis=1, bitorder="little").view(np.uint32).T


def operand_registers(matrix, name):
    """[row, k] as registers, by the tables of section 7.1 of the manual."""
    rows, depth = matrix.shape
    groups = 64 // rows
    bits = BITS.get(name, 8)
    runs = 2 if bits * depth // groups == 256 else 1
    by_lane = matrix.reshape(rows, runs, groups, -1).transpose(2, 0, 1, 3).reshape(64, -1)
    typed = by_lane.astype(MATRIX_TYPES[name])
    return lane_registers(typed.view(f"u{typed.itemsize}"), bits)


def result_registers(matrix, operand_name):
    rows = len(matrix)
    return (
        matrix.reshape(-1, 64 // rows, 4, rows)
        .transpose(0, 2, 1, 3)
        .reshape(-1, 64)
        .astype(np.int32 if operand_name == "i8" else np.float32)
        .view(np.uint32)
    )


def product_case(code, inputs, result):
    """`inputs` are C, A and B, which start at v16, v32 and v40, then any index for v36."""

    def prepare(_, v):
        for first, part in zip((0, 16, 24, 20), inputs, strict=False):
            v[first : first + len(part)] = part

    return WaveCase(code, gives("", lambda *_: result).effect, prepare)


def mfma(mnemonic, rows, depth, names, modifiers="", scale_bytes=None):
    """Small integers and scales, so that the result is exact whatever the order of the sum."""
    rng = np.random.default_rng(depth)
    a, b = rng.integers(-3, 4, (2, rows, depth)).astype(np.float64)
    c = rng.integers(-9, 10, (rows, rows))
    inputs = [result_registers(c, names[0]), operand_registers(a, names[0]), operand_registers(b, names[1])]
    d, left, right = (tuple_of(first, len(part)) for first, part in zip((16, 32, 40), inputs, strict=True))
    code, scales = f"{mnemonic} {d}, {left}, {right}, {d}", ""
    if scale_bytes:
        # Lane l's scale byte holds 125 + l % 5 for A, and 126 + l % 3 for B.
        for register, byte, first, period, matrix in zip(
            (5, 6), scale_bytes, (125, 126), (5, 3), (a, b), strict=True
        ):
            scales += f"v_mul_u32_u24 v7, {-(-4096 // period)}, v0; v_lshrrev_b32 v7, 12, v7;"
            scales += f"v_mad_i32_i24 v7, v7, {-period}, v0;"
            scales += f"v_add_u32 v7, {first}, v7; v_lshlrev_b32 v{register}, {8 * byte}, v7;"
            matrix *= np.repeat(2.0 ** (first - 127 + LANE % period).reshape(-1, rows).T, 32, axis=1)
        low, high = ([byte >> bit & 1 for byte in scale_bytes] for bit in (0, 1))
        code += f", v5, v6 op_sel:[{low[0]},{low[1]},0] op_sel_hi:[{high[0]},{high[1]},0]"

    return product_case(f"{scales}{code} {modifiers}", inputs, result_registers(c + a @ b.T, names[0]))


def shape_name(rows, depth, suffix):
    return f"{'i32' if suffix == 'i8' else 'f32'}_{rows}x{rows}x{depth}_{suffix}"


def matrix(rows):
    def fixed(per_lane, suffix, names):
        depth = per_lane * 64 // rows
        return mfma(f"v_mfma_{shape_name(rows, depth, suffix)}", rows, depth, names)

    yield fixed(1, "f32", ("f32", "f32"))
    for name in ("f16", "bf16"):
        yield fixed(4, name, (name, name))
        yield fixed(8, name, (name, name))
    for names in EIGHT_BIT_PAIRS:
        yield fixed(8, "_".join(names), names)
    yield fixed(8, "i8", ("i8", "i8"))
    yield fixed(16, "i8", ("i8", "i8"))
    depth, codes = 2048 // rows, {"fp8": 0, "bf8": 1, "fp6": 2, "bf6": 3, "fp4": 4}
    pairs = (("fp8", "bf8"), ("fp4", "fp8"), ("bf8", "fp4"), ("fp4", "fp4"), ("fp6", "fp8"), ("fp4", "bf6"))
    for byte, (a, b) in zip(cycle(range(4)), pairs):
        size, formats = f"f32_{rows}x{rows}x{depth}_f8f6f4", f"cbsz:{codes[a]} blgp:{codes[b]}"
        yield mfma(f"v_mfma_{size}", rows, depth, (a, b), formats)
        yield mfma(f"v_mfma_scale_{size}", rows, depth, (a, b), formats, (byte, 3 - byte))


def smfmac(rows, registers, names, encoding=""):
    """A has `registers` registers. The indices are the last set of their register."""
    per_lane = registers * 32 // BITS.get(names[0], 8)
    depth = 2 * per_lane * 64 // rows
    rng = np.random.default_rng(depth)
    packed, b = rng.integers(-3, 4, (rows, depth // 2)), rng.integers(-3, 4, (rows, depth))
    c = rng.integers(-9, 10, (rows, rows))
    kept = np.sort(rng.random((rows, depth // 4, 4)).argsort()[..., :2])
    a = np.zeros((rows, depth // 4, 4))
    np.put_along_axis(a, kept, packed.reshape(kept.shape), axis=2)

    sets = 16 // per_lane
    indices = np.zeros((64, sets, per_lane), int)
    indices[:, -1] = kept.reshape(rows, -1, per_lane).swapaxes(0, 1).reshape(64, -1)
    types = [name + encoding for name in names]
    inputs = [result_registers(c, names[0]), *map(operand_registers, (packed, b), types)]
    d, left, right = (tuple_of(first, len(part)) for first, part in zip((16, 32, 40), inputs, strict=True))
    suffix = "_".join(names) if names in EIGHT_BIT_PAIRS else names[0]
    return product_case(
        f"v_smfmac_{shape_name(rows, depth, suffix)} {d}, {left}, {right}, v36 abid:{sets - 1}",
        [*inputs, lane_registers(indices, 2)],
        result_registers(c + a.reshape(rows, -1) @ b.T, names[0]),
    )


def sparse_matrix():
    kinds = (("f16", "f16"), ("bf16", "bf16"), ("i8", "i8"), *EIGHT_BIT_PAIRS)
    return (smfmac(rows, registers, names) for rows in (16, 32) for registers in (2, 4) for names in kinds)


def gfx942_matrix(rows):
    depth = 512 // rows
    for a, b in EIGHT_BIT_PAIRS:
        yield mfma(f"v_mfma_{shape_name(rows, depth, f'{a}_{b}')}", rows, depth, (f"{a}fnuz", f"{b}fnuz"))
        yield smfmac(rows, 2, (a, b), "fnuz")
    # The bits that xf32 leaves out are set.
    exact = mfma(f"v_mfma_{shape_name(rows, depth // 4, 'xf32')}", rows, depth // 4, ("f32", "f32"))
    noise = "".join(f"v_or_b32 v{register}, 0x1fff, v{register};" for register in (32, 33, 40, 41))
    restore = "".join(f";v_and_b32 v{register}, 0xffffe000, v{register}" for register in (32, 33, 40, 41))
    yield replace(exact, code=noise + exact.code + restore)


CASES = [
    *dpp(),
    *cross_lane(),
    *control(),
    *scalar_writes(),
    *(case for space in ADDRESSING for case in (*loads(space), *stores(space))),
    *atomics(),
    *data_share(),
    *addressing(),
    *matrix(16),
    *matrix(32),
    *sparse_matrix(),
]
GFX942_CASES = [*gfx942_matrix(16), *gfx942_matrix(32)]
"""Those that the CDNA3 manual defines otherwise, or alone."""
