"""Dense attention in SGLang, with KV heads or over a latent cache."""

from dataclasses import replace
from functools import cache
from typing import Any

import torch
from sglang.srt.layers.attention.base_attn_backend import AttentionBackend
from sglang.srt.layers.dcp.comm import cp_lse_ag_out_rs_mha
from sglang.srt.mem_cache.kv.alloc.id_space import IdSpaceKind
from sglang.srt.model_executor.forward_batch_info import build_inner_fb_view
from sglang.srt.model_executor.forward_mode import ForwardMode
from sglang.srt.runtime_context import get_parallel
from torch import Tensor

from ..._precompile import precompile
from ...spec import Spec
from ..batch import ONE_RANK, Ranks
from ..heads import HeadLayer, Pools
from ..latent import LatentLayer, Queries
from ..refusals import refuse_options
from . import NAME
from .batches import Batches, Step
from .layers import attention_layers, describe_heads, describe_latent, is_absorbed

Result = Tensor | tuple[Tensor, Tensor]

_LATENT_SCALE = 1.0
"""DeepSeek's layers also write and read the cache themselves, and then apply no scale."""


def _ranks_of(runner: Any) -> Ranks:
    """Every rank keeps the whole cache of a draft model with KV heads."""
    parallel = get_parallel()
    if parallel.attn_dcp_size == 1 or (runner.is_draft_worker and not runner.use_mla_backend):
        return ONE_RANK
    return Ranks(parallel.attn_dcp_size, parallel.attn_dcp_rank)


