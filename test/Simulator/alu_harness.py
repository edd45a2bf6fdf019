"""Runs one ALU instruction on many inputs and compares it with a formula."""

from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from toolchain import assemble, kernel_source

TYPES = {
    **{f"{sign[0]}{bits}": np.dtype(f"{sign}{bits}") for sign in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "fp8": np.dtype(ml_dtypes.float8_e4m3fn),
    "bf8": np.dtype(ml_dtypes.float8_e5m2),
    "fp8fnuz": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "bf8fnuz": np.dtype(ml_dtypes.float8_e5m2fnuz),
}
SAMPLES = 256

# Operands a, b, c and d are in v[2:9], and the first lane's are also in s[12:19]. VCC has the low
# bit of each lane's c, and SCC that of the first lane's. d is stored at the end.
_PROLOGUE = """
s_load_dwordx2 s[4:5], s[0:1], 0; v_lshl_add_u32 v1, s2, 6, v0; v_lshlrev_b32 v1, 5, v1; s_waitcnt lgkmcnt(0)
global_load_dwordx4 v[2:5], v1, s[4:5]; global_load_dwordx4 v[6:9], v1, s[4:5] offset:16; s_waitcnt vmcnt(0)
v_and_b32 v10, 1, v6; v_cmp_eq_u32 vcc, 1, v10
""" + "".join(f"v_readfirstlane_b32 s{12 + i}, v{2 + i}\n" for i in range(8))
_EPILOGUE = "s_mov_b64 exec, -1; global_store_dwordx2 v1, v[8:9], s[4:5] offset:24"


@dataclass(frozen=True)
class AluCase:
    """`signature` is like "f32 f32 -> f32". A type such as "f16x2" is a tuple in one operand.

    `formula` takes one value for each type before the arrow; a fourth is the destination's old value.
    """

    code: str
    signature: str
    formula: Callable
    ulps: int = 0

    @property
    def is_scalar(self):
        return self.code.startswith("s_")

    def body(self):
        lines = [*self.code.split(";"), "v_mov_b64 v[8:9], s[18:19]" * self.is_scalar, _EPILOGUE]
        return _PROLOGUE + "s_bitcmp1_b32 s16, 0; s_nop 7;" + "; s_waitcnt 0; s_nop 7;".join(lines)


def _layout(name):
    element, _, count = name.partition("x")
    return TYPES[element], int(count or 1)


def _register(bank, first, name):
    dtype, count = _layout(name)
    return f"{bank}[{first}:{first + 1}]" if dtype.itemsize * count == 8 else f"{bank}{first}"


def op(mnemonic, signature, formula, modifiers="", ulps=0):
    """The usual form: a destination, then one source for each input."""
    inputs, result = (side.split() for side in signature.split("->"))
    bank, first = ("s", 12) if mnemonic.startswith("s_") else ("v", 2)
    sources = [_register(bank, first + 2 * i, name) for i, name in enumerate(inputs[:3])]
    code = f"{mnemonic} {', '.join([_register(bank, first + 6, result[0]), *sources])} {modifiers}"
    return AluCase(code.strip(), signature, formula, ulps)


def is_float(dtype):
    return dtype.kind not in "iu"


def _draw(rng, dtype, count):
    if dtype.itemsize == 1:
        return rng.integers(256, size=count, dtype=np.uint8).view(dtype)
    if is_float(dtype):
        plain = rng.standard_normal(count) * 2.0 ** rng.integers(-6, 9, count)
        tiny = float(ml_dtypes.finfo(dtype).smallest_subnormal)
        edges = rng.choice([0.0, -0.0, 1, -1, 0.5, 2.5, np.inf, -np.inf, np.nan, 5 * tiny], count)
        return np.where(rng.random(count) < 0.25, edges, plain).astype(dtype)
    top = 1 << 8 * dtype.itemsize - 1
    edges = rng.choice(np.array([0, 1, 2, 5, 31, 32, top - 1, top, 2 * top - 1], np.uint64), count)
    plain = rng.integers(2**64, size=count, dtype=np.uint64)
    return np.where(rng.random(count) < 0.4, edges, plain).astype(dtype)


def _plain(values):
    """Python integers, or NumPy doubles, which do not raise on a division by zero."""
    items = list(values.astype(np.float64)) if is_float(values.dtype) else values.tolist()
    return items[0] if len(items) == 1 else tuple(items)


def _store(results, dtype, count):
    if is_float(dtype):
        return np.array(results, np.float64).reshape(-1, count).astype(dtype)
    wrapped = [int(value) % 2**64 for value in np.array(results, object).flat]
    return np.array(wrapped, np.uint64).reshape(-1, count).astype(dtype)


def assemble_cases(cases, chip="gfx950"):
    """Case number i becomes the kernel "case<i>"."""
    return assemble(
        "".join(kernel_source(case.body(), f"case{i}") for i, case in enumerate(cases)), chip=chip
    )


def check_case(device, image, index, case):
    rng = np.random.default_rng(index)
    inputs, (result,) = (side.split() for side in case.signature.split("->"))
    grid, step = (SAMPLES // 4, 64) if case.is_scalar else (SAMPLES // 64, 1)
    # Bits beyond an operand's type are random.
    operands = rng.integers(256, size=(grid * 64, 4, 8), dtype=np.uint8)
    samples = operands[::step]
    columns = []
    for position, (dtype, count) in enumerate(map(_layout, inputs)):
        values = _draw(rng, dtype, len(samples) * count).reshape(-1, count)
        samples[:, position].view(dtype)[:, :count] = values
        columns.append([_plain(row) for row in values])
    device.launch(image, [operands], kernel=f"case{index}", grid=grid)

    dtype, count = _layout(result)
    found = samples[:, 3].view(dtype)[:, :count]
    with np.errstate(all="ignore"):
        expected = _store(list(map(case.formula, *columns)), dtype, count)
        distance = found.view(f"u{dtype.itemsize}").astype(object) - expected.view(f"u{dtype.itemsize}")
        wrong = (abs(distance) > case.ulps) & ~((found != found) & (expected != expected))
    for row in np.flatnonzero(wrong.any(axis=1))[:1]:
        given = [column[row] for column in columns]
        raise AssertionError(f"{case.code} on {given}: expected {expected[row]}, found {found[row]}")
