"""Attention over a latent cache, whose rows are both keys and values."""

import torch
from torch import Tensor

from ._kernels import load_kernel
from ._replay import launch, replayed
from ._requests import count_requests, layout_of, share_equally
from ._shapes import cache_of, channels_of, heads_of, refusal, shape_of
from ._tracing import as_scalar, is_eager
from ._values import MAX_SPLITS, as_integer, as_number, as_text
from .spec import LONG_QUERIES

_FP8_TYPES = torch.float8_e4m3fn, torch.uint8


def _decode(
    q: Tensor,
    q_rope: Tensor | None,
    kv: Tensor,
    sm_scale: Tensor | None,
    q_scale: Tensor | None,
    kv_scale: Tensor | None,
    qo_indptr: Tensor | None,
    kv_indptr: Tensor | None,
    kv_indices: Tensor | None,
    kv_last_page_len: Tensor | None,
    block_table: Tensor | None,
    kv_len: Tensor | None,
    indices: Tensor | None,
    alibi_slopes: Tensor | None,
    sinks: Tensor | None,
    out: Tensor,
    lse: Tensor,
    heads: int,
    latent_dim: int,
    rope_dim: int,
    max_q_len: int,
    causal: bool,
    window: int,
    chunk: int,
    softcap: float,
    precision: str,
    schedule: str,
    splits: int,
    batch_invariant: bool,
) -> None:
    kv_format, page_size = cache_of(kv, latent_dim + rope_dim)
    layout = layout_of(block_table, kv_indices, indices)
    kernel = load_kernel(
        "q",
        q.device,
        heads=heads,
        kv_format=kv_format,
        precision=precision,
        latent_dim=latent_dim,
        rope_dim=rope_dim,
        q_format="fp8" if q.dtype in _FP8_TYPES else "same",
        split_q=q_rope is not None,
        layout=layout,
        page_size=1 if layout == "ragged" else page_size,
        max_q_len=min(max_q_len, LONG_QUERIES),
        causal=causal,
        window=window,
        chunk=chunk,
        softcap=softcap,
        alibi=alibi_slopes is not None,
        sinks=sinks is not None,
        schedule=schedule,
    )
    # fmt: off
    tensors = {
        "q": q, "q_rope": q_rope, "kv": kv, "sm_scale": sm_scale, "q_scale": q_scale, "kv_scale": kv_scale,
        "qo_indptr": qo_indptr, "kv_indptr": kv_indptr, "kv_indices": kv_indices,
        "kv_last_page_len": kv_last_page_len, "block_table": block_table, "kv_len": kv_len,
        "indices": indices, "alibi_slopes": alibi_slopes, "sinks": sinks, "out": out, "lse": lse,
    }
    # fmt: on
    launch(kernel, tensors, splits, batch_invariant)


_decode_op = torch.library.custom_op("mlac::decode", _decode, mutates_args=("out", "lse"))


def _choose_hint(max_q_len: int | None, tokens: int, requests: int, batch_invariant: bool) -> int:
    """Drops a hint that the shapes speak against, unless the batch must not decide the kernel."""
    hint = 1 if max_q_len is None else max_q_len
    return LONG_QUERIES if tokens > requests * hint and not batch_invariant else hint


@replayed
def decode(
    q: Tensor,
    kv: Tensor,
    sm_scale: Tensor | float,
    *,
    q_rope: Tensor | None = None,
    q_scale: Tensor | float | None = None,
    kv_scale: Tensor | float | None = None,
    qo_indptr: Tensor | None = None,
    max_q_len: int | None = None,
    kv_indptr: Tensor | None = None,
    kv_indices: Tensor | None = None,
    kv_last_page_len: Tensor | None = None,
    block_table: Tensor | None = None,
    kv_len: Tensor | None = None,
    indices: Tensor | None = None,
    causal: bool = True,
    window: int = 0,
    chunk: int = 0,
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    sinks: Tensor | None = None,
    precision: str = "accurate",
    schedule: str = "",
    splits: int = 0,
    batch_invariant: bool = False,
    out: Tensor | None = None,
    lse: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Attends `q` [T, H, D] to the rows of `kv`, and returns `out` [T, H, latent] and `lse` [T, H].

    The type and row size of `kv` choose its format, and the index tensors choose its layout:
    `kv_indptr` alone, with `kv_indices` and `kv_last_page_len`, `block_table` with `kv_len`, or
    `indices`. Without `qo_indptr`, the requests share the T query tokens equally. `max_q_len` only
    chooses among kernels, all of which are right for any length.
    """
    shape = shape_of("q", q, 3)
    tokens, heads = shape[0], heads_of("q", shape)
    latent_dim, rope_dim = channels_of("q", shape[-1], "q_rope", q_rope)
    if not isinstance(kv, Tensor):
        raise refusal("kv", "a tensor", type(kv).__name__)
    if max_q_len is not None:
        max_q_len = as_integer("max_q_len", max_q_len, 1)
    single = True  # Whether no request can have a second query token.
    if indices is None:
        requests = count_requests(kv_indptr, block_table, "kv_indptr, block_table and indices")
        if qo_indptr is None:
            qo_indptr, each = share_equally(q, requests)
            max_q_len = each if max_q_len is None or max_q_len < each else max_q_len
        else:
            single, requests = False, shape_of("qo_indptr", qo_indptr, 1)[0] - 1
            max_q_len = _choose_hint(max_q_len, tokens, requests, batch_invariant)
    max_q_len = max_q_len or 1
    causal = bool(causal) or (single and max_q_len == 1)
    if out is None:
        half = kv.dtype is torch.float16
        out = q.new_empty(tokens, heads, latent_dim, dtype=torch.float16 if half else torch.bfloat16)
    if lse is None:
        lse = q.new_empty(tokens, heads, dtype=torch.float32)
    # fmt: off
    (_decode if is_eager(q) else _decode_op)(
        q, q_rope, kv, as_scalar("sm_scale", sm_scale, q),
        as_scalar("q_scale", q_scale, q), as_scalar("kv_scale", kv_scale, q),
        qo_indptr, kv_indptr, kv_indices, kv_last_page_len, block_table, kv_len, indices,
        alibi_slopes, sinks, out, lse, heads, latent_dim, rope_dim, max_q_len, causal,
        as_integer("window", window), as_integer("chunk", chunk), as_number("softcap", softcap),
        as_text("precision", precision), as_text("schedule", schedule),
        as_integer("splits", splits, 0, MAX_SPLITS), bool(batch_invariant),
    )
    # fmt: on
    return out, lse
