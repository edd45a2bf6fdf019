"""Rotary position embedding, in PyTorch's ops."""

import torch
from torch import Tensor

from .._shapes import refusal
from ._views import check_axes


def check_angles(cos: Tensor, sin: Tensor, like: Tensor) -> None:
    for name, table in ("rotary_cos", cos), ("rotary_sin", sin):
        shape = check_axes(name, table, "positions, rotary channels / 2")
        if shape != cos.shape or 2 * shape[1] > like.shape[-1] or table.device != like.device:
            expected = f"[{cos.shape[0]}, {min(cos.shape[1], like.shape[-1] // 2)}] on {like.device}"
            raise refusal(name, expected, f"{list(shape)} on {table.device}")


def rotate(x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor, interleaved: bool) -> Tensor:
    """Turns pairs of the leading channels of `x` [T, H, D]: neighbours, or else one from each half."""
    half = cos.shape[1]
    cos, sin = (table[positions].float().unsqueeze(1) for table in (cos, sin))
    turning = x[..., : 2 * half].float()
    axis = -1 if interleaved else -2
    real, imaginary = torch.unflatten(turning, -1, (half, 2) if interleaved else (2, half)).unbind(axis)
    turned = torch.stack([real * cos - imaginary * sin, real * sin + imaginary * cos], axis).flatten(-2)
    return torch.cat([turned.to(x.dtype), x[..., 2 * half :]], -1)
