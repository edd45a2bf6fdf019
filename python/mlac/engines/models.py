"""The kernels with which an engine serves a model, from the model's configuration alone."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from .._kernels import rehearse
from ..compat._transformers_calls import attend_continuously, attend_eagerly
from ..spec import Spec
from .batch import ONE_RANK, Ranks, meta
from .heads import HeadLayer
from .latent import BLOCK_SCALED_ROW, LatentLayer

_WITH_SINKS = "gpt_oss", "granite_swa"
"""No field of a configuration says so."""
_MASKED = {"full_attention": "", "attention": "", "sliding_attention": "window", "chunked_attention": "chunk"}
_WITHOUT_ATTENTION = "linear_attention", "mamba", "conv", "moe", "mlp"


@dataclass(frozen=True)
class Serving:
    """The options of an engine that choose kernels. None stands for the engine's default."""

    engine: str
    dtype: torch.dtype | None = None
    kv_cache_dtype: str = "auto"
    page_size: int | None = None
    tensor_parallel_size: int = 1
    dcp_size: int = 1
    dcp_interleave: int = 1
    batch_invariant: bool = False
    fp8: torch.dtype = torch.float8_e4m3fn
    """What the engine means by that on its GPU."""

    def cache_dtype(self, wide: torch.dtype) -> torch.dtype:
        return wide if self.kv_cache_dtype == "auto" else self.fp8


def _field(config: Any, name: str) -> Any:
    if (value := getattr(config, name, None)) is None:
        raise ValueError(f"the configuration of {config.model_type} has no {name}")
    return value


def _common(config: Any, serving: Serving) -> dict[str, Any]:
    heads, ways = _field(config, "num_attention_heads"), serving.tensor_parallel_size
    if heads % ways:
        raise ValueError(f"--tensor-parallel-size: expected a divisor of the {heads} heads, found {ways}")
    if ways % serving.dcp_size:
        raise ValueError(
            f"--dcp-size: expected a divisor of --tensor-parallel-size {ways}, found {serving.dcp_size}"
        )
    stored = getattr(config, "dtype", None)
    return {
        "heads": heads // ways,
        "scale": 1.0,  # It is no part of a kernel.
        "dtype": serving.dtype or (torch.float16 if stored is torch.float16 else torch.bfloat16),
        "batch_invariant": serving.batch_invariant,
        "ranks": Ranks(serving.dcp_size, 0, serving.dcp_interleave),
        "padding_slot": 0 if serving.engine == "sglang" else -1,
    }


def _masks(config: Any) -> list[dict[str, int]]:
    """The window or chunk of each kind of layer."""
    sizes = {
        "window": getattr(config, "sliding_window", None),
        "chunk": getattr(config, "attention_chunk_size", None),
    }
    kinds = getattr(config, "layer_types", None) or [
        "sliding_attention" if sizes["window"] else "full_attention"
    ]
    if unknown := set(kinds) - {*_MASKED, *_WITHOUT_ATTENTION}:
        raise ValueError(f"layer_types: mlac knows no {', '.join(sorted(unknown))}")
    names = {_MASKED[kind] for kind in kinds if kind in _MASKED}
    return [{name: sizes[name] or 0} if name else {} for name in sorted(names)]


