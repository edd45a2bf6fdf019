"""The real vLLM engine generates through our back ends, which it finds by the entry point."""

import gc
from contextlib import contextmanager
from functools import partial
from itertools import count

import pytest
from small_models import SMOLLM, Judge, every_token, random_tokens, save_model
from transformers import AutoConfig, AutoTokenizer

from mlac.engines.models import Serving, kernels_of

pytest.importorskip("vllm", reason="scripts/test-engines.sh runs this")

import vllm
import vllm_on_cpu

BACKENDS = {"deepseek_v3": "MLAC_MLA", "llama": "MLAC", "gemma2": "MLAC"}


@contextmanager
def engine(model, backend, **options):
    llm = vllm.LLM(model, attention_backend=backend, **{"block_size": 16} | vllm_on_cpu.OPTIONS | options)
    try:
        yield llm
    finally:
        llm.llm_engine.engine_core.shutdown()
        del llm.llm_engine
        gc.collect()


def generate(llm, prompts, tokens):
    sampling = vllm.SamplingParams(
        temperature=0, max_tokens=tokens, ignore_eos=True, detokenize=False, logprobs=3
    )
    return llm.generate([{"prompt_token_ids": each} for each in prompts], sampling, use_tqdm=False)


def runs_of(results):
    return [
        (
            each.prompt_token_ids,
            each.outputs[0].token_ids,
            [{token: entry.logprob for token, entry in step.items()} for step in each.outputs[0].logprobs],
        )
        for each in results
    ]


def count_steps(llm, monkeypatch):
    """The list to which each step adds the tokens that it has of each request."""
    steps, scheduler = [], llm.llm_engine.engine_core.engine_core.scheduler

    def schedule(*arguments, original=scheduler.schedule, **keywords):
        step = original(*arguments, **keywords)
        steps.append(list(step.num_scheduled_tokens.values()))
        return step

    monkeypatch.setattr(scheduler, "schedule", schedule)
    return steps


@pytest.fixture
def serve(monkeypatch, only_kernels, wrong_scale):
    """Generates for two prompts, of which one needs several steps, and then for one that starts like it."""

    def check(model, backend, prompts, chunk, tokens):
        judge, (long, short, sequel) = Judge(model), prompts
        with engine(model, backend, max_num_batched_tokens=chunk) as llm:
            steps = count_steps(llm, monkeypatch)
            with only_kernels(kernels_of(AutoConfig.from_pretrained(model), Serving("vllm"))):
                results = generate(llm, [long, short], tokens) + generate(llm, [sequel], tokens)
            assert steps[0] == [chunk] and len(long) > chunk and any(len(step) == 2 for step in steps)
            assert results[2].num_cached_tokens >= 16
            assert judge.worst_error(runs_of(results)) <= 1

            assert llm.reset_prefix_cache()
            with wrong_scale():
                assert judge.worst_error(runs_of(generate(llm, [short], tokens))) > 1

    return check


@pytest.mark.quick
def test_deepseek(serve, tmp_path):
    """Its two chunks are expanded, and the rest is absorbed."""
    long = random_tokens(290, 0)
    prompts = long, random_tokens(9, 1), long[:40] + random_tokens(5, 2)
    serve(save_model("deepseek_v3", tmp_path), "MLAC_MLA", prompts, chunk=150, tokens=4)


@pytest.mark.parametrize("kind", ["llama", "gemma2"])
def test_kv_heads(serve, tmp_path, kind):
    long = random_tokens(70, 0)
    prompts = long, random_tokens(9, 1), long[:66] + random_tokens(5, 2)
    serve(save_model(kind, tmp_path), "MLAC", prompts, chunk=48, tokens=4)


def test_smollm(serve):
    start = (
        "Paris is the capital of France, Rome is the capital of Italy, Berlin is the capital of Germany, and"
    )
    texts = f"{start} the capital of Spain is", "Once upon a time, in a small", f"{start} Tokyo is"
    serve(SMOLLM, "MLAC", AutoTokenizer.from_pretrained(SMOLLM)(list(texts)).input_ids, chunk=20, tokens=8)


@pytest.mark.parametrize(("kind", "interleave"), [("deepseek_v3", 1), ("llama", 4)])
def test_two_ranks_with_four_drafts(tmp_path, monkeypatch, kind, interleave):
    """Two processes, each with half the heads and half the keys, generate what one does."""
    model, results = save_model(kind, tmp_path), []
    judge = Judge(model)
    # DeepSeek absorbs the short prompt, so that every row of a step of several tokens counts.
    prompts = [
        next(prompt for prompt in map(make, count()) if judge.is_decisive(prompt, 6))
        for make in (every_token, partial(random_tokens, 21))
    ]
    drafts = {"method": "ngram", "num_speculative_tokens": 4, "prompt_lookup_min": 1, "prompt_lookup_max": 1}
    two = {
        "tensor_parallel_size": 2,
        "decode_context_parallel_size": 2,
        "cp_kv_cache_interleave_size": interleave,
    }
    for ranks in {}, two:
        with engine(model, BACKENDS[kind], speculative_config=dict(drafts), **ranks) as llm:
            steps = count_steps(llm, monkeypatch)
            results += generate(llm, prompts, 6)
        assert any(5 in step for step in steps)
    tokens = [each.outputs[0].token_ids for each in results]
    assert tokens[:2] == tokens[2:]
    judge.check(runs_of(results))
