"""`MLAC_MLA`: latent attention. Decodes, drafts and short prompts read the cache as it is."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from vllm import envs
from vllm.config import get_current_vllm_config
from vllm.model_executor.layers.attention.mla_attention import (
    MLACommonBackend,
    MLACommonDecodeMetadata,
    MLACommonImpl,
    MLACommonMetadataBuilder,
    QueryLenSupport,
)
from vllm.platforms import current_platform
from vllm.v1.attention.backend import AttentionCGSupport
from vllm.v1.attention.backends.mla.prefill.registry import MLAPrefillBackendEnum

from ..._precompile import precompile
from ..batch import Batch
from ..latent import LatentLayer, Queries
from ..refusals import refuse_options
from . import PREFILL
from .common import FP8, Limits, dtype_of_cache, layers_of, ranks_of
from .prefill import PrefillBackend

_LONGEST_ABSORBED = 128
"""Near this many query tokens, expanding DeepSeek's cache to K and V starts to save arithmetic."""


class LatentBackend(Limits, MLACommonBackend):
    @staticmethod
    def get_name() -> str:
        return "MLAC_MLA"

    @staticmethod
    def get_impl_cls() -> type:
        return LatentImpl

    @staticmethod
    def get_builder_cls() -> type:
        return LatentBuilder


@dataclass
class DecodeMetadata(MLACommonDecodeMetadata):
    batch: Batch


class LatentBuilder(MLACommonMetadataBuilder):
    # vLLM's code for long prompts cannot be captured.
    _cudagraph_support = AttentionCGSupport.UNIFORM_BATCH
    query_len_support = QueryLenSupport.VARLEN

    def __init__(
        self, kv_cache_spec: Any, layer_names: list[str], vllm_config: Any, device: torch.device
    ) -> None:
        # Which of the two paths a short prompt takes depends on its place in the batch.
        longest = vllm_config.scheduler_config.max_num_batched_tokens
        self.reorder_batch_threshold = longest if envs.VLLM_BATCH_INVARIANT else _LONGEST_ABSORBED
        super().__init__(kv_cache_spec, layer_names, vllm_config, device, supports_dcp_with_varlen=True)
        self.supports_draft_decode_metadata_update = self.dcp_world_size == 1
        specs = set()
        for layer in layers_of(self, layer_names):
            ours = layer.impl.ours
            specs |= ours.paged_kernels(
                dtype_of_cache(layer.kv_cache_dtype, ours.dtype), kv_cache_spec.block_size
            )
            if isinstance(layer.prefill_backend, PrefillBackend) and not envs.VLLM_BATCH_INVARIANT:
                specs |= layer.prefill_backend.kernels()
        precompile(specs, device)

    def _build_decode(
        self,
        block_table_tensor: Tensor,
        seq_lens_device: Tensor,
        query_start_loc_device: Tensor,
        max_query_len: int,
        dcp_tot_seq_lens_device: Tensor | None,
        **unread: object,
    ) -> DecodeMetadata:
        keys = block_table_tensor, seq_lens_device, dcp_tot_seq_lens_device
        return DecodeMetadata(*keys, Batch(query_start_loc_device, max(max_query_len, 1), *keys))

    def update_draft_decode_metadata(self, metadata: object) -> None:
        pass


class LatentCache:
    """What the dense and the sparse implementation share. It goes before vLLM's base class."""

    can_return_lse_for_decode = True
    supports_dcp = True
    supports_mtp_with_cp_non_trivial_interleave_size = True
    ours: LatentLayer

    def describe(self: Any, backend: str, options: dict[str, Any]) -> None:
        """Takes the keywords that vLLM gives every implementation."""
        refuse_options(
            backend, {name: options[name] for name in ("alibi_slopes", "sliding_window", "logits_soft_cap")}
        )
        self.supports_quant_query_input = False  # The kernels take 16-bit queries beside an fp8 cache.
        self.ours = LatentLayer(
            options["num_heads"],
            options["kv_lora_rank"],
            options["qk_rope_head_dim"],
            float(options["scale"]),
            torch.get_default_dtype(),
            batch_invariant=bool(envs.VLLM_BATCH_INVARIANT),
            ranks=ranks_of(self),
        )

    def do_kv_cache_update(
        self,
        kv_c_normed: Tensor,
        k_pe: Tensor,
        kv_cache: Tensor,
        slot_mapping: Tensor,
        kv_cache_dtype: str,
        k_scale: Tensor,
        skip_scale: bool = False,
    ) -> None:
        if kv_cache.numel():
            pool = kv_cache.view(current_platform.fp8_dtype()) if kv_cache_dtype in FP8 else kv_cache
            self.ours.write(kv_c_normed, k_pe.squeeze(1), pool, slot_mapping.flatten(), k_scale)


KEYWORDS = frozenset({
    "num_heads", "head_size", "scale", "num_kv_heads", "alibi_slopes", "sliding_window", "kv_cache_dtype",
    "logits_soft_cap", "attn_type", "kv_sharing_target_layer_name", "q_lora_rank", "kv_lora_rank",
    "qk_nope_head_dim", "qk_rope_head_dim", "qk_head_dim", "v_head_dim", "kv_b_proj", "indexer",
})  # fmt: skip
"""Those that every latent layer passes. A model may add its own."""


class LatentImpl(LatentCache, MLACommonImpl):
    def __init__(self, **options: Any) -> None:
        refuse_options("MLAC_MLA", {name: options[name] for name in options.keys() - KEYWORDS})
        super().__init__(**{name: options[name] for name in KEYWORDS})
        self.describe("MLAC_MLA", options)
        # The layer chooses its prefill next.
        choices = get_current_vllm_config().attention_config
        choices.mla_prefill_backend = choices.mla_prefill_backend or MLAPrefillBackendEnum[PREFILL]

    def forward_mqa(
        self, q: Queries, kv_c_and_k_pe_cache: Tensor, attn_metadata: Any, layer: Any
    ) -> tuple[Tensor, Tensor]:
        return self.ours.attend(q, kv_c_and_k_pe_cache, layer._k_scale, attn_metadata.decode.batch)