class Backend(AttentionBackend):
    forward_metadata: Step
    supports_dcp_target_verify = True
    requires_eager_metadata = True  # The width of the tables follows the host's lengths.

    def __init__(self, runner: Any, draft_step: int | None = None) -> None:
        super().__init__()
        self.token_to_kv_pool, self.req_to_token_pool = runner.token_to_kv_pool, runner.req_to_token_pool
        self.runner_ids, self._runner, self._ranks = runner.runner_ids, runner, _ranks_of(runner)
        self._batches = Batches(runner, self._ranks, draft_step)
        self._heads = cache(lambda layer, ranks: describe_heads(runner, layer, ranks))
        self._latent = cache(lambda layer, ranks: describe_latent(runner, layer, ranks))
        precompile(
            (spec for each in attention_layers(runner.model) for spec in self._kernels(*each)), runner.device
        )

    def _kernels(self, name: str, layer: Any, sinks: Tensor | None) -> set[Spec]:
        runner = self._runner
        dtype, page_size = runner.kv_cache_dtype, runner.page_size
        if not runner.use_mla_backend:
            if self._ranks.size > 1:
                stored = runner.model_config.get_num_kv_heads(get_parallel().attn_tp_size, self._ranks.size)
                options = {
                    "sinks": sinks,
                    "ranks that have different KV heads": layer.tp_k_head_num != stored,
                }
                refuse_options(f"{NAME} with --dcp-size", options)
            heads: HeadLayer = self._heads(layer, self._ranks)
            return heads.paged_kernels(dtype, page_size, self._scales(layer), sinks)
        refuse_options(f"{NAME} with dense latent attention", {"sinks": sinks})
        if not is_absorbed(runner, layer):
            heads = self._heads(layer, ONE_RANK)
            return heads.ragged_kernels() | replace(heads, causal=False).ragged_kernels()
        is_gathered = self._ranks.size > 1 and name != "attn_mqa_for_dcp_decode"
        latent: LatentLayer = self._latent(layer, ONE_RANK if is_gathered else self._ranks)
        return latent.paged_kernels(dtype, 1 if is_gathered else page_size)

    def init_forward_metadata(self, forward_batch: Any) -> None:
        self.forward_metadata = self._batches.eager(forward_batch)

    def init_cuda_graph_state(self, max_bs: int, max_num_tokens: int) -> None:
        self._batches.reserve(max_bs)

    def init_forward_metadata_out_graph(self, forward_batch: Any, in_capture: bool = False) -> None:
        self.forward_metadata = self._batches.in_place(forward_batch)

    def get_cuda_graph_seq_len_fill_value(self) -> int:
        return 1

    def update_verify_buffers_to_fill_after_draft(self, spec_info: Any, cuda_graph_bs: int | None) -> None:
        """A chain of drafts needs no mask."""

    def forward_extend(
        self,
        q: Tensor,
        k: Tensor | None,
        v: Tensor | None,
        layer: Any,
        forward_batch: Any,
        save_kv_cache: bool = True,
        q_rope: Tensor | None = None,
        k_rope: Tensor | None = None,
        sinks: Tensor | None = None,
        **others: object,
    ) -> Result:
        refuse_options(NAME, others)
        tokens, heads = q.shape[0], layer.tp_q_head_num
        q = q.reshape(tokens, heads, -1) if q.ndim != 3 else q
        if not self._runner.use_mla_backend:
            new = (k, v) if save_kv_cache and k is not None and v is not None else None
            return self._attend_heads(q, new, layer, forward_batch, sinks).flatten(1)
        refuse_options(f"{NAME} with dense latent attention", {"sinks": sinks})
        if not is_absorbed(self._runner, layer):
            assert k is not None and v is not None and not save_kv_cache, "the model writes the latent itself"
            return self._attend_expanded(q, k, v, layer, forward_batch)
        queries = q if q_rope is None else (q, q_rope.reshape(tokens, heads, -1))
        return self._attend_latent(queries, k if save_kv_cache else None, k_rope, layer, forward_batch)

    forward_decode = forward_extend

    def _paged(self, pool: Tensor) -> Tensor:
        page_size = self._runner.page_size
        pages = pool.shape[0] // page_size
        return pool[: pages * page_size].view(pages, page_size, *pool.shape[1:])

    def _own_slots(self, slots: Tensor) -> Tensor:
        size, rank, _ = self._ranks
        return slots if size == 1 else torch.where(slots % size == rank, slots // size, -1)

    @staticmethod
    def _scales(layer: Any) -> tuple[Tensor | float, Tensor | float]:
        return (1.0, 1.0) if layer.k_scale is None else (layer.k_scale, layer.v_scale)

    def _attend_heads(
        self,
        q: Tensor,
        new: tuple[Tensor, Tensor] | None,
        layer: Any,
        forward_batch: Any,
        sinks: Tensor | None,
    ) -> Tensor:
        ours: HeadLayer = self._heads(layer, self._ranks)
        stored = self.kv_layers.read(layer.layer_id)
        pools = Pools(self._paged(stored.key()), self._paged(stored.value()), *self._scales(layer))
        if new is not None:
            slots = forward_batch.out_cache_loc
            slots = slots if stored.owner else self.runner_ids.ids_in(IdSpaceKind.SLIDING_WINDOW, slots)
            ours.write(*new, pools, self._own_slots(slots))
        batch = self.forward_metadata.full if stored.owner else self.forward_metadata.window
        if self._ranks.size == 1:
            return ours.attend(q, pools, batch, sinks)[0]
        group = get_parallel().dcp_group
        out, lse = ours.attend(group.all_gather(q.contiguous(), dim=1), pools, batch)
        merged: Tensor = cp_lse_ag_out_rs_mha(out.float(), lse, group)
        return merged.to(q.dtype)

    def _attend_latent(
        self, q: Queries, k: Tensor | None, k_rope: Tensor | None, layer: Any, forward_batch: Any
    ) -> Result:
        stored = self.kv_layers.read(layer.layer_id)
        batch = self.forward_metadata.full if stored.owner else self.forward_metadata.window
        is_dealt = batch.cp_kv_len is not None
        ours: LatentLayer = self._latent(layer, self._ranks if is_dealt else ONE_RANK)
        pool = self._paged(stored.key()[:, 0])
        if k is not None:
            slots = forward_batch.out_cache_loc
            slots = slots if stored.owner else self.runner_ids.ids_in(IdSpaceKind.SLIDING_WINDOW, slots)
            rope = None if k_rope is None else k_rope.flatten(1)
            ours.write(k.flatten(1), rope, pool, self._own_slots(slots), _LATENT_SCALE)
        if self._ranks.size > 1 and not is_dealt:
            pool = forward_batch.attn_dcp_metadata.dcp_kv_buffer
        out, lse = ours.attend(q, pool, _LATENT_SCALE, batch)
        return (out.flatten(1), lse) if is_dealt else out.flatten(1)

    def _attend_expanded(self, q: Tensor, k: Tensor, v: Tensor, layer: Any, forward_batch: Any) -> Result:
        """`k` and `v` are those of the new tokens, of all tokens, or of one chunk of the earlier ones."""
        ours: HeadLayer = self._heads(layer, ONE_RANK)
        step = self.forward_metadata
        queries = keys = step.full.qo_indptr
        if forward_batch.attn_attend_prefix_cache:
            refuse_options(f"{NAME} without --disable-chunked-prefix-cache", {"a window": ours.window > 0})
            ours, keys = (
                replace(ours, causal=False),
                forward_batch.prefix_chunk_cu_seq_lens[forward_batch.prefix_chunk_idx],
            )
        elif forward_batch.mha_one_shot and step.kv_indptr is not None:
            keys = step.kv_indptr
        out, lse = ours.attend_ragged(q, k.to(q.dtype), v.to(q.dtype), (queries, keys), step.full.max_q_len)
        return (out, lse) if forward_batch.mha_return_lse else out.flatten(1)


class DraftSteps:
    """SGLang prepares all decode steps of a draft model at once, and then runs each on its own back end."""

    needs_cpu_seq_lens = True
    requires_eager_metadata = True

    def __init__(self, steps: list[Backend]) -> None:
        self.attn_backends, self.runner_ids = steps, steps[0].runner_ids

    def init_forward_metadata(self, forward_batch: Any) -> None:
        for step in self.attn_backends:
            step.init_forward_metadata(forward_batch)

    def init_cuda_graph_state(self, max_bs: int, max_num_tokens: int) -> None:
        for step in self.attn_backends:
            step.init_cuda_graph_state(max_bs, max_num_tokens)

    def init_forward_metadata_out_graph(self, forward_batch: Any, in_capture: bool = False) -> None:
        decode = build_inner_fb_view(
            forward_batch, bs=forward_batch.batch_size, forward_mode=ForwardMode.DECODE
        )
        for step in self.attn_backends:
            step.init_forward_metadata_out_graph(decode, in_capture)

    def init_forward_metadata_in_graph(self, forward_batch: Any) -> None:
        pass
