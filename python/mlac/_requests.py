"""How a call's index tensors divide its queries and keys among requests."""

from torch import Tensor

from ._flags import RANGES
from ._native import ArgumentError
from ._shapes import refusal, shape_of
from ._tracing import even_offsets, repeated
from ._values import as_integer


def layout_of(block_table: Tensor | None, kv_indices: Tensor | None, indices: Tensor | None = None) -> str:
    if indices is not None:
        return "sparse"
    if block_table is not None:
        return "block-table"
    return "ragged" if kv_indices is None else "paged"


def count_requests(kv_indptr: Tensor | None, block_table: Tensor | None, choices: str) -> int:
    """`choices` names the arguments of which the caller takes one."""
    if block_table is not None:
        return shape_of("block_table", block_table, 2)[0]
    if kv_indptr is None:
        raise ArgumentError(f"one of {choices} must say which rows to attend to")
    return shape_of("kv_indptr", kv_indptr, 1)[0] - 1


def fill_last_pages(tensors: dict[str, Tensor | None], layout: str, page_size: int) -> None:
    """Pages of one token need no `kv_last_page_len`."""
    if layout == "paged" and page_size == 1 and tensors["kv_last_page_len"] is None:
        offsets = tensors["kv_indptr"]
        if isinstance(offsets, Tensor) and offsets.numel():
            tensors["kv_last_page_len"] = repeated(1, offsets.numel() - 1, offsets)


def share_equally(q: Tensor, tokens: int, requests: int) -> tuple[Tensor, int]:
    """The `qo_indptr` and the `max_q_len` of requests that each have as many of the tokens of `q`."""
    each = tokens // requests if requests > 0 else 0
    if each * requests != tokens:
        raise refusal("q", f"as many tokens for each of {requests} requests, or a qo_indptr", tokens)
    return even_offsets(requests if requests > 0 else 0, each, q), each if each > 0 else 1


def read_dealing(
    size: int, rank: int, interleave: int, lengths: Tensor | None, like: Tensor
) -> tuple[int, int, Tensor | None, Tensor | None]:
    """The `cp_size`, `cp_interleave`, `cp_rank` and `cp_kv_len` of a kernel. One rank holds all keys."""
    size = as_integer("cp_size", size, 1, RANGES["cp_size"][-1])
    rank = as_integer("cp_rank", rank, 0, size - 1)
    interleave = as_integer("cp_interleave", interleave, 1, RANGES["cp_interleave"][-1])
    if size == 1:
        return 1, 1, None, None
    if not isinstance(lengths, Tensor):
        raise refusal("cp_kv_len", f"each request's keys on all {size} ranks", type(lengths).__name__)
    return size, interleave, repeated(rank, 1, like), lengths
