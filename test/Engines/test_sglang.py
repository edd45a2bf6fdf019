"""The real SGLang engine generates through our back end, with a bundle and without the compiler."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import pytest
import torch
from small_models import Judge, random_tokens, save_model

pytest.importorskip("sglang", reason="scripts/test-engines.sh runs this")

OPTIONS = {
    "attention_backend": "mlac",
    "device": "cpu",
    "disable_cuda_graph": True,
    "disable_overlap_schedule": True,
    "host": "127.0.0.1",
    "max_running_requests": 4,
    "max_total_tokens": 2048,
    "skip_tokenizer_init": True,
}


@pytest.fixture
def engine(tmp_path, monkeypatch, tools):
    from sglang_on_cpu import Engine  # Only here, since it takes long.

    @contextmanager
    def start(model, *flag_lists, **options):
        """Each list of flags makes a bundle, and tells its command what `options` tell the engine."""
        bundles, bare = [f"{tmp_path}/{index}.zip" for index in range(len(flag_lists))], tmp_path / "bare"
        for bundle, flags in zip(bundles, flag_lists, strict=True):
            command = "bundle", "-o", bundle, "--target=gfx950", "--engine=sglang", "--model", model, *flags
            subprocess.run([sys.executable, "-m", "mlac", *command], check=True)
        bare.mkdir()
        (bare / "lib").symlink_to(tools.build_dir / "lib")
        monkeypatch.setenv("MLA_BUILD_DIR", str(bare))
        monkeypatch.setenv("MLAC_BUNDLE", ":".join(bundles))
        monkeypatch.setenv("SGLANG_CPU_OMP_THREADS_BIND", "0|0")  # Else each rank needs a NUMA node.
        started = Engine(model_path=model, **OPTIONS | options)
        try:
            yield started
        finally:
            started.shutdown()

    return start


def generate(engine, prompts, tokens):
    """The runs, and what the engine says about each."""
    sampling = {"temperature": 0, "max_new_tokens": tokens, "ignore_eos": True}
    results = engine.generate(
        input_ids=prompts, sampling_params=sampling, return_logprob=True, top_logprobs_num=3
    )
    notes, runs = [each["meta_info"] for each in results], []
    for prompt, result, note in zip(prompts, results, notes, strict=True):
        logprobs = [{token: logprob for logprob, token, _ in step} for step in note["output_top_logprobs"]]
        runs.append((prompt, result["output_ids"], logprobs))
    return runs, notes


@pytest.mark.parametrize(("kind", "page_size"), [("llama", 16), ("gemma2", 1), ("deepseek_v3", 16)])
def test_chunks_and_prefixes(engine, tmp_path, monkeypatch, kind, page_size):
    # DeepSeek expands a first chunk, absorbs the second, and expands the third with the earlier ones.
    monkeypatch.setenv("SGLANG_CHUNKED_PREFIX_CACHE_THRESHOLD", "64")
    model, long = save_model(kind, tmp_path / kind), random_tokens(110, 0)
    with engine(model, [f"--page-size={page_size}"], page_size=page_size, chunked_prefill_size=48) as started:
        runs, _ = generate(started, [long, random_tokens(9, 1)], 4)
        sequel, notes = generate(started, [long[:106] + random_tokens(5, 2)], 4)
    assert notes[0]["cached_tokens"] >= 96
    Judge(model).check(runs + sequel)


@torch.no_grad()
def count_verifications(model, prompt, generated):
    """How many it takes with stock attention. SGLang hides a prompt's first token from the draft model."""
    guesses = model(torch.tensor([prompt[1:] + generated])).logits[0, len(prompt) - 2 :].argmax(1).tolist()
    known, count = 1, 0
    while known < len(generated):
        hits = takewhile(
            lambda pair: pair[0] == pair[1], zip(guesses[known : known + 3], generated[known:], strict=False)
        )
        known, count = known + len(list(hits)) + 1, count + 1
    return count


@pytest.mark.parametrize("kind", ["llama", "deepseek_v3"])
@pytest.mark.parametrize("ranks", [1, 2])
def test_four_drafts(engine, tmp_path, kind, ranks):
    """The model drafts for itself. A draft step that attends wrongly would have more drafts turned down."""
    model = draft = save_model(kind, tmp_path / kind)
    heads = f"--tensor-parallel-size={ranks}"
    flag_lists = [[heads, f"--dcp-size={ranks}"]]
    if (
        kind == "deepseek_v3"
    ):  # Under its own name, SGLang would take it for a layer of experts that predicts tokens.
        draft = str(shutil.copytree(model, tmp_path / "draft"))
        config = Path(draft, "config.json")
        config.write_text(config.read_text().replace("DeepseekV3ForCausalLM", "DeepseekV2ForCausalLM"))
    elif ranks > 1:
        flag_lists.append([heads])
    options = {
        "speculative_algorithm": "STANDALONE",
        "speculative_draft_model_path": draft,
        "speculative_eagle_topk": 1,
        "speculative_num_steps": 3,
        "speculative_num_draft_tokens": 4,
        "chunked_prefill_size": 32,
        "tp_size": ranks,
        "dcp_size": ranks,
    }
    with engine(model, *flag_lists, **options) as started:
        runs, notes = generate(started, [random_tokens(50, 0), random_tokens(29, 1)], 13)
    judge = Judge(model)
    expected = [count_verifications(judge.exact, prompt, generated) for prompt, generated, _ in runs]
    assert [note["spec_verify_ct"] for note in notes] == expected
    assert sum(expected) < 16
    judge.check(runs)
