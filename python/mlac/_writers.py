"""The ways to fill a cache."""

from math import prod

import torch
from torch import Tensor

from ._heads import options_of_pools
from ._kernels import load_kernel
from ._native import ArgumentError
from ._replay import launch, replayed
from ._shapes import (
    FP8_BLOCK_BYTES,
    cache_of,
    channels_of,
    choose_wide_format,
    drop_if_empty,
    has_scale,
    shape_of,
)
from ._tracing import as_scalar, is_eager
from ._values import as_integer
from ._variants import is_dense, variant_of

_MX_BLOCK = 32


def _append(
    kv_c: Tensor,
    k_pe: Tensor | None,
    kv: Tensor,
    slot_mapping: Tensor,
    kv_scale: Tensor | None,
    padding_slot: int,
) -> None:
    latent_dim, rope_dim = channels_of("kv_c", kv_c.shape[-1], "k_pe", k_pe)
    if k_pe is None and rope_dim:
        kv_c, k_pe = kv_c[..., :latent_dim], kv_c[..., latent_dim:]
    kv_format, page_size = cache_of(kv, latent_dim + rope_dim)
    tensors = {"kv_c": kv_c, "k_pe": k_pe, "slot_mapping": slot_mapping, "kv": kv}
    tensors["kv_scale"] = kv_scale if has_scale(kv_format) else None
    kernel = load_kernel(
        "kv_c",
        kv_c.device,
        op="append",
        kv_format=kv_format,
        wide_format=choose_wide_format(kv_format, kv_c),
        latent_dim=latent_dim,
        rope_dim=rope_dim,
        layout="ragged" if kv.ndim == 2 else "paged",
        page_size=page_size,
        padding_slot=padding_slot,
        **variant_of(tensors, is_dense(kv, kv.ndim > 2)),
    )
    launch(kernel, tensors)


def _append_kv(
    key: Tensor, value: Tensor, k: Tensor, v: Tensor, slot_mapping: Tensor, padding_slot: int
) -> None:
    paged = k.ndim > 3
    tensors: dict[str, Tensor | None] = {
        "key": key,
        "value": value,
        "slot_mapping": slot_mapping,
        "k": k,
        "v": v,
    }
    kernel = load_kernel(
        "key",
        key.device,
        op="append-kv",
        **options_of_pools(k, v, paged),
        layout="paged" if paged else "ragged",
        padding_slot=padding_slot,
        **variant_of(tensors),
    )
    launch(kernel, tensors)


def _quantize(x: Tensor, kv: Tensor, kv_scale: Tensor | None, kv_format: str, given_scale: bool) -> None:
    latent_dim, rope_dim = channels_of("x", x.shape[-1])
    tensors = {"x": x, "kv": kv, "kv_scale": kv_scale}
    kernel = load_kernel(
        "x",
        x.device,
        op="quantize",
        kv_format=kv_format,
        latent_dim=latent_dim,
        rope_dim=rope_dim,
        wide_format=choose_wide_format(kv_format, x),
        scale="given" if given_scale else "dynamic",
        **variant_of(tensors),
    )
    launch(kernel, tensors)


_append_op = torch.library.custom_op("mlac::append", _append, mutates_args=("kv", "kv_scale"))
_append_kv_op = torch.library.custom_op("mlac::append_kv", _append_kv, mutates_args=("k", "v"))
_quantize_op = torch.library.custom_op("mlac::quantize", _quantize, mutates_args=("kv", "kv_scale"))


@replayed
def append(
    kv_c: Tensor,
    k_pe: Tensor | None,
    kv: Tensor,
    slot_mapping: Tensor,
    *,
    kv_scale: Tensor | float | None = None,
    padding_slot: int = -1,
) -> None:
    """Stores each token's `kv_c` [T, latent] and `k_pe` [T, rope] at its slot of `kv`, in kv's format.

    Without `k_pe`, `kv_c` holds whole rows. Negative slots and `padding_slot` are skipped, and so are
    the tokens past the end of `slot_mapping`. `kv_scale` is read for an fp8 cache, written for an MXFP4
    one, and otherwise ignored.
    """
    shape_of("kv_c", kv_c, 2)
    shape_of("kv", kv, 2)
    padding_slot = as_integer("padding_slot", padding_slot, -1)
    run = _append if is_eager(kv_c) else _append_op
    run(kv_c, drop_if_empty(k_pe), kv, slot_mapping, as_scalar("kv_scale", kv_scale, kv_c), padding_slot)


@replayed
def append_kv(
    key: Tensor, value: Tensor, k: Tensor, v: Tensor, slot_mapping: Tensor, *, padding_slot: int = -1
) -> None:
    """Stores each token's `key` [T, Hkv, D] and `value` [T, Hkv, Dv] at its slot of the pools `k` and `v`.

    The pools are those of `attention`. Negative slots and `padding_slot` are skipped.
    """
    for name, tensor in ("key", key), ("value", value), ("k", k), ("v", v):
        shape_of(name, tensor, 3)
    run = _append_kv if is_eager(key) else _append_kv_op
    run(key, value, k, v, slot_mapping, as_integer("padding_slot", padding_slot, -1))


def _allocate_cache(x: Tensor, kv_format: str) -> tuple[Tensor, Tensor | None]:
    rows, width = prod(tuple(x.shape)[:-1]), x.shape[-1]
    if kv_format == "fp8":
        return x.new_empty((rows, width), dtype=torch.float8_e4m3fn), x.new_empty((), dtype=torch.float32)
    if kv_format == "mxfp4":
        scales = x.new_empty((rows, width // _MX_BLOCK), dtype=torch.uint8)
        return x.new_empty((rows, width // 2), dtype=torch.uint8), scales
    if kv_format == "fp8-block":
        return x.new_empty((rows, FP8_BLOCK_BYTES), dtype=torch.uint8), None
    raise ArgumentError(f"kv_format: expected 'fp8', 'mxfp4' or 'fp8-block', found {kv_format!r}")


@replayed
def quantize(
    x: Tensor, kv_format: str, *, kv_scale: Tensor | float | None = None
) -> tuple[Tensor, Tensor | None]:
    """The `kv` and `kv_scale` that hold the 16-bit rows of `x` [rows, D].

    An fp8 cache takes the `kv_scale` given, or else the largest magnitude over 448. The other formats
    choose their own scales, and an fp8-block cache has them inside its rows.
    """
    shape_of("x", x, 2)
    kv, scale = _allocate_cache(x, kv_format)
    given = kv_scale is not None and kv_format == "fp8"
    if given:
        scale = as_scalar("kv_scale", kv_scale, x)
        if scale is not None and not isinstance(kv_scale, Tensor):
            scale = scale.clone()  # The caller gets it, and may change it.
    (_quantize if is_eager(x) else _quantize_op)(x, kv, scale, kv_format, given)
    return kv, scale
