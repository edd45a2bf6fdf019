"""Every code of each narrow float, widened and rounded, whether a target has instructions for it or not."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from mlac.testing.described import DTYPES

COUNT = 2048
KINDS = "f8E4M3FN", "f8E4M3FNUZ", "f4E2M1FN"


def program(kind):
    """Widens `codes` to each type of `widened`, and rounds `x` to `rounded`."""
    tile, row = f"tensor<1x{COUNT}x{{}}>".format, f"memref<1x{COUNT}x{{}}>".format
    packed = f"memref<1x{COUNT * ml_dtypes.finfo(DTYPES[kind]).bits // 8}xi8>"
    at = "[%c0, %c0 : i32, i32]"
    arguments = {"codes": packed, "x": row("f32"), "rounded": packed}
    body = f"""%a = tile.load %codes{at} : {packed} -> {tile(kind)}
        %b = tile.load %x{at} : {row("f32")} -> {tile("f32")}
        %c = arith.truncf %b : {tile("f32")} to {tile(kind)}
        tile.store %c, %rounded{at} : {tile(kind)}, {packed}"""
    for wide in "f32", "bf16", "f16":
        arguments[wide] = row(wide)
        body += f"""
        %as_{wide} = arith.extf %a : {tile(kind)} to {tile(wide)}
        tile.store %as_{wide}, %{wide}{at} : {tile(wide)}, {row(wide)}"""
    declared = ", ".join(f'%{name}: {type} {{host.name = "{name}"}}' for name, type in arguments.items())
    return f"""func.func @convert({declared}) {{
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      tile.grid %c1 <waves = 1> {{
      ^bb0(%id: i32):
        {body}
      }}
      return
    }}"""


def pack(codes, bits):
    return (codes if bits == 8 else codes[::2] | codes[1::2] << 4)[None]


@pytest.mark.parametrize("on_gfx942", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_code(tools, kind, on_gfx942):
    tools = replace(tools, target="gfx942", device="sim") if on_gfx942 else tools
    dtype = DTYPES[kind]
    bits = ml_dtypes.finfo(dtype).bits
    codes = np.random.default_rng(0).permutation(np.arange(COUNT) % (1 << bits)).astype(np.uint8)
    values = codes.view(dtype).astype(np.float32)

    # Each value, each tie between two, and the neighbours of the ties.
    ordered = np.unique(values[np.isfinite(values)])
    ties = (ordered[1:] + ordered[:-1]) / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.resize(np.concatenate([ordered, ties, *near, np.float32([-1e-40, -0.0])]), COUNT)

    found = tools.run(tools.compile(program(kind)), {"codes": pack(codes, bits), "x": x[None]})
    np.testing.assert_array_equal(found["rounded"], pack(x.astype(dtype).view(np.uint8), bits))
    for wide in "f32", "bf16", "f16":
        widened = found[wide][0].astype(np.float32)
        np.testing.assert_array_equal(widened, values, wide)
        assert (np.signbit(widened) == np.signbit(values))[values == 0].all()
