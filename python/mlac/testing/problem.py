"""Seeded random inputs for any kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.random import Generator

from ..formats import BYTE_NAMES, read_format
from .described import largest_of, move_tails, saturate
from .formats import MX_BLOCK, Array, Tensors, encode_rows
from .kernel import Kernel
from .placement import Placement, offsets_of, place_pages, place_ragged
from .reference import attend, held_positions, scales_of_tokens

SCORES = {
    "gaussian": "unit Gaussian queries and keys, so scores of about unit variance",
    "peaked": "the same at DeepSeek V3's softmax scale: a few tokens take most of the weight",
    "blocky": "each block of 32 channels has a magnitude of its own",
    "ascending": "scores climb along the request, so the running maximum never settles",
    "descending": "scores fall along the request, so late tiles and splits hardly count",
    "negative": "every score is far below zero",
    "outlier": "one token without a value outweighs each of the others 10,000 times",
}
"""The distributions of scores that `make_problem` offers."""

# In these, the queries' last block is zero but for its last channel, which holds _LEVER. That channel
# of a key then moves the token's score by a chosen amount.
_STEERED = ("ascending", "descending", "negative", "outlier")
_LEVER = 32.0

_DEEPSEEK_SM_SCALE = 0.1352
_KV_SCALE = 0.0573  # no power of two, so that dropping or rounding it shows
_OUT_SCALE = 0.0071  # some results then pass the range of 8 bits


@dataclass(frozen=True, eq=False)
class Problem:
    kernel: Kernel
    tensors: Tensors

    @cached_property
    def expected(self) -> Tensors:
        return attend(self.kernel, self.tensors)

    def with_tensors(self, **tensors: Array) -> "Problem":
        return Problem(self.kernel, self.tensors | tensors)


def _draw_rows(rng: Generator, count: int, width: int, scores: str) -> Array:
    blocks = -(-width // MX_BLOCK)
    rows = rng.standard_normal((count, blocks, MX_BLOCK), np.float32)
    if scores == "blocky":
        rows *= 2 ** rng.uniform(-3, 1, (count, blocks, 1))
    return rows.reshape(count, blocks * MX_BLOCK)[:, :width]


def _draw_keys(rng: Generator, kernel: Kernel, count: int, scores: str) -> Array:
    keys = _draw_rows(rng, count, kernel.key_dim, scores)
    one_nat = kernel.key_dim**0.5 / _LEVER
    if scores in ("ascending", "descending"):
        keys[:, -1] = np.linspace(-18, 18, count) * (one_nat if scores == "ascending" else -one_nat)
    elif scores == "negative":
        # One-byte formats share a scale between this channel and the others, which limits its range.
        keys[:, -1] = one_nat * (-3000 if kernel.kv_format in ("bf16", "fp16") else -20)
    elif scores == "outlier" and count:
        outlier = rng.integers(count)
        keys[:, -1] = keys[outlier] = 0
        keys[outlier, -1] = one_nat * np.log(10_000)
    return keys


def _draw_scales(rng: Generator, scaling: str, usual: float, heads: int, lengths: Sequence[int]) -> Array:
    """Those of heads or of blocks of tokens are up to three times the `usual` one."""
    if scaling == "tensor":
        return np.array(usual, np.float32)
    shape = (
        (heads,) if scaling == "head" else (len(lengths), heads, -(-max(lengths, default=0) // int(scaling)))
    )
    return np.asarray(usual * rng.uniform(1, 3, shape), np.float32)


class _Pool:
    """A pool whose every byte is 0xFF until a request's rows are stored in it."""

    def __init__(
        self, rng: Generator, kernel: Kernel, name: str, placement: Placement, scale_padding: int
    ) -> None:
        self._name, self._placement, self._heads = name, placement, kernel.key_heads
        self._has_heads = bool(kernel.kv_heads) or not kernel.is_latent
        (self._format, self._width), self._scaling = kernel.format_of(name), kernel.scaling_of(name)
        self._rows, slots = {}, int(np.prod(placement.pool_shape))
        for key, sample in encode_rows(self._format, np.zeros((1, self._width), np.float32)).items():
            row_bytes = sample.nbytes + (scale_padding if key == "kv_scale" else 0)
            self._rows[key] = np.full((slots, self._heads, row_bytes), 0xFF, np.uint8).view(sample.dtype)
        lengths = list(map(len, placement.slots))
        self._scales = _draw_scales(rng, self._scaling or "tensor", _KV_SCALE, self._heads, lengths)

    def store(self, request: int, head: int, rows: Array) -> None:
        scales = scales_of_tokens(self._scaling, self._scales, request, self._heads, len(rows))[head, :, None]
        for key, stored in encode_rows(self._format, rows, scales).items():
            self._rows[key][self._placement.slots[request], head, : stored.shape[1]] = stored

    def finish(self) -> Tensors:
        axes = *self._placement.pool_shape, *[self._heads] * self._has_heads
        tensors = {key: rows.reshape(*axes, rows.shape[-1]) for key, rows in self._rows.items()}
        tensors["kv"] = move_tails(read_format(self._format, self._width), tensors["kv"], to_end=True)
        if self._scaling:
            tensors["kv_scale"] = self._scales
        return {key.replace("kv", self._name): tensor for key, tensor in tensors.items()}


