"""A layer of latent attention: its calls, and the kernels that they need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from .._decode import decode
from .._kernels import rehearse
from .._writers import append
from ..spec import Spec
from .batch import ONE_RANK, Batch, Ranks, meta, meta_batch
from .heads import HeadLayer

Queries = Tensor | tuple[Tensor, Tensor]
"""[T, H, latent + rope], or those two parts."""

BLOCK_SCALED_ROW = 656
"""The bytes of a row of DeepSeek V3.2's fp8 cache."""


@dataclass(frozen=True)
class LatentLayer:
    heads: int
    """Those of one rank. Under context parallelism, a call gets the query heads of all ranks."""
    latent_dim: int
    rope_dim: int
    scale: float
    dtype: torch.dtype
    window: int = 0
    softcap: float = 0.0
    batch_invariant: bool = False
    ranks: Ranks = ONE_RANK
    padding_slot: int = -1
    lse_base_2: bool = False

    def write(
        self, kv_c: Tensor, k_pe: Tensor | None, pool: Tensor, slots: Tensor, scale: Tensor | float
    ) -> None:
        append(kv_c, k_pe, pool, slots, kv_scale=scale, padding_slot=self.padding_slot)

    def attend(self, q: Queries, pool: Tensor, scale: Tensor | float, batch: Batch) -> tuple[Tensor, Tensor]:
        """Over a `pool` [pages, page size, row], which already holds the new tokens."""
        latent, rope = self._parts(q)
        return decode(
            latent,
            pool,
            self.scale,
            q_rope=rope,
            kv_scale=scale,
            qo_indptr=batch.qo_indptr,
            max_q_len=batch.max_q_len,
            block_table=batch.block_table,
            kv_len=batch.kv_len,
            cp_kv_len=batch.cp_kv_len,
            **self._options,
        )

    @cached_property
    def _options(self) -> dict[str, Any]:
        names = "window", "softcap", "lse_base_2", "batch_invariant"
        return {name: value for name in names if (value := getattr(self, name))} | self.ranks.keywords()

    def attend_sparse(
        self, q: Queries, pool: Tensor, scale: Tensor | float, slots: Tensor, sinks: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each query token sees its row of `slots`, in which -1 stands for none."""
        latent, rope = self._parts(q)
        return decode(
            latent,
            pool,
            self.scale,
            q_rope=rope,
            kv_scale=scale,
            indices=slots,
            sinks=sinks,
            lse_base_2=self.lse_base_2,
            batch_invariant=self.batch_invariant,
        )

    def _parts(self, q: Queries) -> tuple[Tensor, Tensor]:
        """Engines pass either form, even in one run. As parts, both take the same kernel."""
        return q if isinstance(q, tuple) else (q[..., : self.latent_dim], q[..., self.latent_dim :])

    def expanded(self, head_dim: int, v_dim: int) -> tuple[HeadLayer, HeadLayer]:
        """With a K and a V for each head, as prefill has it: over new tokens, and over earlier ones."""
        sizes = self.heads, self.heads, head_dim, v_dim
        new = HeadLayer(
            *sizes,
            self.scale,
            self.dtype,
            window=self.window,
            softcap=self.softcap,
            batch_invariant=self.batch_invariant,
        )
        return new, replace(new, causal=False)

    def _meta_queries(self) -> Tensor:
        return meta(1, self.heads * self.ranks.size, self.latent_dim + self.rope_dim, dtype=self.dtype)

    def _meta_pool(self, cache_dtype: torch.dtype, page_size: int, row: int) -> Tensor:
        return meta(2, page_size, row or self.latent_dim + self.rope_dim, dtype=cache_dtype)

    def writer_kernels(self, cache_dtype: torch.dtype, page_size: int, row: int = 0) -> set[Spec]:
        """`row` is the last axis of a pool whose rows hold more than their channels."""
        pool, rows = self._meta_pool(cache_dtype, page_size, row), self._meta_queries()[:, 0]
        return rehearse(lambda: self.write(*self._parts(rows), pool, meta(1, dtype=torch.int64), 1.0))

    def paged_kernels(self, cache_dtype: torch.dtype, page_size: int) -> set[Spec]:
        """Those of `write` and `attend`."""
        pool = self._meta_pool(cache_dtype, page_size, 0)
        readers = rehearse(lambda: self.attend(self._meta_queries(), pool, 1.0, meta_batch()))
        return readers | self.writer_kernels(cache_dtype, page_size)

    def sparse_kernels(
        self, cache_dtype: torch.dtype, page_size: int, row: int = 0, sinks: Tensor | None = None
    ) -> set[Spec]:
        pool = self._meta_pool(cache_dtype, page_size, row)
        return rehearse(lambda: self.attend_sparse(self._meta_queries(), pool, 1.0, meta(1, 2), sinks))
