"""FlashInfer's `run`, as one call of `mlac.decode`."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling

from .._decode import decode
from .._native import ArgumentError
from .._replay import replayed
from .._shapes import refusal, shape_of
from .._values import as_number
from ._refusals import renamed

Parts = tuple[Any, Any]
"""The latent and rope parts of some rows, or whole rows and None."""


class Plan(NamedTuple):
    qo_indptr: Tensor
    kv_indptr: Tensor
    kv_indices: Tensor
    kv_last_page_len: Tensor
    max_q_len: int
    heads: int
    latent_dim: int
    rope_dim: int
    page_size: int
    causal: bool
    sm_scale: float
    q_dtype: torch.dtype
    kv_dtype: torch.dtype


def read_parts(name: str, given: object, parts: Parts, part_names: tuple[str, str]) -> Parts:
    """`given` is whole rows, a pair of parts, or a pair of both of these. Without it there are `parts`."""
    if given is None:
        if parts[1] is None:
            raise refusal(part_names[1], f"a tensor, or else {name}", None)
        return parts
    if parts[0] is not None or parts[1] is not None:
        raise ArgumentError(f"{name}: expected None beside {' or '.join(part_names)}")
    if isinstance(given, Tensor):
        return given, None
    if isinstance(given, tuple) and len(given) == 2:
        tensors = [each for each in given if isinstance(each, Tensor)]
        if len(tensors) == 2:
            return given
        if tensors and any(isinstance(each, tuple) for each in given):
            return tensors[0], None
    raise ArgumentError(f"{name}: expected a tensor or a pair of tensors, found {type(given).__name__}")


def are_adjacent(latent: object, rope: object, plan: Plan) -> bool:
    """Whether `rope` starts where the first row of `latent` ends. Traced tensors have no address."""
    if is_compiling() or not (type(latent) is type(rope) is Tensor):
        return False
    return rope.data_ptr() - latent.data_ptr() == plan.latent_dim * plan.kv_dtype.itemsize


def fold_rope_scale(q: Parts, ckv_scale: object, kpe_scale: object, plan: Plan) -> Parts:
    """The queries that make up for a cache that is read with `ckv_scale` throughout."""
    latent_scale, rope_scale = as_number("ckv_scale", ckv_scale), as_number("kpe_scale", kpe_scale)
    if latent_scale == 0 or plan.q_dtype.itemsize == 1:
        expected = f"{latent_scale}, as ckv_scale is, when that is 0 or the queries are fp8"
        raise ArgumentError(f"kpe_scale: expected {expected}, found {rope_scale}")
    _check_parts(q, ("query", "q_nope", "q_pe"), plan.heads, plan.q_dtype, plan)
    latent, rope = q[0].split([plan.latent_dim, plan.rope_dim], -1) if q[1] is None else q
    return latent, rope * (rope_scale / latent_scale)


def _check_operand(name: str, tensor: Tensor, rows: int, width: int, dtype: torch.dtype) -> None:
    shape = shape_of(name, tensor, 3)
    if shape != (shape[0], rows, width) or tensor.dtype is not dtype:
        raise refusal(name, f"{dtype} [?, {rows}, {width}], as planned", f"{tensor.dtype} {list(shape)}")


def _check_parts(parts: Parts, names: tuple[str, str, str], rows: int, dtype: torch.dtype, plan: Plan) -> str:
    """`names` are those of whole rows and of the two parts. Returns the one that fits `parts[0]`."""
    if parts[1] is None:
        _check_operand(names[0], parts[0], rows, plan.latent_dim + plan.rope_dim, dtype)
        return names[0]
    _check_operand(names[1], parts[0], rows, plan.latent_dim, dtype)
    _check_operand(names[2], parts[1], rows, plan.rope_dim, dtype)
    return names[1]


@replayed
def attend(
    q: Tensor,
    q_rope: Tensor | None,
    kv: Tensor,
    kv_rope: Tensor | None,
    adjacent: bool,
    q_scale: Tensor | float | None,
    kv_scale: Tensor | float | None,
    out: Tensor | None,
    lse: Tensor | None,
    wants_lse: bool,
    base_e: bool,
    *planned: Any,
) -> tuple[Tensor, Tensor | None]:
    """`adjacent` is an argument since a replay compares arguments, and not addresses."""
    plan = Plan(*planned)
    q_name = _check_parts((q, q_rope), ("query", "q_nope", "q_pe"), plan.heads, plan.q_dtype, plan)
    kv_names = "kv_cache", "ckv_cache", "kpe_cache"
    kv_name = _check_parts((kv, kv_rope), kv_names, plan.page_size, plan.kv_dtype, plan)
    if plan.rope_dim == 0:
        q_rope = kv_rope = None
    elif adjacent and kv_rope is not None and (len(kv), kv.stride()) == (len(kv_rope), kv_rope.stride()):
        # They are the columns of one pool, whose rows can be copied whole.
        kv, kv_rope = kv.as_strided((*kv.shape[:2], plan.latent_dim + plan.rope_dim), kv.stride()), None
    try:
        out, lse = decode(
            q,
            kv,
            plan.sm_scale,
            q_rope=q_rope,
            kv_rope=kv_rope,
            q_scale=1.0 if q_scale is None and plan.q_dtype.itemsize == 1 else q_scale,
            kv_scale=kv_scale,
            qo_indptr=plan.qo_indptr,
            max_q_len=plan.max_q_len,
            kv_indptr=plan.kv_indptr,
            kv_indices=plan.kv_indices,
            kv_last_page_len=plan.kv_last_page_len,
            causal=plan.causal,
            lse_base_2=wants_lse and not base_e,
            out=out,
            lse=lse,
        )
    except ArgumentError as error:
        raise renamed(
            error, q=q_name, q_rope="q_pe", kv=kv_name, kv_rope="kpe_cache", kv_scale="ckv_scale"
        ) from None
    return out, lse if wants_lse else None
