"""The same C, compiled by Clang for gfx950 and for the host, gives the same bits."""

import ctypes

import numpy as np
import pytest
from simdevice import Device, poisoned
from toolchain import compile_for_gpu, compile_for_host

EXPRESSIONS = {
    "u32": [
        "a / (b | 1) + a % (c | 1)",
        "(i32)a / ((i32)b >> 7 | 1) ^ (i32)a % ((i32)c >> 3 | 1)",
        "a / 7 + (i32)b / 5 + c % 576",
        "(a & 0xffff) * (b >> 16) + (signed char)c * (short)a",
        "__builtin_popcount(a) + __builtin_clz(b | 1) * __builtin_ctz(c | 1u << 31)",
        "__builtin_bswap32(a) ^ __builtin_rotateleft32(b, c) ^ __builtin_bitreverse32(c)",
        "a < b ? (a & ~c) | (b ^ c) : (i32)b > (i32)c ? a >> (c & 31) : -a",
        "__builtin_elementwise_add_sat(a, b) + __builtin_elementwise_sub_sat((i32)a, (i32)c)",
        "(unsigned short)((unsigned short)a / ((unsigned char)b | 1)) + (unsigned char)(a + c)",
        "collatz(a % 1000 + 1)",
        "primes[a % 11] * primes[b % 11]",
        "sorted_middle(a, b, c)",
        "(a & 1 ? twice : collatz)(b % 100 + 1)",
    ],
    "u64": [
        "a * b + c",
        "a / (b >> 20 | 1) + (i64)a % ((i64)c >> 9 | 1)",
        "(a << (b & 63)) ^ ((i64)a >> (c & 63)) ^ (b >> 13)",
        "(u64)((unsigned __int128)a * b >> 64)",
        "(i64)a < (i64)b ? a - c : (u64)(float)(c >> 3)",
        "(i64)((double)(i64)a / 3) + __builtin_clzll(b | 1)",
    ],
    "float": [
        "a / b",
        "__builtin_sqrtf(__builtin_fabsf(a))",
        "__builtin_fmaf(a, b, c) - a * c",
        "__builtin_fminf(a, __builtin_fmaxf(b, c))",
        "__builtin_floorf(a) + __builtin_roundf(b) * __builtin_rintf(c)",
        "__builtin_isnormal(a) ? __builtin_copysignf(b, c) : __builtin_ldexpf(b, 70)",
        "(float)(_Float16)((_Float16)a * (_Float16)b) + (float)(_Float16)c",
    ],
    "double": ["a / b", "__builtin_sqrt(__builtin_fabs(a))", "__builtin_fma(a, b, c) + (float)a"],
}
CASES = [(kind, expression) for kind, expressions in EXPRESSIONS.items() for expression in expressions]

HELPERS = """
typedef unsigned u32; typedef int i32; typedef unsigned long u64; typedef long i64;
static const u32 primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31};
__attribute__((noinline)) static u32 twice(u32 n) { return 2 * n; }
__attribute__((noinline)) static u32 collatz(u32 n) {
  u32 steps = 0;
  for (; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}
static u32 sorted_middle(u32 a, u32 b, u32 c) {
  u32 items[40];
  for (u32 i = 0; i < 40; ++i) {
    u32 item = a * i ^ b, at = i;
    for (; at && items[at - 1] > item; --at) items[at] = items[at - 1];
    items[at] = item;
  }
  return items[c % 40];
}
"""
FUNCTION = "static {kind} f{index}({kind} a, {kind} b, {kind} c) {{ return {expression}; }}\n"
ENTRY = """{head} {name}{index}(const {kind} *restrict in, {kind} *restrict out, u32 count) {{
  {each} out[i] = f{index}(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
}}
"""
KERNEL = '__attribute__((amdgpu_kernel, visibility("default"))) void'
ENTRIES = {
    "vector": (KERNEL, "u32 i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();"),
    "scalar": (KERNEL, "u32 i = __builtin_amdgcn_workgroup_id_x();"),
    "host": ("void", "for (u32 i = 0; i < count; ++i)"),
}


