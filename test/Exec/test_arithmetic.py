"""Every `arith` and `math` op gives the right value on both targets, or mla-opt refuses it by name.

gfx950's machine code runs in the simulator. For sm_90a, mla-eval runs the formulas that instruction selection
starts from, and ptxas must accept the code.
"""

import math
import operator
import re
from dataclasses import dataclass, replace

import numpy as np
import pytest

from mlac.testing import Kernel, ToolError, make_problem
from mlac.testing.formats import BF16

WIDTH = 64
TOLERANCE = 2e-5
TINY, HUGE = np.finfo(np.float32).tiny, np.finfo(np.float32).max
FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": BF16}


@dataclass(frozen=True)
class Case:
    """`ir` makes %r of %x and %y, all of type !t. !b and !i have its shape, and hold i1 and i32."""

    ir: str
    answer: object
    relative: float = 0.0
    absolute: float = 0.0


def unary(op, answer, *bounds):
    return Case(f"%r = {op} %x : !t", lambda x, y: answer(x), *bounds)


def binary(op, answer, *bounds):
    return Case(f"%r = {op} %x, %y : !t", answer, *bounds)


def predicate(op, answer):
    return Case(f"%p = {op} %x : !t\n%r = arith.uitofp %p : !b to !t", lambda x, y: answer(x))


def round_away(x):
    return np.copysign(np.floor(np.abs(x) + 0.5), x)


def small_integer(y):
    return np.trunc(np.fmax(np.fmin(y, 40), -40))


FUNCTIONS = {
    "acos": np.arccos, "acosh": np.arccosh, "asin": np.arcsin, "asinh": np.arcsinh, "atan": np.arctan,
    "atanh": np.arctanh, "cbrt": np.cbrt, "cos": np.cos, "cosh": np.cosh, "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc), "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1, "log10": np.log10,
    "log1p": np.log1p, "sin": np.sin, "sinh": np.sinh, "tan": np.tan,
}  # fmt: skip

FLOAT_CASES = {name: unary(f"math.{name}", answer, TOLERANCE, TINY) for name, answer in FUNCTIONS.items()} | {
    "tanh": unary("math.tanh", np.tanh, 2e-6),
    "log": unary("math.log", np.log, 1e-6, 3e-7),
    "log2": unary("math.log2", np.log2, 1e-6, 3e-7),
    "sqrt": unary("math.sqrt", np.sqrt, 2e-7),
    "rsqrt": unary("math.rsqrt", lambda x: 1 / np.sqrt(x), 3e-7),
    "atan2": binary("math.atan2", np.arctan2, TOLERANCE, TINY),
    "powf": binary("math.powf", np.power, TOLERANCE, TINY),
    "fpowi": Case(
        """%most = arith.constant dense<40.0> : !t
        %least = arith.negf %most : !t
        %below = arith.minnumf %y, %most : !t
        %within = arith.maxnumf %below, %least : !t
        %n = arith.fptosi %within : !t to !i
        %r = math.fpowi %x, %n : !t, !i""",
        lambda x, y: np.power(x, small_integer(y)),
        TOLERANCE,
        TINY,
    ),
    "clampf": Case(
        "%high = math.absf %y : !t\n%low = arith.negf %high : !t\n%r = math.clampf %x to [%low, %high] : !t",
        lambda x, y: np.clip(x, -np.abs(y), np.abs(y)),
    ),
    "fma": Case("%r = math.fma %x, %y, %x : !t", lambda x, y: x * y + x, 2e-7),
    "ceil": unary("math.ceil", np.ceil),
    "floor": unary("math.floor", np.floor),
    "trunc": unary("math.trunc", np.trunc),
    "round": unary("math.round", round_away),
    "roundeven": unary("math.roundeven", np.rint),
    "copysign": binary("math.copysign", np.copysign),
    "isnan": predicate("math.isnan", np.isnan),
    "isinf": predicate("math.isinf", np.isinf),
    "isfinite": predicate("math.isfinite", np.isfinite),
    "addf": binary("arith.addf", np.add),
    "subf": binary("arith.subf", np.subtract),
    "mulf": binary("arith.mulf", np.multiply),
    "divf": binary("arith.divf", np.divide),
    "remf": binary("arith.remf", np.fmod),
    "minimumf": binary("arith.minimumf", np.minimum),
    "maximumf": binary("arith.maximumf", np.maximum),
    "minnumf": binary("arith.minnumf", np.fmin),
    "maxnumf": binary("arith.maxnumf", np.fmax),
}


