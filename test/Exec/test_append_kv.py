"""--op=append-kv, byte for byte, in machine code for gfx950 and under mla-eval for sm_90a."""

from dataclasses import replace

import numpy as np
import pytest

from mlac.testing import Kernel, ToolError

PLAIN = Kernel(op="append-kv", kv_heads=8)
PAGED = Kernel(op="append-kv", kv_heads=3, head_dim=72, v_dim=40, layout="paged", page_size=5)
KERNELS = (
    PLAIN,
    PAGED,
    Kernel(op="append-kv", kv_heads=1, head_dim=504, v_dim=32, kv_format="fp16", padding_slot=7),
)
SLOTS = (19, -1, 0, 7, 8, -5, 3, 12, 11)


def make_tensors(kernel, slots):
    """Pools of 20 slots."""
    rng = np.random.default_rng(len(slots))
    pool = (20,) if kernel.layout == "ragged" else (20 // kernel.page_size, kernel.page_size)
    shapes = {
        "key": (len(slots), kernel.key_heads, kernel.key_dim),
        "value": (len(slots), kernel.key_heads, kernel.value_dim),
        "k": (*pool, kernel.key_heads, kernel.key_dim),
        "v": (*pool, kernel.key_heads, kernel.value_dim),
    }
    tensors = {name: rng.standard_normal(shape).astype(kernel.wide_dtype) for name, shape in shapes.items()}
    return tensors | {"slot_mapping": np.array(slots, np.int32)}


def check_pools(kernel, tensors, result):
    slots = tensors["slot_mapping"]
    written = (slots >= 0) & (slots < 20) & (slots != kernel.padding_slot)
    for pool, source in ("k", "key"), ("v", "value"):
        expected = tensors[pool].copy()
        expected.reshape(20, *expected.shape[-2:])[slots[written]] = tensors[source][written]
        np.testing.assert_array_equal(result[pool].view(np.uint16), expected.view(np.uint16), pool)


@pytest.mark.parametrize("slots", [(), SLOTS], ids=len)
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_only_the_named_slots_change(tools, kernel, slots):
    tensors = make_tensors(kernel, slots)
    check_pools(kernel, tensors, tools.run(tools.compile(kernel), tensors))


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_the_front_end_and_sm_90a(tools, kernel):
    tensors, source = make_tensors(kernel, SLOTS), tools.generate(kernel)
    check_pools(kernel, tensors, tools.evaluate(source, tensors))
    lowered = replace(tools, target="sm_90a").lower(source, "stop-after=convert-tile-to-lane")
    check_pools(kernel, tensors, tools.evaluate(lowered, tensors))


def test_one_launch(simulate):
    _, report = simulate(PAGED, make_tensors(PAGED, SLOTS))
    assert len(report["launches"]) == 1


def test_from_slices_of_one_tensor_to_pages_stored_head_first(caller):
    # A launch checks no index. The slot past the pool would fall on the caller's guard bytes.
    tensors = make_tensors(PAGED, (*SLOTS, 20))
    joint = np.concatenate([tensors["key"], tensors["value"]], axis=2)
    stored = {name: tensors[name].swapaxes(1, 2) for name in "kv"}
    views = {name: caller.place(pool, lambda pool: pool.swapaxes(1, 2)) for name, pool in stored.items()}
    views |= {
        "key": caller.place(joint, lambda both: both[..., : PAGED.key_dim]),
        "value": caller.place(joint, lambda both: both[..., PAGED.key_dim :]),
        "slot_mapping": caller.place(tensors["slot_mapping"]),
    }
    caller.launch(caller.load(PAGED), views)
    result = {name: caller.read(views[name].address, pool).swapaxes(1, 2) for name, pool in stored.items()}
    check_pools(PAGED, tensors, result)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("v", lambda pool: pool[:3], r"'v'.*4.*\[3, 5, 3, 40\]"),
        ("value", lambda rows: rows[:8], r"'value'.*9.*\[8, 3, 40\]"),
        ("slot_mapping", lambda slots: slots + 1, r"'slot_mapping'.*19.*found 20"),
    ],
)
def test_tensors_that_do_not_match_are_refused(tools, name, change, message):
    tensors = make_tensors(PAGED, SLOTS)
    with pytest.raises(ToolError, match=message):
        tools.run(tools.compile(PAGED), tensors | {name: change(tensors[name])})
