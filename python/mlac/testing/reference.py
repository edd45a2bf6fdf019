"""Decode attention in float64, computed from the same tensors that a kernel is given."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .formats import Array, Tensors, decode_rows, from_fp8
from .kernel import Kernel


def slots_of(pages: Array, page_size: int, length: int) -> Array:
    """Where the first `length` tokens of a sequence of pages are in the pool."""
    page, offset = np.divmod(np.arange(length), page_size)
    return np.asarray(pages[page].astype(np.int64) * page_size + offset)


def _request_slots(kernel: Kernel, tensors: Tensors, request: int) -> Array:
    if kernel.layout == "block-table":
        return slots_of(tensors["block_table"][request], kernel.page_size, tensors["kv_len"][request])
    begin, end = map(int, tensors["kv_indptr"][request : request + 2])
    if kernel.layout == "ragged" or begin == end:
        return np.arange(begin, end)
    length = (end - begin - 1) * kernel.page_size + tensors["kv_last_page_len"][request]
    return slots_of(tensors["kv_indices"][begin:end], kernel.page_size, length)


def _requests(kernel: Kernel, tensors: Tensors) -> Iterator[tuple[range, Array]]:
    """Each run of query tokens, with the slots that they attend to."""
    if kernel.layout == "sparse":
        for token, row in enumerate(tensors["indices"]):
            yield range(token, token + 1), row[row != -1]
    else:
        for request, (begin, end) in enumerate(pairwise(tensors["qo_indptr"])):
            yield range(begin, end), _request_slots(kernel, tensors, request)


def _visible(kernel: Kernel, position: int, length: int) -> Array:
    keys = np.arange(length)
    if kernel.causal:
        keys = keys[keys <= position]
    if kernel.window:
        keys = keys[keys > position - kernel.window]
    if kernel.chunk:
        keys = keys[keys >= position - position % kernel.chunk]
    return keys


def _attend_token(
    kernel: Kernel, tensors: Tensors, q: Array, rows: Array, position: int
) -> tuple[Array, Array]:
    visible = _visible(kernel, position, len(rows))
    keys = rows[visible]
    scores = float(tensors["sm_scale"].item()) * (q @ keys.T)
    if kernel.softcap:
        scores = kernel.softcap * np.tanh(scores / kernel.softcap)
    if kernel.alibi:
        scores += tensors["alibi_slopes"][:, None] * (visible - position)
    logits = np.column_stack([scores, tensors["sinks"]]) if kernel.sinks else scores
    if logits.size == 0:
        return np.zeros((kernel.heads, kernel.latent_dim)), np.full(kernel.heads, -np.inf)
    top = logits.max(axis=1, keepdims=True)
    lse = top + np.log(np.exp(logits - top).sum(axis=1, keepdims=True))
    return np.exp(scores - lse) @ keys[:, : kernel.latent_dim], lse[:, 0]


def attend(kernel: Kernel, tensors: Tensors) -> Tensors:
    """`out` and `lse` over the cache as stored, so that its own rounding is no error."""
    if kernel.layout == "sparse" and (kernel.window or kernel.chunk or kernel.alibi):
        raise ValueError("the sparse layout has no positions for a window, a chunk or ALiBi")
    if kernel.q_format == "fp8":
        q = from_fp8(tensors["q"], tensors["q_scale"].item())
    else:
        q = tensors["q"].astype(np.float64)
    out = np.zeros((len(q), kernel.heads, kernel.latent_dim))
    lse = np.full((len(q), kernel.heads), -np.inf)
    for tokens, slots in _requests(kernel, tensors):
        rows = decode_rows(kernel.kv_format, tensors, slots)
        for position, token in enumerate(tokens, start=len(rows) - len(tokens)):
            out[token], lse[token] = _attend_token(kernel, tensors, q[token], rows, position)
    return {"out": out, "lse": lse}
