"""The writers of any format, bit for bit against ml_dtypes: in the simulator, and under mla-eval."""

import numpy as np
import pytest
from random_formats import SEEDS, draw_format, pick

from mlac.formats import read_format
from mlac.testing import described
from mlac.testing.formats import BF16

DECLARED = "fp8-block-nope", "deepseek-v4", "deepseek-v4.1", "deepseek-v4.1-fp4", "mxfp4-mla"
PAGE = 16


def hard_rows(rng, count, width):
    """Magnitudes that differ by channel and by row, a row of zeros, and values that are not finite."""
    gains = 2 ** (rng.uniform(-6, 4, (count, 1)) + rng.uniform(-3, 3, (count, width // 8)).repeat(8, 1))
    rows = gains * rng.standard_normal((count, width))
    rows[1], rows[2], rows[3] = 0, rows[2] * 2.0**-100, rows[3] * 2.0**90
    rows[4, -1], rows[5, 0] = np.nan, -np.inf
    return rows.astype(BF16)


def expected_pool(layout, rows, row_scales, shape):
    """`kv`, and `kv_scale` if blocks have their scales there."""
    with np.errstate(over="ignore"):
        pool, scales = described.encode(layout, rows.astype(np.float32) / np.float32(row_scales))
    pool = described.move_tails(layout, pool.reshape(*shape, -1), to_end=True)
    return {"kv": pool} | ({"kv_scale": scales.reshape(*shape, -1)} if scales.size else {})


def assert_same_rows(layout, found, expected):
    """Only a NaN may have other bits."""
    differs = [found[name].view(np.uint8) != data.view(np.uint8) for name, data in expected.items()]
    if not any(map(np.any, differs)):
        return

    def values_of(tensors):
        pool = described.move_tails(layout, tensors["kv"], to_end=False)
        rows = [
            each.reshape(-1, each.shape[-1]) for each in (pool, tensors.get("kv_scale", pool)) if each.ndim
        ]
        return described.decode(layout, rows[0], rows[-1])

    values = values_of(expected)
    np.testing.assert_array_equal(values_of(found), values)
    has_nan = np.isnan(values).any(1, keepdims=True)
    for wrong in described.move_tails(layout, differs[0], to_end=False), *differs[1:]:
        assert not (wrong.reshape(len(values), -1) & ~has_nan).any()


def run_both(tools, flags, inputs):
    return tools.run(tools.compile(flags), inputs), tools.evaluate(tools.generate(flags), inputs)


def check_latent_writers(tools, rng, kv_format, latent, rope):
    layout, rows = read_format(kv_format), hard_rows(rng, 2 * PAGE, latent + rope)
    flags = (
        f"--kv-format={kv_format}",
        f"--latent-dim={latent}",
        f"--rope-dim={rope}",
        "--layout=paged",
        f"--page-size={PAGE}",
    )
    scale = {"kv_scale": np.array(0.37, np.float32)} if layout.scaling else {}
    expected = expected_pool(layout, rows, scale.get("kv_scale", 1), (2, PAGE))
    for found in run_both(
        tools, ("--op=quantize", *flags, *["--scale=given"] * len(scale)), {"x": rows} | scale
    ):
        assert_same_rows(layout, found, expected)

    order = rng.permutation(len(rows)).astype(np.int32)
    inputs = {"kv_c": rows[order, :latent], "k_pe": rows[order, latent:], "slot_mapping": order} | scale
    empty = {name: np.zeros_like(data) for name, data in expected.items()}
    for found in run_both(tools, ("--op=append", *flags), inputs | empty):
        assert_same_rows(layout, found, expected)


@pytest.mark.parametrize("kv_format", DECLARED)
def test_declared_formats(tools, kv_format):
    check_latent_writers(tools, np.random.default_rng(0), kv_format, 512, 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_formats(tools, seed):
    rng = np.random.default_rng(seed)
    latent, rope, kv_format = pick(rng, (128, 256, 512)), pick(rng, (0, 32, 64)), None
    while not kv_format or is_wide(kv_format):
        kv_format = draw_format(rng, latent + rope, tails=True)
    check_latent_writers(tools, rng, kv_format, latent, rope)


def is_wide(kv_format):
    segments = read_format(kv_format).segments
    return len(segments) == 1 and segments[0].values.type in ("bf16", "f16")


@pytest.mark.parametrize("kv_format", DECLARED)
def test_a_row_of_zeros_stays_zeros(tools, kv_format):
    flags = "--op=quantize", f"--kv-format={kv_format}", "--rope-dim=0", "--layout=paged"
    pool = tools.run(tools.compile(flags), {"x": np.zeros((1, 512), BF16)})["kv"]
    assert not described.decode(read_format(kv_format), pool[0], None).any()


def test_the_bytes_of_a_deepseek_v4_page(tools):
    x = np.zeros((2, 512), BF16)
    x[0, 0], x[1, 64], x[1, 448] = 448, -449 - 1, 1
    flags = "--op=quantize", "--kv-format=deepseek-v4", "--rope-dim=0", "--layout=paged", "--page-size=2"
    page = tools.run(tools.compile(flags), {"x": x})["kv"].ravel()
    expected = {0: 0x7E, 576 + 64: 0xF6, 576 + 448: 0x80, 576 + 449: 0x3F, 2 * 576: 127, 2 * 576 + 8 + 1: 128}
    assert {int(at): int(page[at]) for at in page.nonzero()[0]} == expected


@pytest.mark.parametrize(("kv_format", "kind", "width"), [("fp8", "f8E4M3FN", 72), ("int8", "si8", 128)])
def test_a_scale_for_each_head(tools, kv_format, kind, width):
    x = hard_rows(np.random.default_rng(1), 21 * 3, width).reshape(21, 3, width)
    real = x.astype(np.float32)
    scales = described.float_scales(np.where(np.isfinite(real), abs(real), 0).max((0, 2)), kind)
    layout = read_format(kv_format, width)
    expected = expected_pool(layout, x.reshape(-1, width), np.tile(scales, 21)[:, None], (21, 3))
    flags = f"--kv-format={kv_format}", "--kv-heads=3", f"--head-dim={width}", "--k-scale=head"
    for found in run_both(tools, ("--op=quantize", *flags), {"x": x}):
        np.testing.assert_array_equal(found["kv_scale"], scales)
        assert_same_rows(layout, found, expected)

    values = expected_pool(read_format("mxfp4", 64), x[..., :64].reshape(-1, 64), 1, (21, 3))
    inputs = {
        "key": x,
        "value": x[..., :64],
        "slot_mapping": np.arange(21, dtype=np.int32),
        "k_scale": scales,
    }
    pools = {"k": expected["kv"], "v": values["kv"], "v_scale": values["kv_scale"]}
    flags = "--op=append-kv", *flags, "--v-format=mxfp4", "--v-dim=64"
    for found in run_both(tools, flags, inputs | {name: np.zeros_like(pool) for name, pool in pools.items()}):
        assert_same_rows(layout, {"kv": found["k"]}, expected)
        assert_same_rows(read_format("mxfp4", 64), {"kv": found["v"], "kv_scale": found["v_scale"]}, values)


@pytest.mark.parametrize(
    ("kv_format", "kind", "width", "block", "smooth"),
    [("int8", "si8", 128, 64, True), ("fp8", "f8E4M3FN", 72, 24, True), ("int8", "si8", 64, 1, False)],
)
def test_blocks_of_tokens(tools, kv_format, kind, width, block, smooth):
    offsets, rng = np.array([0, 300, 300, 307], np.int32), np.random.default_rng(2)
    x = (rng.normal(0, 5, (2, width)) + rng.standard_normal((307, 2, width))).astype(BF16)
    x[300:, 1] = 0
    flags = (
        "--op=quantize-blocks",
        f"--kv-format={kv_format}",
        "--kv-heads=2",
        f"--head-dim={width}",
        f"--k-scale={block}",
    )
    inputs = {"x": x, "kv_indptr": offsets, "kv_scale": np.zeros((3, 2, 300 // block + 2), np.float32)}
    for found in run_both(tools, (*flags, f"--smooth={str(smooth).lower()}"), inputs):
        for request, tokens in enumerate(np.split(np.arange(307), offsets[1:-1])):
            real = x[tokens].astype(np.float32)
            if smooth:
                np.testing.assert_allclose(
                    found["mean"][request], real.sum(0, np.float64) / max(len(real), 1), 0, 1e-5
                )
                real -= found["mean"][request]
            amax = np.zeros(found["kv_scale"].shape[:0:-1], np.float32)
            np.maximum.at(amax, np.arange(len(real)) // block, abs(real).max(2))
            scales = described.float_scales(amax, kind)
            np.testing.assert_array_equal(found["kv_scale"][request], scales.T)
            stored = described.saturate(real / scales[np.arange(len(real)) // block, :, None], kind)
            np.testing.assert_array_equal(found["kv"][tokens].view(np.uint8), stored.view(np.uint8))
