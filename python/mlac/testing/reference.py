"""Attention in float64, computed from the same tensors that a kernel is given."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .formats import E4M3, Array, Tensors, decode_rows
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


def _listed_slots(kernel: Kernel, tensors: Tensors, token: int, prefix: str = "") -> Array:
    table = tensors[f"{prefix}indices"]
    lengths = tensors[f"{prefix}kv_len"] if getattr(kernel, f"{prefix}topk_len") else None
    listed = table[token, : None if lengths is None else max(lengths[token * len(lengths) // len(table)], 0)]
    pages, page_size, *_ = tensors[f"{prefix}kv"].shape
    return np.asarray(listed[(listed >= 0) & (listed < pages * page_size)])


def _requests(kernel: Kernel, tensors: Tensors) -> Iterator[tuple[range, Array]]:
    """Each run of query tokens, with the slots that they attend to."""
    if kernel.layout == "sparse":
        for token in range(len(tensors["indices"])):
            yield range(token, token + 1), _listed_slots(kernel, tensors, token)
    else:
        for request, (begin, end) in enumerate(pairwise(tensors["qo_indptr"])):
            yield range(begin, end), _request_slots(kernel, tensors, request)


def scales_of_tokens(scaling: str, scales: Array, request: int, heads: int, length: int) -> Array:
    """[heads, length], for the first tokens of a request."""
    if scaling.isdigit():
        return np.asarray(scales[request][:, np.arange(length) // int(scaling)], np.float64)
    return np.broadcast_to(scales.astype(np.float64).repeat(heads // scales.size)[:, None], (heads, length))


def _read_pool(kernel: Kernel, tensors: Tensors, name: str, request: int, slots: Array) -> Array:
    """[KV heads, tokens, channels]."""
    pool = (
        np.concatenate([tensors[name], tensors["kv_rope"]], -1)
        if name == "kv" and kernel.kv_rope
        else tensors[name]
    )

    def by_head(tensor: Array) -> Array:
        return np.moveaxis(tensor, -2, 0) if kernel.kv_heads or not kernel.is_latent else tensor[None]

    scales = tensors.get(f"{name}_scale", pool)
    if scaling := kernel.scaling_of(name):
        scales = scales_of_tokens(scaling, scales, request, kernel.key_heads, len(slots))
    heads = zip(by_head(pool), scales if scaling else by_head(scales), strict=True)
    return np.stack(
        [decode_rows(kernel.format_of(name)[0], {"kv": rows, "kv_scale": own}, slots) for rows, own in heads]
    )


def _keys_and_values(kernel: Kernel, tensors: Tensors, request: int, slots: Array) -> tuple[Array, Array]:
    if not kernel.is_latent:
        keys, values = (_read_pool(kernel, tensors, name, request, slots) for name in "kv")
        return keys, values
    rows = _read_pool(kernel, tensors, "kv", request, slots)
    if kernel.extra_format != "none":
        extra_slots = _listed_slots(kernel, tensors, request, "extra_")
        extra = _read_pool(kernel, tensors, "extra_kv", request, extra_slots)
        rows = np.concatenate([rows, extra], 1)
    return rows, rows[..., : kernel.latent_dim]


class _Query(NamedTuple):
    request: int
    token: int
    position: int
    held: Array
    """The position of each of the request's keys in the cache."""


