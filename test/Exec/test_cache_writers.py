"""--op=quantize and --op=append, bit for bit against ml_dtypes."""

import numpy as np
import pytest

from mlac.testing import Kernel, ToolError, check_result, make_problem
from mlac.testing.formats import BF16, E2M1, E4M3, E4M3_MAX, MX_BLOCK, to_fp8, to_fp8_block

FORMATS = ("bf16", "fp16", "fp8", "mxfp4", "fp8-block")
FP8_SCALE = np.array(0.0573, np.float32)

_ALL_BF16 = np.arange(1 << 16, dtype=np.uint16).view(BF16)
FINITE_BF16 = _ALL_BF16[np.isfinite(_ALL_BF16.astype(np.float32))]


def aiter_mxfp4(rows):
    """The scale brings each block's largest magnitude into [3.5, 7)."""
    blocks = rows.astype(np.float64).reshape(len(rows), rows.shape[1] // MX_BLOCK, MX_BLOCK)
    with np.errstate(divide="ignore"):
        exponents = np.floor(np.log2(np.abs(blocks).max(axis=2, keepdims=True) / 3.5)).clip(min=-127)
    codes = (blocks / 2**exponents).clip(-6, 6).astype(E2M1).view(np.uint8).reshape(rows.shape)
    return {
        "kv": codes[:, 0::2] | codes[:, 1::2] << 4,
        "kv_scale": (exponents[..., 0] + 127).astype(np.uint8),
    }


def stored_rows(kv_format, rows, scale=FP8_SCALE):
    if kv_format == "mxfp4":
        return aiter_mxfp4(rows)
    if kv_format == "fp8":
        with np.errstate(over="ignore"):
            return {"kv": to_fp8(rows.astype(np.float32), scale)}
    return {"kv": to_fp8_block(rows.astype(np.float32)) if kv_format == "fp8-block" else rows}


def random_rows(count, width=576, dtype=BF16):
    """Each block has a magnitude of its own, and some overflow fp8 at FP8_SCALE."""
    rng = np.random.default_rng(count)
    gains = np.repeat(2 ** rng.uniform(-9, 6, (count, width // MX_BLOCK)), MX_BLOCK, axis=1)
    return (gains * rng.standard_normal((count, width))).astype(dtype)


def as_rows(values):
    """Pads with zeros."""
    return np.pad(values.ravel(), (0, -values.size % 576)).reshape(-1, 576).astype(BF16)


def assert_same_bytes(found, expected):
    assert found.keys() == expected.keys()
    for name, data in expected.items():
        assert (found[name].dtype, found[name].shape) == (data.dtype, data.shape), name
        np.testing.assert_array_equal(
            *(np.atleast_1d(x[name]).view(np.uint8) for x in (found, expected)), name
        )


@pytest.fixture
def quantize(tools):
    def run(kv_format, x, *flags, scale=None):
        flags = ("--op=quantize", f"--kv-format={kv_format}", *flags)
        if scale is None:
            return tools.run(tools.compile(flags), {"x": x})
        return tools.run(tools.compile((*flags, "--scale=given")), {"x": x, "kv_scale": scale})

    return run


@pytest.mark.parametrize("scale", [1, 0.0573, 3, 7 * 2.0**-20, 1e30])
def test_every_bf16_to_fp8(quantize, scale):
    """At 3 and 7, a product with the reciprocal would miss ties that a true division finds."""
    x, scale = as_rows(FINITE_BF16), np.array(scale, np.float32)
    assert_same_bytes(quantize("fp8", x, scale=scale), stored_rows("fp8", x, scale))


def test_fp8_saturates_infinity_and_keeps_nan(quantize):
    x = as_rows(np.array([np.inf, -np.inf, np.nan, 896, -2]))
    result = quantize("fp8", x)
    assert result["kv_scale"] == 2
    np.testing.assert_array_equal(result["kv"][0, :5].astype(np.float32), [448, -448, np.nan, 448, -1])


@pytest.mark.parametrize(
    ("count", "row", "channel"), [(1, 0, 0), (37, 36, 575), (37, 17, 511), (8300, 8299, 9)]
)
def test_dynamic_scale_finds_the_largest_anywhere(quantize, count, row, channel):
    x = random_rows(count)
    x[row, channel] = -1000
    scale = np.array(np.float32(1000) / np.float32(E4M3_MAX))
    assert_same_bytes(quantize("fp8", x), stored_rows("fp8", x, scale) | {"kv_scale": scale})


@pytest.mark.parametrize("count", [0, 3])
def test_dynamic_scale_of_zeros_is_one(quantize, count):
    expected = {"kv": np.zeros((count, 576), E4M3), "kv_scale": np.array(1, np.float32)}
    assert_same_bytes(quantize("fp8", np.zeros((count, 576), BF16)), expected)


def test_every_bf16_as_the_largest_of_an_mxfp4_block(quantize):
    magnitudes = FINITE_BF16[: len(FINITE_BF16) // 2].astype(np.float32)
    x = as_rows(magnitudes[:, None] * np.linspace(-1, 0.9, MX_BLOCK, dtype=np.float32))
    assert_same_bytes(quantize("mxfp4", x), aiter_mxfp4(x))


def test_every_tie_and_overflow_of_mxfp4(quantize):
    values = FINITE_BF16.astype(np.float32)
    values = values[(abs(values) < 7) & ((abs(values) > 1 / 16) | (values == 0))]
    blocks = np.resize(values, (len(values) // (MX_BLOCK - 1) + 1, MX_BLOCK - 1))
    x = as_rows(np.insert(blocks, 5, 4, axis=1))
    assert_same_bytes(quantize("mxfp4", x), aiter_mxfp4(x))


def test_mxfp4_scale_steps_up_at_seven(quantize):
    x = np.zeros((1, 576), BF16)
    x[0, ::MX_BLOCK][:6] = [3.484375, 3.5, 6.96875, 7, np.inf, np.nan]
    result = quantize("mxfp4", x)
    assert result["kv_scale"][0, :7].tolist() == [126, 127, 127, 128, 255, 255, 0]
    assert result["kv"][0, :: MX_BLOCK // 2][:7].view(E2M1).tolist() == [6, 4, 6, 4, 0, 0, 0]


@pytest.mark.parametrize(
    ("kv_format", "latent", "rope"),
    [("fp8-block", 512, 64), ("mxfp4", 128, 32), ("mxfp4", 256, 0), ("fp8", 256, 32)],
)
def test_other_rows(quantize, kv_format, latent, rope):
    x = random_rows(21, latent + rope)
    x[3] = 0
    scale = FP8_SCALE if kv_format == "fp8" else None
    result = quantize(kv_format, x, f"--latent-dim={latent}", f"--rope-dim={rope}", scale=scale)
    assert_same_bytes(result, stored_rows(kv_format, x))


def noisy_pool(stored, pool_shape):
    """Random bytes, with padding after each row of scales."""
    rng = np.random.default_rng(0)
    sizes = {name: rows[0].nbytes + 3 * (name == "kv_scale") for name, rows in stored.items()}
    return {
        name: rng.integers(0, 256, (*pool_shape, size), np.uint8).view(stored[name].dtype)
        for name, size in sizes.items()
    }


def append_inputs(rows, slots, latent=512):
    slots = np.array(slots, np.int32)
    return {"kv_c": rows[:, :latent], "k_pe": rows[:, latent:], "slot_mapping": slots, "kv_scale": FP8_SCALE}


def check_append(tools, kernel, pool_shape, padding=None):
    slots = np.random.default_rng(1).permutation(np.prod(pool_shape))[:19]
    slots[[2, 8, 18]] = -1, -(2**31), -1 if padding is None else padding
    rows = random_rows(len(slots), kernel.key_dim, kernel.out_dtype)
    kept = (slots >= 0) & (slots != padding)
    stored = stored_rows(kernel.kv_format, rows[kept])
    rows[~kept] = np.nan

    pool = noisy_pool(stored, pool_shape)
    flags = ("--op=append", *kernel.flags(), *([] if padding is None else [f"--padding-slot={padding}"]))
    result = tools.run(tools.compile(flags), append_inputs(rows, slots, kernel.latent_dim) | pool)
    for name, data in stored.items():
        pool[name].reshape(-1, pool[name].shape[-1])[slots[kept], : data.shape[1]] = data
    assert_same_bytes(result, pool)


@pytest.mark.parametrize("kv_format", FORMATS)
def test_append_changes_only_its_slots(tools, kv_format):
    check_append(tools, Kernel(kv_format=kv_format), (20,))


@pytest.mark.parametrize("kv_format", FORMATS)
def test_append_to_pages_with_a_padding_slot(tools, kv_format):
    check_append(tools, Kernel(kv_format=kv_format, layout="paged", page_size=6), (5, 6), padding=7)


@pytest.mark.parametrize(("kv_format", "latent", "rope"), [("bf16", 256, 0), ("mxfp4", 128, 32)])
def test_append_other_rows(tools, kv_format, latent, rope):
    check_append(
        tools, Kernel(kv_format=kv_format, latent_dim=latent, rope_dim=rope, layout="paged"), (25, 1)
    )


@pytest.mark.parametrize("kv_format", FORMATS)
def test_decode_reads_what_append_wrote(tools, kv_format):
    """With a zero q, the result is the mean of the rows, up to the rounding of the format."""
    kernel = Kernel(kv_format=kv_format)
    append, decode = tools.compile(("--op=append", *kernel.flags())), tools.compile(kernel)
    problem = make_problem(kernel, [40])
    rows = np.random.default_rng(2).normal(1, 1, (40, 576)).astype(kernel.out_dtype)
    inputs = append_inputs(rows, np.arange(*problem.tensors["kv_indptr"])) | problem.tensors
    problem = problem.with_tensors(**tools.run(append, inputs), q=np.zeros_like(problem.tensors["q"]))
    result = tools.run(decode, problem.tensors)
    check_result(problem, result)
    mean = rows[:, :512].astype(np.float64).mean(axis=0)
    assert np.linalg.norm(result["out"][0, 0].astype(np.float64) - mean) < 0.05 * np.linalg.norm(mean)


def test_append_refuses_a_slot_past_the_pool(tools):
    flags = ("--op=append", *Kernel(layout="paged", page_size=6).flags(), "--padding-slot=7")
    inputs = append_inputs(random_rows(2), [29, 30]) | {"kv": np.zeros((5, 6, 576), BF16)}
    with pytest.raises(ToolError, match=r"'slot_mapping'.*entry \[1\].*29.*found 30"):
        tools.run(tools.compile(flags), inputs)
