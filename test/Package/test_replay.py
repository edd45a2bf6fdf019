"""Warm calls, which skip the Python, against the function itself."""

import gc
import weakref

import pytest
import torch

import mlac
from mlac import _decode, _merge, _replay, _writers
from mlac.compat.aiter import mla_decode_fwd
from mlac.compat.flash_mla import flash_mla_with_kvcache
from mlac.compat.flashinfer import BatchMLAPagedAttentionWrapper


@pytest.fixture
def launches(monkeypatch):
    """Gains an entry for each launch from Python."""
    calls = []
    for module in _decode, _merge, _writers:
        monkeypatch.setattr(module, "launch", lambda *given: calls.append(1) or _replay.launch(*given))
    return calls


def warm(call):
    """The result of the call that is watched."""
    call()
    return call()


class Batch:
    """Two requests of two pages each. Seeds differ in all contents, and in no shape."""

    def __init__(self, device, seed):
        torch.manual_seed(seed)
        with device:
            self.drafts, self.kv = torch.randn(2, 2, 16, 576).bfloat16(), torch.randn(4, 16, 576).bfloat16()
            self.table, self.last = torch.randperm(4).int().view(2, 2), torch.randint(1, 17, (2,)).int()
            self.q, self.lengths, self.offsets = self.drafts[:, 0], self.last + 16, torch.arange(3).int()
        self.lists = self.offsets, self.offsets * 2, self.table.flatten()

    def decode(self, sm_scale=0.1, **others):
        return mlac.decode(self.q, self.kv, sm_scale, block_table=self.table, kv_len=self.lengths, **others)

    def decode_in_place(self):
        out = self.q.new_empty(2, 16, 512)
        results = self.decode(out=out)
        assert results[0] is out
        return results

    def append_whole_rows(self):
        assert mlac.append(self.q[:, 0], None, self.kv, self.table[0]) is None
        return [self.kv]

    def quantize(self):
        kv, scale = mlac.quantize(self.kv[0], "fp8")
        return kv.view(torch.uint8), scale

    def merge(self):
        outs, lses = self.drafts[..., :512].contiguous(), self.drafts[..., 0].float()
        return mlac.merge(outs[0], lses[0], outs[1], lses[1])

    def flash_mla(self, q=None):
        operands = self.drafts if q is None else q, self.kv[:, :, None], self.table, self.lengths
        return flash_mla_with_kvcache(*operands, 512, None, causal=True)

    def aiter(self):
        out = self.q.new_empty(2, 16, 512)
        assert mla_decode_fwd(self.q, self.kv[:, :, None], out, *self.lists, self.last, 1, 16)[1] is None
        return [out]

    def flashinfer(self, rope=None):
        wrapper = BatchMLAPagedAttentionWrapper(self.q)
        wrapper.plan(*self.lists, self.lengths, 16, 512, 64, 16, True, 0.1, self.q.dtype, self.kv.dtype)
        pools = self.kv[..., :512], (self.kv if rope is None else rope)[..., 512:]
        return wrapper.run(*self.q.split(512, dim=-1), *pools, return_lse=True)

    def flash_mla_with_a_copy(self):
        return self.flash_mla(self.drafts.transpose(0, 1))

    def quantize_with_a_number(self):
        kv, scale = mlac.quantize(self.kv[0], "fp8", kv_scale=0.5)
        return kv.view(torch.uint8), scale


def unreplayed(call):
    token = _replay._watched.set([])
    try:
        return call()
    finally:
        _replay._watched.reset(token)


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert torch.equal(ours, theirs) and (ours.dtype, ours.stride()) == (theirs.dtype, theirs.stride())


REPLAYED = (
    "decode",
    "decode_in_place",
    "append_whole_rows",
    "quantize",
    "merge",
    "flash_mla",
    "aiter",
    "flashinfer",
)


