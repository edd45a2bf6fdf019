"""What a manifest computes and requires."""

import struct

import numpy as np
import pytest
from handmade import DECREMENT, rows

INT64_MAX = 2**63 - 1


def recording(lets, narrow=0, grid="1 1 1"):
    """A manifest that stores its last value in `result`."""
    numbered = [f"let %{number} {expression}" for number, expression in enumerate(lets)]
    launch = f"launch record grid {grid} block 1 shared 0 args ptr:result i32:{narrow} i64:%{len(lets) - 1}"
    return "\n".join(["tensor result out i32 8 3", *numbered, launch])


def recorded(results):
    return struct.unpack("<qi", results["result"].tobytes())


def i32(entries):
    return np.array(entries, np.int32)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("add 4294967296 -3", 2**32 - 3),
        ("sub 2 5", -3),
        ("mul -3000000000 3", -9_000_000_000),
        ("div -7 2", -3),
        ("rem -7 2", -1),
        ("ceildiv 7 2", 4),
        ("ceildiv 8 2", 4),
        ("ceildiv 0 2", 0),
        ("ceildiv -7 2", -3),
        (f"ceildiv {INT64_MAX} 2", 2**62),
        ("min -1 1", -1),
        ("max -1 1", 1),
        ("eq 3 3", 1),
        ("ne 3 3", 0),
        ("lt 3 3", 0),
        ("le 3 3", 1),
        ("select 2 10 20", 10),
        ("select 0 10 20", 20),
        ("dim result 0", 3),
        ("option splits", 0),
        ("option batch_invariant", 0),
        ("option units", 256),
    ],
)
def test_values(run, expression, value):
    assert recorded(run.results(recording([expression], narrow=-5), {})) == (value, -5)


def test_options(run):
    manifest = recording(["option batch_invariant", "option splits"], narrow="%0")
    assert recorded(run.results(manifest, {}, "--splits", "12", "--batch-invariant")) == (12, 1)


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        (recording([f"add {INT64_MAX} 1"]), "line 5 of the object's manifest overflows"),
        (recording([f"sub -2 {INT64_MAX}"]), "overflows"),
        (recording(["mul 4294967296 4294967296"]), "overflows"),
        (recording([f"div {-INT64_MAX - 1} -1"]), "overflows"),
        (recording(["rem 1 0"]), "divides by zero"),
        (recording(["add 0 0"], narrow=2**31), "argument 1 to fit in 32 bits, found 2147483648"),
        (recording(["add 0 0"], grid="1 -1 1"), "workgroups along y, found -1"),
        ("scratch s -1", "scratch 's' would take -1 bytes"),
        (f"scratch s {2**60}", "out of memory"),
        (f"tensor t out f32 4 {2**40} {2**40}", "does not fit in memory"),
    ],
)
def test_values_out_of_range(run, manifest, complaint):
    assert complaint in run.refusal(manifest, {})


def test_a_launch_with_an_empty_grid_is_skipped(run):
    assert recorded(run.results(recording(["add 1 1"], grid="1 1 0"), {})) == (-1, -1)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_launches_run_in_order_over_zeroed_scratch(run, count):
    assert np.array_equal(run.results(DECREMENT, {"x": rows(count)})["y"], rows(count) - 1)


def test_scratch_starts_as_0xff(run):
    assert np.array_equal(run.results(DECREMENT.replace(" zeroed", ""), {"x": rows(2)})["y"], rows(2) - 2)


def test_a_kernel_cannot_leave_its_part_of_scratch(run):
    short = DECREMENT.replace("scratch copy %2 zeroed", "scratch copy 252\nscratch next 256")
    assert "add_rows" in run.refusal(short, {"x": rows(1)})


@pytest.mark.parametrize(
    ("relation", "size", "complaint"),
    [
        ("eq", 3, None),
        ("eq", 4, "'b': expected axis 0 to have size 3 (the size of axis 0 of 'a', plus 1), found shape [4]"),
        ("ge", 4, None),
        ("ge", 2, "at least 3"),
        ("le", 2, None),
        ("le", 4, "at most 3"),
    ],
)
def test_sizes(run, relation, size, complaint):
    manifest = (
        f"tensor a in i32 4 ?\ntensor b in i32 4 ?\nlet %0 dim a 0\nlet %1 add %0 1\nsize b 0 {relation} %1"
    )
    tensors = {"a": i32([0, 0]), "b": i32([0] * size)}
    assert complaint in run.refusal(manifest, tensors) if complaint else run.results(manifest, tensors) == {}


@pytest.mark.parametrize(
    ("statement", "a", "b", "complaint"),
    [
        ("offsets a 9 4", [1, 1, 5, 9], [], None),
        ("offsets a 9 -1", [0, 9], [], None),
        ("offsets a 9 4", [], [], "at least one offset"),
        ("offsets a 9 4", [-1, 2], [], "first offset of at least 0, found -1"),
        ("offsets a 9 4", [0, 3, 2], [], "entry 2 is 2 after 3"),
        ("let %0 dim b 0\noffsets a %0 4", [0, 3], [0, 0], "at most 2 (the size of axis 0 of 'b'), found 3"),
        ("offsets a 9 4", [0, 1, 6], [], "request 1 is longer than the object's --max-q-len allows"),
        ("entries a -1 3 all", [[-1, 3], [0, 0]], [], None),
        ("entries a -1 3 all", [[0, 0], [4, 0]], [], "entry [1, 0] to be from -1 to 3, found 4"),
        ("entries a -1 3 all", [0, -2], [], "found -2"),
        ("entries a 0 3 between b", [-1, 0, 3, -1], [1, 2, 3], None),
        ("entries a 0 3 between b", [-1, 0, 4, -1], [1, 2, 3], "entry [2]"),
        ("entries a 0 3 between b", [0], [0, 2], "'b': expected offsets from 0 to 1"),
        ("entries a 1 4 nonempty b", [4, 0, 1], [0, 2, 2, 3], None),
        ("entries a 1 4 nonempty b", [4, 0, 0], [0, 2, 2, 3], "entry [2]"),
        ("entries a 1 4 nonempty b", [1, 1], [0, 1], "'b': expected 3 entries"),
        ("entries a 0 3 leading b 4", [[1, 2], [3, -1], [-1, -1]], [8, 4, 0], None),
        ("entries a 0 3 leading b 4", [[1, 2], [3, -1]], [8, 5], "entry [1, 1]"),
        ("entries a 0 3 leading b 4", [[1, 2]], [9], "a row of 'a' holds (2 x 4), found 9"),
        ("entries a 0 3 leading b 4", [[1, 2]], [-1], "found -1"),
        ("entries a 0 3 leading b 4", [[1, 2]], [], "'b': expected 1 entries"),
        ("entries a 0 3 leading b 0", [[1, 2]], [1], "at least 1 token"),
    ],
)
def test_contents(run, statement, a, b, complaint):
    manifest = f"tensor a in i32 4{' ?' * np.ndim(a)}\ntensor b in i32 4 ?\n{statement}"
    tensors = {"a": i32(a), "b": i32(b)}
    assert complaint in run.refusal(manifest, tensors) if complaint else run.results(manifest, tensors) == {}
