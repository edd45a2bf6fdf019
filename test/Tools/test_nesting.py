"""IR may nest 256 levels deep. Past that, each tool refuses it instead of overflowing its stack."""

import re
import resource
import subprocess
from pathlib import Path

import pytest

from mlac.testing import ToolError

LIMIT = 256
REFUSAL = f"exited with 1: .*the IR nests more than {LIMIT} levels deep"
READERS = ("mla-opt",), ("mla-translate", "--mla-to-manifest"), ("mla-eval", "--print")


def with_attribute(text):
    return f"module attributes {{test.a = {text}}} {{}}"


def chain(first, link, last, count):
    return "\n".join([first, *(link.format(n + 1, n) for n in range(count)), last.format(count)])


NESTED = {
    "regions": lambda n: "module {" * n + "}" * n,
    "attributes": lambda n: with_attribute("[" * n + "]" * n),
    "types": lambda n: with_attribute("tuple<" * n + ">" * n),
    "function types": lambda n: with_attribute("() -> (" * n + ")" * n),
    "locations": lambda n: "module {} loc(" + '"a"(' * n + "unknown" + ")" * (n + 1),
    "negations": lambda n: with_attribute("affine_map<(x) -> (" + "- " * n + "x)>"),
    "quotients": lambda n: with_attribute("affine_map<(x)[y] -> (x" + " floordiv y" * n + ")>"),
    "attribute aliases": lambda n: chain(
        "#a0 = []", "#a{} = [#a{}]", "module attributes {{t.a = #a{}}} {{}}", n
    ),
    "type aliases": lambda n: chain("!t0 = i1", "!t{} =\n tuple<!t{}>", "func.func private @f(!t{})", n),
}


@pytest.mark.parametrize("kind", NESTED)
def test_text(tools, kind):
    assert "module" in tools.call("mla-opt", stdin=NESTED[kind](LIMIT - 4))
    for reader in READERS:
        with pytest.raises(ToolError, match=REFUSAL):
            tools.call(*reader, stdin=NESTED[kind](100_000))


def test_the_limit_is_exact(tools):
    assert tools.call("mla-opt", stdin=NESTED["regions"](LIMIT)).count("module") == LIMIT
    with pytest.raises(ToolError, match=r"<stdin>:3: the IR nests"):
        tools.call("mla-opt", stdin="\n\n" + NESTED["regions"](LIMIT + 1))


def test_only_open_brackets_count(tools):
    sets = ", ".join(["affine_set<(x) : (x - 1 >= 0, x <= 5)>, (i1) -> i1, -1"] * 1000)
    text = f"// {'{' * 1000}\n#a = [0]\n" + with_attribute(f'["\\"{"[" * 1000}", {sets}, #a]') * 300
    assert tools.call("mla-opt", stdin=text).count("module") == 301


def upstream_tool(tools):
    """MLIR's own mlir-opt, which has no limit."""
    cache = (tools.build_dir / "CMakeCache.txt").read_text()
    return Path(re.search(r"^MLIR_DIR:\w+=(.*)", cache, re.MULTILINE)[1]).parents[2] / "bin/mlir-opt"


@pytest.mark.parametrize(("kind", "depth"), [("regions", 2000), ("attributes", 2000), ("types", 300)])
def test_bytecode(tools, tmp_path, kind, depth):
    def write(levels):
        subprocess.run(
            [upstream_tool(tools), "--emit-bytecode", "--mlir-disable-threading", "-o", tmp_path / "ir"],
            input=NESTED[kind](levels).encode(),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (1 << 30, 1 << 30)),
            check=True,
        )
        return tmp_path / "ir"

    assert "module" in tools.call("mla-opt", write(LIMIT - 4))
    deep = write(depth)
    for reader in READERS:
        with pytest.raises(ToolError, match=REFUSAL):
            tools.call(*reader, deep)


def test_chain_of_values_has_no_limit(tools):
    first = """func.func @k(%x: memref<64xf32>) {
      %c0 = arith.constant 0 : i32
      tile.grid %c0 <waves = 1> {
      ^bb0(%id: i32):
        %v0 = tile.load %x[%c0 : i32] : memref<64xf32> -> tensor<64xf32>"""
    link = "%v{0} = arith.mulf %v{1}, %v{1} : tensor<64xf32>"
    last = "tile.store %v{}, %x[%c0 : i32] : tensor<64xf32>, memref<64xf32> }} return }}"
    lowered = tools.lower(chain(first, link, last, 20_000), "stop-after=tile-assign-layouts")
    assert lowered.count("arith.mulf") == 20_000