def source(*names):
    text = HELPERS
    for index, (kind, expression) in enumerate(CASES):
        text += FUNCTION.format(kind=kind, index=index, expression=expression)
        for name in names:
            head, each = ENTRIES[name]
            text += ENTRY.format(head=head, name=name, index=index, kind=kind, each=each)
    return text


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    library = tmp_path_factory.mktemp("host") / "host.so"
    compile_for_host(source("host"), library, "-ffp-contract=off")
    return ctypes.CDLL(str(library))


def draw(kind, count):
    """Floats have random bits, so they span every exponent, denormals included."""
    dtype = np.dtype({"u32": np.uint32, "u64": np.uint64, "float": np.float32, "double": np.float64}[kind])
    rng = np.random.default_rng(0)
    values = rng.integers(256, size=count * 3 * dtype.itemsize, dtype=np.uint8).view(dtype)
    if dtype.kind == "f":
        values[: len(values) // 2] = rng.standard_normal(len(values) // 2) * 9
        values[~np.isfinite(values)] = 0
    return values


@pytest.mark.parametrize(("form", "count"), [("vector", 16384), ("scalar", 128)])
@pytest.mark.parametrize("index", range(len(CASES)), ids=[" ".join(case) for case in CASES])
def test_expression(host, index, form, count):
    image = compile_for_gpu(source("vector", "scalar"), "c", "-ffp-contract=off")
    values = draw(CASES[index][0], count)
    expected, found = poisoned(count, values.dtype), poisoned(count, values.dtype)
    getattr(host, f"host{index}")(values.ctypes, expected.ctypes, count)
    grid, block = (count // 64, 64) if form == "vector" else (count, 1)
    with Device() as device:
        device.launch(
            image, [values, found, np.uint32(count)], kernel=f"{form}{index}", grid=grid, block=block
        )
    np.testing.assert_array_equal(found, expected)


def test_a_kernel_finds_its_place_in_the_grid():
    """Sizes come from the hidden arguments, and with preloading `out` arrives in SGPRs."""
    code = f"""
    #define AXIS(a) __builtin_amdgcn_workgroup_id_##a() * __builtin_amdgcn_workgroup_size_##a() \\
                    + __builtin_amdgcn_workitem_id_##a()
    {KERNEL} place(unsigned *out) {{
      unsigned x = AXIS(x), y = AXIS(y), z = AXIS(z);
      unsigned row = z * __builtin_amdgcn_grid_size_y() + y;
      out[row * __builtin_amdgcn_grid_size_x() + x] = z << 16 | y << 8 | x;
    }}"""
    z, y, x = np.indices((4 * 3, 3 * 5, 2 * 7))
    for flags in ((), ("-mllvm", "-amdgpu-kernarg-preload-count=1")):
        out = poisoned(x.shape, np.uint32)
        with Device(shuffle=5) as device:
            image = compile_for_gpu(code, "c", "-Xclang", "-mcode-object-version=6", *flags)
            device.launch(image, [out], grid=(2, 3, 4), block=(7, 5, 3))
        np.testing.assert_array_equal(out, z << 16 | y << 8 | x)


def test_atomics_from_many_threads_add_up():
    code = f"""
    #define SYNC __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); __builtin_amdgcn_s_barrier(); \\
                 __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
    {KERNEL} count(unsigned *total, float *sum, unsigned long *largest) {{
      static unsigned __attribute__((address_space(3), loader_uninitialized)) local;
      unsigned id = __builtin_amdgcn_workgroup_id_x() * 128 + __builtin_amdgcn_workitem_id_x();
      if (id % 128 == 0) local = 0;
      SYNC;
      __atomic_fetch_add(&local, id, __ATOMIC_RELAXED);
      SYNC;
      if (id % 128 == 64) __atomic_fetch_add(total, local, __ATOMIC_RELAXED);
      __atomic_fetch_add(sum, (float)(id % 3), __ATOMIC_RELAXED);
      __atomic_fetch_max(largest, (unsigned long)id << 32, __ATOMIC_RELAXED);
    }}"""
    total, real, largest = np.zeros(1, np.uint32), np.zeros(1, np.float32), np.zeros(1, np.uint64)
    with Device(threads=4) as device:
        device.launch(compile_for_gpu(code, "c"), [total, real, largest], grid=30, block=128)
    ids = np.arange(30 * 128)
    assert (total[0], real[0], largest[0]) == (ids.sum(), (ids % 3).sum(), ids[-1] << 32)
