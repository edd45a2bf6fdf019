"""The requests of one step, in the terms that all engines share."""

from typing import NamedTuple

import torch
from torch import Tensor


class Ranks(NamedTuple):
    """How a request's keys are dealt out: to `size` ranks in turn, `interleave` keys at a time."""

    size: int = 1
    rank: int = 0
    interleave: int = 1

    def keywords(self) -> dict[str, int]:
        """Those of `attention` and `decode`."""
        return (
            {"cp_size": self.size, "cp_rank": self.rank, "cp_interleave": self.interleave}
            if self.size > 1
            else {}
        )


ONE_RANK = Ranks()


class Batch(NamedTuple):
    """All tensors are int32. `kv_len` counts this rank's keys, and `cp_kv_len` those of all ranks."""

    qo_indptr: Tensor
    max_q_len: int
    block_table: Tensor
    kv_len: Tensor
    cp_kv_len: Tensor | None = None


def meta(*shape: int, dtype: torch.dtype = torch.int32) -> Tensor:
    """A tensor without contents, to rehearse a call with."""
    return torch.empty(shape, dtype=dtype, device="meta")


def meta_batch() -> Batch:
    return Batch(meta(2), 1, meta(1, 2), meta(1), meta(1))
