"""The runtime computes what an entry point's code says, or refuses the call; and it loads every object."""

import operator
from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import Kernel, ToolError, make_problem

SIZE = 100
"""Of the input `x`. It is `%n`, from which all operands are made, so that nothing is folded."""


def program(body, results):
    """Stores the named i32 values of the host in `y`."""
    y = f"memref<{len(results)}xi32>"
    stores = "\n".join(
        f"%at{number} = arith.constant {number} : index\nmemref.store {result}, %y[%at{number}] : {y}"
        for number, result in enumerate(results)
    )
    return f"""
func.func @host(%x: memref<?xf32> {{host.name = "x"}}, %y: {y} {{host.name = "y"}}) {{
  %one = arith.constant 1 : i32
  %n = host.dim %x[0] : memref<?xf32>
  {body}
  tile.grid %one <waves = 1> {{
  ^bb0(%id: i32):
    {stores}
  }}
  return
}}"""


def run(tools, body, results):
    inputs = {"x": np.zeros(SIZE, np.float32)}
    return tools.run(tools.compile(program(body, results)), inputs)["y"].tolist()


def define(name, value, bits):
    """Makes `value` of `%n`, which needs no overflow on the way."""
    return f"""
  %{name}_size = arith.constant {SIZE} : i32
  %{name}_zero = arith.subi %n, %{name}_size : i32
  %{name}_wide = arith.extsi %{name}_zero : i32 to i64
  %{name}_value = arith.constant {value} : i64
  %{name}{"_sum" if bits < 64 else ""} = arith.addi %{name}_wide, %{name}_value : i64
  {f"%{name} = arith.trunci %{name}_sum : i64 to i{bits}" if bits < 64 else ""}"""