def _head_layers(config: Any, serving: Serving) -> list[HeadLayer]:
    common, heads = _common(config, serving), config.num_attention_heads
    if getattr(config, "kv_lora_rank", None):  # transformers expands the latent.
        kv_heads, head_dim, v_dim = (
            heads,
            config.qk_nope_head_dim + config.qk_rope_head_dim,
            config.v_head_dim,
        )
    else:
        kv_heads = getattr(config, "num_key_value_heads", None) or heads
        head_dim = getattr(config, "head_dim", None) or _field(config, "hidden_size") // heads
        v_dim = getattr(config, "v_head_dim", None) or head_dim
    layer = HeadLayer(
        kv_heads=max(kv_heads * serving.dcp_size // serving.tensor_parallel_size, 1),
        head_dim=head_dim,
        v_dim=v_dim,
        softcap=float(getattr(config, "attn_logit_softcapping", None) or 0),
        **common,
    )
    return [
        replace(layer, window=mask.get("window", 0), chunk=mask.get("chunk", 0)) for mask in _masks(config)
    ]


def _transformers_kernels(layer: HeadLayer, sinks: torch.Tensor | None) -> set[Spec]:
    """By ranges of keys, by a mask, and in continuous batching."""
    sizes = (layer.heads, layer.head_dim), (layer.kv_heads, layer.head_dim), (layer.kv_heads, layer.v_dim)
    q, k, v = (meta(1, heads, 1, channels, dtype=layer.dtype) for heads, channels in sizes)
    first, mask = (q, k, v, 1.0, meta(2), meta(2)), meta(1, 1, dtype=torch.bool)
    specs = rehearse(
        lambda: attend_eagerly(*first, None, sinks, 1, True, layer.window, None, layer.chunk, layer.softcap)
    )
    specs |= rehearse(lambda: attend_eagerly(*first, mask, sinks, 1, False, 0, None, 0, layer.softcap))
    if not layer.window and not layer.chunk:
        tokens, lists = (q[:, :, 0], k[:, :, 0], v[:, :, 0]), (meta(2), meta(2), meta(1, dtype=torch.int64))
        specs |= rehearse(lambda: attend_continuously(*tokens, *lists, sinks, 1, 1.0, 0, layer.softcap))
    return specs


def _head_kernels(config: Any, serving: Serving) -> set[Spec]:
    specs: set[Spec] = set()
    for layer in _head_layers(config, serving):
        sinks = meta(layer.heads, dtype=layer.dtype) if config.model_type in _WITH_SINKS else None
        if serving.engine == "transformers":
            specs |= _transformers_kernels(layer, sinks)
            continue
        is_vllm = serving.engine == "vllm"
        ours = replace(layer, chunk=0) if is_vllm else layer  # vLLM makes a request of each chunk.
        page_size = serving.page_size or (16 if is_vllm else 1)
        for each in {ours, replace(ours, window=0)}:  # Both engines drop the windows of some models.
            specs |= each.paged_kernels(serving.cache_dtype(layer.dtype), page_size, sinks=sinks)
    return specs


def _latent_kernels(config: Any, serving: Serving) -> set[Spec]:
    is_vllm, is_dealt = serving.engine == "vllm", serving.dcp_size > 1
    sizes = {"latent_dim": config.kv_lora_rank, "rope_dim": config.qk_rope_head_dim}
    layer = LatentLayer(**sizes, **_common(config, serving), lse_base_2=is_dealt and not is_vllm)
    new, earlier = layer.expanded(config.qk_nope_head_dim + config.qk_rope_head_dim, config.v_head_dim)
    dtype = serving.cache_dtype(layer.dtype)
    if getattr(config, "index_topk", None):
        has_blocks = serving.kv_cache_dtype == "fp8_ds_mla" or (
            serving.kv_cache_dtype == "fp8" and not is_vllm
        )
        cache = dtype, 64 if is_vllm else 1, BLOCK_SCALED_ROW if has_blocks else 0
        return layer.sparse_kernels(*cache) | (
            layer.writer_kernels(*cache) if is_vllm else new.ragged_kernels()
        )
    specs = layer.paged_kernels(dtype, serving.page_size or (16 if is_vllm else 1))
    if is_dealt and not is_vllm:  # SGLang gathers the cache of a prompt.
        specs |= replace(layer, ranks=ONE_RANK, lse_base_2=False).paged_kernels(dtype, 1)
    return specs | new.ragged_kernels() | earlier.ragged_kernels()


def kernels_of(config: Any, serving: Serving) -> set[Spec]:
    """For a configuration of transformers. Of a model that also takes images, only the text part counts."""
    config = config.get_text_config()
    is_latent = bool(getattr(config, "kv_lora_rank", None)) and serving.engine != "transformers"
    if serving.engine == "transformers" and replace(serving, dtype=None, tensor_parallel_size=1) != Serving(
        "transformers"
    ):
        raise ValueError("transformers takes only --dtype and --tensor-parallel-size")
    if serving.kv_cache_dtype == "fp8_ds_mla" and not (is_latent and getattr(config, "index_topk", None)):
        raise ValueError(
            f"--kv-cache-dtype: fp8_ds_mla needs sparse attention, which {config.model_type} lacks"
        )
    return _latent_kernels(config, serving) if is_latent else _head_kernels(config, serving)
