"""`MLAC`: attention with KV heads. One call serves a step's prompts, decodes and drafts."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from vllm import envs
from vllm.config import get_current_vllm_config
from vllm.distributed import get_dcp_group
from vllm.platforms import current_platform
from vllm.v1.attention.backend import (
    AttentionBackend,
    AttentionCGSupport,
    AttentionImpl,
    AttentionMetadataBuilder,
    AttentionType,
    MultipleOf,
)
from vllm.v1.attention.ops.dcp import cp_lse_ag_out_rs, dcp_a2a_lse_reduce

from ..._flags import RANGES
from ..._precompile import precompile
from ...spec import Spec
from ..batch import ONE_RANK, Batch
from ..heads import HeadLayer, Pools
from ..refusals import refuse_options
from .common import FP8, Limits, dtype_of_cache, layers_of, ranks_of

_DCP = "--decode-context-parallel-size"
_WITHOUT_CACHE = AttentionType.ENCODER, AttentionType.ENCODER_ONLY


class HeadBackend(Limits, AttentionBackend):
    forward_includes_kv_cache_update = False

    @staticmethod
    def get_name() -> str:
        return "MLAC"

    @staticmethod
    def get_impl_cls() -> type:
        return HeadImpl

    @staticmethod
    def get_builder_cls() -> type:
        return HeadBuilder

    @staticmethod
    def get_supported_kernel_block_sizes(kv_cache_spec: object = None) -> list[Any]:
        # Any size works. But vLLM may give windows the smallest, and small pages are slow.
        return [MultipleOf(16)]

    @classmethod
    def get_supported_head_sizes(cls) -> list[int]:
        return list(RANGES["head_dim"])

    @classmethod
    def supports_head_size_v(cls, head_size: int, head_size_v: int) -> bool:
        return head_size_v in RANGES["v_dim"]

    @classmethod
    def supports_attn_type(cls, attn_type: str) -> bool:
        return True

    @classmethod
    def supports_sink(cls) -> bool:
        return True

    @classmethod
    def supports_sliding_window(cls) -> bool:
        return True

    @classmethod
    def supports_non_causal(cls) -> bool:
        return True

    @classmethod
    def supports_per_head_quant_scales(cls) -> bool:
        return True


@dataclass
class HeadMetadata:
    batch: Batch
    causal: bool
    # vLLM reads these itself.
    num_actual_tokens: int
    max_query_len: int
    query_start_loc: Tensor
    seq_lens: Tensor
    block_table: Tensor
    slot_mapping: Tensor


class HeadBuilder(AttentionMetadataBuilder):
    """The kernels read vLLM's own buffers and plan on the device. So a graph needs nothing refreshed."""

    _cudagraph_support = AttentionCGSupport.ALWAYS

    def __init__(
        self, kv_cache_spec: Any, layer_names: list[str], vllm_config: Any, device: torch.device
    ) -> None:
        super().__init__(kv_cache_spec, layer_names, vllm_config, device)
        layers = layers_of(self, layer_names)
        self._is_dealt = layers[0].impl.ranks.size > 1
        if self._is_dealt and not kv_cache_spec.dcp_sharded:
            raise NotImplementedError(
                f"MLAC with {_DCP} does not support the replicated cache of {layer_names[0]}"
            )
        self.supports_draft_decode_metadata_update = not self._is_dealt
        precompile(
            (spec for layer in layers for spec in layer.impl.kernels(layer, kv_cache_spec.block_size)), device
        )

    def build(
        self, common_prefix_len: int, common_attn_metadata: Any, fast_build: bool = False
    ) -> HeadMetadata:
        step = common_attn_metadata
        if isinstance(step.causal, Tensor):
            raise NotImplementedError("MLAC does not support a batch of which only some requests are causal")
        offsets, table = step.query_start_loc, step.block_table_tensor
        lengths = (step.dcp_local_seq_lens, step.seq_lens) if self._is_dealt else (step.seq_lens, None)
        batch = Batch(offsets, max(step.max_query_len, 1), table, *lengths)
        sizes = step.num_actual_tokens, step.max_query_len
        return HeadMetadata(batch, step.causal, *sizes, offsets, step.seq_lens, table, step.slot_mapping)

    def update_draft_decode_metadata(self, metadata: HeadMetadata) -> None:
        pass


