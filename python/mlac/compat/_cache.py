"""FlashAttention's KV cache: one row of a batch for each sequence, or a table of pages."""

from typing import Any

import torch
from torch import Tensor

from .._shapes import refusal
from .._tracing import even_offsets
from .._writers import append_kv
from ._batches import index_spans
from ._views import Slots, check_axes, check_entries, copy_as_slots, view_as_slots


class Cache:
    """Pools [pages, page size, KV heads, channels]. Without a table, request b owns page b."""

    def __init__(self, k: Tensor, v: Tensor, batch: int, table: Tensor | None, rows: Tensor | None) -> None:
        """Request b takes row `rows[b]` of the table, or of the pools if there is none."""
        self.k, self.v, self.batch, self.page_size = k, v, batch, k.shape[1]
        if rows is not None:
            table = rows.unsqueeze(1) if table is None else table[rows]
        self.table = table
        self.capacity = self.page_size * (1 if table is None else table.shape[1])

    def _find_slots(self, requests: Tensor, positions: Tensor, pitch: int) -> Tensor:
        if self.table is None:
            return requests * pitch + positions
        return self.table[requests, positions // self.page_size] * pitch + positions % self.page_size

    def write(self, key: Tensor, value: Tensor, requests: Tensor, positions: Tensor) -> None:
        """Skips the tokens of no request, and those that do not fit."""
        if self.batch == 0 or self.capacity == 0:
            return
        # Inductor 2.11 adds an input's storage offset twice if an op writes to a view of it.
        flat = None if torch.compiler.is_compiling() else view_as_slots(self.k, self.v)
        k, v, pitch = flat or (self.k, self.v, self.page_size)
        fits = (requests < self.batch) & (positions >= 0) & (positions < self.capacity)
        slots = self._find_slots(requests * fits, positions * fits, pitch)
        if self.table is not None and slots.is_cpu:
            last = self.k.shape[0] - 1
            check_entries("block_table", slots * fits // pitch, last, str(last))
        append_kv(key, value, k, v, slots.where(fits, -1))

    def index(
        self, offsets: Tensor, first: Tensor | None, ends: Tensor, slopes: Tensor | None
    ) -> tuple[Tensor, Tensor, dict[str, Any]]:
        """The pools and keywords with which each request attends to its tokens from `first` to `ends`."""
        slots = view_as_slots(self.k, self.v) if self.table is None or first is not None else None
        if self.table is None and slots is not None:
            # A page size is compiled in, and these pages are as long as the cache.
            bases = even_offsets(self.batch, slots.pitch, ends)[:-1]
            starts = bases if first is None else bases + first
            return slots.k, slots.v, index_spans(offsets, starts, bases + ends, slopes)
        index = {"qo_indptr": offsets, "alibi_slopes": slopes}
        requests = even_offsets(self.batch, 1, ends)[:-1].unsqueeze(1)
        if first is None:
            table = requests if self.table is None else self.table
            return self.k, self.v, index | {"block_table": table, "kv_len": ends}
        slots = slots or copy_as_slots(self.k, self.v)
        table = self._list_tokens(slots, requests, first)
        return slots.k, slots.v, index | {"block_table": table, "kv_len": ends - first}

    def _list_tokens(self, slots: Slots, requests: Tensor, first: Tensor) -> Tensor:
        """A table of pages of one token, since a request cannot start inside a page."""
        positions = first.unsqueeze(1) + torch.arange(self.capacity, dtype=torch.int32, device=first.device)
        return self._find_slots(requests, positions.clamp(0, self.capacity - 1), slots.pitch)


def check_table(table: Tensor, like: Tensor) -> int:
    """Returns its number of rows."""
    shape = check_axes("block_table", table, "batch, pages")
    if table.dtype != torch.int32 or table.device != like.device:
        raise refusal("block_table", f"torch.int32 on {like.device}", f"{table.dtype} on {table.device}")
    return shape[0]
