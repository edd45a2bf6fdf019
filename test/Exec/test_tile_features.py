"""Scalar arguments, tensors of i1 and i64, and bounds on columns, each in a small program."""

import numpy as np
import pytest
from ways import WAYS, run_in

from bench.h100.runtime import View
from mlac.testing import ToolError

every_way = pytest.mark.parametrize("way", WAYS)

SCALARS = """
func.func @scalars(%flag: i1 {host.name = "flag"}, %wide: i64 {host.name = "wide"},
                   %single: f32 {host.name = "single"}, %count: i32 {host.name = "count"},
                   %double: f64 {host.name = "double"}, %integers: memref<?xi64> {host.name = "integers"},
                   %reals: memref<?xf64> {host.name = "reals"}) {
  %even = host.multiple_of %count, 2
  host.require_size %integers[0] eq %even : memref<?xi64>
  host.require_size %reals[0] eq %even : memref<?xf64>
  tile.grid %even <waves = 1> {
  ^bb0(%id: i32):
    %at = arith.index_cast %id : i32 to index
    %size = host.dim %reals[0] : memref<?xf64>
    %left = arith.subi %size, %id : i32
    %number = arith.extsi %left : i32 to i64
    %integer = arith.addi %wide, %number : i64
    memref.store %integer, %integers[%at] : memref<?xi64>
    %widened = arith.extf %single : f32 to f64
    %real = arith.select %flag, %widened, %double : f64
    memref.store %real, %reals[%at] : memref<?xf64>
  }
  return
}"""


def scalars(flag=True, count=2):
    numbers = {"wide": np.int64(-(2**40)), "single": np.float32(-0.1), "double": np.float64(1e100)}
    return numbers | {"flag": np.bool_(flag), "count": np.int32(count)}


@every_way
@pytest.mark.parametrize("flag", [True, False])
def test_scalars_reach_the_host_and_the_kernel(tools, way, flag):
    result = run_in(way, tools, SCALARS, scalars(flag))
    assert result["integers"].tolist() == [2 - 2**40, 1 - 2**40]
    assert result["reals"].tolist() == [float(np.float32(-0.1)) if flag else 1e100] * 2


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("source", "needs a multiple of 2, but has 3"),
        ("gfx950", r"expected a multiple of 2, found 3 \(the scalar 'count'\)"),
    ],
)
def test_a_broken_factor_is_refused(tools, way, message):
    with pytest.raises(ToolError, match=message):
        run_in(way, tools, SCALARS, scalars(count=3))


INTEGERS = """
!bools = memref<8x64xi1>
!longs = memref<8x64xi64>
func.func @integers(%keep: !bools {host.name = "keep"}, %x: !longs {host.name = "x"},
                    %order: memref<64xi64> {host.name = "order"}, %y: !longs {host.name = "y"},
                    %dropped: !bools {host.name = "dropped"}, %picked: memref<64xi1> {host.name = "picked"},
                    %corner: memref<i1> {host.name = "corner"}) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %first = arith.constant 0 : index
  tile.grid %c1 <waves = 2> {
  ^bb0(%id: i32):
    %keeps = tile.load %keep[%c0, %c0 : i32, i32] : !bools -> tensor<8x64xi1>
    %values = tile.load %x[%c0, %c0 : i32, i32] : !longs -> tensor<8x64xi64>
    %others = arith.constant dense<-1> : tensor<8x64xi64>
    %kept = arith.select %keeps, %values, %others : tensor<8x64xi1>, tensor<8x64xi64>
    tile.store %kept, %y[%c0, %c0 : i32, i32] : tensor<8x64xi64>, !longs
    %trues = arith.constant dense<true> : tensor<8x64xi1>
    %drops = arith.xori %keeps, %trues : tensor<8x64xi1>
    tile.store %drops, %dropped[%c0, %c0 : i32, i32] : tensor<8x64xi1>, !bools

    %longs = tile.load %order[%c0 : i32] : memref<64xi64> -> tensor<64xi64>
    %places = arith.trunci %longs : tensor<64xi64> to tensor<64xi32>
    %picks = tile.load %keep[%c1, %places : i32, tensor<64xi32>] : !bools -> tensor<64xi1>
    tile.store %picks, %picked[%c0 : i32] : tensor<64xi1>, memref<64xi1>
    %one = memref.load %keep[%first, %first] : !bools
    memref.store %one, %corner[] : memref<i1>
  }
  return
}"""