def float_cases(element):
    least = 2.0**-14 if element == "f16" else TINY
    return FLOAT_CASES | {
        "isnormal": predicate("math.isnormal", lambda x: np.isfinite(x) & (abs(x) >= least))
    }


def program(cases, element):
    """Each row of `x` and `y` gives a row of `out`, with the results of the cases side by side."""
    body = ""
    for number, case in enumerate(cases):
        body += re.sub(r"%(?![xy]\b)(\w+)", rf"%\1_{number}", case.ir)
        body += f"""
    %at{number} = arith.constant {number * WIDTH} : i32
    tile.store %r_{number}, %out[%row, %at{number} : i32, i32] : !t, !out\n"""
    return f"""
!t = tensor<1x{WIDTH}x{element}>
!b = tensor<1x{WIDTH}xi1>
!i = tensor<1x{WIDTH}xi32>
!in = memref<?x{WIDTH}x{element}>
!out = memref<?x{len(cases) * WIDTH}x{element}>
func.func @compute(%xs: !in {{host.name = "x"}}, %ys: !in {{host.name = "y"}},
    %out: !out {{host.name = "out"}}) {{
  %c0 = arith.constant 0 : i32
  %rows = host.dim %xs[0] : !in
  host.require_size %out[0] eq %rows : !out
  tile.grid %rows <waves = 1> {{
  ^bb0(%row: i32):
    %x = tile.load %xs[%row, %c0 : i32, i32] : !in -> !t
    %y = tile.load %ys[%row, %c0 : i32, i32] : !in -> !t
    {body}
  }}
  return
}}"""


def compute(tools, way, cases, element, x, y):
    """A row of results for each case."""
    source, inputs = program(cases, element), {"x": x.reshape(-1, WIDTH), "y": y.reshape(-1, WIDTH)}
    if way == "mla-eval":
        out = tools.evaluate(source, inputs)
    elif way == "gfx950":
        out = tools.run(tools.compile(source), inputs)
    else:
        tools = replace(tools, target=way)
        tools.compile(source)
        lane = tools.lower(source, "stop-after=lane-interleave")
        out = tools.evaluate(tools.call("mla-opt", "--lane-expand-math", stdin=lane), inputs)
    return out["out"].reshape(-1, len(cases), WIDTH).swapaxes(0, 1).reshape(len(cases), -1)


