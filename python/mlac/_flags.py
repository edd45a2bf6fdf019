"""The flags of mla-gen. Written by `mla-gen --print-python` from Flags.def: edit that, not this."""

from dataclasses import dataclass
from typing import Any

MAX_SHAPED_QUERIES = 32
"""Every larger `max_q_len` gives the same kernel: the one that expects nothing."""

CHOICES: dict[str, tuple[Any, ...]] = {
    "kv_format": ("bf16", "fp16", "fp8", "mxfp4", "fp8-block"),
    "precision": ("accurate", "fast", "fp4"),
    "latent_dim": (512, 256, 128),
    "rope_dim": (64, 32, 0),
    "q_format": ("same", "fp8"),
    "layout": ("ragged", "paged", "block-table", "sparse"),
    "op": ("decode", "attention", "quantize", "append", "append-kv", "merge"),
    "scale": ("dynamic", "given"),
    "out_format": ("same", "bf16", "fp16"),
    "wide_format": ("bf16", "fp16"),
    "pad": ("none", "out", "lse", "both"),
}

RANGES = {
    "heads": range(1, 65536 + 1),
    "page_size": range(1, 1048576 + 1),
    "max_q_len": range(1, 2147483647 + 1),
    "window": range(1073741824 + 1),
    "chunk": range(1073741824 + 1),
    "padding_slot": range(-1, 2147483647 + 1),
    "kv_heads": range(1, 65536 + 1),
    "head_dim": range(32, 512 + 1, 8),
    "v_dim": range(32, 512 + 1, 8),
    "window_right": range(1073741824 + 1),
}

OPS = {
    "precision": ("decode", "attention"),
    "latent_dim": ("decode", "quantize", "append", "merge"),
    "rope_dim": ("decode", "quantize", "append", "merge"),
    "q_format": ("decode",),
    "layout": ("decode", "attention", "append", "append-kv"),
    "page_size": ("decode", "attention", "append", "append-kv"),
    "max_q_len": ("decode", "attention"),
    "causal": ("decode", "attention"),
    "window": ("decode", "attention"),
    "chunk": ("decode", "attention"),
    "softcap": ("decode", "attention"),
    "alibi": ("decode", "attention"),
    "sinks": ("decode", "attention"),
    "split_q": ("decode",),
    "scale": ("quantize",),
    "padding_slot": ("append", "append-kv"),
    "kv_heads": ("decode", "attention", "append-kv"),
    "head_dim": ("attention", "append-kv"),
    "v_dim": ("attention", "append-kv", "merge"),
    "window_right": ("attention",),
    "chunk_end": ("attention",),
    "mask": ("attention",),
    "request_slopes": ("attention",),
    "out_format": ("attention",),
    "wide_format": ("decode", "quantize", "append"),
    "kv_rope": ("decode",),
    "topk_len": ("decode",),
    "pad": ("decode",),
    "sinks_in_lse": ("decode", "attention"),
    "lse_base_2": ("decode", "attention"),
    "strided": ("decode", "attention", "quantize", "append", "append-kv"),
    "types": ("decode", "attention", "quantize", "append", "append-kv"),
}
"""The ops that take a flag, unless all do."""


@dataclass(frozen=True)
class Flags:
    heads: int = 16
    kv_format: str = "bf16"
    precision: str = "accurate"
    latent_dim: int = 512
    rope_dim: int = 64
    q_format: str = "same"
    layout: str = "ragged"
    page_size: int = 1
    max_q_len: int = 0
    causal: bool = True
    window: int = 0
    chunk: int = 0
    softcap: float = 0.0
    alibi: bool = False
    sinks: bool = False
    op: str = "decode"
    split_q: bool = False
    scale: str = "dynamic"
    padding_slot: int = -1
    kv_heads: int = 0
    head_dim: int = 128
    v_dim: int = 0
    window_right: int = -1
    chunk_end: bool = False
    mask: bool = False
    request_slopes: bool = False
    out_format: str = "same"
    wide_format: str = "bf16"
    kv_rope: bool = False
    topk_len: bool = False
    pad: str = "none"
    sinks_in_lse: bool = True
    lse_base_2: bool = False
    strided: bool = False
    types: str = ""
