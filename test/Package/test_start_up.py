"""What a server needs before its first request. The engines' own tests are in test/Engines."""

import sys
from importlib import import_module
from types import SimpleNamespace

import pytest
import torch

import mlac
from mlac import _hints, _kernels, bundle
from mlac.engines import refusals
from mlac.engines.models import Serving, kernels_of


def make_config(**changes):
    fields = {"model_type": "llama", "num_attention_heads": 32, "num_key_value_heads": 8, "hidden_size": 4096}
    config = SimpleNamespace(**fields | changes)
    config.get_text_config = lambda: config
    return config


def test_imports_no_engine(python, tmp_path):
    for engine in refusals.SERVED:
        (tmp_path / f"{engine}.py").write_text("raise SystemExit('an engine is imported')")
    imports = "import mlac.__main__, mlac.engines.vllm, mlac.engines.sglang; from mlac import *"
    python("-c", f"import sys; sys.path.insert(0, {str(tmp_path)!r}); {imports}")


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_another_release_gets_no_back_end(monkeypatch, caplog, engine):
    monkeypatch.setattr(refusals, "version", lambda name: "0.3.5")
    monkeypatch.setitem(sys.modules, engine, None)
    import_module(f"mlac.engines.{engine}").register()
    assert f"mlac serves {engine} {refusals.SERVED[engine]}, but {engine} 0.3.5 is installed" in caplog.text


def test_precompile_leaves_nothing_to_compile(device, monkeypatch, capsys):
    monkeypatch.setattr(_kernels, "_loaded", {})
    _kernels.load_kernel.cache_clear()
    specs = [mlac.Spec(op="merge", heads=heads) for heads in (2, 3)]
    mlac.precompile(specs, device)
    assert "2 of 2 kernels ready" in capsys.readouterr().err

    for module in _hints, bundle:
        monkeypatch.setattr(module, "compile_kernel", None)
    mlac.precompile(specs, device)
    assert capsys.readouterr().err == ""
    out, lse = torch.ones(1, 3, 512, dtype=torch.bfloat16, device=device), torch.zeros(1, 3, device=device)
    assert mlac.merge(out, lse, 3 * out, lse)[0].eq(2).all()


def test_kernels_follow_the_engines_options():
    config = make_config(sliding_window=128, layer_types=["sliding_attention", "full_attention"])
    specs = kernels_of(config, Serving("vllm", kv_cache_dtype="fp8", tensor_parallel_size=16, dcp_size=2))
    readers = [spec for spec in specs if spec.op == "attention"]
    assert len(readers) == 2 * len(_hints.SHAPES) == len(specs) - 1
    assert {spec.window for spec in readers} == {0, 128}
    assert {(s.heads, s.kv_heads, s.kv_format, s.page_size, s.cp_size) for s in readers} == {
        (4, 1, "fp8", 16, 2)
    }


@pytest.mark.parametrize(
    ("changes", "serving", "message"),
    [
        ({}, Serving("vllm", tensor_parallel_size=5), "--tensor-parallel-size"),
        ({}, Serving("vllm", kv_cache_dtype="fp8_ds_mla"), "needs sparse attention"),
        ({}, Serving("transformers", page_size=16), "transformers takes only"),
        ({"num_attention_heads": None}, Serving("vllm"), "has no num_attention_heads"),
        ({"layer_types": ["compressed"]}, Serving("sglang"), "knows no compressed"),
        ({"head_dim": 20}, Serving("sglang"), "head size"),
    ],
)
def test_refusals(changes, serving, message):
    with pytest.raises(ValueError, match=message):
        kernels_of(make_config(**changes), serving)
