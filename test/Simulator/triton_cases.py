"""Runs each Triton kernel on a device and measures its error against plain mathematics."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import get_context
from multiprocessing.util import Finalize

import ml_dtypes
import numpy as np
import triton
import triton_kernels as kernels
from decode_problem import BF16, FNUZ, FP8, HEADS, LATENT, SM_SCALE, make_decode_problem, relative_error
from simdevice import BUILD_DIR, Device, poisoned
from triton.backends.compiler import GPUTarget

BF8, FP4 = ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn
FORMATS = {"e4m3": FP8, "e5m2": BF8, "e2m1": FP4, "bf16": BF16, "fp16": np.float16, "fp32": np.float32}
FORMATS |= {"e4m3fnuz": FNUZ, "e5m2fnuz": ml_dtypes.float8_e5m2fnuz, "int8": np.int8}
TYPE_NAMES = {
    "float32": "fp32",
    "float16": "fp16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "float8_e4m3fnuz": "fp8e4b8",
    "float8_e5m2fnuz": "fp8e5b16",
    "int8": "i8",
    "int32": "i32",
    "uint8": "u8",
}


@cache
def compiler_for(target):
    """A process for each chip: Triton keeps the fp8 conversions of the first chip that it compiles for."""
    pool = ProcessPoolExecutor(1, get_context("spawn"))
    # A worker of another pool would otherwise wait for this one's process as it exits.
    Finalize(pool, pool.shutdown, exitpriority=100)
    return pool


def compile_kernel(name, signature, constants, promises, target, options, to_lds):
    source = triton.compiler.ASTSource(getattr(kernels, name), signature, constants, promises)
    triton.knobs.cache.dir = str(BUILD_DIR / "triton-cache")
    triton.knobs.amd.use_async_copy = to_lds
    compiled = triton.compile(source, target=GPUTarget("hip", target, 64), options=options)
    return compiled.asm["hsaco"], compiled.metadata.shared


def launch(device, kernel, arguments, *, grid=1, waves=4, shape=16, to_lds=False, buffers=True, **constants):
    """Compiles for the device and runs. `shape` is the MFMA's M and N; `to_lds` asks for loads to LDS."""
    pointers = [index for index, argument in enumerate(arguments) if isinstance(argument, np.ndarray)]
    types = [
        "*" * (index in pointers) + TYPE_NAMES[value.dtype.name] for index, value in enumerate(arguments)
    ]
    signature = dict(zip(kernel.arg_names, types, strict=False)) | dict.fromkeys(constants, "constexpr")
    promises = [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * buffers
    promised = {(index,): promises for index in pointers}
    options = {"num_warps": waves, "matrix_instr_nonkdim": shape}
    job = kernel.__name__, signature, constants, promised, device.target, options, to_lds
    image, lds = compiler_for(device.target).submit(compile_kernel, *job).result()
    unused_scratch = [np.uint64(0)] * 2
    device.launch(image, [*arguments, *unused_scratch], grid=grid, block=64 * waves, lds=lds)


def draw(rng, shape, name):
    return (rng.standard_normal(shape) * 2).astype(FORMATS[name])


def stored(values, axis):
    """The bytes of a matrix, with pairs of fp4 packed along `axis`."""
    if values.dtype != FP4:
        return values
    codes = values.view(np.uint8).swapaxes(0, axis)
    return np.ascontiguousarray((codes[0::2] | codes[1::2] << 4).swapaxes(0, axis))


def matmul(name, device, step=128, **options):
    rng = np.random.default_rng(1)
    a, b = draw(rng, (64, 512), name), draw(rng, (512, 64), name)
    c = poisoned((64, 64), np.int32 if name == "int8" else np.float32)
    launch(device, kernels.matmul, [a, b, c], M=64, N=64, K=512, STEP=step, **options)
    return relative_error(c, a.astype(np.float64) @ b.astype(np.float64))


def scaled_matmul(a_format, b_format, device, packs_k=True, **options):
    rng = np.random.default_rng(2)
    a, b, c = draw(rng, (64, 512), a_format), draw(rng, (512, 64), b_format), poisoned((64, 64), np.float32)
    a_scales, b_scales = rng.integers(124, 131, (2, 64, 16), np.uint8)
    if a.itemsize == 2:
        a_scales[:] = 127
    arguments = [stored(a, 1), a_scales, stored(b, 0 if packs_k else 1), b_scales, c]
    constants = {"A_FORMAT": a_format, "B_FORMAT": b_format, "B_PACKS_K": packs_k}
    launch(device, kernels.scaled_matmul, arguments, **constants, M=64, N=64, K=512, STEP=256, **options)
    a_factors, b_factors = (np.repeat(2.0 ** (scales - 127.0), 32, axis=1) for scales in (a_scales, b_scales))
    return relative_error(c, (a.astype(np.float64) * a_factors) @ (b.astype(np.float64) * b_factors.T))


def convert(source, target, device):
    rng = np.random.default_rng(3)
    values = (rng.standard_normal(2048) * 2.0 ** rng.integers(-12, 6, 2048)).astype(FORMATS[source])
    converted = poisoned(2048, FORMATS[target])
    launch(device, kernels.convert, [values, converted], COUNT=2048)
    return float(np.mean(converted != values.astype(np.float32).astype(FORMATS[target])))


def row_statistics(device):
    x, out = draw(np.random.default_rng(4), (12, 201), "fp32"), poisoned((2, 12, 201), np.float32)
    launch(device, kernels.row_statistics, [x, out, np.int32(201)], grid=3, ROWS=4, WIDTH=256)
    softmax = np.exp(x.astype(np.float64))
    softmax /= softmax.sum(axis=1, keepdims=True)
    return max(relative_error(out[0], softmax), relative_error(out[1], softmax.cumsum(axis=1)))


def decode(dtype, device, **options):
    problem, splits = make_decode_problem(dtype, [700, 9, 333]), 2
    rows = (problem.batch, splits, HEADS)
    parts, lse = poisoned((*rows, LATENT), np.float32), poisoned(rows, np.float32)
    out = poisoned((problem.batch, HEADS, LATENT), BF16)
    arguments = [problem.q, problem.kv, problem.indptr, problem.pages, parts, lse, np.float32(SM_SCALE)]
    launch(device, kernels.decode_split, arguments, grid=rows[:2], TILE=64 // problem.kv.itemsize, **options)
    launch(device, kernels.decode_merge, [parts, lse, out], grid=(problem.batch, HEADS), SPLITS=splits)
    return relative_error(out, problem.solve())


def time_merge(target: str, batch: int, splits: int) -> float:
    """Modelled microseconds of the merging kernel alone."""
    parts, lse = (
        np.zeros((batch, splits, HEADS, LATENT), np.float32),
        np.zeros((batch, splits, HEADS), np.float32),
    )
    arguments = [parts, lse, poisoned((batch, HEADS, LATENT), BF16)]
    with Device(target) as device:
        launch(device, kernels.decode_merge, arguments, grid=(batch, HEADS), SPLITS=splits)
        return float(device.report()["modelled_microseconds"])


def last_arriver(device):
    x, out = draw(np.random.default_rng(5), (16, 64), "fp32"), poisoned(64, np.float32)
    arguments = [x, poisoned((16, 64), np.float32), np.zeros(1, np.int32), out]
    launch(device, kernels.last_arriver_sum, arguments, grid=16, waves=1, PARTS=16)
    return relative_error(out, (x.astype(np.float64) ** 2).sum(axis=0))


@dataclass(frozen=True)
class Case:
    run: Callable
    """Takes a device and returns the error."""
    executes: tuple[str, ...]
    """Patterns for instructions that the case exists to exercise."""
    bound: float = 1e-6


def _matrix_cases(shape):
    size = {16: ("16x16x4", "16x16x32", "16x16x128"), 32: ("32x32x2", "32x32x16", "32x32x64")}[shape]
    scaled = f"v_mfma_scale_f32_{size[2]}_f8f6f4"

    def dot(name, *executes, **options):
        return Case(partial(matmul, name, shape=shape, **options), executes)

    def dot_scaled(a, b, *executes, **options):
        return Case(partial(scaled_matmul, a, b, shape=shape, **options), executes)

    cases = {
        "fp32": dot("fp32", f"v_mfma_f32_{size[0]}_f32", step=32),
        "bf16": dot("bf16", f"v_mfma_f32_{size[1]}_bf16", "ds_read_b64_tr_b16"),
        "fp16": dot("fp16", f"v_mfma_f32_{size[1]}_f16"),
        "fp8": dot("e4m3", f"v_mfma_f32_{size[2]}_f8f6f4", "ds_read_b64_tr_b8"),
        "fp8-shallow": dot("e4m3", f"v_mfma_f32_{size[1]}_fp8_fp8", step=32),
        "scaled-fp8-fp8": dot_scaled("e4m3", "e4m3", scaled, "ds_read_b64_tr_b8"),
        "scaled-fp4-fp4": dot_scaled("e2m1", "e2m1", f"{scaled} .*cbsz:4 blgp:4"),
        "scaled-fp8-fp4": dot_scaled("e4m3", "e2m1", f"{scaled} .*(cbsz:4$|] blgp:4)"),
        "scaled-fp4-bf8": dot_scaled("e2m1", "e5m2", f"{scaled} .*cbsz:1 blgp:4"),
        "scaled-fp8-fp4-along-n": dot_scaled("e4m3", "e2m1", scaled, "ds_read_b64_tr_b4", packs_k=False),
        "scaled-bf16-fp4": dot_scaled("bf16", "e2m1", "v_cvt_scalef32_pk_bf16_fp4"),
    }
    return {f"{name}-{shape}": case for name, case in cases.items()}


def _conversion(source, target, opcode):
    return Case(partial(convert, source, target), (opcode,), bound=0)


_GFX950 = {
    **_matrix_cases(16),
    **_matrix_cases(32),
    "scaled-bf16-fp8": Case(partial(scaled_matmul, "bf16", "e4m3"), ("v_cvt_scalef32_pk_bf16_fp8",)),
    "scaled-fp16-fp4": Case(partial(scaled_matmul, "fp16", "e2m1"), ("v_cvt_scalef32_pk_f16_fp4",)),
    "buffer-to-lds": Case(partial(matmul, "bf16", to_lds=True), ("buffer_load_dwordx4 .* lds",)),
    "global-to-lds": Case(partial(matmul, "bf16", to_lds=True, buffers=False), ("global_load_lds_dwordx4",)),
    "scaled-to-lds": Case(partial(scaled_matmul, "e4m3", "e2m1", to_lds=True), ("buffer_load_dword.* lds",)),
    "fp32-to-fp8": _conversion("fp32", "e4m3", "v_cvt_scalef32_pk_fp8_f32"),
    "fp32-to-bf8": _conversion("fp32", "e5m2", "v_cvt_scalef32_pk_bf8_f32"),
    "bf16-to-fp8": _conversion("bf16", "e4m3", "v_cvt_scalef32_pk_fp8_bf16"),
    "fp16-to-fp8": _conversion("fp16", "e4m3", "v_cvt_scalef32_pk_fp8_f16"),
    "fp8-to-fp32": _conversion("e4m3", "fp32", "v_cvt_scalef32_pk_f32_fp8"),
    "fp8-to-fp16": _conversion("e4m3", "fp16", "v_cvt_scalef32_pk_f16_fp8"),
    "fp32-to-bf16": _conversion("fp32", "bf16", "v_cvt_pk_bf16_f32"),
    "fp32-to-fp16": _conversion("fp32", "fp16", "v_cvt_pk_f16_f32"),
    "row-statistics": Case(row_statistics, ("_dpp ", "ds_bpermute_b32", "v_div_fmas_f32")),
    "last-arriver": Case(last_arriver, ("buffer_wbl2 sc1", "buffer_inv sc1")),
    # These two round the softmax weights to the cache's format.
    "decode-bf16": Case(partial(decode, BF16), ("ds_read_b64_tr_b16",), bound=0.005),
    "decode-fp8": Case(partial(decode, FP8, buffers=False), ("ds_read_b64_tr_b8",), bound=0.04),
}


def _gfx942_matrix_cases(shape, wide, narrow):
    """`wide` is the MFMA's size for 16-bit inputs, and `narrow` for 8-bit ones."""
    opcodes = {
        "bf16": f"v_mfma_f32_{wide}_bf16",
        "fp16": f"v_mfma_f32_{wide}_f16",
        "e4m3fnuz": f"v_mfma_f32_{narrow}_fp8_fp8",
        "int8": f"v_mfma_i32_{narrow}_i8",
    }
    return {
        f"{name}-{shape}": Case(partial(matmul, name, shape=shape, step=32), (opcode,))
        for name, opcode in opcodes.items()
    }


_GFX942 = {
    **_gfx942_matrix_cases(16, "16x16x16", "16x16x32"),
    **_gfx942_matrix_cases(32, "32x32x8", "32x32x16"),
    "buffer-to-lds": Case(partial(matmul, "bf16", step=32, to_lds=True), ("buffer_load_dword .* lds",)),
    "fp32-to-fp8": _conversion("fp32", "e4m3fnuz", "v_cvt_pk_fp8_f32"),
    "fp32-to-bf8": _conversion("fp32", "e5m2fnuz", "v_cvt_pk_bf8_f32"),
    "fp8-to-fp32": _conversion("e4m3fnuz", "fp32", "v_cvt_pk_f32_fp8_sdwa"),
    "fp32-to-bf16": _conversion("fp32", "bf16", "v_perm_b32"),
    "decode-bf16": Case(partial(decode, BF16), ("ds_bpermute_b32",), bound=0.005),
    "decode-fp8": Case(partial(decode, FNUZ, buffers=False), ("v_cvt_pk_fp8_f32",), bound=0.04),
}
CASES = {"gfx950": _GFX950, "gfx942": _GFX942}
