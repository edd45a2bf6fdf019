"""Combining attention over two parts of a cache."""

import torch
from torch import Tensor

from ._flags import CHOICES
from ._kernels import load_kernel
from ._replay import launch, replayed
from ._shapes import check_head_size, heads_of, shape_of, wide_format_of
from ._tracing import is_eager


def _merge(out_a: Tensor, lse_a: Tensor, out_b: Tensor, lse_b: Tensor, out: Tensor, lse: Tensor) -> None:
    heads, v_dim = heads_of("out_a", out_a.shape), out_a.shape[-1]
    if v_dim not in CHOICES["latent_dim"]:
        check_head_size("out_a", v_dim, out_a.shape)
    kv_format = wide_format_of("out_a", out_a)
    kernel = load_kernel("out_a", out_a.device, op="merge", heads=heads, kv_format=kv_format, v_dim=v_dim)
    launch(kernel, {"out_a": out_a, "lse_a": lse_a, "out_b": out_b, "lse_b": lse_b, "out": out, "lse": lse})


_merge_op = torch.library.custom_op("mlac::merge", _merge, mutates_args=("out", "lse"))


@replayed
def merge(
    out_a: Tensor,
    lse_a: Tensor,
    out_b: Tensor,
    lse_b: Tensor,
    *,
    out: Tensor | None = None,
    lse: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The `out` and `lse` of attending to the keys of both, given those of two disjoint sets of keys."""
    shape = shape_of("out_a", out_a, 3)
    if out is None:
        out = out_a.new_empty(*shape)
    if lse is None:
        lse = out_a.new_empty(*shape[:-1], dtype=torch.float32)
    (_merge if is_eager(out_a) else _merge_op)(out_a, lse_a, out_b, lse_b, out, lse)
    return out, lse
