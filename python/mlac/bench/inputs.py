"""Seeded random inputs for a case, made on the device that will read them."""

from collections.abc import Iterable
from itertools import accumulate

import torch
from torch import Tensor

from .case import FP8_BLOCK, Case

Tensors = dict[str, Tensor]
"""Named as a kernel's parameters. `cache` holds the bytes that the cache's tensors are views of."""

COLD_BYTES = 250_000_000
"""Five times the H100's L2 cache."""

_MOST_SETS = 1024
_FP8_SCALE = 0.0573  # no power of two, so that dropping or rounding it shows
_MXFP4_EXPONENTS = (124, 127)  # a half-open range, which gives uniform codes about unit variance
_STORED = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp8": torch.float8_e4m3fn}


def half_type(case: Case) -> torch.dtype:
    """Of `q` and `out`, unless the kernel names another."""
    return torch.float16 if case.kernel.kv_format == "fp16" else torch.bfloat16


def _offsets(counts: Iterable[int]) -> Tensor:
    return torch.tensor([0, *accumulate(counts)], dtype=torch.int32)


def _page_counts(case: Case) -> list[int]:
    return [-(-length // case.kernel.page_size) for length in case.kv_lens]


def _pool_shape(case: Case) -> tuple[int, ...]:
    pages = -(-case.pool_slots // case.kernel.page_size) or max(sum(_page_counts(case)), 1)
    slots = (pages,) if case.kernel.layout == "ragged" else (pages, case.kernel.page_size)
    return slots if case.is_mla else (*slots, case.kv_heads)


def _gaussian(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    if dtype == torch.float8_e4m3fn:
        return torch.randn(shape, dtype=torch.bfloat16).div_(_FP8_SCALE).to(dtype)
    return torch.randn(shape, dtype=dtype)


def _draw_rows(case: Case, name: str) -> Tensor:
    """The bytes of one of the cache's tensors."""
    pool, kv_format = _pool_shape(case), case.kernel.kv_format
    if kv_format == "mxfp4":
        limits = (0, 256) if name in case.pools else _MXFP4_EXPONENTS
        return torch.randint(*limits, (*pool, case.row_bytes[name]), dtype=torch.uint8)
    if kv_format == "fp8-block":
        parts = (
            _gaussian((*pool, case.value_dim), torch.float8_e4m3fn),
            (0.5 + torch.rand(*pool, case.value_dim // FP8_BLOCK)) * _FP8_SCALE,
            _gaussian((*pool, case.kernel.rope_dim), torch.bfloat16),
        )
        return torch.cat([part.view(torch.uint8) for part in parts], dim=-1)
    return _gaussian((*pool, case.pools[name]), _STORED[kv_format]).view(torch.uint8)


def _cache_views(case: Case, cache: Tensor) -> Tensors:
    pool, dtype = _pool_shape(case), _STORED.get(case.kernel.kv_format, torch.uint8)
    parts = cache.split([torch.Size(pool).numel() * size for size in case.row_bytes.values()])
    return {name: part.view(dtype).view(*pool, -1) for name, part in zip(case.row_bytes, parts, strict=True)}


def _select_slots(case: Case) -> Tensor:
    """For each request, distinct slots of the shared pool in random order."""
    ranked = torch.rand(case.batch, case.pool_slots).topk(max(*case.kv_lens, 1))
    return ranked.indices.int()


def _lists_of_tokens(case: Case, slots: Tensor) -> Tensors:
    """Cuts each request's slots to its length, and gives them to each of its query tokens."""
    slots[torch.arange(slots.shape[1]) >= torch.tensor(case.kv_lens)[:, None]] = -1
    return {"indices": slots.repeat_interleave(torch.tensor(case.q_lens), dim=0)}


def _draw_layout(case: Case) -> Tensors:
    """Pages are shuffled. The unused entries of a block table name page 0, as other libraries need."""
    layout, size, counts = case.kernel.layout, case.kernel.page_size, _page_counts(case)
    tensors = {"qo_indptr": _offsets(case.q_lens)}
    if layout == "ragged":
        return tensors | {"kv_indptr": _offsets(counts)}
    if case.pool_slots:
        return _lists_of_tokens(case, _select_slots(case))
    pages = torch.randperm(sum(counts), dtype=torch.int32)
    lengths = torch.tensor(case.kv_lens, dtype=torch.int32)
    if layout == "paged":
        last = (lengths - 1) % size + 1
        return tensors | {"kv_indptr": _offsets(counts), "kv_indices": pages, "kv_last_page_len": last}
    table = torch.zeros(case.batch, max(*counts, 1), dtype=torch.int32)
    table[torch.arange(table.shape[1]) < torch.tensor(counts)[:, None]] = pages
    if layout == "block-table":
        return tensors | {"block_table": table, "kv_len": lengths}
    slots = (table[..., None] * size + torch.arange(size, dtype=torch.int32)).flatten(1)
    return _lists_of_tokens(case, slots)


def _draw_tensors(case: Case) -> Tensors:
    kernel, rows = case.kernel, (sum(case.q_lens), case.kernel.heads)
    q_type = torch.float8_e4m3fn if kernel.q_format == "fp8" else half_type(case)
    tensors = _draw_layout(case) | {
        "q": _gaussian((*rows, case.key_dim), q_type),
        "sm_scale": torch.tensor(case.key_dim**-0.5),
        "cache": torch.cat([_draw_rows(case, name).flatten() for name in case.row_bytes]),
        "out": torch.empty(*rows, case.value_dim, dtype=_STORED.get(kernel.out_format, half_type(case))),
        "lse": torch.empty(rows),
    }
    if kernel.split_q:
        tensors["q"], tensors["q_rope"] = (part.clone() for part in tensors["q"].split(case.value_dim, -1))
    if kernel.q_format == "fp8":
        tensors["q_scale"] = torch.tensor(_FP8_SCALE)
    if kernel.kv_format == "fp8":
        tensors |= {f"{name}_scale": torch.tensor(_FP8_SCALE) for name in case.pools}
    if kernel.alibi:
        tensors["alibi_slopes"] = 2 ** (-8 * torch.arange(1, kernel.heads + 1) / kernel.heads)
    if kernel.alibi and kernel.request_slopes:
        tensors["alibi_slopes"] = tensors["alibi_slopes"] * (0.5 + torch.rand(case.batch, 1))
    if kernel.sinks:
        tensors["sinks"] = 4 + 2 * torch.randn(kernel.heads)
    if kernel.mask:
        tensors["mask"] = torch.randint(2, (rows[0], max(*case.kv_lens, 1)), dtype=torch.uint8)
    return tensors


def make_input_sets(case: Case, device: torch.device | str, cold_bytes: int = COLD_BYTES) -> list[Tensors]:
    """Copies of one seeded problem, each with its own outputs, whose caches together exceed `cold_bytes`."""
    torch.manual_seed(0)
    with torch.device(device):
        first = _draw_tensors(case)
    # Of a shared pool, only the selected slots pass through L2.
    touched = min(first["cache"].nbytes, case.cache_bytes) if case.pool_slots else first["cache"].nbytes
    more = min(cold_bytes // max(touched, first["out"].nbytes), _MOST_SETS - 1)
    copies = [first] + [{name: tensor.clone() for name, tensor in first.items()} for _ in range(more)]
    return [copy | _cache_views(case, copy["cache"]) for copy in copies]