def held_positions(kernel: Kernel, rank: int, length: int) -> Array:
    """Those of a request's `length` keys that are dealt to `rank`."""
    positions = np.arange(length)
    return np.asarray(positions[positions // kernel.cp_interleave % kernel.cp_size == rank])


def _visible(kernel: Kernel, tensors: Tensors, query: _Query) -> Array:
    keys, position = query.held, query.position
    if kernel.causal:
        keys = keys[keys <= position]
    if kernel.window:
        keys = keys[keys > position - kernel.window]
    if kernel.window_right >= 0:
        keys = keys[keys <= position + kernel.window_right]
    if kernel.chunk:
        keys = keys[keys // kernel.chunk >= position // kernel.chunk]
    if kernel.chunk_end:
        keys = keys[keys // kernel.chunk <= position // kernel.chunk]
    if kernel.mask:
        keys = keys[tensors["mask"][query.token, keys] != 0]
    return keys


def _modify_scores(kernel: Kernel, tensors: Tensors, query: _Query, visible: Array, scores: Array) -> Array:
    if 0 < kernel.softcap < np.inf:
        scores = kernel.softcap * np.tanh(scores / kernel.softcap)
    if kernel.alibi:
        slopes = tensors["alibi_slopes"][query.request] if kernel.request_slopes else tensors["alibi_slopes"]
        offsets = visible - query.position
        scores = scores + slopes[:, None].astype(np.float64) * (
            offsets if kernel.is_latent else -np.abs(offsets)
        )
    return scores


def _softmax(logits: Array) -> tuple[Array, Array]:
    """The weights and the log-sum-exp of each row. A logit of +inf takes all the weight."""
    top = logits.max(axis=1, keepdims=True, initial=-np.inf)
    with np.errstate(invalid="ignore", divide="ignore"):
        terms = np.where(logits == -np.inf, 0, np.where(logits == top, 1, np.exp(logits - top)))
        total = terms.sum(axis=1, keepdims=True)
        return terms / np.maximum(total, 1), (top + np.log(total))[:, 0]


def _attend_token(
    kernel: Kernel, tensors: Tensors, query: _Query, q: Array, keys: Array, values: Array
) -> tuple[Array, Array]:
    visible = _visible(kernel, tensors, query)
    places = np.searchsorted(query.held, visible)
    groups = kernel.key_heads, kernel.heads // kernel.key_heads
    products = q.reshape(*groups, -1) @ keys[:, places].swapaxes(1, 2)
    scores = float(tensors["sm_scale"].item()) * products.reshape(kernel.heads, len(visible))
    scores = _modify_scores(kernel, tensors, query, visible, scores)
    sinks = tensors["sinks"].astype(np.float64) if kernel.sinks else np.full(kernel.heads, -np.inf)
    weights, lse = _softmax(np.column_stack([scores, sinks]))
    if not kernel.sinks_in_lse:
        lse = _softmax(scores)[1]
    out = weights[:, :-1].reshape(*groups, len(visible)) @ values[:, places]
    return out.reshape(kernel.heads, kernel.value_dim), lse * np.log2(np.e) if kernel.lse_base_2 else lse


def attend(kernel: Kernel, tensors: Tensors) -> Tensors:
    """`out` and `lse` over the cache as stored, so that its own rounding is no error."""
    if kernel.layout == "sparse" and (kernel.window or kernel.chunk or kernel.alibi):
        raise ValueError("the sparse layout has no positions for a window, a chunk or ALiBi")
    q = (tensors["q"].view(E4M3) if kernel.q_format == "fp8" else tensors["q"]).astype(np.float64)
    out = np.zeros((len(q), kernel.heads, kernel.value_dim))
    lse = np.full((len(q), kernel.heads), -np.inf)
    for request, (tokens, slots) in enumerate(_requests(kernel, tensors)):
        keys, values = _keys_and_values(kernel, tensors, request, slots)
        if scaling := kernel.scaling_of("q"):
            scales = scales_of_tokens(scaling, tensors["q_scale"], request, kernel.heads, len(tokens))
            q[tokens] *= scales.T[..., None]
        is_dealt = kernel.cp_size > 1
        length = tensors["cp_kv_len"][request] if is_dealt else keys.shape[1]
        held = held_positions(kernel, tensors["cp_rank"][0] if is_dealt else 0, length)[: keys.shape[1]]
        for position, token in enumerate(tokens, start=length - len(tokens)):
            query = _Query(request, token, position, held)
            out[token], lse[token] = _attend_token(kernel, tensors, query, q[token], keys, values)
    return {"out": out, "lse": lse}
