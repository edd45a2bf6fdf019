"""vLLM's own layers on our back ends, for what its CPU platform cannot run as an engine."""

import pickle
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from requests_in_float64 import ROW_BOUND, attend, draw, in_fp8, offsets_of, worst_row
from small_models import save_model
from transformers import AutoConfig

from mlac.engines import vllm as plugin
from mlac.engines.models import Serving, kernels_of

pytest.importorskip("vllm", reason="scripts/test-engines.sh runs this")

import vllm_on_cpu
from vllm import EngineArgs
from vllm.config import set_current_vllm_config
from vllm.distributed import (
    cleanup_dist_env_and_memory,
    init_distributed_environment,
    initialize_model_parallel,
)
from vllm.forward_context import set_forward_context
from vllm.model_executor.layers.attention import Attention, EncoderOnlyAttention, MLAAttention
from vllm.model_executor.layers.linear import ColumnParallelLinear
from vllm.platforms.interface import DeviceCapability
from vllm.utils.torch_utils import set_default_torch_dtype
from vllm.v1.attention.backend import AttentionCGSupport, CommonAttentionMetadata
from vllm.v1.attention.backends.registry import AttentionBackendEnum

NAME, PAGES, SCALE, HEADS = "model.layers.0.attn", 4, 0.2, 4
"""PAGES is the number for each request."""


@pytest.fixture
def configure(tmp_path):
    """Inside it, layers are built as an engine with these options builds them."""

    @contextmanager
    def enter(backend, **options):
        kind = "deepseek_v3" if "MLA" in backend[1:] else "llama"
        options = vllm_on_cpu.OPTIONS | {"attention_backend": backend} | options
        config = EngineArgs(save_model(kind, tmp_path), **options).create_engine_config()
        with set_current_vllm_config(config), set_default_torch_dtype(torch.bfloat16), torch.no_grad():
            init_distributed_environment(1, 0, f"file://{tmp_path}/ranks", 0, "gloo")
            initialize_model_parallel()
            try:
                yield config
            finally:
                cleanup_dist_env_and_memory()

    return enter