@pytest.mark.parametrize("call", [*REPLAYED, "flash_mla_with_a_copy", "quantize_with_a_number"])
def test_warm_call_is_right_for_other_tensors(call, device, launches):
    first = Batch(device, 0)
    earlier = warm(getattr(first, call))
    launches.clear()
    found = getattr(Batch(device, 1), call)()
    assert not launches or call not in REPLAYED
    assert_same(found, unreplayed(getattr(Batch(device, 1), call)))
    assert_same(earlier, unreplayed(getattr(Batch(device, 0), call)))


def test_values_and_strides_are_in_the_signature(device):
    batch = Batch(device, 0)
    for scale in [0.1, 0.2, 1] * 3:
        assert_same(batch.decode(scale), unreplayed(lambda scale=scale: batch.decode(scale)))
    batch.q = batch.q.contiguous()
    assert_same(batch.decode(), unreplayed(batch.decode))


def test_public_allocator(device, launches, monkeypatch):
    """As for a device that is not the current one."""
    monkeypatch.setitem(_replay._QUICK_ALLOCATORS, device.type, None)
    warm(lambda: Batch(device, 0).decode(0.0625))
    launches.clear()
    found = Batch(device, 1).decode(0.0625)
    assert not launches
    assert_same(found, unreplayed(lambda: Batch(device, 1).decode(0.0625)))


def test_one_tensor_in_two_places(device):
    outs, lses = torch.randn(2, 7, 16, 512, device=device).bfloat16(), torch.randn(2, 7, 16, device=device)
    warm(lambda: mlac.merge(outs[0], lses[0], outs[0], lses[0]))
    sides = outs[0], lses[0], outs[1], lses[1]
    assert_same(mlac.merge(*sides), unreplayed(lambda: mlac.merge(*sides)))


def test_addresses_are_still_checked(device):
    batch = Batch(device, 0)
    warm(batch.flash_mla)
    batch.kv = batch.kv.new_zeros(batch.kv.numel() + 1)[1:].view_as(batch.kv)
    with pytest.raises(mlac.ArgumentError, match=r"'k_cache'.*multiple of 16"):
        batch.flash_mla()


def test_rope_of_another_pool_is_not_replayed_as_one_pool(device):
    batch, other = Batch(device, 0), Batch(device, 1)
    warm(batch.flashinfer)
    found = batch.flashinfer(rope=other.kv)
    batch.kv[..., 512:] = other.kv[..., 512:]
    torch.testing.assert_close(found, batch.flashinfer(), atol=0.01, rtol=0.01)


def test_no_tensor_is_kept(device):
    batch = Batch(device, 0)
    held = [weakref.ref(tensor) for _ in range(3) for tensor in (batch.kv, *batch.decode(0.125))]
    del batch
    gc.collect()
    assert [reference() for reference in held] == [None] * 9


def test_more_signatures_than_are_kept(device, launches):
    rows, pool = (
        torch.ones(1, 576, device=device).bfloat16(),
        torch.zeros(1200, 576, device=device).bfloat16(),
    )
    slots = torch.arange(1200, device=device).int()
    for size in range(1, 1201):
        warm(lambda size=size: mlac.append(rows, None, pool[:size], slots[size - 1 : size]))
    assert pool.eq(1).all()
    launches.clear()
    for size in 1200, 1:
        mlac.append(rows, None, pool[:size], slots[:1])
    assert len(launches) == 1


def test_a_count_in_a_tensor_is_read_each_time(device):
    batch, count = Batch(device, 0), torch.tensor(1)
    warm(lambda: batch.decode(max_q_len=count))
    with pytest.raises(mlac.ArgumentError, match="max_q_len"):
        batch.decode(max_q_len=count.fill_(0))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_warm_call_in_a_graph(device, launches):
    batch = Batch(device, 0)
    warm(batch.decode)
    launches.clear()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = batch.decode()
    assert not launches
    batch.lengths -= 9
    graph.replay()
    assert_same(results, unreplayed(batch.decode))
