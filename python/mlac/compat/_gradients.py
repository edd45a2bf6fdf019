"""Refusing gradients, which would otherwise be silently missing."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, ParamSpec

import torch
from torch import Tensor

Arguments = ParamSpec("Arguments")
Results = tuple[Tensor, Tensor]


class _RefuseGradients(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, out: Tensor, lse: Tensor, *inputs: Tensor) -> Results:
        return out.detach(), lse.detach()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> NoReturn:
        raise NotImplementedError("gradients: mlac's attention has no backward pass")


def forward_only(function: Callable[Arguments, Results]) -> Callable[Arguments, Results]:
    """The call succeeds for positional tensors that require gradients, and the backward pass raises."""

    @wraps(function)
    def call(*positional: Arguments.args, **keywords: Arguments.kwargs) -> Results:
        if not torch.is_grad_enabled():
            return function(*positional, **keywords)
        inputs = [each for each in positional if isinstance(each, Tensor) and each.requires_grad]
        if not inputs:
            return function(*positional, **keywords)
        with torch.no_grad():
            results = function(*positional, **keywords)
        out, lse = _RefuseGradients.apply(*results, *inputs)  # type: ignore[no-untyped-call]
        return out, lse

    return call
