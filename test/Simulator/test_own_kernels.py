"""The compiler's kernels pass every check, and stop passing when their synchronisation is removed."""

import re
import struct

import pytest
from own_kernels import KERNELS, LENGTHS, directed_features, foreign_features, listing_of, own_features
from simdevice import BUILD_DIR, TARGETS

from mlac.testing import ToolError, Tools, make_problem

pytestmark = pytest.mark.skipif(
    not (BUILD_DIR / "bin" / "mla-opt").exists(), reason="the compiler is not built"
)

TOOLS = Tools(target="gfx950", device="sim")
S_NOP = 0xBF800000
ANY_VMCNT, ANY_LGKMCNT = 0xC00F, 0x0F00


@pytest.mark.parametrize(("splits", "seed"), [(1, 1), (3, 2), (8, 3)])
@pytest.mark.parametrize("name", KERNELS)
def test_shuffled_orders_give_the_same_bits(name, splits, seed):
    """mla-run is strict, so a near miss would fail too."""
    problem = make_problem(KERNELS[name], LENGTHS)
    plain, shuffled = (TOOLS.solve(problem, f"--splits={splits}", f"--shuffle={n}") for n in (0, seed))
    assert {key: value.tobytes() for key, value in plain.items()} == {
        key: value.tobytes() for key, value in shuffled.items()
    }


def file_offset(image, address):
    (table,), (count,) = struct.unpack_from("Q", image, 32), struct.unpack_from("H", image, 56)
    for kind, _, offset, start, _, size, _, _ in struct.iter_unpack(
        "IIQQQQQQ", image[table : table + 56 * count]
    ):
        if kind == 1 and start <= address < start + size:
            return offset + address - start
    raise AssertionError(f"no segment holds {address:#x}")


@pytest.mark.parametrize("name", ["bf16", "fp8-fast", "mxfp4"])
@pytest.mark.parametrize(
    ("pattern", "change", "diagnosis"),
    [
        ("s_barrier", lambda _: S_NOP, "LDS race"),
        ("s_waitcnt", lambda _: S_NOP, "missing wait: "),
        ("s_waitcnt.*vmcnt", lambda word: word | ANY_VMCNT, "missing wait: .*vmcnt"),
        ("s_waitcnt.*lgkmcnt", lambda word: word | ANY_LGKMCNT, "missing wait: .*lgkmcnt"),
    ],
    ids=["barriers", "waits", "vmcnt", "lgkmcnt"],
)
def test_removed_synchronisation_is_diagnosed(name, pattern, change, diagnosis, tmp_path):
    kernel = KERNELS[name]
    image = bytearray(TOOLS.compile(kernel).read_bytes())
    for address in set(re.findall(rf"(0x\w+)  {pattern}", listing_of(TOOLS, kernel, "--splits=1"))):
        offset = file_offset(image, int(address, 16))
        struct.pack_into("I", image, offset, change(*struct.unpack_from("I", image, offset)))
    (tmp_path / "broken.hsaco").write_bytes(image)
    with pytest.raises(ToolError, match=rf"wave \d+, `.*` at 0x\w+: {diagnosis}"):
        TOOLS.run(tmp_path / "broken.hsaco", make_problem(kernel, LENGTHS).tensors, "--splits=1")


@pytest.mark.parametrize("target", TARGETS)
def test_every_instruction_we_emit_has_an_independent_witness(target):
    """If this fails, add a case to alu_cases.py or wave_cases.py from the manual."""
    assert own_features(target) - foreign_features() - directed_features() == set()
