"""Sparse latent attention in SGLang. Its own back end keeps the indexer and the cache, and we attend."""

from dataclasses import replace
from typing import Any

import torch
from sglang.srt.layers.attention.dsa_backend import (
    DeepseekSparseAttnBackend,
    DeepseekSparseAttnMultiStepBackend,
    uses_raw_fp8_dsa_kv_layout,
)
from sglang.srt.runtime_context import get_exec, get_parallel
from torch import Tensor

from ..._precompile import precompile
from ...compat.flash_mla import get_mla_decoding_metadata
from ...spec import Spec
from ..batch import ONE_RANK
from ..latent import LatentLayer
from ..refusals import refuse_options
from . import NAME
from .layers import attention_layers, describe_heads, describe_latent, is_absorbed


class SparseBackend(DeepseekSparseAttnBackend):
    """Takes the places of FlashMLA, which reads either format of cache, and of FlashAttention."""

    def __init__(self, runner: Any, **draft: Any) -> None:
        chosen = get_exec().kernel
        options = {
            "--dcp-size": get_parallel().attn_dcp_size > 1,
            f"--dsa-prefill-backend {chosen.dsa_prefill_backend}": uses_raw_fp8_dsa_kv_layout(
                chosen.dsa_prefill_backend
            ),
            f"--dsa-decode-backend {chosen.dsa_decode_backend}": uses_raw_fp8_dsa_kv_layout(
                chosen.dsa_decode_backend
            ),
        }
        refuse_options(f"{NAME} with sparse attention", options)
        super().__init__(runner, **draft)
        options = {
            "index_kpool": self.dsa_index_kpool > 1,
            "rows of 528 bytes": self.kv_cache_dim == 528,
            "e4m3fnuz with a scale for each block": self.dsa_kv_cache_store_fp8
            and runner.kv_cache_dtype is torch.float8_e4m3fnuz,
        }
        refuse_options(f"{NAME} with sparse attention", options)
        # Either choice hands over the pool as it is, with slots into it.
        route = "flashmla_kv" if self.dsa_kv_cache_store_fp8 else "flashmla_sparse"
        self.dsa_prefill_impl = self.dsa_decode_impl = route
        self.enable_auto_select_prefill_impl = False
        self._runner = runner
        sizes = self.local_num_q_heads, self.kv_lora_rank, self.qk_rope_head_dim
        invariant = bool(get_exec().deterministic.enable_deterministic_inference)
        self._latent = LatentLayer(*sizes, 1.0, runner.dtype, batch_invariant=invariant)
        precompile(
            (spec for each in attention_layers(runner.model) for spec in self._kernels(*each)), runner.device
        )

    def _kernels(self, name: str, layer: Any, sinks: Tensor | None) -> set[Spec]:
        runner = self._runner
        if not is_absorbed(runner, layer):
            return describe_heads(runner, layer, ONE_RANK).ragged_kernels()
        ours = describe_latent(runner, layer, ONE_RANK)
        refuse_options(f"{NAME} with sparse attention", {"a soft cap": ours.softcap > 0})
        return ours.sparse_kernels(runner.kv_cache_dtype, 1, self.kv_cache_dim, sinks)

    def _call_get_mla_metadata(self, cache_seqlens: Tensor, **unread: object) -> tuple[Tensor, Tensor]:
        return get_mla_decoding_metadata(cache_seqlens)

    def _flashmla_kv_q(self, q_nope: Tensor, q_rope: Tensor) -> tuple[Tensor, Tensor]:
        """Its result only comes back to us, so it needs neither joining nor padding."""
        return q_nope, q_rope

    def _forward_flashmla_sparse(
        self,
        q_all: Tensor | tuple[Tensor, Tensor],
        kv_cache: Tensor,
        page_table_1: Tensor,
        sm_scale: float,
        attn_sink: Tensor | None = None,
        **unread: object,
    ) -> Tensor:
        pool = kv_cache.view(-1, 1, kv_cache.shape[-1])
        return replace(self._latent, scale=sm_scale).attend_sparse(q_all, pool, 1.0, page_table_1, attn_sink)[
            0
        ]

    _forward_flashmla_kv = _forward_flashmla_sparse

    def _forward_standard_mha(
        self, q: Tensor, k: Tensor, v: Tensor, layer: Any, forward_batch: Any, metadata: Any
    ) -> Tensor:
        """For prompts so short that the indexer would choose every key."""
        ours = describe_heads(self._runner, layer, ONE_RANK)
        q, k, v = (each.view(each.shape[0], ours.heads, -1) for each in (q, k, v))
        return ours.attend_ragged(
            q, k, v, (metadata.cu_seqlens_q, metadata.cu_seqlens_k), metadata.max_seq_len_q
        )[0]


class SparseDraftSteps(DeepseekSparseAttnMultiStepBackend):
    def __init__(self, steps: list[SparseBackend]) -> None:
        """In place of SGLang's, which would build its own back ends."""
        self.attn_backends, self.runner_ids = steps, steps[0].runner_ids
        self.topk, self.speculative_num_steps = 1, len(steps) + 1
