"""Which kernel serves a query length, and that no length after the first compiles one."""

from dataclasses import replace

import pytest
import torch

import mlac
from mlac import _hints, _kernels, bundle
from mlac.spec import LONG_QUERIES, Spec

SMALL = {"heads": 4, "latent_dim": 128, "rope_dim": 0}


@pytest.fixture
def compiled(monkeypatch):
    """The kernels that are asked of the compiler, in a process that has loaded none."""
    specs, compile_kernel = [], _hints.compile_kernel
    monkeypatch.setattr(
        _hints, "compile_kernel", lambda *call: specs.append(call[0]) or compile_kernel(*call)
    )
    monkeypatch.setattr(_kernels, "_loaded", {})
    monkeypatch.setattr(bundle, "_images", {})
    _hints.load_shaped.cache_clear()
    yield specs
    _hints.load_shaped.cache_clear()


def attend(device, tokens, **keywords):
    """Every query of one request gives the mean of the values that it sees."""
    q = torch.zeros(tokens, 4, 128, dtype=torch.bfloat16, device=device)
    rows = torch.ones(50, 128, dtype=torch.bfloat16, device=device)
    lists = torch.tensor([0, 50], dtype=torch.int32, device=device)
    if "qo_indptr" in keywords:
        keywords["qo_indptr"] = lists.new_tensor(keywords["qo_indptr"])
    return mlac.decode(q, rows, 1.0, kv_indptr=lists, **keywords)


@pytest.mark.parametrize("causal", [True, False])
def test_no_query_length_compiles_after_the_first_call(device, compiled, causal):
    attend(device, 1, causal=causal)
    before = len(compiled)
    for tokens in 2, 3, 7, 17, 40:
        assert (attend(device, tokens, causal=causal, max_q_len=tokens)[0] == 1).all()
    assert len(compiled) == before > 0


def test_a_gpu_loads_every_shape_at_its_first_call(monkeypatch):
    specs = []
    monkeypatch.setattr(_hints, "find_target", lambda *_: "sm_90a")
    monkeypatch.setattr(_hints, "compile_kernel", lambda spec, _: specs.append(spec))
    loaded = {}
    monkeypatch.setattr(
        _hints,
        "load_image",
        lambda _, spec, find: loaded[spec] if spec in loaded else loaded.setdefault(spec, find()),
    )

    def shape_for(hint, batch_invariant=False):
        return _hints.load_shaped(torch.device("cuda", 99), hint, False, batch_invariant, **SMALL)[
            1
        ].max_q_len

    assert shape_for(3) == 4
    assert sorted(spec.max_q_len for spec in specs) == list(_hints.SHAPES)
    assert [shape_for(hint) for hint in (1, 2, 9, LONG_QUERIES)] == [1, 2, 32, LONG_QUERIES]
    assert shape_for(1, batch_invariant=True) == shape_for(8, batch_invariant=True)
    assert len(specs) == len(_hints.SHAPES)


def test_one_kernel_of_a_bundle_serves_every_length_and_padding(device, compiled, tmp_path):
    mlac.save_bundle(tmp_path / "bundle", [_kernels.find_target("q", device)], [Spec(**SMALL)])
    mlac.load_bundle(tmp_path / "bundle")
    assert (attend(device, 1, causal=False)[0] == 1).all()
    for _ in range(4):  # Past the call from which the Python may be skipped.
        out, lse = attend(device, 9, qo_indptr=[0, 5])
        assert (out[:5] == 1).all() and not out[5:].any() and (lse[5:] == -torch.inf).all()
    assert not compiled


@pytest.mark.parametrize(
    ("hint", "one_token", "causal", "chosen"),
    [
        (1, False, True, 1),
        (2, False, True, 4),
        (5, False, True, None),
        (1, False, False, 1),
        (2, False, False, None),
    ],
)
def test_a_released_kernel_serves_no_hint_above_its_own(hint, one_token, causal, chosen):
    images = {Spec(max_q_len=own): f"\noffsets qo_indptr %3 {own}\n".encode() for own in (1, 4)}
    found = _hints._choose_bundled(images, Spec(max_q_len=hint, causal=causal), one_token, False)
    assert found == (chosen and Spec(max_q_len=chosen))


def test_a_bundle_of_attention_serves_every_hint():
    general = Spec(op="attention", heads=2, head_dim=32)
    assert _hints._choose_bundled({general: b""}, replace(general, max_q_len=1), False, False) == general


def test_a_causal_kernel_stands_in_only_for_one_query_token():
    for one_token, chosen in (True, Spec()), (False, None):
        assert _hints._choose_bundled({Spec(): b""}, Spec(causal=False), one_token, False) == chosen
