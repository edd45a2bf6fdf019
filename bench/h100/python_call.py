"""Times the host's part of a warm call from Python, and compares with FlashMLA where it is installed.

Run it as `python -m bench.h100.python_call`.
"""

import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor

import mlac
from mlac.compat import flash_mla

PAGE_SIZE, CHANNELS, LATENT, SM_SCALE = 64, 576, 512, 0.1352
ROW_BOUND = 0.01
SHAPES = ((16, 1), (128, 1), (16, 2))
"""Heads, and query tokens for each request."""

_CALLS, _ROUNDS = 100, 51

Inputs = tuple[Tensor, Tensor, Tensor, Tensor]


def make_inputs(heads: int, q_len: int, batch: int, longest: int) -> Inputs:
    """FlashMLA's first four arguments, with random lengths and shuffled pages."""
    pages = batch * longest // PAGE_SIZE
    with torch.device("cuda"):
        return (
            torch.randn(batch, q_len, heads, CHANNELS, dtype=torch.bfloat16),
            torch.randn(pages, PAGE_SIZE, 1, CHANNELS, dtype=torch.bfloat16),
            torch.randperm(pages, dtype=torch.int32).view(batch, -1),
            torch.randint(q_len, longest + 1, (batch,), dtype=torch.int32),
        )


def planned(library: ModuleType, inputs: Inputs) -> Callable[[], tuple[Tensor, Tensor]]:
    q, _, _, lengths = inputs
    plan = library.get_mla_metadata(lengths, q.shape[1] * q.shape[2], 1)
    arguments = *inputs, LATENT, *plan, SM_SCALE, True
    return lambda: library.flash_mla_with_kvcache(*arguments)


def host_microseconds(call: Callable[[], object]) -> float:
    """The median over rounds that are too short to fill the GPU's queue."""
    rounds = []
    for _ in range(_ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(_CALLS):
            call()
        rounds.append((time.perf_counter() - start) / _CALLS * 1e6)
    return statistics.median(rounds)


def print_times(peer: ModuleType | None) -> None:
    q, kv, table, lengths = inputs = make_inputs(heads=16, q_len=1, batch=4, longest=1024)
    q = q[:, 0]
    out, lse = mlac.decode(q, kv, SM_SCALE, block_table=table, kv_len=lengths)
    calls = {
        "mlac.decode": lambda: mlac.decode(q, kv, SM_SCALE, block_table=table, kv_len=lengths),
        "mlac.decode with out and lse": lambda: mlac.decode(
            q, kv, SM_SCALE, block_table=table, kv_len=lengths, out=out, lse=lse
        ),
        "mlac's flash_mla_with_kvcache": planned(flash_mla, inputs),
    }
    if peer:
        calls["FlashMLA's flash_mla_with_kvcache"] = planned(peer, inputs)
    for name, call in calls.items():
        print(f"{name:<34} {host_microseconds(call):5.1f} microseconds of host time")


def agrees(peer: ModuleType, heads: int, q_len: int) -> bool:
    inputs = make_inputs(heads, q_len, batch=32, longest=8192)
    (out, lse), (peer_out, peer_lse) = planned(flash_mla, inputs)(), planned(peer, inputs)()
    worst = float(((out.double() - peer_out.double()).norm(dim=-1) / peer_out.double().norm(dim=-1)).max())
    lse_error = float((lse - peer_lse).abs().max())
    print(f"{heads} heads, {q_len} query tokens: worst row {worst:.2%} from FlashMLA, lse {lse_error:.1g}")
    return (
        (out.shape, lse.shape) == (peer_out.shape, peer_lse.shape)
        and worst <= ROW_BOUND
        and lse_error <= 0.01
    )


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a GPU.")
    torch.manual_seed(0)
    peer = import_module("flash_mla") if find_spec("flash_mla") else None
    print_times(peer)
    if peer is None:
        print("FlashMLA is not installed, so nothing was compared with it.")
    elif [shape for shape in SHAPES if not agrees(peer, *shape)]:
        sys.exit("A result differs from FlashMLA's.")


if __name__ == "__main__":
    main()
