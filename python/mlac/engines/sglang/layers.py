"""SGLang's layers in our terms."""

from collections.abc import Iterator
from typing import Any

from sglang.srt.layers.radix_attention import AttentionType, RadixAttention
from sglang.srt.runtime_context import get_exec
from torch import Tensor

from ..batch import Ranks
from ..heads import HeadLayer
from ..latent import LatentLayer
from ..refusals import refuse_options
from . import NAME

PADDING_SLOT = 0


def attention_layers(model: Any) -> Iterator[tuple[str, Any, Tensor | None]]:
    """Each with its name and its sinks, which its parent keeps and passes in every call."""
    for parent in model.modules():
        for name, layer in parent.named_children():
            if isinstance(layer, RadixAttention):
                yield name, layer, getattr(parent, "sinks", getattr(parent, "learnable_sink_param", None))


def _scoring(runner: Any, layer: Any) -> dict[str, Any]:
    options = {
        "cross attention": layer.is_cross_attention,
        "xai_temperature_len": layer.xai_temperature_len > 0,
        "window_anchor_at_start": layer.window_anchor_at_start,
        f"logit_capping_method {layer.logit_capping_method}": layer.logit_capping_method != "tanh",
        f"pos_encoding_mode {layer.pos_encoding_mode}": layer.pos_encoding_mode != "NONE",
        f"out_dtype {layer.out_dtype}": layer.out_dtype not in (None, runner.dtype),
    }
    refuse_options(NAME, options)
    return {
        "scale": float(layer.scaling),
        "dtype": runner.dtype,
        # SGLang's size leaves out the query's own position, and is -1 for none.
        "window": layer.sliding_window_size + 1,
        "softcap": float(layer.logit_cap or 0),
        "batch_invariant": bool(get_exec().deterministic.enable_deterministic_inference),
        "padding_slot": PADDING_SLOT,
    }


def describe_heads(runner: Any, layer: Any, ranks: Ranks) -> HeadLayer:
    sizes = layer.tp_q_head_num, layer.tp_k_head_num, layer.qk_head_dim, layer.v_head_dim
    causal = layer.attn_type is not AttentionType.ENCODER_ONLY
    chunk = (layer.use_irope and runner.attention_chunk_size) or 0
    return HeadLayer(*sizes, causal=causal, chunk=chunk, ranks=ranks, **_scoring(runner, layer))


def describe_latent(runner: Any, layer: Any, ranks: Ranks) -> LatentLayer:
    """With several ranks, `layer` has the heads of all. SGLang reads the `lse` of our name in base 2."""
    refuse_options(
        NAME, {"latent attention that is not causal": layer.attn_type is not AttentionType.DECODER}
    )
    sizes = layer.tp_q_head_num // ranks.size, layer.v_head_dim, layer.qk_head_dim - layer.v_head_dim
    return LatentLayer(*sizes, ranks=ranks, lse_base_2=ranks.size > 1, **_scoring(runner, layer))


def is_absorbed(runner: Any, layer: Any) -> bool:
    """A model with a latent cache has a second layer for prompts, with a K and a V for each head."""
    config = runner.model_config
    sizes = config.kv_lora_rank + config.qk_rope_head_dim, config.kv_lora_rank, 1
    return (layer.qk_head_dim, layer.v_head_dim, layer.tp_k_head_num) == sizes