class HeadImpl(AttentionImpl):
    can_return_lse_for_decode = True
    supports_dcp = True
    supports_mtp_with_cp_non_trivial_interleave_size = True

    def __init__(
        self,
        num_heads: int,
        head_size: int,
        scale: float,
        num_kv_heads: int,
        alibi_slopes: list[float] | None = None,
        sliding_window: int | None = None,
        kv_cache_dtype: str = "auto",
        logits_soft_cap: float | None = None,
        attn_type: str = AttentionType.DECODER,
        kv_sharing_target_layer_name: str | None = None,
        sinks: Tensor | None = None,
        **others: object,
    ) -> None:
        refuse_options("MLAC", others)
        config = get_current_vllm_config()
        self.num_heads, self.num_kv_heads, self.head_size = num_heads, num_kv_heads, head_size
        self.scale, self.kv_cache_dtype, self.attn_type = float(scale), kv_cache_dtype, attn_type
        self.kv_sharing_target_layer_name, self.sinks = kv_sharing_target_layer_name, sinks
        self.alibi_slopes = None if alibi_slopes is None else torch.tensor(alibi_slopes, dtype=torch.float32)
        self.ranks = ONE_RANK if attn_type in _WITHOUT_CACHE else ranks_of(self)
        if self.ranks.size > 1:
            refuse_options(f"MLAC with {_DCP}", {"sinks": sinks, "ALiBi": alibi_slopes})
        sizes = num_heads, num_kv_heads, head_size, head_size
        causal = HeadLayer(
            *sizes,
            self.scale,
            torch.get_default_dtype(),
            window=sliding_window or 0,
            softcap=float(logits_soft_cap or 0),
            batch_invariant=bool(envs.VLLM_BATCH_INVARIANT),
            ranks=self.ranks,
        )
        self._by_causal = {True: causal, False: replace(causal, causal=False)}
        self._masks = {attn_type == AttentionType.DECODER}
        if config.attention_config.use_non_causal:
            self._masks.add(False)
        self._combine = (
            dcp_a2a_lse_reduce if config.parallel_config.dcp_comm_backend == "a2a" else cp_lse_ag_out_rs
        )
        # vLLM clears the attribute of this name when it frees a cache.
        self._kv_view_cache: tuple[Tensor, Tensor, Tensor] | None = None

    def kernels(self, layer: Any, page_size: int) -> set[Spec]:
        # Only the layer knows the size of V.
        ours = [replace(self._by_causal[causal], v_dim=layer.head_size_v) for causal in self._masks]
        if self.attn_type in _WITHOUT_CACHE:
            return ours[0].ragged_kernels(self.sinks, self.alibi_slopes)
        dtype = dtype_of_cache(self.kv_cache_dtype, ours[0].dtype)
        options = dtype, page_size, (layer._k_scale, layer._v_scale), self.sinks, self.alibi_slopes
        return {spec for each in ours for spec in each.paged_kernels(*options)}

    def _pools(self, layer: Any, kv_cache: Tensor) -> Pools:
        """The cache is [pages, KV heads, page size, K and V]. Its views take longer to make than a launch."""
        if (views := self._kv_view_cache) is None or views[0] is not kv_cache:
            rows = (
                kv_cache.view(current_platform.fp8_dtype()) if self.kv_cache_dtype in FP8 else kv_cache
            ).transpose(1, 2)
            views = self._kv_view_cache = kv_cache, rows[..., : self.head_size], rows[..., self.head_size :]
        return Pools(views[1], views[2], layer._k_scale, layer._v_scale)

    def do_kv_cache_update(
        self, layer: Any, key: Tensor, value: Tensor, kv_cache: Tensor, slot_mapping: Tensor
    ) -> None:
        if self.attn_type not in _WITHOUT_CACHE and kv_cache.numel():
            self._by_causal[True].write(key, value, self._pools(layer, kv_cache), slot_mapping)

    def forward(
        self,
        layer: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        kv_cache: Tensor,
        attn_metadata: HeadMetadata | None,
        output: Tensor,
        output_scale: Tensor | None = None,
        output_block_scale: Tensor | None = None,
    ) -> Tensor:
        if output_scale is not None or output_block_scale is not None:
            raise NotImplementedError("MLAC does not support a quantized output")
        if attn_metadata is None:  # vLLM is measuring memory.
            return output.zero_()
        batch, ours = attn_metadata.batch, self._by_causal[attn_metadata.causal]
        if self.attn_type in _WITHOUT_CACHE:
            offsets = batch.qo_indptr, batch.qo_indptr
            ours.attend_ragged(
                query, key, value, offsets, batch.max_q_len, self.sinks, self.alibi_slopes, output
            )
        elif self.ranks.size == 1:
            ours.attend(query, self._pools(layer, kv_cache), batch, self.sinks, self.alibi_slopes, output)
        else:
            group = get_dcp_group()
            gathered = group.all_gather(query.contiguous(), dim=1)
            output.copy_(self._combine(*ours.attend(gathered, self._pools(layer, kv_cache), batch), group))
        return output
