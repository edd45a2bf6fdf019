"""The flags of mla-gen. Written by `mla-gen --print-python` from the `.def` lists: edit those."""

from dataclasses import dataclass
from typing import Any

MAX_SHAPED_QUERIES = 32
"""Every larger `max_q_len` gives the same kernel: the one that expects nothing."""

FORMATS = {
    "bf16": "{0} x bf16",
    "fp16": "{0} x f16",
    "fp8": "{0} x f8E4M3FN, scale per tensor",
    "fp8-fnuz": "{0} x f8E4M3FNUZ, scale per tensor",
    "int8": "{0} x si8, scale per tensor",
    "mxfp4": "{0} x f4E2M1FN by f8E8M0FNU per 32 in scale",
    "fp8-block": "512 x f8E4M3FN by f32 per 128, 64 x bf16",
    "fp8-block-nope": "512 x f8E4M3FN by f32 per 128",
    "deepseek-v4": "448 x f8E4M3FN by f8E8M0FNU per 64 in tail, 64 x bf16, tail 8",
    "deepseek-v4.1": "512 x f8E4M3FN by f8E8M0FNU per 32",
    "deepseek-v4.1-fp4": "512 x f4E2M1FN by f8E4M3FN per 16",
    "mxfp4-mla": "512 x f4E2M1FN by f8E8M0FNU per 32",
}
"""What each name stands for, given a number of channels."""

CHOICES: dict[str, tuple[Any, ...]] = {
    "kv_format": (*FORMATS,),
    "precision": ("accurate", "fast", "fp4"),
    "latent_dim": (1024, 512, 256, 128),
    "rope_dim": (64, 32, 0),
    "q_format": ("same", "fp8", "fp8-fnuz", "int8"),
    "layout": ("ragged", "paged", "block-table", "sparse"),
    "op": ("decode", "attention", "quantize", "quantize-blocks", "append", "append-kv", "merge"),
    "scale": ("dynamic", "given"),
    "out_format": ("same", "bf16", "fp16", "fp8", "fp8-fnuz", "int8"),
    "wide_format": ("bf16", "fp16"),
    "pad": ("none", "out", "lse", "both"),
    "v_format": ("same", *FORMATS),
    "q_scale": ("tensor", "head"),
    "k_scale": ("tensor", "head"),
    "v_scale": ("tensor", "head"),
    "extra_format": ("none", *FORMATS),
}

OPEN = (
    "kv_format",
    "v_format",
    "q_scale",
    "k_scale",
    "v_scale",
    "extra_format",
)
"""The flags that also take a value that starts with a digit."""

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
    "extra_page_size": range(1, 1048576 + 1),
    "cp_size": range(1, 1024 + 1),
    "cp_interleave": range(1, 1048576 + 1),
    "block_queries": range(1, 4096 + 1),
    "block_keys": range(1, 4096 + 1),
}

OPS = {
    "precision": ("decode", "attention"),
    "latent_dim": ("decode", "quantize", "append", "merge"),
    "rope_dim": ("decode", "quantize", "append", "merge"),
    "q_format": ("decode", "attention"),
    "layout": ("decode", "attention", "quantize", "append", "append-kv"),
    "page_size": ("decode", "attention", "quantize", "append", "append-kv"),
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
    "kv_heads": ("decode", "attention", "quantize", "quantize-blocks", "append-kv"),
    "head_dim": ("attention", "quantize", "quantize-blocks", "append-kv"),
    "v_dim": ("attention", "append-kv", "merge"),
    "window_right": ("attention",),
    "chunk_end": ("attention",),
    "mask": ("attention",),
    "request_slopes": ("attention",),
    "out_format": ("attention",),
    "wide_format": ("decode", "attention", "quantize", "quantize-blocks", "append", "append-kv"),
    "kv_rope": ("decode",),
    "topk_len": ("decode",),
    "pad": ("decode",),
    "sinks_in_lse": ("decode", "attention"),
    "lse_base_2": ("decode", "attention"),
    "strided": ("decode", "attention", "quantize", "quantize-blocks", "append", "append-kv"),
    "types": ("decode", "attention", "quantize", "quantize-blocks", "append", "append-kv"),
    "v_format": ("attention", "append-kv"),
    "q_scale": ("attention",),
    "k_scale": ("attention", "quantize", "quantize-blocks", "append-kv"),
    "v_scale": ("attention", "append-kv"),
    "smooth": ("quantize-blocks",),
    "extra_format": ("decode",),
    "extra_page_size": ("decode",),
    "extra_topk_len": ("decode",),
    "cp_size": ("decode", "attention"),
    "cp_interleave": ("decode", "attention"),
    "score_mod": ("decode", "attention"),
    "mask_mod": ("decode", "attention"),
    "captured": ("decode", "attention"),
    "block_queries": ("decode", "attention"),
    "block_keys": ("decode", "attention"),
    "block_heads": ("decode", "attention"),
    "full_blocks": ("decode", "attention"),
    "q_sequences": ("attention",),
    "prefill": ("attention",),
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
    v_format: str = "same"
    q_scale: str = "tensor"
    k_scale: str = "tensor"
    v_scale: str = "tensor"
    smooth: bool = False
    extra_format: str = "none"
    extra_page_size: int = 1
    extra_topk_len: bool = False
    cp_size: int = 1
    cp_interleave: int = 1
    score_mod: str = ""
    mask_mod: str = ""
    captured: str = ""
    block_queries: int = 0
    block_keys: int = 0
    block_heads: bool = False
    full_blocks: bool = True
    q_sequences: bool = False
    prefill: bool = False
