"""Decode attention in float64 on the GPU, and a result's distance from it.

These follow mlac.testing, whose NumPy would need minutes for the larger cases.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import torch

from mlac.testing import Error, Kernel
from mlac.testing.formats import MX_BLOCK

from .inputs import Tensors

_E2M1_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
_E8M0_BIAS = 127


class Attention(NamedTuple):
    """Both are ordered by query token and then head, however those axes are grouped."""

    out: torch.Tensor
    lse: torch.Tensor


def _request_keys(kernel: Kernel, tensors: Tensors) -> Iterator[torch.Tensor]:
    """The real values of each request's rows."""
    magnitudes = torch.tensor(_E2M1_MAGNITUDES, dtype=torch.float64, device=tensors["kv"].device)
    e2m1 = torch.cat([magnitudes, -magnitudes])

    def rows(name: str, request: int, begin: int, end: int) -> torch.Tensor:
        pool = tensors[name]
        if kernel.layout == "ragged":
            return pool[begin:end]
        pages = pool.view(torch.uint8)[tensors["kv_indices"][begin:end]].view(pool.dtype)
        length = (end - begin - 1) * kernel.page_size + int(tensors["kv_last_page_len"][request])
        return pages.flatten(0, 1)[:length]

    for request, span in enumerate(pairwise(tensors["kv_indptr"].tolist())):
        stored = rows("kv", request, *span)
        if kernel.kv_format == "mxfp4":
            codes = torch.stack([stored & 0xF, stored >> 4], dim=-1).view(len(stored), -1, MX_BLOCK)
            scales = 2 ** (rows("kv_scale", request, *span).double() - _E8M0_BIAS)
            yield (e2m1[codes.int()] * scales[..., None]).flatten(1)
        elif kernel.kv_format == "fp8":
            yield stored.double() * tensors["kv_scale"]
        else:
            yield stored.double()


def attend(kernel: Kernel, tensors: Tensors) -> Attention:
    """Causal attention over the cache as stored. No request may be shorter than its query."""
    queries = (tensors["q"].double() * tensors["sm_scale"]).split(tensors["qo_indptr"].diff().tolist())
    outs, lses = [], []
    for q, keys in zip(queries, _request_keys(kernel, tensors), strict=True):
        scores = q @ keys.T
        for token in range(len(q) - 1):
            scores[token, :, len(keys) - len(q) + token + 1 :] = -torch.inf
        lses.append(scores.logsumexp(dim=-1))
        outs.append(scores.softmax(dim=-1) @ keys[:, : kernel.latent_dim])
    return Attention(torch.cat(outs), torch.cat(lses))


def measure_error(result: Attention, expected: Attention) -> Error:
    """A NaN in the result gives a NaN here, which is within no bound."""
    misses = (result.out.reshape(expected.out.shape) - expected.out).norm(dim=-1)
    norms = expected.out.norm(dim=-1)
    return Error(
        worst_row=float((misses / norms).max()),
        overall=float(misses.norm() / norms.norm()),
        lse=float((result.lse.reshape(expected.lse.shape) - expected.lse).abs().max()),
    )
