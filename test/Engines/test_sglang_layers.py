"""SGLang's own layers and pools on our back end, for what its kit and its engine on a CPU leave out."""

from dataclasses import replace

import pytest
import torch
from requests_in_float64 import ROW_BOUND, attend, draw, in_fp8, worst_row
from transformers import LlamaConfig

from mlac.engines.models import Serving, kernels_of

pytest.importorskip("sglang", reason="scripts/test-engines.sh runs this")

from sglang.srt.layers.attention.attention_registry import ATTENTION_BACKENDS
from sglang.srt.layers.radix_attention import RadixAttention
from sglang.srt.mem_cache.memory_pool import MHATokenToKVPool
from sglang.srt.mem_cache.swa_memory_pool import SWAKVPool
from sglang.srt.model_executor.forward_context import ForwardContext, forward_context
from sglang.srt.model_executor.forward_mode import ForwardMode
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_context
from sglang.test.kits.attention_unittest.attention_methods import dense_attention as dense
from sglang.test.kits.attention_unittest.attention_methods import mla_attention as mla

load_plugins()

SCALE, CONTEXT = 0.1, 64
PLACE = {"dtype": torch.bfloat16, "device": "cpu", "max_context_len": CONTEXT}
PROMPTS = dense.DenseAttentionCase("prompts", "mlac", ForwardMode.EXTEND, 4, 2, 16, (0, 0, 0), (30, 5, 16))
CHUNKS = replace(PROMPTS, prefix_lens=(30, 5, 16), extend_lens=(3, 20, 1))
DECODES = replace(PROMPTS, forward_mode=ForwardMode.DECODE, prefix_lens=(33, 25, 17))


def make_runner(layer, cache=torch.bfloat16, sinks=None):
    """The kit's, with a model of one layer."""
    if layer.tp_k_head_num == 1:
        sizes = {"kv_lora_rank": 512, "qk_rope_head_dim": 64}
        config = mla.TinyMLAModelConfig(num_heads=4, hidden_size=64, context_len=CONTEXT, **sizes)
        options = {"fp8_kv_cache": cache is not torch.bfloat16, **sizes, **PLACE}
        runner = mla.MockMLAModelRunner(case=PROMPTS, model_config=config, **options)
    else:
        config = dense.TinyModelConfig(
            num_heads=4, num_kv_heads=2, head_dim=64, hidden_size=64, context_len=CONTEXT
        )
        runner = dense.MockModelRunner(case=PROMPTS, model_config=config, head_dim=64, **PLACE)
        sizes = {"size": 4 * CONTEXT, "page_size": 16, "head_num": 2, "head_dim": 64, "layer_num": 1}
        options = {"device": "cpu", "enable_memory_saver": False, "enable_alt_stream": False}
        runner.token_to_kv_pool, runner.kv_cache_dtype = (
            MHATokenToKVPool(dtype=cache, **sizes, **options),
            cache,
        )
    runner.model.attn, runner.model.sinks = layer, sinks
    return runner


