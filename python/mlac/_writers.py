"""Writing new tokens to their slots of a cache."""

import torch
from torch import Tensor

from ._caches import cache_of, scale_for
from ._heads import options_of_pools
from ._kernels import load_kernel
from ._replay import launch, replayed
from ._shapes import channels_of, choose_wide_format, drop_if_empty, refusal, shape_of
from ._tracing import as_scalar, is_eager
from ._values import as_integer, as_text
from ._variants import is_dense, variant_of


def _append(
    kv_c: Tensor,
    k_pe: Tensor | None,
    kv: Tensor,
    slot_mapping: Tensor,
    kv_scale: Tensor | None,
    padding_slot: int,
    given_format: str = "",
) -> None:
    latent_dim, rope_dim = channels_of("kv_c", kv_c.shape[-1], "k_pe", k_pe)
    if k_pe is None and rope_dim:
        kv_c, k_pe = kv_c[..., :latent_dim], kv_c[..., latent_dim:]
    kv_format, page_size = cache_of(kv, latent_dim + rope_dim, given=given_format)
    tensors = {"kv_c": kv_c, "k_pe": k_pe, "slot_mapping": slot_mapping, "kv": kv}
    tensors["kv_scale"] = scale_for(kv_format, latent_dim + rope_dim, kv_scale)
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
    key: Tensor,
    value: Tensor,
    k: Tensor,
    v: Tensor,
    slot_mapping: Tensor,
    padding_slot: int,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
    kv_format: str,
    v_format: str,
) -> None:
    paged = k.ndim > 3
    for name, scale in ("k_scale", k_scale), ("v_scale", v_scale):
        if scale is not None and scale.ndim == 3 and scale.element_size() > 1:
            raise refusal(name, "no scales by blocks of tokens, which a new token changes", list(scale.shape))
    tensors = {
        "key": key,
        "value": value,
        "slot_mapping": slot_mapping,
        "k": k,
        "v": v,
        "k_scale": k_scale,
        "v_scale": v_scale,
    }
    pools = options_of_pools(tensors, paged, (kv_format, v_format))
    kernel = load_kernel(
        "key",
        key.device,
        op="append-kv",
        **pools,
        wide_format=choose_wide_format(pools["kv_format"], key),
        layout="paged" if paged else "ragged",
        padding_slot=padding_slot,
        **variant_of(tensors),
    )
    launch(kernel, tensors)


def _append_pool(
    rows: Tensor, pool: Tensor, slot_mapping: Tensor, padding_slot: int, scale: Tensor | None, kv_format: str
) -> None:
    _append_kv(rows, rows, pool, pool, slot_mapping, padding_slot, scale, scale, kv_format, kv_format)


_append_pool_op = torch.library.custom_op("mlac::append_pool", _append_pool, mutates_args=("pool", "scale"))
_append_op = torch.library.custom_op("mlac::append", _append, mutates_args=("kv", "kv_scale"))
_append_kv_op = torch.library.custom_op(
    "mlac::append_kv", _append_kv, mutates_args=("k", "v", "k_scale", "v_scale")
)


@replayed
def append(
    kv_c: Tensor,
    k_pe: Tensor | None,
    kv: Tensor,
    slot_mapping: Tensor,
    *,
    kv_scale: Tensor | float | None = None,
    padding_slot: int = -1,
    kv_format: str = "",
) -> None:
    """Stores each token's `kv_c` [T, latent] and `k_pe` [T, rope] at its slot of `kv`, in kv's format.

    Without `k_pe`, `kv_c` holds whole rows. Negative slots and `padding_slot` are skipped, and so are
    the tokens past the end of `slot_mapping`. `kv_scale` is read if it is a scale by tensor, written if it
    holds those of blocks, and otherwise ignored. `kv_format` is that of `decode`.
    """
    shape_of("kv_c", kv_c, 2)
    shape_of("kv", kv, 2)
    padding_slot = as_integer("padding_slot", padding_slot, -1)
    run = _append if is_eager(kv_c) else _append_op
    scale = as_scalar("kv_scale", kv_scale, kv_c)
    run(kv_c, drop_if_empty(k_pe), kv, slot_mapping, scale, padding_slot, as_text("kv_format", kv_format))


@replayed
def append_kv(
    key: Tensor,
    value: Tensor,
    k: Tensor,
    v: Tensor,
    slot_mapping: Tensor,
    *,
    padding_slot: int = -1,
    k_scale: Tensor | float | None = None,
    v_scale: Tensor | float | None = None,
    kv_format: str = "",
    v_format: str = "",
) -> None:
    """Stores each token's `key` [T, Hkv, D] and `value` [T, Hkv, Dv] at its slot of the pools `k` and `v`.

    The pools, their scales and their formats are those of `attention`, without scales by blocks of tokens.
    Negative slots and `padding_slot` are skipped.
    """
    for name, tensor in ("key", key), ("value", value), ("k", k), ("v", v):
        shape_of(name, tensor, 3)
    run = _append_kv if is_eager(key) else _append_kv_op
    scales = as_scalar("k_scale", k_scale, key), as_scalar("v_scale", v_scale, key)
    formats = as_text("kv_format", kv_format), as_text("v_format", v_format)
    padding = as_integer("padding_slot", padding_slot, -1)
    # Inductor 2.11 loses what one op writes to the second of two inputs that share their storage,
    # and a trace cannot tell whether they do.
    if torch.compiler.is_compiling() and k.shape[:-1] == v.shape[:-1]:
        _append_pool_op(key, k, slot_mapping, padding, scales[0], formats[0])
        _append_pool_op(value, v, slot_mapping, padding, scales[1], formats[1] or formats[0])
    else:
        run(key, value, k, v, slot_mapping, padding, *scales, *formats)
