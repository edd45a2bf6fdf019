"""A case's cache as the pages and block table that other libraries take."""

from itertools import accumulate
from typing import NamedTuple

import torch

from mlac.bench.inputs import Tensors

from .cases import Case

MLA_PAGE_SIZE = 64
"""A ragged MLA cache is taken as consecutive pages of this size."""


class Pages(NamedTuple):
    size: int
    table: torch.Tensor
    lengths: torch.Tensor


def indices(entries: object) -> torch.Tensor:
    return torch.tensor(entries, dtype=torch.int32, device="cuda")


def has_mla_pages(case: Case) -> bool:
    if not case.is_mla or case.kv_format != "bf16" or case.captured_short:
        return False
    if case.kernel.layout == "ragged":
        return all(length % MLA_PAGE_SIZE == 0 for length in case.kv_lens)
    return (case.kernel.layout, case.kernel.page_size) == ("block-table", MLA_PAGE_SIZE)


def page_offsets(case: Case) -> list[int]:
    return [0, *accumulate(length // MLA_PAGE_SIZE for length in case.kv_lens)]


def pages_of(case: Case, tensors: Tensors) -> Pages:
    if "block_table" in tensors:
        return Pages(case.kernel.page_size, tensors["block_table"], tensors["kv_len"])
    offsets, columns = page_offsets(case), indices(range(max(case.kv_lens) // MLA_PAGE_SIZE))
    table = (indices(offsets[:-1])[:, None] + columns).clamp(max=offsets[-1] - 1)
    return Pages(MLA_PAGE_SIZE, table, indices(case.kv_lens))
