"""Refusing gradients, which would otherwise be silently missing."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import torch
from torch import Tensor

Arguments = ParamSpec("Arguments")
Results = tuple[Tensor, Tensor]


@torch.library.custom_op("mlac::refuse_gradient", mutates_args=())
def _refuse_gradient(gradient: Tensor, shape: Sequence[int]) -> Tensor:
    """An op, so that it raises when the backward pass runs, and not while torch.compile traces it."""
    raise NotImplementedError("gradients: mlac's attention has no backward pass")


_refuse_gradient.register_fake(lambda gradient, shape: gradient.new_empty(shape))


class _RefuseGradients(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, out: Tensor, lse: Tensor, *inputs: Tensor) -> Results:
        context.shapes = [each.shape for each in inputs]
        return out.detach(), lse.detach()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(_refuse_gradient(gradients[0], shape) for shape in context.shapes)


def without_gradient(out: Tensor, *inputs: Tensor) -> Tensor:
    """For a result of `inputs` that a kernel wrote. The backward pass through it raises."""
    if not any(each.requires_grad for each in inputs):
        return out
    result: Tensor = _RefuseGradients.apply(out, out, *inputs)[0]  # type: ignore[no-untyped-call]
    return result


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
