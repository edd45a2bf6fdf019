"""With -g, the simulator names the line of IR behind an instruction."""

import re
from dataclasses import replace

import pytest

from mlac.testing import Kernel, ToolError, make_problem

KERNEL = Kernel(latent_dim=128, rope_dim=0)


@pytest.fixture
def tools(tools):
    return replace(tools, target="gfx950", device="sim")


def test_a_listing_names_the_ops_of_the_stage_that_was_read(tools, tmp_path):
    source, code, listing = tmp_path / "tiles.mlir", tmp_path / "code", tmp_path / "listing"
    source.write_text(tools.lower(tools.generate(KERNEL), "stop-after=convert-mla-to-tile"))
    lowered = tools.call("mla-opt", source, "--mla-lower", "--mlir-print-debuginfo")
    tools.call("mla-translate", "-g", "--mla-to-hsaco", "-o", code, stdin=lowered)
    tools.run(code, make_problem(KERNEL, [100]).tensors, f"--listing={listing}")

    lines, ops = source.read_text().splitlines(), {}
    for number, block in re.findall(r"^; \S*tiles\.mlir:(\d+)\n((?:[^;\n].*\n)*)", listing.read_text(), re.M):
        for mnemonic in re.findall(r"v_mfma|v_exp", block):
            ops.setdefault(mnemonic, set()).add(re.search(r"= ([\w.]+)", lines[int(number) - 1])[1])
    assert ops == {"v_mfma": {"tile.dot"}, "v_exp": {"math.exp2"}}


def test_line_tables_change_no_instruction(tools):
    lowered = tools.lower(tools.generate(KERNEL))
    texts = (tools.call("mla-translate", "--mla-to-asm", *flags, stdin=lowered) for flags in ((), ("-g",)))
    plain, with_lines = (re.findall(r"^\t([sv]_\w+[^;\n]*?)\s*(?:;|$)", text, re.M) for text in texts)
    assert plain == with_lines != []


def test_sm_90a_has_none(tools):
    lowered = replace(tools, target="sm_90a").lower(tools.generate(KERNEL))
    with pytest.raises(ToolError, match="line tables are not supported on sm_90a"):
        tools.call("mla-translate", "-g", "--mla-to-asm", stdin=lowered)
