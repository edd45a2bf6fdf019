"""PyTorch's scaled_dot_product_attention, on a dense 16-bit copy of the cache that is made beforehand."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .case import Case
from .inputs import Tensors, half_type
from .outcome import RefusedError
from .reference import Attention, Request, requests, score_bias
from .workload import Attend

_MOST_FOLDED_ROWS = 1024
_MASK_ALIGNMENT = 16
"""In elements, between rows. PyTorch would otherwise pad the mask in every call."""


class _Operands(NamedTuple):
    """Of one call, with axes [batch, heads, tokens, channels]. The mask is added to the scores."""

    q: Tensor
    k: Tensor
    v: Tensor
    mask: Tensor | None
    is_causal: bool


def _mask_of(case: Case, tensors: Tensors, group: Sequence[Request]) -> tuple[Tensor | None, bool]:
    """None where PyTorch needs no tensor: if all keys are seen, or under its own causal rule."""
    q_len, kv_len = len(group[0].q), len(group[0].k)
    if not case.kernel.alibi and not case.kernel.mask:
        spans = list(case.visible_keys(q_len, kv_len))
        if all(len(span) == kv_len for span in spans):
            return None, False
        if spans == [range(token + 1) for token in range(q_len)]:
            return None, True
    distinct = group if case.kernel.mask or case.kernel.request_slopes else group[:1]
    biases = [score_bias(case, tensors, request, slice(None)).to(half_type(case)) for request in distinct]
    return torch.stack(biases).transpose(1, 2), False


def _operands_of(case: Case, tensors: Tensors, group: Sequence[Request]) -> _Operands:
    q, k, v = (torch.stack([getattr(each, name) for each in group]).transpose(1, 2) for name in "qkv")
    return _Operands(q, k, v, *_mask_of(case, tensors, group))


def _aligned(mask: Tensor | None) -> Tensor | None:
    if mask is None:
        return None
    length = mask.shape[-1]
    return torch.nn.functional.pad(mask, (0, -length % _MASK_ALIGNMENT)).contiguous()[..., :length]


def _fold(case: Case, operands: _Operands) -> _Operands:
    """Makes the heads that share keys rows of one head, which back ends without grouped heads can take."""

    def rows(tensor: Tensor) -> Tensor:
        heads = tensor.expand(-1, case.kernel.heads, -1, -1)
        return heads.reshape(len(heads), case.kv_heads, -1, heads.shape[-1])

    mask = None if operands.mask is None else rows(operands.mask)
    return operands._replace(q=rows(operands.q), mask=mask)


class DenseAttention:
    """An even batch is one call. PyTorch takes no lengths, so any other is a call for each request."""

    def __init__(self, case: Case, sets: Sequence[Tensors]) -> None:
        if case.kernel.softcap or case.kernel.sinks:
            raise RefusedError("it has no soft cap or sinks")
        if any(q_len and not kv_len for q_len, kv_len in zip(case.q_lens, case.kv_lens, strict=True)):
            raise RefusedError("it takes no request without keys")
        self._case = case
        narrow = [
            Request(number, first_token, *(tensor.to(half_type(case)) for tensor in real))
            for number, first_token, *real in requests(case, sets[0])
        ]
        groups = [narrow] if case.is_even else [[request] for request in narrow]
        self._calls = [_operands_of(case, sets[0], group) for group in groups]
        self._keys = {
            id(tensors): [(call.k.clone(), call.v.clone()) for call in self._calls] for tensors in sets
        }

    def settings(self) -> dict[str, Attend]:
        """The ways to pose the problem, each as a function of an input set."""
        case = self._case
        ways = {"grouped heads": self._calls}
        if case.kv_heads < case.kernel.heads:
            most = _MOST_FOLDED_ROWS * case.kv_heads // case.kernel.heads
            if any(folds := [not call.is_causal and call.q.shape[2] <= most for call in self._calls]):
                pairs = zip(self._calls, folds, strict=True)
                ways["heads as rows"] = [_fold(case, call) if fold else call for call, fold in pairs]
        return {
            name: partial(self._attend, [call._replace(mask=_aligned(call.mask)) for call in calls])
            for name, calls in ways.items()
        }

    def _attend(self, calls: Sequence[_Operands], tensors: Tensors) -> Attention:
        kv_heads, outs = self._case.kv_heads, []
        for call, (k, v) in zip(calls, self._keys[id(tensors)], strict=True):
            grouped = call.q.shape[1] > kv_heads
            out = scaled_dot_product_attention(
                call.q, k, v, call.mask, is_causal=call.is_causal, enable_gqa=grouped
            )
            shared = self._case.kernel.heads // kv_heads
            out = out.unflatten(1, (kv_heads, shared)) if grouped else out.unflatten(2, (shared, -1))
            outs.append(out.permute(0, 3, 1, 2, 4))
        return Attention(outs[0] if len(outs) == 1 else torch.cat(outs, dim=1), None)
