"""Reading objects and their manifests."""

import struct

import pytest
from handmade import DECREMENT, make_object, rows, template, with_manifest

LAUNCH = "launch record grid 1 1 1 block 1 shared 0 args"


@pytest.fixture
def describe(run):
    def call(image):
        run.object.write_bytes(image)
        return run.raw(run.object, "--describe")

    return call


@pytest.fixture
def refusal(describe):
    def call(image):
        done = describe(image)
        assert done.returncode == 1, done.stdout
        return done.stderr

    return call


@pytest.mark.parametrize("target", ["gfx950", "sm_90a"])
def test_an_object_describes_itself(describe, target):
    lines = describe(make_object(DECREMENT, target)).stdout.splitlines()
    assert lines == [f"test for {target}", "  in    x: I32 [?, 64]", "  out   y: I32 [?, 64]"]


@pytest.mark.parametrize("target", ["gfx950", "sm_90a"])
def test_truncated_object(refusal, target):
    image = make_object(DECREMENT, target)
    for length in (4, 63, 64, 500, len(image) // 2, len(image) - 1):
        assert f"truncated: it has {length} bytes" in refusal(image[:length])


def test_foreign_files(tools, refusal):
    assert "found an empty file" in refusal(b"")
    assert "expected an ELF file" in refusal(b"module {}\n")
    assert "not a GPU code object" in refusal(tools.path("mla-run").read_bytes())
    assert "no 'mla_manifest' symbol" in refusal(template("gfx950").replace(b"mla_manifest", b"xyz_manifest"))


def test_a_stripped_object_is_read_through_its_dynamic_symbols(describe):
    image = bytearray(make_object(DECREMENT))
    (table,), (count,) = struct.unpack_from("<Q", image, 0x28), struct.unpack_from("<H", image, 0x3C)
    (symtab,) = (at for at in range(table + 4, table + 64 * count, 64) if image[at : at + 4] == b"\2\0\0\0")
    image[symtab] = 0
    assert describe(image).stdout.startswith("test for gfx950")


def test_the_target_must_match_the_code(refusal):
    header = "mla-object 1\nentry test\ntarget "
    assert "for another chip" in refusal(with_manifest(header + "gfx950", "gfx942"))
    assert "for another chip" in refusal(with_manifest(header + "sm_90a", "gfx950"))
    assert "for another chip" in refusal(with_manifest(header + "gfx942", "gfx950"))
    assert "target is 'gfx90a'" in refusal(with_manifest(header + "gfx90a", "gfx90a"))


def test_the_target_must_match_the_device(run):
    message = run.refusal(make_object(DECREMENT, "sm_90a"), {"x": rows(1)})
    assert "compiled for sm_90a, but the device (gfx950 simulator) runs gfx950" in message


def test_a_launch_needs_its_kernel(run):
    assert "no kernel 'absent'" in run.refusal(LAUNCH.replace("record", "absent"), {})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "does not start with 'mla-object'"),
        ("mla-object 4\nanything goes", "format version 4, but this runtime reads versions 1 to 3"),
        ("mla-object one", "expected a format version, found 'one'"),
        ("mla-object 1\nentry e", "has no 'target'"),
        ("mla-object 1\ntarget gfx950", "has no 'entry'"),
        ("mla-object 3\ntarget gfx950\nentry e\nentry e", "two entry points called 'e'"),
        ("mla-object 3\ntarget gfx950\nentry e\nentry f\njump", "line 5 of the object's manifest"),
        ("mla-object 3\ntarget gfx950\nentry e\nscalar n i32\nentry f\nlet %0 value n", "no scalar 'n'"),
        pytest.param(
            "mla-object 3\ntarget gfx950" + "".join(f"\nentry e{i}" for i in range(65)),
            "more than 64 entry points",
            id="entries",
        ),
        ("mla-object 1\n\ttarget gfx950", "byte 0x09"),
    ],
)
def test_bad_header(refusal, text, complaint):
    assert complaint in refusal(with_manifest(text))


@pytest.mark.parametrize(
    ("statements", "complaint"),
    [
        ("jump 3", "line 5 of the object's manifest: expected a statement, found 'jump 3'"),
        ("entry again", "a second 'entry'"),
        ("tensor t in i32 4", "'t' is declared twice"),
        ("tensor 9u in i32 4", "expected a name, found '9u'"),
        ("tensor u in i128 4", "expected an element type, found 'i128'"),
        ("tensor u in i32 12", "power of two"),
        ("tensor u in i32 4 3:loose", "expected a size, found '3:loose'"),
        ("tensor u in i32 4 1 1 1 1 1 1 1", "more than 6 axes"),
        ("tensor u out i32 4 ?", "does not derive axis 0 of 'u'"),
        ("tensor u out i32 4 ?\nlet %0 dim u 0\nlet %1 add %0 0\nsize u 0 eq %1", "does not derive"),
        ("let %1 add 1 2", "expected '%0'"),
        ("let %0 add %0 2", "%0 is used before it is defined"),
        ("let %0 add 1", "expected a value, found the end of the line"),
        ("let %0 add 1 2 3", "expected the end of the line, found '3'"),
        ("let %0 add 1 9223372036854775808", "found 9223372036854775808"),
        ("let %0 dim t 1", "expected an axis from 0 to 0, found 1"),
        ("let %0 dim u 0", "no tensor 'u'"),
        ("let %0 value t", "no scalar 't'"),
        ("scalar n bf16", "expected bool, i32, i64, f32 or f64, found 'bf16'"),
        ("scalar n i32\nentries n 0 1 all", "no tensor 'n'"),
        (f"scalar n i32\n{LAUNCH} ptr:n", "no tensor or scratch 'n'"),
        ("multiple 4 0", "expected a factor from 1"),
        ("let %0 option speed", "expected an option, found 'speed'"),
        ("tensor u in f32 4 ?\noffsets u 1 1", "no i32 or i64 input"),
        ("entries t 0 1 leading t 4", "'t' has rank 1, expected 2"),
        (LAUNCH + " ptr:u", "no tensor or scratch 'u'"),
        ("map m t 0 8 32", "a map needs a tensor of rank 2 to 4"),
        ("tensor u in u8 8 ? 64\nmap m u 0 8 32", "dense and aligned to 16 bytes"),
        ("tensor u in u8 16 ? 64\nmap m u 1 8 32", "expected an axis before the last from 0 to 0, found 1"),
        ("tensor u in u8 16 ? 64\nmap m u 0 257 32", "a count of rows from 1 to 256"),
        ("tensor u in u8 16 ? 64\nmap m u 0 8 48", "expected 32, 64 or 128, found '48'"),
        ("tensor u in u8 16 ? 64\nmap t u 0 8 32", "'t' is declared twice"),
        (LAUNCH + " map:t", "no map 't'"),
        (LAUNCH + " f32:1", "expected an argument"),
        (LAUNCH.replace("block 1", "block 0"), "thread count from 1 to 1024"),
        pytest.param(LAUNCH + " i64:1" * 65, "more than 64 arguments", id="arguments"),
        pytest.param(f"{LAUNCH}\n" * 17, "more than 16 launches", id="launches"),
        pytest.param("".join(f"let %{i} add 1 1\n" for i in range(1025)), "more than 1024", id="values"),
        pytest.param("".join(f"tensor t{i} in u8 1\n" for i in range(32)), "more than 32", id="tensors"),
        pytest.param("\n" * 2**18, "longer than 262144 bytes", id="length"),
    ],
)
def test_bad_statement(refusal, statements, complaint):
    assert complaint in refusal(make_object("tensor t in i32 4 ?\n" + statements))
