"""`MLAC_MLA_SPARSE`: each token, of a prompt or not, attends to the keys that vLLM's indexer chose."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from vllm.model_executor.layers.attention.mla_attention import MLACommonBackend
from vllm.model_executor.layers.attention.sparse_mla_attention import SharedTopkIndicesBuffer
from vllm.v1.attention.backend import AttentionCGSupport, AttentionMetadataBuilder, MLAAttentionImpl
from vllm.v1.attention.backends.mla.sparse_utils import triton_filter_and_convert_dcp_index

from ..._precompile import precompile
from ..latent import BLOCK_SCALED_ROW, Queries
from ..refusals import refuse_options
from .common import Limits, dtype_of_cache, layers_of
from .latent import KEYWORDS, LatentCache

_NAME = "MLAC_MLA_SPARSE"


class SparseBackend(Limits, MLACommonBackend):
    supported_kv_cache_dtypes: ClassVar[list[str]] = [*Limits.supported_kv_cache_dtypes, "fp8_ds_mla"]

    @staticmethod
    def get_name() -> str:
        return _NAME

    @staticmethod
    def get_impl_cls() -> type:
        return SparseImpl

    @staticmethod
    def get_builder_cls() -> type:
        return SparseBuilder

    @staticmethod
    def get_supported_kernel_block_sizes(kv_cache_spec: object = None) -> list[int]:
        return [64]  # The indexer's.

    @classmethod
    def is_sparse(cls) -> bool:
        return True


@dataclass
class SparseMetadata:
    requests: Tensor
    """That of each token."""
    block_table: Tensor
    # vLLM reads the rest. Its layer sends what counts as a decode to `forward_mqa`.
    num_actual_tokens: int
    num_decode_tokens: int
    num_decodes: int
    max_query_len: int
    query_start_loc: Tensor
    seq_lens: Tensor
    slot_mapping: Tensor
    num_prefills: int = 0
    prefill: None = None
    decode: None = None
    shardq: None = None


class SparseBuilder(AttentionMetadataBuilder):
    _cudagraph_support = AttentionCGSupport.ALWAYS

    def __init__(
        self, kv_cache_spec: Any, layer_names: list[str], vllm_config: Any, device: torch.device
    ) -> None:
        super().__init__(kv_cache_spec, layer_names, vllm_config, device)
        tokens = vllm_config.scheduler_config.max_num_batched_tokens
        self._requests = torch.zeros(tokens, dtype=torch.int32, device=device)
        specs = set()
        for layer in layers_of(self, layer_names):
            ours, row = layer.impl.ours, BLOCK_SCALED_ROW if layer.kv_cache_dtype == "fp8_ds_mla" else 0
            cache = dtype_of_cache(layer.kv_cache_dtype, ours.dtype), kv_cache_spec.block_size, row
            specs |= ours.sparse_kernels(*cache) | ours.writer_kernels(*cache)
        precompile(specs, device)

    def build(
        self, common_prefix_len: int, common_attn_metadata: Any, fast_build: bool = False
    ) -> SparseMetadata:
        step, tokens = common_attn_metadata, common_attn_metadata.num_actual_tokens
        requests = self._requests[:tokens]
        # vLLM may answer with another builder's buffer, and a graph holds the address of ours.
        if (found := step.token_to_req_indices(self._requests)).data_ptr() != requests.data_ptr():
            requests.copy_(found)
        counts = tokens, tokens, step.num_reqs, step.max_query_len
        lists = step.query_start_loc, step.seq_lens, step.slot_mapping
        return SparseMetadata(requests, step.block_table_tensor, *counts, *lists)


class SparseImpl(LatentCache, MLAAttentionImpl, SharedTopkIndicesBuffer):
    is_sparse = True
    supports_dense_mha_prefill = False

    def __init__(
        self, topk_indices_buffer: Tensor | None = None, index_group_builder: object = None, **options: Any
    ) -> None:
        """`index_group_builder` would only let layers share their lists of slots."""
        refuse_options(_NAME, {name: options[name] for name in options.keys() - KEYWORDS})
        self.describe(_NAME, options)
        self.num_heads, self.head_size, self.scale = self.ours.heads, options["head_size"], self.ours.scale
        self.num_kv_heads, self.kv_cache_dtype = 1, options["kv_cache_dtype"]
        self.kv_lora_rank, self.qk_rope_head_dim = self.ours.latent_dim, self.ours.rope_dim
        self.init_topk_indices_buffer(options["indexer"], topk_indices_buffer)

    def record_logical_topk_ready(self) -> None:
        """The lists are read on the stream that wrote them."""

    def forward_mqa(
        self, q: Queries, kv_c_and_k_pe_cache: Tensor, attn_metadata: SparseMetadata, layer: Any
    ) -> tuple[Tensor, Tensor]:
        positions = self.topk_indices_buffer[: attn_metadata.num_actual_tokens]
        slots = triton_filter_and_convert_dcp_index(
            attn_metadata.requests,
            attn_metadata.block_table,
            positions,
            *self.ours.ranks,
            BLOCK_SIZE=kv_c_and_k_pe_cache.shape[1],
            NUM_TOPK_TOKENS=positions.shape[1],
            compact_valid_to_front=False,  # That would leave their order, and so the rounding, to chance.
        )
        return self.ours.attend_sparse(q, kv_c_and_k_pe_cache, layer._k_scale, slots)
