"""Times a model shaped like Llama 3 8B in transformers, with our attention and with SDPA.

Also checks captured graphs as lengths change, and times the host's part of the calls that the engines make.
Run it as `python -m bench.h100.transformers_model`.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, DynamicCache, LlamaConfig, StaticCache

import mlac
from mlac.compat import transformers as ours
from mlac.compat._transformers_masks import make_mask
from mlac.engines.batch import Batch
from mlac.engines.heads import HeadLayer, Pools
from mlac.engines.latent import LatentLayer

from .python_call import MICROSECONDS_BOUND, host_microseconds

HEADS, KV_HEADS, HEAD_DIM = 32, 8, 128
PROMPT, BATCH, CONTEXT, STEPS, ROUNDS = 8192, 32, 2048, 16, 7
LENGTHS = 17, CONTEXT, 700, 1
"""Those at which a graph is replayed."""
NAMES = "mlac", "sdpa"
GPU = "cuda"

Run = Callable[[], object]


def make_config() -> Any:
    return LlamaConfig(
        vocab_size=128256,
        hidden_size=HEADS * HEAD_DIM,
        intermediate_size=14336,
        num_hidden_layers=32,
        num_attention_heads=HEADS,
        num_key_value_heads=KV_HEADS,
        max_position_embeddings=PROMPT,
    )


def draw(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device=GPU)


def milliseconds(run: Run) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    run()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3


def compare(title: str, prepare: Callable[[str], Run], steps: int = 1) -> bool:
    """Takes turns, so that both meet the same clocks. The first round warms up, at every length."""
    times: dict[str, list[float]] = {name: [] for name in NAMES}
    for index in range(ROUNDS + 1):
        for name in NAMES[:: 1 if index % 2 else -1]:
            times[name].append(milliseconds(prepare(name)) / steps)
    medians = {name: statistics.median(each[1:]) for name, each in times.items()}
    figures = [
        f"{name} {medians[name]:.2f} ms ({min(each[1:]):.2f} to {max(each[1:]):.2f})"
        for name, each in times.items()
    ]
    print(f"{title}: {', '.join(figures)}; {medians['sdpa'] / medians['mlac']:.3f} times as fast", flush=True)
    return medians["mlac"] <= medians["sdpa"]


def fill(cache: Any, layers: int) -> Any:
    for layer in range(layers):
        cache.update(*draw(2, BATCH, KV_HEADS, CONTEXT, HEAD_DIM), layer)
    return cache


def prefill(model: Any) -> bool:
    tokens = torch.randint(model.config.vocab_size, (1, PROMPT), device=GPU)

    def prepare(name: str) -> Run:
        model.set_attn_implementation(name)
        return lambda: model(tokens, logits_to_keep=1)

    return compare(f"Prefill of {PROMPT} tokens", prepare)


def decode(model: Any, padded: bool) -> bool:
    """As `generate` does by default: a cache that grows, and a mask of padding."""
    cache = fill(DynamicCache(config=model.config), model.config.num_hidden_layers)
    tokens = torch.randint(model.config.vocab_size, (BATCH, 1), device=GPU)
    real = (torch.arange(CONTEXT + STEPS) >= torch.randint(CONTEXT // 2 if padded else 1, (BATCH, 1))).to(GPU)

    def run() -> None:
        for step in range(1, STEPS + 1):
            model(tokens, attention_mask=real[:, : CONTEXT + step], past_key_values=cache)

    def prepare(name: str) -> Run:
        model.set_attn_implementation(name)
        if extra := cache.get_seq_length() - CONTEXT:
            cache.crop(-extra)
        return run

    return compare(
        f"Decode of {BATCH} x {CONTEXT}, {'left-padded' if padded else 'equal lengths'}", prepare, STEPS
    )


def capture(call: Callable[[], Tensor]) -> Callable[[], Tensor]:
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


def distance(found: Tensor, expected: Tensor) -> float:
    return float((found.float() - expected.float()).norm() / expected.float().norm())


def decode_in_graph(model: Any) -> bool:
    """A static cache. Our graph is captured at a length that none of its replays has."""
    cache = fill(StaticCache(model.config, CONTEXT + STEPS), model.config.num_hidden_layers)
    tokens = torch.randint(model.config.vocab_size, (BATCH, 1), device=GPU)

    def at(length: int, name: str, call: Callable[[], Any]) -> Any:
        model.set_attn_implementation(name)
        for layer in cache.layers:
            layer.cumulative_length.fill_(length)
        return call()

    def step() -> Any:
        return model(tokens, past_key_values=cache).logits

    graphs, is_right = {name: at(100, name, partial(capture, step)) for name in NAMES}, True
    for length in LENGTHS:
        replayed = at(length, "mlac", graphs["mlac"])
        called, stock, eager = (at(length, name, step) for name in (*NAMES, "eager"))
        print(
            f"  Replayed at {length} tokens: {distance(replayed, called):.2%} from a call;"
            f" {distance(replayed, eager):.2%} from eager attention, and SDPA {distance(stock, eager):.2%}"
        )
        is_right &= replayed.equal(called) and distance(replayed, eager) <= 2 * distance(stock, eager)

    def prepare(name: str) -> Run:
        at(CONTEXT, name, lambda: None)
        return lambda: [graphs[name]() for _ in range(STEPS)]

    return compare(f"Decode of {BATCH} x {CONTEXT}, in a graph", prepare, STEPS) and is_right


def warm_calls() -> bool:
    """That of transformers, and those that the back ends for vLLM and SGLang make with their views."""
    heads = HeadLayer(HEADS, KV_HEADS, HEAD_DIM, HEAD_DIM, 0.09, torch.bfloat16)
    latent = LatentLayer(16, 512, 64, 0.1352, torch.bfloat16)
    mlac.precompile(
        heads.paged_kernels(torch.bfloat16, 16) | latent.paged_kernels(torch.bfloat16, 16),
        GPU,
        progress=False,
    )
    table, lengths = (
        torch.randperm(4 * CONTEXT // 16, device=GPU).int().view(4, -1),
        torch.full((4,), 100, device=GPU).int(),
    )
    batch, one = Batch(torch.arange(5, device=GPU).int(), 1, table, lengths), torch.ones((), device=GPU)
    k, v = draw(2, table.numel(), 16, KV_HEADS, HEAD_DIM)
    pools, rows = Pools(k, v, one, one), draw(table.numel(), 16, 576)
    q, out, parts = draw(4, HEADS, HEAD_DIM), draw(4, HEADS, HEAD_DIM), (draw(4, 16, 512), draw(4, 16, 64))
    calls: dict[str, Callable[[], Tensor]] = {
        "KV heads": lambda: heads.attend(q, pools, batch, out=out)[0],
        "latent": lambda: latent.attend(parts, rows, one, batch)[0],
    }
    is_right = True
    for name, call in calls.items():
        lengths.fill_(100)
        replay = capture(call)
        for length in LENGTHS:
            lengths.copy_(torch.randint(1, length + 1, (4,)))
            is_right &= replay().clone().equal(call())
        print(f"A graph of the engines' call for {name} follows its lengths: {is_right}")

    spans, (key, value) = make_mask(4, 1, 100, 99, device=GPU), draw(2, 4, KV_HEADS, 100, HEAD_DIM)
    query = q[:, :, None]
    calls["transformers"] = lambda: ours.attend(None, query, key, value, spans, scaling=0.09)[0]
    times = {name: host_microseconds(call) for name, call in calls.items()}
    for name, microseconds in times.items():
        print(f"A warm call for {name}: {microseconds:.1f} microseconds of host time")
    print(f"torch.add, for scale: {host_microseconds(lambda: one + one):.1f}")
    return is_right and max(times.values()) < MICROSECONDS_BOUND


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a GPU.")
    torch.manual_seed(0)
    ours.register()
    with torch.device(GPU):
        model = AutoModelForCausalLM.from_config(make_config(), dtype=torch.bfloat16).eval()
    ours.precompile(model, progress=False)
    with torch.no_grad():
        met = [
            warm_calls(),
            prefill(model),
            decode(model, False),
            decode(model, True),
            decode_in_graph(model),
        ]
    if not all(met):
        sys.exit("A result is wrong, or a time misses its bound.")


if __name__ == "__main__":
    main()
