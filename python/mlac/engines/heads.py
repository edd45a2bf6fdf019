"""A layer with KV heads: its calls, and the kernels that they need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._attention import attention
from .._kernels import rehearse
from .._writers import append_kv
from ..spec import Spec
from .batch import ONE_RANK, Batch, Ranks, meta, meta_batch


class Pools(NamedTuple):
    """[pages, page size, KV heads, channels] each. Only fp8 pools read their scales."""

    k: Tensor
    v: Tensor
    k_scale: Tensor | float
    v_scale: Tensor | float


@dataclass(frozen=True)
class HeadLayer:
    heads: int
    """Those of one rank. Under context parallelism, a call gets the query heads of all ranks."""
    kv_heads: int
    head_dim: int
    v_dim: int
    scale: float
    dtype: torch.dtype
    causal: bool = True
    window: int = 0
    """Counts the query's own position. Without `causal`, it reaches as far to the right."""
    chunk: int = 0
    softcap: float = 0.0
    batch_invariant: bool = False
    ranks: Ranks = ONE_RANK
    padding_slot: int = -1

    def write(self, key: Tensor, value: Tensor, pools: Pools, slots: Tensor) -> None:
        k, v, k_scale, v_scale = pools
        append_kv(key, value, k, v, slots, padding_slot=self.padding_slot, k_scale=k_scale, v_scale=v_scale)

    def attend(
        self,
        q: Tensor,
        pools: Pools,
        batch: Batch,
        sinks: Tensor | None = None,
        slopes: Tensor | None = None,
        out: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Over the cache, which already holds the new tokens."""
        return attention(
            q,
            pools.k,
            pools.v,
            self.scale,
            qo_indptr=batch.qo_indptr,
            max_q_len=batch.max_q_len,
            block_table=batch.block_table,
            kv_len=batch.kv_len,
            cp_kv_len=batch.cp_kv_len,
            sinks=sinks,
            alibi_slopes=slopes,
            k_scale=pools.k_scale,
            v_scale=pools.v_scale,
            out=out,
            **self._options,
        )

    def attend_ragged(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        offsets: tuple[Tensor, Tensor],
        max_q_len: int,
        sinks: Tensor | None = None,
        slopes: Tensor | None = None,
        out: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Over keys that are in no cache. `offsets` are those of the queries, and of the keys."""
        return attention(
            q,
            k,
            v,
            self.scale,
            qo_indptr=offsets[0],
            kv_indptr=offsets[1],
            max_q_len=max(max_q_len, 1),
            sinks=sinks,
            alibi_slopes=slopes,
            out=out,
            **self._options,
        )

    @cached_property
    def _options(self) -> dict[str, Any]:
        """Without those that are off, since each keyword costs a warm call time."""
        options: dict[str, Any] = {
            "window": self.window,
            "chunk": self.chunk,
            "softcap": self.softcap,
            "batch_invariant": self.batch_invariant,
        }
        options = {name: value for name, value in options.items() if value} | self.ranks.keywords()
        if not self.causal:
            options |= {"causal": False, "window_right": self.window - 1 if self.window else None}
        return options

    def _meta_tokens(self) -> tuple[Tensor, Tensor]:
        return meta(1, self.kv_heads, self.head_dim, dtype=self.dtype), meta(
            1, self.kv_heads, self.v_dim, dtype=self.dtype
        )

    def paged_kernels(
        self,
        cache_dtype: torch.dtype,
        page_size: int,
        scales: tuple[Tensor | float, Tensor | float] = (1.0, 1.0),
        sinks: Tensor | None = None,
        slopes: Tensor | None = None,
    ) -> set[Spec]:
        """Those of `write` and `attend`. Only the shapes and types of the tensors count."""
        k, v = (
            meta(2, page_size, self.kv_heads, size, dtype=cache_dtype) for size in (self.head_dim, self.v_dim)
        )
        k_scale, v_scale = (each.to("meta") if isinstance(each, Tensor) else each for each in scales)
        pools = Pools(k, v, k_scale, v_scale)
        q = meta(1, self.heads * self.ranks.size, self.head_dim, dtype=self.dtype)
        writer = rehearse(lambda: self.write(*self._meta_tokens(), pools, meta(1, dtype=torch.int64)))
        return writer | rehearse(lambda: self.attend(q, pools, meta_batch(), sinks, slopes))

    def ragged_kernels(self, sinks: Tensor | None = None, slopes: Tensor | None = None) -> set[Spec]:
        q, (k, v) = meta(1, self.heads, self.head_dim, dtype=self.dtype), self._meta_tokens()
        return rehearse(lambda: self.attend_ragged(q, k, v, (meta(2), meta(2)), 1, sinks, slopes))
