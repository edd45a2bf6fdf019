"""Packed f32 arithmetic on every choice of halves, some of which the compiler swaps or splits."""

from itertools import product

import numpy as np
import pytest

from mlac.testing import Tools

TOOLS = Tools(target="gfx950", device="sim")
TO_LLVM = "--pass-pipeline=builtin.module(builtin.module(convert-to-llvm,reconcile-unrealized-casts))"
PAIR = "vector<2xf32>"
OPERATIONS = {
    "add": (2, "arith.addf {} : " + PAIR, np.add),
    "mul": (2, "arith.mulf {} : " + PAIR, np.multiply),
    "fma": (3, f"llvm.intr.fma({{}}) : ({PAIR}, {PAIR}, {PAIR}) -> {PAIR}", lambda a, b, c: a * b + c),
}
# x, y and z differ from lane to lane, s is the first lane's x, and c is a constant.
SOURCES = ["xyz", "xsz", "ssy", "xcs", "cyy"]
HALVES = list(product((0, 1), repeat=2))

KERNEL = """
module attributes {tile.target = "gfx950"} {
  func.func @entry(%data: memref<?xf32> {host.name = "data", host.access = "inout"}) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@test workgroups %c1 threads 64 (%data : memref<?xf32>)
    return
  }
  module @kernels {
    func.func @test(%data: !llvm.ptr<1>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %start = arith.constant 0 : i64
      %thread = lane.thread
      %own = llvm.getelementptr %data[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<2xf32>
      %x = lane.load %own[%start + 0] : vector<2xf32>
      %y = lane.load %own[%start + 512] : vector<2xf32>
      %z = lane.load %own[%start + 1024] : vector<2xf32>
      %s = rocdl.readfirstlane %x : vector<2xf32>
      %c = arith.constant dense<2.0> : vector<2xf32>
      BODY
      return
    }
  }
}
"""


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_choice_of_halves(operation, tmp_path):
    count, text, formula = OPERATIONS[operation]
    rng = np.random.default_rng(0)
    inputs = rng.integers(-100, 100, (3, 64, 2)).astype(np.float32)
    values = dict(zip("xyz", inputs, strict=True))
    values |= {"s": np.tile(inputs[0, 0], (64, 1)), "c": np.full((64, 2), 2)}

    lines, expected = [], list(inputs)
    for names, picks in product(SOURCES, product(HALVES, repeat=count)):
        case, operands, numbers = len(expected), [], []
        for i, (name, pick) in enumerate(zip(names, picks, strict=False)):
            sign = rng.choice((1, -1))
            lines.append(f"%p{case}_{i} = vector.shuffle %{name}, %{name} {list(pick)} : {PAIR}, {PAIR}")
            lines.append(f"%n{case}_{i} = arith.negf %p{case}_{i} : {PAIR}")
            operands.append(f"%{'p' if sign > 0 else 'n'}{case}_{i}")
            numbers.append(sign * values[name][:, list(pick)])
        lines.append(f"%r{case} = " + text.format(", ".join(operands)))
        lines.append(f"lane.store %r{case}, %own[%start + {512 * case}] : {PAIR}")
        expected.append(formula(*numbers))

    source = KERNEL.replace("BODY", "\n".join(lines))
    lowered = TOOLS.call(
        "mla-opt", TO_LLVM, stdin=TOOLS.call("mla-opt", "--convert-lane-to-amdgpu", stdin=source)
    )
    code_object, listing = tmp_path / "test.hsaco", tmp_path / "listing"
    TOOLS.call("mla-translate", "--mla-to-hsaco", "--verify-machineinstrs", "-o", code_object, stdin=lowered)
    data = np.resize(inputs, 128 * len(expected))
    found = TOOLS.run(code_object, {"data": data}, f"--listing={listing}")["data"]
    np.testing.assert_array_equal(found.reshape(-1, 64, 2), expected)
    assert f"v_pk_{operation}_f32" in listing.read_text()
