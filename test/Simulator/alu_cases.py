"""ALU instructions, each with the formula that the CDNA4 manual gives for it."""

import math
import operator

import ml_dtypes
import numpy as np
from alu_harness import TYPES, AluCase, op

RELATIONS = {name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ne", "ge")}
LOGIC = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
FP4_VALUES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def bits(value, first, count):
    return value >> first & (1 << count) - 1


def signed(value, count):
    value = bits(value, 0, count)
    return value - (value >> count - 1 << count) if count else 0


def insert(old, first, count, value):
    return old & ~((1 << count) - 1 << first) | bits(value, 0, count) << first


def clamp(value, name):
    limits = np.iinfo(TYPES[name])
    return min(max(value, limits.min), limits.max)


def larger(*values):
    return max((x for x in values if x == x), key=lambda x: (x, np.copysign(1, x)), default=np.nan)


def smaller(*values):
    return -larger(*(-x for x in values))


def flushed(value):
    return np.copysign(0, value) if abs(value) < 2.0**-126 else value


def truncate(value, name):
    return 0 if np.isnan(value) else clamp(int(np.clip(value, -1e12, 1e12)), name)


def each_half(formula):
    return lambda *operands: tuple(map(formula, *operands))


def with_scc(code, inputs, formula):
    """Checks SCC instead of the result."""
    return AluCase(f"{code}; s_cselect_b32 s18, 1, 0", f"{inputs} -> u32", formula)


def with_vcc(code, inputs, formula):
    return AluCase(f"{code}; v_cndmask_b32 v8, 0, 1, vcc", f"{inputs} -> u32", formula)


def scalar_bitwise(n):
    u, i = f"u{n}", f"i{n}"
    a, b, d = (f"s{r}" if n == 32 else f"s[{r}:{r + 1}]" for r in (12, 14, 18))
    for name, formula in LOGIC.items():
        yield op(f"s_{name}_b{n}", f"{u} {u} -> {u}", formula)
    yield with_scc(f"s_and_b{n} {d}, {a}, {b}", f"{u} {u}", lambda a, b: a & b != 0)
    yield op(f"s_mov_b{n}", f"{u} -> {u}", lambda a: a)
    yield op(f"s_not_b{n}", f"{u} -> {u}", lambda a: ~a)
    yield op(f"s_lshl_b{n}", f"{u} u32 -> {u}", lambda a, b: a << b % n)
    yield op(f"s_lshr_b{n}", f"{u} u32 -> {u}", lambda a, b: a >> b % n)
    yield op(f"s_ashr_i{n}", f"{i} u32 -> {i}", lambda a, b: a >> b % n)
    yield op(f"s_bfm_b{n}", f"u32 u32 -> {u}", lambda a, b: (1 << a % n) - 1 << b % n)
    yield op(f"s_bfe_u{n}", f"{u} u32 -> {u}", lambda a, b: bits(a, b % n, bits(b, 16, 7)))
    yield op(f"s_bfe_i{n}", f"{i} u32 -> {i}", lambda a, b: signed(a >> b % n, bits(b, 16, 7)))
    yield op(f"s_brev_b{n}", f"{u} -> {u}", lambda a: int(f"{a:0{n}b}"[::-1], 2))
    yield op(f"s_bcnt1_i32_b{n}", f"{u} -> u32", int.bit_count)
    yield op(f"s_ff1_i32_b{n}", f"{u} -> i32", lambda a: (a & -a).bit_length() - 1)
    yield op(f"s_flbit_i32_b{n}", f"{u} -> i32", lambda a: n - a.bit_length() if a else -1)
    yield AluCase(f"s_cselect_b{n} {d}, {a}, {b}", f"{u} {u} u32 -> {u}", lambda a, b, c: a if c & 1 else b)
    yield AluCase(f"s_cmov_b{n} {d}, {a}", f"{u} {u} u32 {u} -> {u}", lambda a, _, c, d: a if c & 1 else d)
    for bit in (0, 1):
        yield with_scc(f"s_bitcmp{bit}_b{n} {a}, s14", f"{u} u32", lambda a, b, x=bit: bits(a, b % n, 1) == x)
        code = f"s_bitset{bit}_b{n} {d}, s12"
        yield AluCase(code, f"u32 u32 u32 {u} -> {u}", lambda a, _b, _c, d, x=bit: insert(d, a % n, 1, x))


def scalar_arithmetic():
    for name, combine in (("add", operator.add), ("sub", operator.sub)):
        chained = "s_addc_u32" if name == "add" else "s_subb_u32"
        yield AluCase(f"s_{name}_u32 s18, s12, s14; {chained} s19, s13, s15", "u64 u64 -> u64", combine)
        yield op(f"s_{name}_i32", "i32 i32 -> i32", combine)
        code = f"s_{name}_i32 s18, s12, s14"
        yield with_scc(code, "i32 i32", lambda a, b, f=combine: f(a, b) != clamp(f(a, b), "i32"))
    for t in ("i32", "u32"):
        yield op(f"s_min_{t}", f"{t} {t} -> {t}", min)
        yield op(f"s_max_{t}", f"{t} {t} -> {t}", max)
        yield op(f"s_mul_hi_{t}", f"{t} {t} -> {t}", lambda a, b: a * b >> 32)
        for name, holds in RELATIONS.items():
            relation, k = name.replace("ne", "lg"), 0xFFFF if t == "u32" else -1
            yield with_scc(f"s_cmp_{relation}_{t} s12, s14", f"{t} {t}", holds)
            yield with_scc(f"s_cmpk_{relation}_{t} s12, 0xffff", t, lambda a, f=holds, k=k: f(a, k))
    yield with_scc("s_cmp_eq_u64 s[12:13], s[14:15]", "u64 u64", operator.eq)
    yield with_scc("s_cmp_lg_u64 s[12:13], -1", "i64", lambda a: a != -1)
    for shift in range(1, 5):
        yield op(f"s_lshl{shift}_add_u32", "u32 u32 -> u32", lambda a, b, n=shift: (a << n) + b)
    yield op("s_mul_i32", "i32 i32 -> i32", operator.mul)
    yield op("s_abs_i32", "i32 -> i32", abs)
    yield op("s_sext_i32_i8", "i8 -> i32", lambda a: a)
    yield op("s_sext_i32_i16", "i16 -> i32", lambda a: a)
    yield op("s_pack_ll_b32_b16", "u16x2 u16x2 -> u16x2", lambda a, b: (a[0], b[0]))
    yield op("s_pack_lh_b32_b16", "u16x2 u16x2 -> u16x2", lambda a, b: (a[0], b[1]))
    yield op("s_pack_hh_b32_b16", "u16x2 u16x2 -> u16x2", lambda a, b: (a[1], b[1]))
    yield AluCase("s_movk_i32 s18, 0x8001", "i32 -> i32", lambda _: -0x7FFF)
    yield AluCase("s_mov_b32 s18, s12; s_addk_i32 s18, 0xff00", "i32 -> i32", lambda a: a - 256)
    yield AluCase("s_mov_b32 s18, s12; s_mulk_i32 s18, 0xfffd", "i32 -> i32", lambda a: a * -3)
    for name, formula in LOGIC.items():
        code = f"s_mov_b64 exec, s[14:15]; s_{name}_saveexec_b64 s[20:21], s[12:13]"
        code += "; s_sub_u32 s18, exec_lo, s20; s_subb_u32 s19, exec_hi, s21; s_mov_b64 exec, -1"
        yield AluCase(code, "u64 u64 -> u64", lambda a, b, f=formula: f(a, b) - b)


def vector_integers(t):
    n = int(t[1:])
    two, three = f"{t} {t} -> {t}", f"{t} {t} {t} -> {t}"
    yield op(f"v_min_{t}", two, min)
    yield op(f"v_max_{t}", two, max)
    yield op(f"v_min3_{t}", three, min)
    yield op(f"v_max3_{t}", three, max)
    yield op(f"v_med3_{t}", three, lambda *values: sorted(values)[1])
    yield op(f"v_add_{t}", two, operator.add)
    yield op(f"v_sub_{t}", two, operator.sub)
    yield op(f"v_sub_{t}", two, lambda a, b: clamp(a - b, t), "clamp")
    if t[0] == "u":
        yield op(f"v_subrev_{t}", two, lambda a, b: b - a)
        yield op(f"v_mul_lo_{t}", two, operator.mul)
    if n == 16:
        yield op(f"v_mad_{t}", three, lambda a, b, c: a * b + c)
        yield op(f"v_mad_legacy_{t}", three, lambda a, b, c: a * b + c)
        yield op(f"v_mad_{t[0]}32_{t}", f"{t} {t} i32 -> i32", lambda a, b, c: a * b + c)
        pairs = f"{t}x2 {t}x2 -> {t}x2"
        for name, formula in (("add", operator.add), ("sub", operator.sub), ("min", min), ("max", max)):
            yield op(f"v_pk_{name}_{t}", pairs, each_half(formula))
        yield op(f"v_pk_mad_{t}", f"{t}x2 {pairs}", each_half(lambda a, b, c: clamp(a * b + c, t)), "clamp")
        return
    low = (lambda x: signed(x, 24)) if t == "i32" else (lambda x: bits(x, 0, 24))
    yield op(f"v_mul_hi_{t}", two, lambda a, b: a * b >> 32)
    yield op(f"v_mul_{t}_{t[0]}24", two, lambda a, b: low(a) * low(b))
    yield op(f"v_mul_hi_{t}_{t[0]}24", two, lambda a, b: low(a) * low(b) >> 32)
    yield op(f"v_mad_{t}_{t[0]}24", three, lambda a, b, c: low(a) * low(b) + c)
    code = f"v_mad_{t[0]}64_{t} v[8:9], s[20:21], v2, v4, v[6:7]"
    yield AluCase(code, f"{t} {t} u64 -> u64", lambda a, b, c: a * b + c)
    yield op(f"v_dot4_{t}_{t[0]}8", f"{t[0]}8x4 {t[0]}8x4 {t} -> {t}", lambda a, b, c: int(np.dot(a, b)) + c)


def permute_bytes(high, low, selectors):
    pool = [*low, *high]
    pool += [255 * (pool[i] >> 7) for i in (1, 3, 5, 7)] + [0]
    return tuple(pool[s % 16] if s % 16 < 13 else 255 for s in selectors)


def vector_bitwise():
    two, three = "u32 u32 -> u32", "u32 u32 u32 -> u32"
    for name in ("and", "or", "xor", "xnor"):
        yield op(f"v_{name}_b32", two, LOGIC[name])
    for n in (16, 32, 64):
        yield op(f"v_lshlrev_b{n}", f"u32 u{n} -> u{n}", lambda a, b, n=n: b << a % n)
        yield op(f"v_lshrrev_b{n}", f"u32 u{n} -> u{n}", lambda a, b, n=n: b >> a % n)
        yield op(f"v_ashrrev_i{n}", f"u32 i{n} -> i{n}", lambda a, b, n=n: b >> a % n)
    yield op("v_pk_lshlrev_b16", "u16x2 u16x2 -> u16x2", each_half(lambda a, b: b << a % 16))
    yield op("v_pk_lshrrev_b16", "u16x2 u16x2 -> u16x2", each_half(lambda a, b: b >> a % 16))
    yield op("v_pk_ashrrev_i16", "u16x2 i16x2 -> i16x2", each_half(lambda a, b: b >> a % 16))
    yield op("v_pk_mul_lo_u16", "u16x2 u16x2 -> u16x2", each_half(operator.mul))
    yield op("v_mov_b64", "u64 -> u64", lambda a: a)
    yield op("v_not_b32", "u32 -> u32", lambda a: ~a)
    yield op("v_or3_b32", three, lambda a, b, c: a | b | c)
    yield op("v_and_or_b32", three, lambda a, b, c: a & b | c)
    yield op("v_lshl_or_b32", three, lambda a, b, c: a << b % 32 | c)
    yield op("v_lshl_add_u32", three, lambda a, b, c: (a << b % 32) + c)
    yield op("v_add_lshl_u32", three, lambda a, b, c: a + b << c % 32)
    yield op("v_add3_u32", three, lambda a, b, c: a + b + c)
    yield op("v_xad_u32", three, lambda a, b, c: (a ^ b) + c)
    yield op("v_bitop3_b32", three, lambda a, b, c: a & b ^ ~c, f"bitop3:{0xF0 & 0xCC ^ 0x55}")
    yield op("v_bitop3_b16", "u16 u16 u16 -> u16", lambda a, b, c: a ^ (b | c), f"bitop3:{0xF0 ^ 0xEE}")
    yield op("v_bfe_u32", three, lambda a, b, c: bits(a, b % 32, c % 32))
    yield op("v_bfe_i32", "i32 u32 u32 -> i32", lambda a, b, c: signed(a >> b % 32, c % 32))
    yield op("v_bfi_b32", three, lambda a, b, c: a & b | ~a & c)
    yield op("v_bfm_b32", two, lambda a, b: (1 << a % 32) - 1 << b % 32)
    yield op("v_bfrev_b32", "u32 -> u32", lambda a: int(f"{a:032b}"[::-1], 2))
    yield op("v_bcnt_u32_b32", two, lambda a, b: a.bit_count() + b)
    yield op("v_ffbl_b32", "u32 -> i32", lambda a: (a & -a).bit_length() - 1)
    yield op("v_ffbh_u32", "u32 -> i32", lambda a: 32 - a.bit_length() if a else -1)
    yield op("v_ffbh_i32", "i32 -> i32", lambda a: 32 - max(a, ~a).bit_length() if max(a, ~a) else -1)
    yield op("v_alignbit_b32", three, lambda a, b, c: (a << 32 | b) >> c % 32)
    yield op("v_alignbyte_b32", three, lambda a, b, c: (a << 32 | b) >> c % 4 * 8)
    yield AluCase(
        "v_and_b32 v6, 0xf0f0f0f, v6; v_perm_b32 v8, v2, v4, v6", "u8x4 " * 3 + "-> u8x4", permute_bytes
    )
    yield AluCase("v_lshl_add_u64 v[8:9], v[2:3], 3, v[4:5]", "u64 u64 -> u64", lambda a, b: 8 * a + b)
    code = "v_accvgpr_write_b32 a1, v2; v_accvgpr_mov_b32 a2, a1; v_accvgpr_read_b32 v8, a2"
    yield AluCase(code, "u32 -> u32", lambda a: a)
    yield AluCase("v_swap_b32 v2, v4; v_sub_u32 v8, v2, v4", two, lambda a, b: b - a)
    chains = [
        ("add", "addc", operator.add),
        ("sub", "subb", operator.sub),
        ("subrev", "subbrev", lambda a, b: b - a),
    ]
    for first, second, formula in chains:
        code = f"v_{first}_co_u32 v8, vcc, v2, v4; v_{second}_co_u32 v9, vcc, v3, v5, vcc"
        yield AluCase(code, "u64 u64 -> u64", formula)
        yield with_vcc(code, "u64 u64", lambda a, b, f=formula: f(a, b) >> 64 != 0)


def vector_floats(t):
    one, two, three = (f"{t} " * n + f"-> {t}" for n in (1, 2, 3))
    exact = flushed if t == "f32" else (lambda x: x)
    for name, formula in (("add", operator.add), ("mul", operator.mul), ("min", smaller), ("max", larger)):
        yield op(f"v_{name}_{t}", two, formula)
    for name, formula in (("trunc", np.trunc), ("floor", np.floor), ("ceil", np.ceil), ("rndne", np.rint)):
        yield op(f"v_{name}_{t}", one, formula)
    yield op(f"v_fract_{t}", one, lambda a: a - np.floor(a), ulps=1)
    yield op(f"v_fma_{t}", three, lambda a, b, c: np.longdouble(a) * b + c, ulps=t == "f64")
    yield op(f"v_ldexp_{t}", f"{t} i{16 if t == 'f16' else 32} -> {t}", np.ldexp)
    yield op(f"v_frexp_mant_{t}", one, lambda a: math.frexp(a)[0])
    yield op(f"v_frexp_exp_i{16 if t == 'f16' else 32}_{t}", f"{t} -> i16", lambda a: math.frexp(a)[1])
    yield op(f"v_rcp_{t}", one, lambda a: 1 / exact(a), ulps=1)
    yield op(f"v_sqrt_{t}", one, lambda a: np.sqrt(exact(a)), ulps=1)
    yield op(f"v_rsq_{t}", one, lambda a: 1 / np.sqrt(exact(a)), ulps=1)
    if t == "f64":
        return
    yield op(f"v_exp_{t}", one, lambda a: exact(np.exp2(a)), ulps=1)
    yield op(f"v_log_{t}", one, lambda a: np.log2(exact(a)), ulps=1)
    yield op(f"v_sub_{t}", two, operator.sub)
    yield op(f"v_subrev_{t}", two, lambda a, b: b - a)
    yield op(f"v_min3_{t}", three, smaller)
    yield op(f"v_max3_{t}", three, larger)
    yield op(f"v_med3_{t}", three, median)
    yield op(f"v_add_{t}", two, lambda a, b: smaller(larger(a + b, 0), 1), "clamp")
    yield AluCase(f"v_fma_{t} v8, -v2, |v4|, -0.5", two, lambda a, b: -a * abs(b) - 0.5)
    pair, triple = (f"{t}x2 " * n + f"-> {t}x2" for n in (2, 3))
    yield op(f"v_pk_add_{t}", pair, lambda a, b: (a[0] - b[0], b[1] - a[1]), "neg_lo:[0,1] neg_hi:[1,0]")
    yield op(f"v_pk_mul_{t}", pair, lambda a, b: (a[1] * b[0], a[1] * b[0]), "op_sel:[1,0] op_sel_hi:[1,0]")
    yield op(f"v_pk_fma_{t}", triple, each_half(lambda a, b, c: a * b + c))


def median(*values):
    return (
        smaller(*values)
        if np.isnan(values).any()
        else sorted(values, key=lambda x: (x, np.copysign(1, x)))[1]
    )


def float_class(value):
    """The bit of v_cmp_class_f32's mask."""
    if np.isnan(value):
        return 1
    rank = sum([value != 0, abs(value) >= 2.0**-126, np.isinf(value)])
    return int(5 - rank if np.signbit(value) else 6 + rank)


def float_specials():
    three, four = "f32 f32 f32 -> f32", "f32 f32 f32 f32 -> f32"
    yield op("v_rcp_iflag_f32", "f32 -> f32", lambda a: 1 / flushed(a), ulps=1)
    yield op("v_maximum3_f32", three, lambda *v: np.nan if np.isnan(v).any() else larger(*v))
    yield op("v_minimum3_f32", three, lambda *v: np.nan if np.isnan(v).any() else smaller(*v))
    yield op("v_pk_max_f16", "f16x2 f16x2 -> f16x2", each_half(larger))
    yield op("v_pk_min_f16", "f16x2 f16x2 -> f16x2", each_half(smaller))
    yield op("v_pk_mov_b32", "u32x2 u32x2 -> u32x2", lambda a, b: (a[1], b[0]), "op_sel:[1,0]")
    yield AluCase("v_fmac_f32 v8, v2, v4", four, lambda a, b, _, d: a * b + d)
    yield AluCase("v_fmamk_f32 v8, v2, 0x40400000, v4", "f32 f32 -> f32", lambda a, b: a * 3 + b)
    yield AluCase("v_fmaak_f32 v8, v2, v4, 0x40400000", "f32 f32 -> f32", lambda a, b: a * b + 3)
    yield AluCase("v_add_f64 v[8:9], v[2:3], 4.0", "f64 -> f64", lambda a: a + 4)
    yield AluCase(
        "v_cndmask_b32 v8, -v2, |v4|, vcc", "f32 f32 u32 -> f32", lambda a, b, c: abs(b) if c & 1 else -a
    )
    mixed = "op_sel:[1,0,0] op_sel_hi:[1,0,1]"
    yield op("v_fma_mix_f32", "f16x2 f32 f16 -> f32", lambda a, b, c: a[1] * b + c, mixed)
    yield op(
        "v_fma_mixlo_f16", "f16x2 f32 f16 f16x2 -> f16x2", lambda a, b, c, d: (a[1] * b + c, d[1]), mixed
    )
    yield op(
        "v_fma_mixhi_f16", "f16x2 f32 f16 f16x2 -> f16x2", lambda a, b, c, d: (d[0], a[1] * b + c), mixed
    )
    halves = "f16x2 f16x2 f16x2 f16x2 -> f16x2"
    yield op("v_fma_f16", halves, lambda a, b, c, d: (d[0], a[1] * b[0] + c[1]), "op_sel:[1,0,1,1]")
    for t in ("f16", "bf16"):
        pairs = f"{t}x2 {t}x2 f32"
        yield op(f"v_dot2_f32_{t}", f"{pairs} -> f32", lambda a, b, c: a[0] * b[0] + a[1] * b[1] + c)
        code = f"v_dot2c_f32_{t} v8, v2, v4"
        yield AluCase(code, f"{pairs} f32 -> f32", lambda a, b, _, d: a[0] * b[0] + a[1] * b[1] + d)
    flush = "v_nop; s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0"
    yield AluCase(
        f"{flush}; v_mul_f32 v8, v2, v4", "f32 f32 -> f32", lambda a, b: flushed(flushed(a) * flushed(b))
    )


def comparisons():
    for t in ("i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64"):
        operands = "v[2:3], v[4:5]" if t.endswith("64") else "v2, v4"
        relations = dict(RELATIONS)
        if t[0] == "f":
            del relations["ne"]
            relations |= {"lg": lambda a, b: a < b or a > b, "o": lambda a, b: a == a and b == b}
            negated = {name: lambda a, b, f=holds: not f(a, b) for name, holds in relations.items()}
            relations |= {("u" if name == "o" else f"n{name}"): holds for name, holds in negated.items()}
        for name, holds in relations.items():
            yield with_vcc(
                f"v_cmp_{name}_{t} vcc, {operands}", f"{t} {t}", lambda a, b, f=holds: bool(f(a, b))
            )
    yield with_vcc("v_cmp_class_f32 vcc, v2, v4", "f32 u32", lambda a, b: bits(b, float_class(a), 1))
    yield AluCase(
        "v_cmpx_lt_i32 vcc, v2, v4; v_mov_b32 v8, 7",
        "i32 " * 4 + "-> i32",
        lambda a, b, _, d: 7 if a < b else d,
    )


def sub_dword():
    def sdwa(destination, unused, first, second):
        return f"dst_sel:{destination} dst_unused:UNUSED_{unused} src0_sel:{first} src1_sel:{second}"

    yield op(
        "v_add_u32_sdwa",
        "u8x4 u16x2 -> u32",
        lambda a, b: a[2] + b[1],
        sdwa("DWORD", "PAD", "BYTE_2", "WORD_1"),
    )
    yield op(
        "v_add_u32_sdwa", "u32 u32 -> u16x2", lambda a, b: (0, a + b), sdwa("WORD_1", "PAD", "DWORD", "DWORD")
    )
    code = "v_add_u32_sdwa v8, sext(v2), v4 "
    yield AluCase(code + sdwa("DWORD", "PAD", "BYTE_3", "DWORD"), "i8x4 i32 -> i32", lambda a, b: a[3] + b)
    yield AluCase(
        code + sdwa("BYTE_1", "SEXT", "DWORD", "DWORD"), "i32 i32 -> i32", lambda a, b: signed(a + b, 8) << 8
    )
    kept = code + sdwa("BYTE_2", "PRESERVE", "DWORD", "DWORD")
    yield AluCase(kept, "u32 u32 u32 u32 -> u32", lambda a, b, _, d: insert(d, 16, 8, a + b))
    yield op("v_add_u16", "u16 u16 -> u16x2", lambda a, b: (a + b, 0))
    high_half = "dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1"
    yield op("v_cvt_f32_f16_sdwa", "f16x2 -> f32", operator.itemgetter(1), high_half)


def conversions():
    yield op("v_cvt_off_f32_i4", "u32 -> f32", lambda a: signed(a, 4) / 16)
    for real, integer in (("f16", "16"), ("f32", "32"), ("f64", "32")):
        for t in (f"i{integer}", f"u{integer}"):
            yield op(f"v_cvt_{real}_{t}", f"{t} -> {real}", float)
            yield op(f"v_cvt_{t}_{real}", f"{real} -> {t}", lambda a, t=t: truncate(a, t))
    for to, source in (("f32", "f16"), ("f16", "f32"), ("f32", "f64"), ("f64", "f32"), ("f32", "bf16")):
        yield op(f"v_cvt_{to}_{source}", f"{source} -> {to}", lambda a: a)
    for byte in range(4):
        yield op(f"v_cvt_f32_ubyte{byte}", "u8x4 -> f32", operator.itemgetter(byte))
    for t in ("f16", "bf16"):
        yield op(f"v_cvt_pk_{t}_f32", f"f32 f32 -> {t}x2", lambda a, b: (a, b))
    yield op("v_pack_b32_f16", "f16x2 f16 -> f16x2", lambda a, b: (a[1], b), "op_sel:[1,0,0]")
    yield op(
        "v_cvt_pk_u8_f32",
        "f32 u32 u32 -> u32",
        lambda a, b, c: insert(c, b % 4 * 8, 8, 0 if a != a else round(float(clamp(a, "u8")))),
    )
    yield op("v_cvt_pk_u16_u32", "u32 u32 -> u16x2", lambda a, b: (clamp(a, "u16"), clamp(b, "u16")))


def scaled(mnemonic, result, sources, modifiers):
    """The scale is 2^(s - 4) times a mantissa that must not count, for the three low bits s of c."""
    prepare = "v_and_b32 v6, 7, v6; v_lshlrev_b32 v6, 23, v6; v_add_u32 v6, 0x3dc12345, v6"
    return f"{prepare}; v_cvt_scalef32_{mnemonic} {result}, {sources}, v6 {modifiers}".strip()


def scale_of(c):
    return 2.0 ** (c % 8 - 4)


def unscaled_conversions(name, t):
    """`name` is what the mnemonics call the type `t`."""
    limit = float(ml_dtypes.finfo(TYPES[t]).max)
    yield op(f"v_cvt_f32_{name}", f"{t} -> f32", lambda a: a)
    yield op(f"v_cvt_f32_{name}_sdwa", f"{t}x4 -> f32", lambda a: a[2], "src0_sel:BYTE_2")
    yield op(f"v_cvt_pk_f32_{name}_sdwa", f"{t}x4 -> f32x2", lambda a: a[2:], "src0_sel:WORD_1")
    code, narrowing = f"v_cvt_pk_{name}_f32 v8, v2, v4", f"f32 f32 u32 {t}x4 -> {t}x4"
    yield AluCase(code, narrowing, lambda a, b, _, d: (a, b, *d[2:]))
    yield AluCase(f"{code} op_sel:[0,0,1]", narrowing, lambda a, b, _, d: (*d[:2], a, b))
    code = f"v_nop; s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1; {code}"
    yield AluCase(code, f"f32 f32 -> {t}x2", lambda a, b: tuple(np.clip([a, b], -limit, limit)))


def eight_bit_conversions(t):
    yield from unscaled_conversions(t, t)
    narrowing = f"f32 f32 u32 {t}x4 -> {t}x4"
    code = scaled(f"pk_{t}_f32", "v8", "v2, v4", "op_sel:[0,0,0,1]")
    yield AluCase(code, narrowing, lambda a, b, c, d: (*d[:2], a / scale_of(c), b / scale_of(c)))
    for wide in ("f16", "bf16"):
        code, signature = (
            scaled(f"pk_{t}_{wide}", "v8", "v2", "op_sel:[0,0,1]"),
            f"{wide}x2 u32 u32 {t}x4 -> {t}x4",
        )
        yield AluCase(code, signature, lambda a, _, c, d: (*d[:2], *np.divide(a, scale_of(c))))
    for wide, result in (("f32", "v[8:9]"), ("f16", "v8"), ("bf16", "v8")):
        code = scaled(f"pk_{wide}_{t}", result, "v2", "op_sel:[1,0,0]")
        yield AluCase(code, f"{t}x4 u32 u32 -> {wide}x2", lambda a, _, c: np.multiply(a[2:], scale_of(c)))
    code = scaled(f"f32_{t}", "v8", "v2", "op_sel:[0,1,0]")
    yield AluCase(code, f"{t}x4 u32 u32 -> f32", lambda a, _, c: a[2] * scale_of(c))
    code = scaled(f"f16_{t}", "v8", "v2", "op_sel:[1,0,1]")
    yield AluCase(code, f"{t}x4 u32 u32 f16x2 -> f16x2", lambda a, _, c, d: (d[0], a[1] * scale_of(c)))


def to_fp4(values, c):
    """What a NaN becomes is not documented; the simulator saturates it."""
    scaled_values = np.clip(np.nan_to_num(np.divide(values, scale_of(c)), nan=6), -6, 6)
    low, high = scaled_values.astype(ml_dtypes.float4_e2m1fn).view(np.uint8)
    return int(low | high << 4)


def four_bit_conversions():
    def widen(byte):
        return lambda a, _, c: FP4_VALUES[[a[byte] & 15, a[byte] >> 4]] * scale_of(c)

    for byte in range(4):
        pick = f"{byte & 1},{byte >> 1}"
        for wide, result in (("f32", "v[8:9]"), ("f16", "v8"), ("bf16", "v8")):
            code = scaled(f"pk_{wide}_fp4", result, "v2", f"op_sel:[{pick},0]")
            yield AluCase(code, f"u8x4 u32 u32 -> {wide}x2", widen(byte))
        code = scaled("pk_fp4_f32", "v8", "v2, v4", f"op_sel:[0,0,{pick}]")
        yield AluCase(
            code, "f32 f32 u32 u32 -> u32", lambda a, b, c, d, n=byte: insert(d, 8 * n, 8, to_fp4([a, b], c))
        )
        for wide in ("f16", "bf16"):
            code, signature = (
                scaled(f"pk_fp4_{wide}", "v8", "v2", f"op_sel:[0,0,{pick}]"),
                f"{wide}x2 u32 u32 u32 -> u32",
            )
            yield AluCase(code, signature, lambda a, _, c, d, n=byte: insert(d, 8 * n, 8, to_fp4(a, c)))


CASES = [
    *scalar_bitwise(32),
    *scalar_bitwise(64),
    *scalar_arithmetic(),
    *(case for t in ("i16", "u16", "i32", "u32") for case in vector_integers(t)),
    *vector_bitwise(),
    *(case for t in ("f16", "f32", "f64") for case in vector_floats(t)),
    *float_specials(),
    *comparisons(),
    *sub_dword(),
    *conversions(),
    *eight_bit_conversions("fp8"),
    *eight_bit_conversions("bf8"),
    *four_bit_conversions(),
]
GFX942_CASES = [*unscaled_conversions("fp8", "fp8fnuz"), *unscaled_conversions("bf8", "bf8fnuz")]
"""Those that the CDNA3 manual defines otherwise."""
