"""Conversions of layout that gfx950 makes without shared memory, in the simulator."""

from dataclasses import replace

import numpy as np
import pytest

DISTANCES = (1, 2, 16, 32)
SHAPE = (128, 4)


def copy_through_exchange(element, distance):
    """Loads with row bit 64 in registers, and stores with it in the lane bit `distance`."""

    def tile(in_registers):
        rows = [64 if 1 << bit == in_registers else 1 << bit for bit in range(6)]
        layout = f"register = [[0, 1], [0, 2], [{in_registers}, 0]], lane = {[[row, 0] for row in rows]}"
        return f"tensor<128x4x{element}, #tile.layout<{layout}, wave = []>>"

    array, before, after = f"memref<128x4x{element}>", tile(64), tile(distance)
    return f"""
      func.func @copy(%in: {array} {{host.name = "in"}}, %out: {array} {{host.name = "out"}}) {{
        %c1 = arith.constant 1 : i32
        tile.grid %c1 <waves = 1> {{
        ^bb0(%id: i32):
          %0 = tile.load %in[%id, %id : i32, i32] : {array} -> {before}
          %1 = tile.convert_layout %0 : {before} -> {after}
          tile.store %1, %out[%id, %id : i32, i32] : {after}, {array}
        }}
        return
      }}"""


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(("element", "dtype"), [("i8", np.uint8), ("f16", np.float16), ("f32", np.float32)])
def test_every_element_keeps_its_place(tools, element, dtype, distance):
    gfx950 = replace(tools, target="gfx950", device="sim")
    source = copy_through_exchange(element, distance)
    lanes = gfx950.lower(source, "stop-after=convert-tile-to-lane")
    assert f"xor {distance} : vector<2xi32>" in lanes
    assert "lane.write" not in lanes
    values = np.random.default_rng(distance).integers(0, 256, SHAPE).astype(dtype)
    np.testing.assert_array_equal(gfx950.run(gfx950.compile(source), {"in": values})["out"], values)