def give_windows_a_pool(runner):
    """Its pages are those of the other layers, shuffled."""
    size = 4 * CONTEXT
    runner.token_to_kv_pool = SWAKVPool(
        size, size, 16, torch.bfloat16, 2, 64, [0], [1], "cpu", enable_alt_stream=False
    )
    pages = torch.cat([torch.zeros(1, dtype=torch.int64), 1 + torch.randperm(size // 16)])
    runner.token_to_kv_pool.register_mapping((16 * pages[:, None] + torch.arange(16)).flatten())
    runner.init_runner_ids()


def make_batch(case, runner):
    return dense._make_forward_batch(case, runner, max_context_len=CONTEXT, device="cpu")


def worst_of_steps(runner, backend, call, expect):
    """The decode runs as a graph would: on the buffers that a capture at other lengths saw."""
    backend.init_cuda_graph_state(4, 4)
    backend.init_forward_metadata_out_graph(make_batch(replace(DECODES, prefix_lens=(0, 0, 0)), runner), True)
    captured, errors = backend.forward_metadata, []
    for case in PROMPTS, CHUNKS, DECODES:
        batch, spans = (
            make_batch(case, runner),
            list(enumerate(zip(case.prefix_lens, case.seq_lens, strict=True))),
        )
        if case is DECODES:
            backend.init_forward_metadata_out_graph(batch)
            backend.forward_metadata = captured
        else:
            backend.init_forward_metadata(batch)
        with forward_context(ForwardContext(attn_backend=backend)):
            out = call(
                batch,
                lambda each, spans=spans: torch.cat([each[index, slice(*span)] for index, span in spans]),
            )
        errors.append(worst_row(out, torch.cat([expect(index, *span) for index, span in spans])))
    print(f"Worst row: {max(errors):.2%}")
    return max(errors)


@pytest.fixture
def check(wrong_scale):
    def run(runner, call, expect):
        backend = ATTENTION_BACKENDS["mlac"](runner)
        assert worst_of_steps(runner, backend, call, expect) < ROW_BOUND
        with wrong_scale():
            assert worst_of_steps(runner, backend, call, expect) > ROW_BOUND

    return run


@pytest.mark.parametrize(
    "options",
    [
        {"fp8": True},
        {"window": 9, "softcap": 2.0, "sinks": torch.tensor([0, 1, -1, 2]).bfloat16()},
        {"chunk": 12},
        {"window": 9, "own_pool": True},
    ],
)
def test_kv_heads(check, options):
    options = dict(options)
    fp8, sinks = options.pop("fp8", False), options.get("sinks")
    layer = RadixAttention(4, 64, SCALE, 2, 0, options.get("softcap", 0), use_irope="chunk" in options)
    layer.sliding_window_size = options.get("window", 0) - 1
    q, (k, v) = draw(3, CONTEXT, 4, 64), draw(2, 3, CONTEXT, 2, 64)
    keys, values = k, v
    if fp8:
        layer.k_scale, layer.v_scale = torch.tensor(0.02), torch.tensor(0.07)
        keys, values = in_fp8(k, layer.k_scale), in_fp8(v, layer.v_scale)
    runner = make_runner(layer, torch.float8_e4m3fn if fp8 else torch.bfloat16, sinks)
    if options.pop("own_pool", False):
        give_windows_a_pool(runner)
    runner.attention_chunk_size = options.get("chunk")
    check(
        runner,
        lambda batch, new: layer(*(new(each).flatten(1) for each in (q, k, v)), batch, sinks=sinks),
        lambda index, start, end: attend(
            q[index, start:end], keys[index, :end], values[index, :end], SCALE, **options
        ),
    )
    if isinstance(pool := runner.token_to_kv_pool, SWAKVPool):
        slots = pool.translate_loc_from_full_to_swa(runner.req_to_token_pool.req_to_token[0, :30])
        assert pool.get_key_buffer(0)[slots].equal(k[0, :30])


@pytest.mark.parametrize("cache", [torch.bfloat16, torch.float8_e4m3fn])
def test_latent(check, cache):
    layer = RadixAttention(4, 576, SCALE, 1, 0, v_head_dim=512)
    q, rows = draw(3, CONTEXT, 4, 576), draw(3, CONTEXT, 1, 576)
    stored = rows.to(cache)

    def call(batch, new):
        (q_nope, q_rope), (k, k_rope) = (new(each).split([512, 64], dim=2) for each in (q, rows))
        return layer(q_nope, k, k, batch, q_rope=q_rope, k_rope=k_rope)

    def expect(index, start, end):
        return attend(q[index, start:end], stored[index, :end], stored[index, :end, :, :512], SCALE)

    check(make_runner(layer, cache), call, expect)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"speculative_algorithm": "NGRAM"}, "--speculative-algorithm NGRAM"),
        ({"speculative_eagle_topk": 2}, "--speculative-eagle-topk"),
        ({"enable_unified_memory": True}, "--enable-unified-memory"),
        ({"enable_deterministic_inference": True}, "without --disable-radix-cache"),
        ({"enable_mis": True}, "--enable-mis"),
    ],
)
def test_refuses_an_option(options, name):
    runner = make_runner(RadixAttention(4, 64, SCALE, 2, 0))
    with get_context().override_server_args(**options), pytest.raises(NotImplementedError, match=name):
        ATTENTION_BACKENDS["mlac"](runner)


@pytest.mark.quick
def test_refuses_a_cache_or_a_layer():
    with pytest.raises(NotImplementedError, match=r"--kv-cache-dtype.*e5m2"):
        ATTENTION_BACKENDS["mlac"](make_runner(RadixAttention(4, 64, SCALE, 2, 0), torch.float8_e5m2))
    with pytest.raises(NotImplementedError, match="cross attention"):
        ATTENTION_BACKENDS["mlac"](make_runner(RadixAttention(4, 64, SCALE, 2, 0, is_cross_attention=True)))


def test_deterministic_inference_asks_for_batch_invariance(only_kernels):
    layer, q = RadixAttention(4, 64, SCALE, 2, 0), draw(3, 256)
    runner = make_runner(layer)
    with get_context().override_server_args(enable_deterministic_inference=True, disable_radix_cache=True):
        backend = ATTENTION_BACKENDS["mlac"](runner)
    batch = make_batch(DECODES, runner)
    backend.init_forward_metadata(batch)
    # Without the option, a decode would want the kernel for one token.
    serving = Serving("sglang", page_size=16, batch_invariant=True)
    config = LlamaConfig(num_attention_heads=4, num_key_value_heads=2, head_dim=64)
    with only_kernels(kernels_of(config, serving)), forward_context(ForwardContext(attn_backend=backend)):
        layer(q, None, None, batch)