def _make_cache(
    rng: Generator, kernel: Kernel, placement: Placement, scores: str, scale_padding: int, name: str = "kv"
) -> Tensors:
    pool = _Pool(rng, kernel, name, placement, scale_padding)
    for head, (request, slots) in product(range(kernel.key_heads), enumerate(placement.slots)):
        pool.store(request, head, _draw_keys(rng, kernel, len(slots), scores))
    return pool.finish()


def _make_pools(rng: Generator, kernel: Kernel, placement: Placement, scores: str) -> Tensors:
    """`k` and `v`, with heads."""
    k, v = (_Pool(rng, kernel, name, placement, 0) for name in "kv")
    for (request, slots), head in product(enumerate(placement.slots), range(kernel.key_heads)):
        keys = _draw_keys(rng, kernel, len(slots), scores)
        values = _draw_rows(rng, len(slots), kernel.value_dim, scores)
        if scores == "outlier":
            values[keys[:, -1] > 0] = 0
        k.store(request, head, keys)
        v.store(request, head, values)
    return k.finish() | v.finish()


def _make_extra(
    rng: Generator, kernel: Kernel, kv_lens: Sequence[int], q_lens: Sequence[int], scores: str
) -> Tensors:
    """The second cache has the lengths of the first, each for the request before."""
    placement = place_pages(
        rng, replace(kernel, page_size=kernel.extra_page_size), [*kv_lens[1:], *kv_lens[:1]], q_lens, 0
    )
    tensors = {"extra_indices": placement.tensors["indices"]}
    if kernel.extra_topk_len:
        tensors["extra_kv_len"] = _draw_topk_lengths(rng, tensors["extra_indices"])
    return tensors | _make_cache(rng, kernel, placement, scores, 0, "extra_kv")