@every_way
def test_tensors_of_i1_and_i64(tools, way):
    rng = np.random.default_rng(0)
    # Any byte but 0 is true.
    stored = rng.choice(np.array([0, 0, 1, 2, 128], np.uint8), (8, 64))
    stored[0, 0] = 2
    keep, x, order = stored != 0, rng.integers(-(2**62), 2**62, (8, 64)), rng.permutation(64)
    result = run_in(way, tools, INTEGERS, {"keep": stored.view(np.bool_), "x": x, "order": order})
    expected = {"y": np.where(keep, x, -1), "dropped": ~keep, "picked": keep[1, order], "corner": np.True_}
    assert {name: (data.dtype, data.tobytes()) for name, data in result.items()} == {
        name: (data.dtype, data.tobytes()) for name, data in expected.items()
    }


def bounded(factor):
    """Reads three rows of x as a block and as gathered rows, and writes them with and without bounds."""
    return f"""
!rows = memref<?x?xf32, strided<[?, 1]>>
!whole = memref<2x4x8192xf32>
!tile = tensor<4x8192xf32>
func.func @bounded(%x: !rows {{host.name = "x", host.align = {4 * factor}}}, %n: i32 {{host.name = "n"}},
                   %read: !whole {{host.name = "read"}},
                   %written: !whole {{host.name = "written", host.access = "inout"}}) {{
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %count = host.multiple_of %n, {factor}
  tile.grid %c1 <waves = 16> {{
  ^bb0(%id: i32):
    %block = tile.load %x[%c0, %c0 : i32, i32] rows %c3 columns %count : !rows -> !tile
    tile.store %block, %read[%c0, %c0, %c0 : i32, i32, i32] : !tile, !whole
    tile.store %block, %written[%c0, %c0, %c0 : i32, i32, i32] rows %c3 columns %count : !tile, !whole
    %numbers = tile.iota : tensor<4xi32>
    %limit = arith.constant dense<3> : tensor<4xi32>
    %wanted = arith.cmpi slt, %numbers, %limit : tensor<4xi32>
    %gathered = tile.load %x[%numbers, %c0 : tensor<4xi32>, i32] if(%wanted : tensor<4xi1>) columns %count
        : !rows -> !tile
    tile.store %gathered, %read[%c1, %c0, %c0 : i32, i32, i32] : !tile, !whole
    tile.store %gathered, %written[%c1, %numbers, %c0 : i32, tensor<4xi32>, i32] if(%wanted : tensor<4xi1>)
        columns %count : !tile, !whole
  }}
  return
}}"""


@every_way
@pytest.mark.parametrize(("factor", "count"), [(4, 20), (4, -(2**31)), (4, 2**30), (1, 4099)])
def test_columns(tools, way, factor, count):
    width = min(max(count, 0), 8192)
    x = np.random.default_rng(1).normal(size=(3, max(width, 4))).astype(np.float32)
    before = np.full((2, 4, 8192), 7, np.float32)
    result = run_in(way, tools, bounded(factor), {"x": x, "n": np.int32(count), "written": before})
    for name, expected in ("read", np.zeros_like(before)), ("written", before):
        expected[:, :3, :width] = x[:, :width]
        assert np.array_equal(result[name], expected), name


def test_excluded_rows_read_as_zero_where_all_rows_are_one(caller):
    count, before = np.array(20, np.int32), np.full((2, 4, 8192), 7, np.float32)
    views = {
        "x": caller.place(np.ones(20, np.float32), lambda row: np.broadcast_to(row, (3, 20))),
        "n": View(count.ctypes.data, "int32", (), ()),
        "read": caller.place(before),
        "written": caller.place(before),
    }
    caller.launch(caller.load(bounded(4)), views)
    expected = np.zeros_like(before)
    expected[:, :3, :20] = 1
    assert np.array_equal(caller.read(views["read"].address, before), expected)
