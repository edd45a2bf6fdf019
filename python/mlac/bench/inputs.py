"""Seeded random inputs for a case, made on the device that will read them."""

from collections.abc import Iterable
from itertools import accumulate

import torch
from torch import Tensor

from .case import Case
from .rows import STEP, draw_rows, gaussian, pool_dtype

Tensors = dict[str, Tensor]
"""Named as a kernel's parameters. `cache` holds the bytes that the cache's tensors are views of."""

COLD_BYTES = 250_000_000
"""Five times the H100's L2 cache."""

_MOST_SETS = 1024
_TYPES = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp8": torch.float8_e4m3fn,
    "fp8-fnuz": torch.float8_e4m3fnuz,
    "int8": torch.int8,
}


def half_type(case: Case) -> torch.dtype:
    """Of `q` and `out`, unless the kernel names another."""
    return _TYPES[case.kernel.wide_type]


def _offsets(counts: Iterable[int]) -> Tensor:
    return torch.tensor([0, *accumulate(counts)], dtype=torch.int32)


def _page_counts(case: Case) -> list[int]:
    return [-(-length // case.kernel.page_size) for length in case.kv_lens]


def _pool_shape(case: Case, name: str) -> tuple[int, ...]:
    size = case.kernel.extra_page_size if name == "extra_kv" else case.kernel.page_size
    pages = -(-case.pool_slots // size) or max(sum(_page_counts(case)), 1)
    slots = (pages,) if case.kernel.layout == "ragged" else (pages, size)
    return slots if case.is_mla else (*slots, case.kv_heads)


def _draw_cache(case: Case) -> Tensor:
    parts = (
        part for name, layout in case.pools.items() for part in draw_rows(layout, _pool_shape(case, name))
    )
    return torch.cat([part.flatten() for part in parts])


def _cache_views(case: Case, cache: Tensor) -> Tensors:
    views = {}
    for name, layout in case.pools.items():
        slots, sizes = _pool_shape(case, name), layout.sizes
        count = torch.Size(slots).numel()
        pool, scales, cache = cache.tensor_split(
            [count * (sizes["row"] + sizes["tail"]), count * sum(sizes.values())]
        )
        views[name] = pool.view(pool_dtype(layout)).view(*slots, -1)
        if sizes["scale"]:
            views[f"{name}_scale"] = scales.view(*slots, -1)
    return views


def _draw_scales(case: Case, name: str, scaling: str) -> Tensor:
    heads, lengths = (case.kernel.heads, case.q_lens) if name == "q" else (case.kv_heads, case.kv_lens)
    if scaling == "tensor":
        return torch.tensor(STEP)
    shape = (case.kv_heads,) if scaling == "head" else (case.batch, heads, -(-max(lengths) // int(scaling)))
    return STEP * (0.5 + torch.rand(shape))


def _select_slots(case: Case, count: int) -> Tensor:
    """For each request, distinct slots of the shared pool in random order."""
    return torch.rand(case.batch, case.pool_slots).topk(max(count, 1)).indices.int()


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
        lists = _lists_of_tokens(case, _select_slots(case, max(case.kv_lens)))
        if case.extra_keys:
            lists["extra_indices"] = _select_slots(case, case.extra_keys).repeat_interleave(
                torch.tensor(case.q_lens), dim=0
            )
        return lists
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
    tensors = _draw_layout(case) | {
        "q": gaussian((*rows, case.key_dim), _TYPES.get(kernel.q_format, half_type(case))),
        "sm_scale": torch.tensor(case.key_dim**-0.5),
        "cache": _draw_cache(case),
        "out": torch.empty(*rows, case.value_dim, dtype=_TYPES.get(kernel.out_format, half_type(case))),
        "lse": torch.empty(rows),
    }
    if kernel.split_q:
        tensors["q"], tensors["q_rope"] = (part.clone() for part in tensors["q"].split(case.value_dim, -1))
    for name in "q", *case.pools:
        if scaling := kernel.scaling_of(name):
            tensors[f"{name}_scale"] = _draw_scales(case, name, scaling)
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