def _draw_topk_lengths(rng: Generator, indices: Array) -> Array:
    rows, width = indices.shape
    return np.asarray(rng.integers(width // 2, width + 3, rows, np.int32))


def _make_score_inputs(rng: Generator, kernel: Kernel, kv_lens: Sequence[int], tokens: int) -> Tensors:
    tensors = {}
    if kernel.alibi:
        slopes = np.geomspace(0.5, 0.002, kernel.heads, dtype=np.float32)
        if kernel.request_slopes:
            slopes = slopes * rng.uniform(0.25, 1, (len(kv_lens), 1)).astype(np.float32)
        tensors["alibi_slopes"] = slopes
    if kernel.sinks:
        tensors["sinks"] = rng.normal(4, 2, kernel.heads).astype(np.float32)
    if kernel.mask:
        # Some tokens see nothing, some a few scattered keys, and some all.
        shares = rng.choice([0, 0.05, 0.5, 0.5, 0.9, 1], (tokens, 1))
        tensors["mask"] = (rng.random((tokens, max(kv_lens, default=0))) < shares).astype(np.uint8)
    return tensors


def _make_queries(
    rng: Generator, kernel: Kernel, q_lens: Sequence[int], scores: str, q_gain: float
) -> Tensors:
    tokens = sum(q_lens)
    q = _draw_rows(rng, tokens * kernel.heads, kernel.key_dim, scores)
    if scores in _STEERED:
        q[:, -MX_BLOCK:] = [0] * (MX_BLOCK - 1) + [_LEVER]
    q = q_gain * q.reshape(tokens, kernel.heads, kernel.key_dim)
    sm_scale = _DEEPSEEK_SM_SCALE if scores == "peaked" else kernel.key_dim**-0.5
    tensors = {"sm_scale": np.array(sm_scale / q_gain, np.float32)}
    if not (scaling := kernel.scaling_of("q")):
        return tensors | {"q": q.astype(kernel.wide_dtype)}
    kind = next(kind for kind, name in BYTE_NAMES.items() if name == kernel.q_format)
    heads = kernel.key_heads if scaling == "head" else kernel.heads
    scales = _draw_scales(rng, scaling, np.abs(q).max(initial=q_gain) / largest_of(kind), heads, q_lens)
    for request, rows in enumerate(np.split(q, offsets_of(q_lens))[1:-1]):
        rows /= scales_of_tokens(scaling, scales, request, kernel.heads, len(rows)).T[..., None]
    return tensors | {"q": saturate(q, kind), "q_scale": scales}


def make_problem(
    kernel: Kernel,
    kv_lens: Sequence[int],
    q_lens: Sequence[int] | None = None,
    *,
    scores: str = "blocky",
    seed: int = 0,
    q_gain: float = 1.0,
    scale_padding: int = 0,
    shared_pages: int = 0,
    padding: int = 0,
) -> Problem:
    """A batch with one request for each of `kv_lens`.

    Every byte of the cache that no request owns is 0xFF, which is NaN in each format, and every
    unused entry of a table is -1.

    Args:
        q_lens: the query tokens of each request; one each by default.
        scores: a key of `SCORES`.
        seed: also chooses the rank, if the keys are dealt; `kv_lens` counts those of all ranks.
        q_gain: multiplies `q` and divides `sm_scale`, which leaves the answer alone.
        scale_padding: unused bytes after each row of MXFP4 scales.
        shared_pages: how many leading pages all requests have in common.
        padding: query tokens of NaN after those of the last request; decode needs `pad="both"`.
    """
    q_lens = [1] * len(kv_lens) if q_lens is None else q_lens
    if len(q_lens) != len(kv_lens):
        raise ValueError(f"q_lens: expected {len(kv_lens)} lengths, found {len(q_lens)}")
    if scores not in SCORES:
        raise ValueError(f"scores: expected one of {list(SCORES)}, found {scores!r}")
    if shared_pages and kernel.layout == "ragged":
        raise ValueError("shared_pages: the ragged layout has no pages")
    if padding and kernel.is_latent and kernel.pad != "both":
        raise ValueError("padding: this decode does not write the results of padding tokens")

    rng = np.random.default_rng(seed)
    rank = seed % kernel.cp_size
    held = [len(held_positions(kernel, rank, length)) for length in kv_lens]
    if kernel.layout == "ragged":
        placement = place_ragged(held)
    else:
        placement = place_pages(rng, kernel, held, q_lens, shared_pages)
    tensors = placement.tensors | _make_queries(rng, kernel, q_lens, scores, q_gain)
    if kernel.is_latent:
        tensors |= _make_cache(rng, kernel, placement, scores, scale_padding)
    else:
        tensors |= _make_pools(rng, kernel, placement, scores)
    unused = np.full(
        (padding, kernel.heads, kernel.key_dim),
        -1 if kernel.q_format == "int8" else np.nan,
        tensors["q"].dtype,
    )
    tensors["q"] = np.concatenate([tensors["q"], unused])
    if kernel.layout != "sparse":
        tensors["qo_indptr"] = offsets_of(q_lens)
    tensors |= _make_score_inputs(rng, kernel, kv_lens, len(tensors["q"]))
    if kernel.cp_size > 1:
        tensors |= {"cp_rank": np.array([rank], np.int32), "cp_kv_len": np.array(kv_lens, np.int32)}
    if kernel.topk_len:
        tensors["kv_len"] = _draw_topk_lengths(rng, tensors["indices"])
    if kernel.extra_format != "none":
        tensors |= _make_extra(rng, kernel, kv_lens, q_lens, scores)
    if kernel.out_dtype.itemsize == 1:
        tensors["out_scale"] = np.array(_OUT_SCALE, np.float32)
    if kernel.kv_rope:
        tensors["kv"], tensors["kv_rope"] = np.split(tensors["kv"], [kernel.latent_dim], -1)
    converted = {name: tensors[name].astype(dtype) for name, dtype in kernel.other_dtypes.items()}
    return Problem(kernel, tensors | converted)
