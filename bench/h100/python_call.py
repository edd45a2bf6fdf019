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
from mlac.compat import aiter, flash_mla, flashinfer

PAGE_SIZE, CHANNELS, LATENT, SM_SCALE = 64, 576, 512, 0.1352
ROW_BOUND, MICROSECONDS_BOUND = 0.01, 20
SHAPES = ((16, 1), (128, 1), (16, 4))
"""Heads, and query tokens for each request."""

_CALLS, _ROUNDS = 100, 51

Inputs = tuple[Tensor, Tensor, Tensor, Tensor]
Calls = dict[str, Callable[[], object]]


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


def own_calls(inputs: Inputs) -> Calls:
    q, kv, table, lengths = inputs
    q, rows, slots = q[:, 0], q[:, 0, 0], table[:, 0] * PAGE_SIZE
    kv_c, k_pe = rows[:, :LATENT], rows[:, LATENT:]
    out, lse = mlac.decode(q, kv, SM_SCALE, block_table=table, kv_len=lengths)
    return {
        "mlac.decode": lambda: mlac.decode(q, kv, SM_SCALE, block_table=table, kv_len=lengths),
        "mlac.decode with out and lse": lambda: mlac.decode(
            q, kv, SM_SCALE, block_table=table, kv_len=lengths, out=out, lse=lse
        ),
        "mlac.append": lambda: mlac.append(kv_c, k_pe, kv, slots),
        "mlac.merge": lambda: mlac.merge(out, lse, out, lse),
        "mlac's flash_mla_with_kvcache": planned(flash_mla, inputs),
    }


def paged_calls(inputs: Inputs) -> Calls:
    """The stand-ins that take lists of pages. Every page is full."""
    q, kv, table, lengths = inputs
    q, (batch, width) = q[:, 0], table.shape
    offsets = torch.arange(batch + 1, dtype=torch.int32, device=q.device)
    lists = offsets, offsets * width, table.flatten()
    out, last_lengths = q[..., :LATENT].clone(), torch.full_like(lengths, PAGE_SIZE)
    wrapper = flashinfer.BatchMLAPagedAttentionWrapper(q)
    sizes = q.shape[1], LATENT, CHANNELS - LATENT, PAGE_SIZE
    wrapper.plan(*lists, last_lengths * width, *sizes, True, SM_SCALE, q.dtype, kv.dtype)
    parts = q[..., :LATENT], q[..., LATENT:], kv[:, :, 0, :LATENT], kv[:, :, 0, LATENT:]
    return {
        "mlac's mla_decode_fwd": lambda: aiter.mla_decode_fwd(q, kv, out, *lists, last_lengths, 1, PAGE_SIZE),
        "mlac's FlashInfer wrapper": lambda: wrapper.run(*parts),
    }


def first_call(inputs: Inputs) -> Callable[[], object]:
    """A decode whose kernel is loaded, but whose shapes are new each time."""
    q, kv, table, lengths = inputs
    q, pool = q[:, 0], kv.new_zeros(len(kv) + _CALLS * _ROUNDS, *kv.shape[1:])
    pools = iter([pool[: len(kv) + extra] for extra in range(1, _CALLS * _ROUNDS + 1)])
    return lambda: mlac.decode(q, next(pools), SM_SCALE, block_table=table, kv_len=lengths)


def slow_calls(peer: ModuleType | None) -> list[str]:
    """Prints every time, and names our calls that exceed the bound."""
    inputs = make_inputs(heads=16, q_len=1, batch=4, longest=1024)
    ours = own_calls(inputs) | paged_calls(inputs)
    others: Calls = {
        "mlac.decode with new shapes": first_call(inputs),
        "torch.add, for scale": lambda: torch.add(inputs[3], inputs[3]),
    }
    if peer:
        others["FlashMLA's flash_mla_with_kvcache"] = planned(peer, inputs)
    times = {name: host_microseconds(call) for name, call in (ours | others).items()}
    for name, microseconds in times.items():
        print(f"{name:<34} {microseconds:5.1f} microseconds of host time")
    return [name for name in ours if times[name] >= MICROSECONDS_BOUND]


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
    slow = slow_calls(peer)
    if peer is None:
        print("FlashMLA is not installed, so nothing was compared with it.")
    elif [shape for shape in SHAPES if not agrees(peer, *shape)]:
        sys.exit("A result differs from FlashMLA's.")
    if slow:
        sys.exit(f"{MICROSECONDS_BOUND} microseconds or more: {', '.join(slow)}.")


if __name__ == "__main__":
    main()