def signed(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def quotient(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


SIGNED = {
    "addi": operator.add, "subi": operator.sub, "muli": operator.mul, "divsi": quotient,
    "remsi": lambda x, y: x - y * quotient(x, y), "ceildivsi": lambda x, y: -(-x // y),
    "floordivsi": operator.floordiv, "minsi": min, "maxsi": max, "cmpi slt,": operator.lt,
    "cmpi sge,": operator.ge, "cmpi eq,": operator.eq,
}  # fmt: skip
UNSIGNED = {
    "divui": operator.floordiv, "remui": operator.mod, "ceildivui": lambda x, y: -(-x // y), "minui": min,
    "maxui": max, "cmpi ule,": operator.le, "cmpi ugt,": operator.gt,
}  # fmt: skip


@pytest.mark.parametrize(
    ("bits", "x", "y"),
    [
        (1, 0, -1),
        (8, -100, 77),
        (8, 127, -2),
        (16, -300, -200),
        (32, -36, 64),
        (32, 7, -3),
        (48, -5, 3),
        (64, 9, 4),
    ],
)
def test_every_op(tools, bits, x, y):
    body, answers = define("a", x, bits) + define("b", y, bits), []
    for number, (op, answer) in enumerate((SIGNED | UNSIGNED).items()):
        width = 1 if op.startswith("cmpi") else bits
        cast = "arith.extsi" if width < 32 else "arith.trunci" if width > 32 else "arith.bitcast"
        body += (
            f"\n%v{number} = arith.{op} %a, %b : i{bits}\n%r{number} = {cast} %v{number} : i{width} to i32"
        )
        value = answer(x, y) if op in SIGNED else answer(x % (1 << bits), y % (1 << bits))
        answers.append(signed(signed(value, width), 32))
    assert run(tools, body, [f"%r{number}" for number in range(len(answers))]) == answers


def test_casts(tools):
    body = f"""{define("byte", -3, 8)} {define("word", -3, 32)} {define("long", (5 << 32) + 7, 64)}
  %unsigned = arith.extui %byte : i8 to i32
  %wide = arith.extui %word : i32 to i64
  %sixteen = arith.constant 16 : i64
  %part = arith.divsi %wide, %sixteen : i64
  %high = arith.trunci %part : i64 to i32
  %index = arith.index_cast %long : i64 to index
  %low = arith.index_cast %index : index to i32
  %least = arith.minsi %low, %n : i32
  %position = arith.index_castui %byte : i8 to index
  %again = arith.index_cast %position : index to i32"""
    assert run(tools, body, ["%unsigned", "%high", "%least", "%again"]) == [253, 2**28 - 1, 7, 253]


@pytest.mark.parametrize(
    "body",
    [
        define("a", 2**30, 32) + "%big = arith.muli %a, %n : i32\n%r = arith.divsi %big, %a : i32",
        define("a", 2**31 - 1, 32) + "%big = arith.addi %a, %n : i32\n%r = arith.minsi %big, %n : i32",
        define("a", -1, 64)
        + define("b", 7, 64)
        + "%v = arith.remui %a, %b : i64\n%r = arith.trunci %v : i64 to i32",
    ],
)
def test_overflow_that_would_change_a_result_refuses_the_call(tools, body):
    with pytest.raises(ToolError, match=r"mla-run exited with 1: .*out of range.*overflows"):
        run(tools, body, ["%r"])


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("arith.shli", "%r = arith.shli %n, %n : i32"),
        ("arith.xori", "%r = arith.xori %n, %one : i32"),
        ("arith.sitofp", "%f = arith.sitofp %n : i32 to f32\n%r = arith.fptosi %f : f32 to i32"),
        (
            "arith.extsi",
            "%a = arith.extsi %n : i32 to i128\n%b = arith.divui %a, %a : i128\n"
            "%c = arith.remsi %a, %b : i128\n%r = arith.trunci %c : i128 to i32",
        ),
    ],
)
def test_other_ops_are_refused_by_name(tools, name, body):
    with pytest.raises(ToolError, match=f"mla-opt exited with 1: .*'{name}' op .* cannot run on the host"):
        tools.lower(program(body, ["%r"]))


def test_shape_of_scratch(tools):
    body = """%s = host.scratch %n : memref<?x3x5xf32>
  %rows = host.dim %s[0] : memref<?x3x5xf32>
  %columns = host.dim %s[2] : memref<?x3x5xf32>
  %wide = host.stride %s[0] : memref<?x3x5xf32>
  %stride = arith.trunci %wide : i64 to i32
  %bound = arith.constant 100 : i32
  host.require_size %s[0] le %bound : memref<?x3x5xf32>"""
    results = ["%rows", "%columns", "%stride"]
    assert run(tools, body, results) == [SIZE, 5, 15]
    with pytest.raises(ToolError, match=r"'scratch0': expected a size of at most 99, found 100"):
        run(tools, body.replace("100", "99"), results)


def test_scratch_as_the_lse_of_decode(tools):
    source = """
func.func @decode(%q: memref<?x16x128xbf16>, %kv: memref<?x128xbf16>, %ends: memref<?xi32>,
                  %scale: memref<f32>, %out: memref<?x16x128xbf16>) {
  %tokens = host.dim %q[0] : memref<?x16x128xbf16>
  %lse = host.scratch %tokens : memref<?x16xf32>
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%ends]
  mla.decode %q, %keys, %scale -> %out, %lse
      : memref<?x16x128xbf16> -> memref<?x16x128xbf16>, memref<?x16xf32>
  return
}"""
    problem = make_problem(Kernel(latent_dim=128, rope_dim=0), kv_lens=[300, 0, 17])
    expected = tools.solve(problem)["out"].astype(np.float32)
    for found in tools.run(tools.compile(source), problem.tensors), tools.evaluate(source, problem.tensors):
        assert list(found) == ["out"]
        np.testing.assert_allclose(found["out"].astype(np.float32), expected, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("target", ["gfx950", "sm_90a"])
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"x"}', '"x", host.align = 512}', "expected an alignment from 1 to 256"),
        ("memref<1xi32>", "memref<?xi32>", "does not derive axis 0 of 'y'"),
        ("%y:", "%z: memref<1x1x1x1x1x1x1xf32>, %y:", "more than 6 axes"),
        ("%y:", "".join(f"%z{n}: memref<f32>, " for n in range(31)) + "%y:", "more than 32 tensors"),
    ],
)
def test_object_that_would_not_load_is_not_written(tools, target, old, new, cause):
    with pytest.raises(
        ToolError, match=f"exited with 1: .*the runtime would not load this object: .*{cause}"
    ):
        replace(tools, target=target).compile(program("", ["%n"]).replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("threads 64", "threads 128", "starts 128 threads, but the kernel needs 64"),
        ("(%0, %arg1 : i32, ", "(%arg1 : ", "passes .*, but the kernel takes"),
    ],
)
def test_launch_must_suit_its_kernel(tools, old, new, cause):
    lowered = replace(tools, target="gfx950").lower(program("", ["%n"]))
    assert old in lowered
    with pytest.raises(ToolError, match=cause):
        tools.call("mla-translate", "--mla-to-manifest", stdin=lowered.replace(old, new))
