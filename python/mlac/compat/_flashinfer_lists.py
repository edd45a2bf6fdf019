"""The lists with which FlashInfer's `plan` describes a batch. They are read on the host."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._native import ArgumentError
from .._shapes import refusal, shape_of

LISTS = "qo_indptr", "kv_indptr", "kv_indices", "kv_len_arr"
TABLE = "cum_seq_lens_q", "block_tables", "seq_lens"


@dataclass(frozen=True)
class MLAPlanMetadata:
    """Lists of pages, a table of pages, or both. FlashInfer's own class is taken as well."""

    qo_indptr: Tensor | None = None
    kv_indptr: Tensor | None = None
    kv_indices: Tensor | None = None
    kv_len_arr: Tensor | None = None
    cum_seq_lens_q: Tensor | None = None
    block_tables: Tensor | None = None
    seq_lens: Tensor | None = None
    max_q_len: int | None = None

    @classmethod
    def csr(
        cls, qo_indptr: Tensor, kv_indptr: Tensor, kv_indices: Tensor, kv_len_arr: Tensor
    ) -> "MLAPlanMetadata":
        return cls(qo_indptr, kv_indptr, kv_indices, kv_len_arr)

    @classmethod
    def dense(
        cls, cum_seq_lens_q: Tensor, block_tables: Tensor, seq_lens: Tensor, max_q_len: int | None = None
    ) -> "MLAPlanMetadata":
        return cls(None, None, None, None, cum_seq_lens_q, block_tables, seq_lens, max_q_len)

    @classmethod
    def dual(cls, *lists: Any, **fields: Any) -> "MLAPlanMetadata":
        return cls(*lists, **fields)


def check_list(name: str, tensor: object) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise refusal(name, "a tensor", type(tensor).__name__)
    if tensor.ndim != 1 or tensor.dtype != torch.int32:
        raise refusal(name, "one axis of int32", f"{tensor.dtype} {list(tensor.shape)}")
    return tensor


def _check_offsets(name: str, offsets: Tensor, lengths_name: str, lengths: Tensor) -> None:
    if len(offsets) != len(lengths) + 1:
        raise refusal(name, f"{len(lengths) + 1} entries, one more than '{lengths_name}'", len(offsets))
    offsets = offsets.cpu()
    if offsets[0] < 0 or (offsets.diff() < 0).any():
        raise refusal(name, "offsets that start at 0 or more and never decrease", offsets.tolist()[:8])


def _lists_of_table(metadata: MLAPlanMetadata, page_size: int) -> MLAPlanMetadata:
    offsets, table = check_list("cum_seq_lens_q", metadata.cum_seq_lens_q), metadata.block_tables
    lengths = check_list("seq_lens", metadata.seq_lens).cpu()
    _check_offsets("cum_seq_lens_q", offsets, "seq_lens", lengths)
    shape = shape_of("block_tables", table, 2)
    if table is None or shape[:-1] != lengths.shape or table.dtype != torch.int32:
        raise refusal("block_tables", f"int32 [{len(lengths)}, pages]", f"shape {list(shape)}")
    pages = -(-lengths // page_size)
    if (wrong := (lengths < 0) | (pages > shape[1])).any():
        raise refusal("seq_lens", f"lengths from 0 to {shape[1] * page_size}", int(lengths[wrong][0]))
    used = torch.arange(shape[1], device="cpu") < pages.unsqueeze(1)
    kv_indptr = torch.nn.functional.pad(pages.cumsum(0, dtype=torch.int32), (1, 0))
    return MLAPlanMetadata.csr(offsets, kv_indptr, table[used.to(table.device)], lengths)


def _last_page_lengths(kv_indptr: Tensor, kv_len_arr: Tensor, page_size: int) -> Tensor:
    pages, lengths = kv_indptr.cpu().diff(), kv_len_arr.cpu()
    last = lengths - (pages - 1) * page_size
    if wrong := ((last < 1) | (last > page_size) | (lengths < 0)).nonzero().flatten().tolist():
        expected = f"entry {wrong[0]} to end in the last of its {pages[wrong[0]]} pages of {page_size}"
        raise refusal("kv_len_arr", expected, int(lengths[wrong[0]]))
    return last


def read_lists(metadata: MLAPlanMetadata, page_size: int, in_graph: bool) -> dict[str, Tensor]:
    """`LISTS`, checked, and `kv_last_page_len`."""
    if not all(hasattr(metadata, name) for name in (*LISTS, *TABLE)):
        raise ArgumentError(f"metadata: expected an MLAPlanMetadata, found {type(metadata).__name__}")
    if metadata.kv_indptr is None and metadata.block_tables is not None:
        if in_graph:  # Some of FlashInfer's kernels follow a table that changes in place. Lists would not.
            raise ArgumentError("block_tables: expected lists of pages in its place, with use_cuda_graph")
        metadata = _lists_of_table(metadata, page_size)
    lists = {name: check_list(name, getattr(metadata, name)) for name in LISTS}
    for name in "qo_indptr", "kv_indptr":
        _check_offsets(name, lists[name], "kv_len_arr", lists["kv_len_arr"])
    if (needed := int(lists["kv_indptr"][-1])) > len(lists["kv_indices"]):
        raise refusal("kv_indices", f"the {needed} entries of 'kv_indptr'", len(lists["kv_indices"]))
    return lists | {
        "kv_last_page_len": _last_page_lengths(lists["kv_indptr"], lists["kv_len_arr"], page_size)
    }