class Runner:
    """Runs one layer as vLLM's model runner does: from buffers that it refills, with a padded batch."""

    def __init__(self, config, layer, page_size=16):
        self.config, self.layer, self.page_size = config, layer, page_size
        config.cache_config.block_size = page_size
        if described := layer.get_kv_cache_config(config):
            spec = described.spec
            row = spec.page_size_bytes // spec.dtype.itemsize // page_size // spec.num_kv_heads
            # Another layer's pages lie between ours, and unwritten bytes are NaN.
            stored = torch.full((4 * PAGES, 2, spec.num_kv_heads, page_size, row * spec.dtype.itemsize), 255)
            layer.bind_kv_cache(stored.byte().view(spec.dtype)[:, 1])
        else:
            spec = SimpleNamespace(block_size=page_size)
        self.builder = layer.get_attn_backend().get_builder_cls()(spec, [NAME], config, torch.device("cpu"))
        self.table = torch.randperm(4 * PAGES, dtype=torch.int32).view(4, PAGES)
        self.offsets, self.lengths = torch.zeros(5, dtype=torch.int32), torch.zeros(4, dtype=torch.int32)
        self.metadata = None

    def step(self, spans, *tensors, replay=False, **keywords):
        """`spans` has each request's new tokens, from and to. A `replay` keeps the last metadata."""
        spans = [*spans, *[(0, 0)] * (4 - len(spans))]
        counts = [end - start for start, end in spans]
        self.offsets.copy_(offsets_of(counts))
        self.lengths.copy_(torch.tensor([end for _, end in spans]))
        slots = [
            self.table[request, token // self.page_size] * self.page_size + token % self.page_size
            for request, span in enumerate(spans)
            for token in range(*span)
        ]
        slots = torch.tensor([*slots, -1, -1])
        if not replay:
            sizes = 4, len(slots), max(counts), int(self.lengths.max())
            lists = self.offsets, self.offsets.clone(), self.lengths
            common = CommonAttentionMetadata(
                *lists, *sizes, self.table, slots, seq_lens_cpu_upper_bound=self.lengths
            )
            self.metadata = self.builder.build(0, common)
        inputs = [
            torch.cat([*(each[request, slice(*span)] for request, span in enumerate(spans)), each[0, :2]])
            for each in tensors
        ]
        with set_forward_context({NAME: self.metadata}, self.config, slot_mapping={NAME: slots}):
            out = self.layer(*inputs, **{name: make(len(slots)) for name, make in keywords.items()})
        assert not out[-2:].any(), "padding must not spoil a quantization of the whole batch"
        return out[:-2].split(counts)


PROMPTS, MIXED, REPLAYED = (
    [(0, 37), (0, 5), (0, 16)],
    [(37, 38), (5, 9), (16, 35)],
    [(38, 58), (9, 10), (35, 38)],
)
"""Steps of three requests. The last two have as many tokens, so that one graph would serve both."""


def worst_of_steps(runner, tensors, expect, **keywords):
    errors = []
    for spans in PROMPTS, MIXED, REPLAYED:
        outs = runner.step(spans, *tensors, replay=spans is REPLAYED, **keywords)
        errors += [
            worst_row(out, expect(request, *span))
            for request, (span, out) in enumerate(zip(spans, outs, strict=False))
        ]
    print(f"Worst row: {max(errors):.2%}")
    return max(errors)


@pytest.mark.parametrize(
    ("cache", "options"),
    [
        pytest.param("fp8", {}, marks=pytest.mark.quick),
        ("fp8", {"per_head": True}),
        ("auto", {"window": 9, "softcap": 3.0, "sinks": torch.tensor([0, 1, -1, 2]).bfloat16()}),
        ("auto", {"slopes": [0.5, 0.25, 0.1, 0.0], "v_dim": 32}),
    ],
)
def test_kv_heads(configure, wrong_scale, only_kernels, cache, options):
    options = dict(options)
    per_head, v_dim = options.pop("per_head", False), options.pop("v_dim", 64)
    with configure("MLAC", kv_cache_dtype=cache) as config:
        layer = Attention(
            HEADS, 64, SCALE, 2, options.get("slopes"), cache_config=config.cache_config, prefix=NAME,
            logits_soft_cap=options.get("softcap"), per_layer_sliding_window=options.get("window"),
            sinks=options.get("sinks"), head_size_v=v_dim,
        )  # fmt: skip
        layer._k_scale = torch.tensor([0.02, 0.05] if per_head else 0.02, dtype=torch.float32)
        layer._v_scale = torch.tensor([0.07, 0.03] if per_head else 0.07, dtype=torch.float32)
        q, k, v = draw(4, 64, HEADS, 64), draw(4, 64, 2, 64), draw(4, 64, 2, v_dim)
        keys, values = k, v
        if cache == "fp8":
            keys, values = in_fp8(k, layer._k_scale.view(-1, 1)), in_fp8(v, layer._v_scale.view(-1, 1))

        def expect(request, start, end):
            return attend(q[request, start:end], keys[request, :end], values[request, :end], SCALE, **options)

        runner = Runner(config, layer)
        assert runner.builder.get_cudagraph_support(config, None) is AttentionCGSupport.ALWAYS
        with only_kernels(layer.impl.kernels(layer, 16)):
            assert worst_of_steps(runner, (q, k, v), expect) < ROW_BOUND
        with wrong_scale():
            assert worst_of_steps(runner, (q, k, v), expect) > ROW_BOUND


def test_encoder(configure):
    with configure("MLAC") as config:
        layer = EncoderOnlyAttention(
            HEADS, 32, SCALE, config.cache_config, prefix=NAME, per_layer_sliding_window=6
        )
        q, k, v = draw(3, 4, 64, HEADS, 32)
        for request, out in enumerate(Runner(config, layer).step(PROMPTS, q, k, v)[:3]):
            tokens = (each[request, : len(out)] for each in (q, k, v))
            assert worst_row(out, attend(*tokens, SCALE, causal=False, window=6)) < ROW_BOUND


def make_latent_layer(config, **options):
    """Its projections pick channels, so that they round nothing."""
    up = ColumnParallelLinear(512, HEADS * 256, bias=False, prefix="kv_b_proj")
    up.weight.copy_(torch.eye(512).repeat(2, 1))
    layer = MLAAttention(
        HEADS, SCALE, 128, 64, 128, None, 512, up, cache_config=config.cache_config, prefix=NAME, **options
    )
    layer.process_weights_after_loading()
    layer._k_scale.fill_(0.02)
    return layer


def expand(rows):
    """K and V, as that layer's projections make them."""
    k, v = rows[:, :512].repeat(1, 2).view(-1, HEADS, 256).split(128, dim=2)
    return torch.cat([k, rows[:, None, 512:].expand(-1, HEADS, -1)], dim=2), v


def as_stored(rows, cache):
    if cache != "fp8_ds_mla":
        return in_fp8(rows, 0.02) if cache == "fp8" else rows
    blocks = rows[..., :512].unflatten(-1, (4, 128))
    latent = in_fp8(blocks, blocks.float().abs().amax(-1, keepdim=True) / 448)
    return torch.cat([latent.flatten(-2), rows[..., 512:]], dim=-1)


def latent_inputs():
    rows = draw(4, 64, 576)
    return rows, (draw(4, 64, HEADS, 192), rows[..., :512], rows[..., None, 512:])


def shape_of_output(tokens):
    return tokens, HEADS * 128


@pytest.mark.parametrize("cache", ["auto", "fp8"])
def test_latent(configure, wrong_scale, only_kernels, cache):
    with configure("MLAC_MLA", kv_cache_dtype=cache) as config:
        runner, (rows, inputs) = Runner(config, make_latent_layer(config)), latent_inputs()
        stored = as_stored(rows, cache)

        def expect(request, start, end):
            return attend(inputs[0][request, start:end], *expand(stored[request, :end]), SCALE)

        with only_kernels(kernels_of(config.model_config.hf_config, Serving("vllm", kv_cache_dtype=cache))):
            assert worst_of_steps(runner, inputs, expect, output_shape=shape_of_output) < ROW_BOUND
        with wrong_scale():
            assert worst_of_steps(runner, inputs, expect, output_shape=shape_of_output) > ROW_BOUND


@pytest.mark.parametrize("cache", ["auto", "fp8", pytest.param("fp8_ds_mla", marks=pytest.mark.quick)])
def test_sparse(configure, wrong_scale, only_kernels, cache):
    """The indexer's lists are the test's: each token sees itself and a random third of the earlier ones."""
    with configure("MLAC_MLA_SPARSE", kv_cache_dtype=cache) as config:
        lists = torch.zeros(64, 128, dtype=torch.int32)
        layer = make_latent_layer(config, use_sparse=True, topk_indices_buffer=lists)
        runner, (rows, inputs) = Runner(config, layer, page_size=64), latent_inputs()
        stored, seen = (
            as_stored(rows, cache),
            (torch.rand(64, 64) < 0.3).tril() | torch.eye(64, dtype=torch.bool),
        )

        def worst_error(spans):
            tokens = [(request, token) for request, span in enumerate(spans) for token in range(*span)]
            lists.fill_(-1)
            for row, (_, token) in zip(lists, tokens, strict=False):
                row[:64] = torch.arange(64).where(seen[token], -1)[torch.randperm(64)]
            outs = torch.cat(runner.step(spans, *inputs, output_shape=shape_of_output))
            return max(
                worst_row(
                    out, attend(inputs[0][request, token, None], *expand(stored[request, seen[token]]), SCALE)
                )
                for out, (request, token) in zip(outs, tokens, strict=True)
            )

        model = AutoConfig.from_pretrained(config.model_config.model)
        model.index_topk = 128
        with only_kernels(kernels_of(model, Serving("vllm", kv_cache_dtype=cache))):
            assert worst_error([(0, 9), (0, 2), (0, 5)]) < ROW_BOUND
            assert worst_error([(9, 10), (2, 6), (5, 7)]) < ROW_BOUND
        with wrong_scale():
            assert worst_error([(10, 11), (6, 7)]) > ROW_BOUND


@pytest.mark.parametrize("backend", ["MLAC", "MLAC_MLA"])
def test_batch_invariance(configure, monkeypatch, backend):
    """A request's bits stay when others join it, and only with the option."""

    def differs(invariant):
        monkeypatch.setenv("VLLM_BATCH_INVARIANT", str(int(invariant)))
        with configure(backend) as config:
            torch.manual_seed(0)
            if backend == "MLAC":
                layer = Attention(HEADS, 32, SCALE, cache_config=config.cache_config, prefix=NAME)
                inputs, keywords, length = draw(3, 4, 4000, HEADS, 32), {}, 4000
            else:
                layer, keywords, length = make_latent_layer(config), {"output_shape": shape_of_output}, 700
                inputs = draw(4, length, HEADS, 192), draw(4, length, 512), draw(4, length, 1, 64)
            runner, spans = Runner(config, layer, page_size=1024), [(length - 10, length)] * 4
            layer.kv_cache.normal_()
            alone, together = (runner.step(each, *inputs, **keywords)[0] for each in (spans[:1], spans))
            return not alone.equal(together)

    assert not differs(invariant=True)
    assert differs(invariant=False)


def reasons_against(backend, **changes):
    options = {
        "head_size": 576, "dtype": torch.bfloat16, "kv_cache_dtype": "auto", "block_size": None,
        "has_sink": False, "use_sparse": False, "use_mm_prefix": False, "use_per_head_quant_scales": False,
        "device_capability": vllm_on_cpu.H100, "attn_type": "decoder", "use_mla": True,
    }  # fmt: skip
    plugin.register()
    return "; ".join(AttentionBackendEnum[backend].get_class().validate_configuration(**options | changes))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("backend", "changes", "reason"),
    [
        ("MLAC", {}, "needs --attention-backend MLAC_MLA"),
        ("MLAC_MLA", {"use_sparse": True}, "needs --attention-backend MLAC_MLA_SPARSE"),
        ("MLAC_MLA", {"kv_cache_dtype": "fp8_e5m2"}, "kv_cache_dtype"),
        ("MLAC_MLA", {"kv_cache_dtype": "float16"}, "--kv-cache-dtype float16"),
        ("MLAC_MLA", {"dtype": torch.float32}, "dtype"),
        ("MLAC_MLA", {"device_capability": DeviceCapability(8, 0)}, "compute capability"),
        ("MLAC_MLA", {"has_sliding_window": True}, "sliding window"),
        ("MLAC_MLA", {"use_pcp": True}, "PCP"),
        ("MLAC_MLA_SPARSE", {"use_sparse": True, "kv_cache_dtype": "fp8_ds_mla", "head_size": 512}, "576"),
        ("MLAC", {"use_mla": False, "head_size": 20}, "head_size"),
    ],
)
def test_refusals(backend, changes, reason):
    assert reasons_against("MLAC_MLA") == ""
    assert reason in reasons_against(backend, **changes)


def test_refuses_a_keyword_of_the_model(configure):
    with (
        configure("MLAC") as config,
        pytest.raises(NotImplementedError, match="MLAC does not support dual_chunk"),
    ):
        Attention(
            HEADS, 64, SCALE, cache_config=config.cache_config, prefix=NAME, dual_chunk_attention_config={}
        )


def test_a_new_process_can_read_the_choice():
    """vLLM sends its configuration to a worker before that loads any plug-in."""
    plugin.register()
    read = "import pickle, sys; print(pickle.load(sys.stdin.buffer).name)"
    done = subprocess.run(
        [sys.executable, "-c", read], input=pickle.dumps(AttentionBackendEnum.MLAC), capture_output=True
    )
    assert done.stdout.split()[-1:] == [b"MLAC"], done.stderr
