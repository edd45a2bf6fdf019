"""Random requests for a layer, and what attention makes of them in float64."""

from itertools import accumulate

import torch

ROW_BOUND = 0.01
"""The relative L2 error of a token's head, as everywhere for the precision `accurate`."""


def draw(*shape):
    return torch.randn(*shape).bfloat16()


def offsets_of(lengths):
    return torch.tensor([0, *accumulate(lengths)], dtype=torch.int32)


def in_fp8(tensor, scale):
    """What an fp8 cache gives back."""
    return (tensor.float() / scale).to(torch.float8_e4m3fn).double() * scale


def attend(q, k, v, scale, causal=True, window=0, chunk=0, softcap=0, sinks=None, slopes=None):
    """For one request, whose queries are its last tokens."""
    k, v = (each.double().repeat_interleave(q.shape[1] // each.shape[1], 1) for each in (k, v))
    scores = torch.einsum("qhd,khd->hqk", q.double(), k) * scale
    keys = torch.arange(len(k))
    places = keys[len(k) - len(q) :, None]
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    if slopes is not None:
        scores -= torch.tensor(slopes)[:, None, None] * (places - keys).abs()
    hidden = (keys > places) & causal
    if window:
        hidden |= (places - keys).abs() >= window
    if chunk:
        hidden |= places // chunk != keys // chunk
    weights = scores.masked_fill(hidden, -torch.inf).exp()
    total = weights.sum(2, keepdim=True) + (0 if sinks is None else sinks.double().exp()[:, None, None])
    return torch.einsum("hqk,khd->qhd", weights / total, v)


def worst_row(found, expected):
    found = found.double().view_as(expected)
    return float(((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max())
