"""Small random models of transformers with `attn_implementation="mlac"`, against their eager attention."""

import copy

import pytest
import torch
from small_models import SMOLLM
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoTokenizer,
    ContinuousBatchingConfig,
    DynamicCache,
    GenerationConfig,
    StaticCache,
)
from transformers.masking_utils import create_masks_for_generate

import mlac
from mlac.compat import _transformers_calls, transformers
from mlac.compat._transformers_masks import Spans
from mlac.engines.models import Serving, kernels_of
from mlac.testing.pytorch import best_device

pytest.importorskip("psutil", reason="scripts/test-engines.sh runs this")  # Continuous batching needs it.

SIZES = {
    "vocab_size": 128, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 32,
    "num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.15, "pad_token_id": 0,
    "bos_token_id": 1, "eos_token_id": None, "tie_word_embeddings": False,
}  # fmt: skip
WINDOWED = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
MODELS = {
    "qwen3": {},
    "gpt_oss": {**WINDOWED, "num_local_experts": 2, "num_experts_per_tok": 2},
    "llama4_text": {
        "attention_chunk_size": 6,
        "no_rope_layers": [1, 0],
        "moe_layers": [],
        "intermediate_size_mlp": 64,
    },
    "gemma2": {**WINDOWED, "attn_logit_softcapping": 2.0, "query_pre_attn_scalar": 16},
    "gemma3_text": {**WINDOWED, "query_pre_attn_scalar": 16},
}
LEFT = torch.arange(16) >= torch.tensor([[0], [5], [11]])
"""Which tokens of a batch are real."""


@pytest.fixture(autouse=True)
def registered():
    transformers.register()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def device():
    return best_device()


def make_models(kind, device, factory=AutoModelForCausalLM, sizes=SIZES):
    """Ours, the eager one, and the eager one in float32."""
    config = AutoConfig.for_model(kind, **sizes | MODELS.get(kind, {}))
    ours = factory.from_config(config, dtype=torch.bfloat16, attn_implementation="mlac").to(device).eval()
    for name, parameter in ours.named_parameters():
        if name.endswith("sinks"):
            parameter.normal_(1, 1)
    eager = copy.deepcopy(ours)
    eager.set_attn_implementation("eager")
    return ours, eager, copy.deepcopy(eager).float()


@pytest.fixture
def agrees(monkeypatch):
    """That `run` is at most twice as far from float32 as eager attention is, but not at another scale."""

    def check(models, run):
        ours, eager, exact = (run(model).float() for model in models)
        allowed = 2 * (eager - exact).norm()
        print(
            f"Worst: {2 * (ours - exact).norm() / allowed:.2f} times as far from float32 as stock attention"
        )
        assert (ours - exact).norm() <= allowed

        def spoiled(q, k, v, scale, **others):
            return mlac.attention(q, k, v, 2 * scale, **others)

        with monkeypatch.context() as patch:
            patch.setattr(_transformers_calls, "attention", spoiled)
            patch.setattr(transformers, "attend_eagerly", _transformers_calls._attend)
            assert (run(models[0]).float() - exact).norm() > allowed

    return check


def in_steps(real, device, make_cache=DynamicCache, ends=(12, 14, 15, 16)):
    """A prompt, two more tokens at once, and then single ones. Gives the logits of the real tokens."""
    real = real.to(device)
    tokens, places = torch.randint(128, real.shape, device=device), (real.cumsum(1) - 1).clamp(min=0)

    def run(model):
        cache, logits = make_cache(config=model.config), []
        for start, end in zip((0, *ends), ends, strict=False):
            new = {"input_ids": tokens[:, start:end], "position_ids": places[:, start:end]}
            logits.append(model(**new, attention_mask=real[:, :end], past_key_values=cache).logits)
        return torch.cat(logits, 1)[real]

    return run


def test_smollm(device, agrees):
    """Here the stock attention is SDPA, which rounds less than the eager one."""
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM, padding_side="left")
    texts = (
        "Paris is the capital of France, Rome is the capital of Italy, and",
        "Once upon a time",
        "def f(x): return",
    )
    batch = tokenizer(list(texts), padding=True, return_tensors="pt").to(device)
    real = batch.attention_mask.bool()
    models = [
        AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=dtype, attn_implementation=name).to(device)
        for name, dtype in (("mlac", torch.bfloat16), ("sdpa", torch.bfloat16), ("sdpa", torch.float32))
    ]
    assert not real.all()
    agrees(models, lambda model: model(**batch).logits[real])


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.quick] * (kind == "gpt_oss")) for kind in MODELS]
)
def test_left_padding(device, agrees, kind):
    agrees(make_models(kind, device), in_steps(LEFT, device))


@pytest.mark.parametrize("kind", ["qwen3", "gemma3_text"])
def test_static_cache(device, agrees, kind):
    agrees(
        make_models(kind, device),
        in_steps(LEFT, device, lambda config: StaticCache(config, max_cache_len=24)),
    )


def test_right_padding_leaves_gaps(device, agrees):
    real = LEFT.clone()
    real[:, :12] = real[:, :12].flip(1)
    agrees(make_models("gemma3_text", device), in_steps(real, device))


def test_packed_sequences(device, agrees):
    tokens, places = torch.randint(128, (1, 16), device=device), torch.arange(16, device=device)[None] % 7
    agrees(
        make_models("qwen3", device), lambda model: model(tokens, position_ids=places, use_cache=False).logits
    )