def operands(special, ordinary):
    """Every pair of the special values, and then the ordinary ones."""
    pairs = np.stack(np.meshgrid(special, special)).reshape(2, -1)
    both = np.concatenate([pairs, ordinary], axis=1)
    return both[:, : both.shape[1] // WIDTH * WIDTH]


def float_operands(dtype):
    rng = np.random.default_rng(0)
    sizes = [
        0,
        1e-40,
        1e-30,
        1e-8,
        0.5 - 2**-25,
        0.5,
        1 - 2**-24,
        1,
        1 + 2**-23,
        np.pi,
        2,
        3,
        88.9,
        1e6,
        HUGE,
    ]
    special = [sign * size for size in [*sizes, np.inf] for sign in (1, -1)] + [np.nan]
    spread = [rng.normal(size=(2, 512)) * 10 ** rng.uniform(-most, most, (2, 512)) for most in (0, 2, 8, 36)]
    with np.errstate(over="ignore"):
        return operands(special, np.concatenate(spread, axis=1)).astype(np.float32).astype(dtype)


def describe_mistakes(names, wrong, x, y, found, answers):
    return [
        f"{name}({x[at]}, {y[at]}) is {found[row, at]}, not {answers[row][at]}"
        for row, name in enumerate(names)
        for at in np.flatnonzero(wrong[row])[:: max(wrong[row].sum() // 6, 1)]
    ]


@pytest.fixture
def tools(tools):
    return replace(tools, target="gfx950", device="sim")


WAYS = "mla-eval", "gfx950", "sm_90a"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("element", FLOATS)
def test_float_ops(tools, way, element):
    cases, dtype = float_cases(element), FLOATS[element]
    x, y = float_operands(dtype)
    found = compute(tools, way, cases.values(), element, x, y).astype(np.float64)
    x, y = x.astype(np.float64), y.astype(np.float64)

    answers, wrong = [], []
    with np.errstate(all="ignore"):
        for case, row in zip(cases.values(), found, strict=True):
            answer = np.asarray(case.answer(x, y), np.float64)
            slack = np.nan_to_num(case.relative * np.abs(answer), posinf=0) + case.absolute
            low, high = ((answer + side * slack).astype(dtype).astype(np.float64) for side in (-1, 1))
            answers.append(answer)
            wrong.append(np.where(np.isnan(answer), ~np.isnan(row), ~((low <= row) & (row <= high))))
    mistakes = describe_mistakes(cases, wrong, x, y, found, answers)
    assert not mistakes, "\n".join(mistakes)


def quotient(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def integer_cases(bits):
    """The answers take signed operands, and are None where the result is not defined."""
    size = 1 << bits

    def unsigned(function):
        return lambda x, y: function(x % size, y % size)

    def dividing(function):
        return lambda x, y: function(x, y) if y and (x, y) != (-size // 2, -1) else None

    def shifting(function):
        return lambda x, y: function(x, y) if 0 <= y < bits else None

    def power(x, y):
        return pow(x, abs(y), size) if y >= 0 or abs(x) == 1 else 0 if x else None

    binaries = {
        "arith.addi": operator.add,
        "arith.subi": operator.sub,
        "arith.muli": operator.mul,
        "arith.divsi": dividing(quotient),
        "arith.divui": unsigned(dividing(quotient)),
        "arith.remsi": dividing(lambda x, y: x - y * quotient(x, y)),
        "arith.remui": unsigned(dividing(operator.mod)),
        "arith.ceildivsi": dividing(lambda x, y: -(-x // y)),
        "arith.ceildivui": unsigned(dividing(lambda x, y: -(-x // y))),
        "arith.floordivsi": dividing(operator.floordiv),
        "arith.minsi": min,
        "arith.maxsi": max,
        "arith.minui": unsigned(min),
        "arith.maxui": unsigned(max),
        "arith.shli": shifting(operator.lshift),
        "arith.shrsi": shifting(operator.rshift),
        "arith.shrui": unsigned(shifting(operator.rshift)),
        "math.ipowi": power,
    }
    unaries = {
        "math.absi": abs,
        "math.ctpop": lambda x: (x % size).bit_count(),
        "math.ctlz": lambda x: bits - (x % size).bit_length(),
        "math.cttz": lambda x: (x & -x or size).bit_length() - 1,
    }
    # The operands fit in half the bits, but the least over -1 does not.
    halves = Case(
        f"""%half = arith.constant dense<{bits // 2}> : !t
        %a = arith.shrsi %x, %half : !t
        %b = arith.shrsi %y, %half : !t
        %r = arith.divsi %a, %b : !t""",
        lambda x, y: dividing(quotient)(x >> bits // 2, y >> bits // 2),
    )
    return (
        {op: binary(op, answer) for op, answer in binaries.items()}
        | {op: unary(op, answer) for op, answer in unaries.items()}
        | {"divsi of halves": halves}
    )


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("bits", [8, 32, 64])
def test_integer_ops(tools, way, bits):
    cases, most = integer_cases(bits), (1 << bits - 1) - 1
    special = [0, 1, -1, 2, -2, 3, 7, -7, bits - 1, most, -most, -most - 1]
    x, y = operands(special, np.random.default_rng(0).integers(-most, most, (2, 2 * WIDTH)))
    stored = np.uint8 if bits == 8 else f"int{bits}"
    found = compute(tools, way, cases.values(), f"i{bits}", x.astype(stored), y.astype(stored))

    answers = [list(map(case.answer, x.tolist(), y.tolist())) for case in cases.values()]
    wrong = [
        np.array(
            [want is not None and (want - got) % (1 << bits) != 0 for want, got in zip(*rows, strict=True)]
        )
        for rows in zip(answers, found.tolist(), strict=True)
    ]
    mistakes = describe_mistakes(cases, wrong, x, y, found, answers)
    assert not mistakes, "\n".join(mistakes)


@pytest.mark.parametrize("way", WAYS)
def test_conversions_that_llvm_cannot_select(tools, way):
    cases = [
        Case("%p = arith.fptoui %x : !t to !b\n%r = arith.uitofp %p : !b to !t", None),
        Case(
            f"""%wide = arith.extf %y : !t to tensor<1x{WIDTH}xf32>
            %square = arith.mulf %wide, %wide : tensor<1x{WIDTH}xf32>
            %r = arith.truncf %square to_nearest_even : tensor<1x{WIDTH}xf32> to !t""",
            None,
        ),
    ]
    x = np.linspace(0, 1.9, WIDTH).astype(BF16)
    whole, squares = compute(tools, way, cases, "bf16", x, x)
    assert (whole == (x >= 1)).all() and (squares == (x.astype(np.float32) ** 2).astype(BF16)).all()


@pytest.mark.parametrize("cap", [0.5, 30, 1e3, 1e6, 2**30])
def test_soft_cap_of_any_size(tools, cap):
    tools.check(make_problem(Kernel(softcap=float(cap), latent_dim=128, rope_dim=0), kv_lens=[70]))


def through(element, op=""):
    """Takes the bytes of x for an `element`, and widens that after `op`."""
    narrow = f"tensor<1x{WIDTH}x{element}>"
    return f"""%bytes = arith.fptoui %x : !t to tensor<1x{WIDTH}xi8>
        %a = arith.bitcast %bytes : tensor<1x{WIDTH}xi8> to {narrow}
        {f"%b = {op} : {narrow}" if op else ""}
        %r = arith.extf %{"b" if op else "a"} : {narrow} to !t"""


WIDE, HALF, FP8 = (f"tensor<1x{WIDTH}x{element}>" for element in ("f64", "f16", "f8E4M3FN"))
REFUSED = {
    r"'math.sin' op .*not 'f64'": f"""%a = arith.extf %x : !t to {WIDE}
        %b = math.sin %a : {WIDE}
        %r = arith.truncf %b : {WIDE} to !t""",
    r"'math.sincos' op": "%r, %c = math.sincos %x : !t",
    r"'arith.extf' op .*f8E5M2": through("f8E5M2"),
    r"'arith.extf' op .*f8E5M2FNUZ": through("f8E5M2FNUZ"),
    r"'arith.extf' op .*f8E8M0FNU": through("f8E8M0FNU"),
    r"'arith.addf' op .*f8E4M3FN": through("f8E4M3FN", "arith.addf %a, %a"),
    r"'arith.truncf' op .*to_nearest_even": f"""%a = arith.truncf %x upward : !t to {HALF}
        %r = arith.extf %a : {HALF} to !t""",
    r"'arith.truncf' op .*f8E4M3FN.*to_nearest_even": f"""%a = arith.truncf %x upward : !t to {FP8}
        %r = arith.extf %a : {FP8} to !t""",
    r"'arith.scaling_extf' op": f"""%a = arith.truncf %x : !t to {HALF}
        %r = arith.scaling_extf %a, %a : {HALF}, {HALF} to !t""",
    r"'arith.constant' op .*table": f"%r = arith.constant dense<[{[1.0 * n for n in range(WIDTH)]}]> : !t",
    r"'arith.constant' op .*table as an argument": """
        %table = arith.constant dense<[1.0, 2.0]> : memref<2xf32>
        %i = arith.fptosi %x : !t to !i
        %r = tile.load %table[%i : !i] : memref<2xf32> -> !t""",
    r"'memref.get_global' op .*table as an argument": """%table = memref.get_global @table : memref<2xf32>
        %i = arith.fptosi %x : !t to !i
        %r = tile.load %table[%i : !i] : memref<2xf32> -> !t""",
}


@pytest.mark.parametrize("target", ["gfx950", "sm_90a"])
@pytest.mark.parametrize("message", REFUSED)
def test_refused_by_name(tools, target, message):
    table = "memref.global constant @table : memref<2xf32> = dense<[1.0, 2.0]>"
    with pytest.raises(ToolError, match=f"exited with 1: .*error: {message}"):
        replace(tools, target=target).lower(program([Case(REFUSED[message], None)], "f32") + table)


def test_tensor_of_a_type_that_the_runtime_lacks(tools):
    with pytest.raises(ToolError, match=r"argument 0 is .*f8E5M2.*, but must be a memref of"):
        tools.lower(program([unary("arith.bitcast", None)], "f8E5M2").replace("%x : !t", "%x : !t to !t"))