def test_encoder(device, agrees):
    sizes = SIZES | {"hidden_size": 128, "local_attention": 6, "cls_token_id": 1, "sep_token_id": 2}
    models, tokens = (
        make_models("modernbert", device, AutoModel, sizes),
        torch.randint(128, (3, 16), device=device),
    )
    real = LEFT.flip(1).to(device)
    agrees(models, lambda model: model(tokens).last_hidden_state)
    agrees(models, lambda model: model(tokens, attention_mask=real).last_hidden_state[real])


def test_padding_needs_no_mask_and_no_copy(device, monkeypatch):
    """So the kernels skip hidden keys, and a warm call is replayed."""
    seen, calls = [], []

    def attend(module, query, key, value, mask, **options):
        seen.append(type(mask))
        return transformers.attend(module, query, key, value, mask, **options)

    def attention(*arguments, **options):
        calls.append(options["mask"])
        return mlac.attention(*arguments, **options)

    model = make_models("gemma3_text", device)[0]
    monkeypatch.setattr(_transformers_calls, "attention", attention)
    transformers.AttentionInterface.register("mlac", attend)
    run = in_steps(LEFT, device)
    for _ in range(3):
        calls.clear()
        run(model)
    assert set(seen) == {Spans} and not calls


def generated_logits(model, tokens, real, **options):
    """Of each step, with the same tokens forced on every model."""
    forced = torch.arange(3, 7)
    return torch.stack(
        model.generate(
            tokens,
            attention_mask=real,
            max_new_tokens=len(forced),
            prefix_allowed_tokens_fn=lambda _, so_far: [int(forced[len(so_far) - tokens.shape[1]])],
            return_dict_in_generate=True,
            output_logits=True,
            **options,
        ).logits
    )


@pytest.mark.parametrize(
    ("kind", "cache"), [("qwen3", "static"), ("gpt_oss", "dynamic"), ("llama4_text", "dynamic")]
)
def test_generate_compiles_nothing_after_start_up(device, agrees, only_kernels, kind, cache):
    models, tokens = make_models(kind, device), torch.randint(1, 128, LEFT.shape, device=device)
    transformers.precompile(models[0])
    options = {"cache_implementation": cache, "disable_compile": True}
    with only_kernels(kernels_of(models[0].config, Serving("transformers"))):
        agrees(models, lambda model: generated_logits(model, tokens, LEFT.to(device), **options))


@pytest.mark.parametrize("kind", ["qwen3", "gpt_oss"])
def test_continuous_batching(device, monkeypatch, only_kernels, kind):
    """Prompts come in chunks, beside other requests' decodes."""
    ours, eager, exact = make_models(kind, device)
    prompts = [torch.randint(1, 128, (count,)).tolist() for count in (21, 3, 10)]
    ours.set_attn_implementation("paged|mlac")

    def worst_gap():
        """Of a token below float32's top choice, in units of what rounding can close."""
        batching = ContinuousBatchingConfig(block_size=8, num_blocks=32, max_batch_tokens=16)
        options = GenerationConfig(max_new_tokens=5, do_sample=False, eos_token_id=-1)
        gaps = []
        for result in ours.generate_batch(prompts, options, batching, progress_bar=False).values():
            tokens = torch.tensor([result.prompt_ids + result.generated_tokens], device=device)
            rounded, logits = (model(tokens).logits[0, -6:-1].float() for model in (eager, exact))
            behind = logits.amax(1) - logits.gather(1, tokens[0, -5:, None])[:, 0]
            gaps += (behind / (2 * (rounded - logits).abs().amax(1))).tolist()
        assert len(gaps) == 15
        return max(gaps)

    transformers.precompile(ours)
    with only_kernels(kernels_of(ours.config, Serving("transformers"))):
        assert worst_gap() <= 1
    monkeypatch.setattr(
        _transformers_calls, "attention", lambda q, k, v, _, **others: mlac.attention(q, k, v, 1.0, **others)
    )
    assert worst_gap() > 1


def test_torch_compile(device):
    """As `generate` compiles a step on a GPU: with a static cache, and a mask that was made beforehand."""
    model, real = make_models("qwen3", device)[0], LEFT.to(device)
    tokens, caches = (
        torch.randint(128, real.shape, device=device),
        [StaticCache(model.config, 24) for _ in range(2)],
    )
    for cache in caches:
        model(tokens[:, :14], attention_mask=real[:, :14], past_key_values=cache)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    for place in 14, 15:
        token, seen = tokens[:, place, None], real[:, : place + 1]
        masks = create_masks_for_generate(model.config, model.model.embed_tokens(token), seen, caches[0])
        found = compiled(token, attention_mask=masks, past_key_values=caches[0]).logits
        assert found.equal(model(token, attention_mask=seen, past_key_values=caches[1]).logits)


def test_refusals(device):
    model, tokens = make_models("qwen3", device)[0], torch.randint(128, (1, 4), device=device)
    with pytest.raises(mlac.ArgumentError, match=r"'attention_mask'.*torch\.bool"):
        model(tokens, attention_mask=torch.zeros(1, 1, 4, 4, device=device))
    with pytest.raises(NotImplementedError, match="position_bias"):
        model(tokens, position_bias=tokens)
    with torch.enable_grad(), pytest.raises(NotImplementedError, match="no backward pass"):
        model(tokens).logits.sum().backward()
    model.model.layers[0].self_attn.attention_dropout = 0.1
    with pytest.raises(mlac.ArgumentError, match="dropout"):
        model.train()(tokens)
    with pytest.raises(mlac.ArgumentError, match=r"'query'.*float32"):
        model.eval().float()(tokens)
    model.bfloat16().set_attn_implementation("paged|mlac")
    with pytest.raises(mlac.ArgumentError, match="only continuous batching"):
        model(tokens)
