"""From SGLang's batch, which has a slot for every token, to tables of pages."""

from typing import Any, NamedTuple

import torch
from sglang.srt.layers.dcp.layout import get_dcp_lens
from sglang.srt.mem_cache.kv.alloc.id_space import IdSpaceKind
from sglang.srt.runtime_context import get_spec
from torch import Tensor
from torch.nn.functional import pad

from ..batch import Batch, Ranks
from ..refusals import refuse_options
from . import NAME


class Step(NamedTuple):
    """What the layers of one forward pass share."""

    full: Batch
    window: Batch
    """For layers whose cache keeps only a window, and so has other pages."""
    kv_indptr: Tensor | None = None
    """The offsets of a prompt's keys, when DeepSeek's layers pass all of them."""


def _offsets(lengths: Tensor) -> Tensor:
    return pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))


class Batches:
    def __init__(self, runner: Any, ranks: Ranks, draft_step: int | None) -> None:
        self._slots, self._ids, self._ranks = runner.req_to_token_pool.req_to_token, runner.runner_ids, ranks
        self._is_latent, self._draft_step = runner.use_mla_backend, draft_step
        self._has_windows = runner.token_to_kv_pool.layer_router.routes_to(IdSpaceKind.SLIDING_WINDOW)
        # SGLang allocates pages of all ranks together, and a rank stores every `size`th token of each.
        self._span: int = runner.page_size * ranks.size
        self._captured: Step | None = None

    def _count_tokens(self, batch: Any) -> tuple[int, int]:
        """The query tokens of each request, and how many keys it has beyond `seq_lens`."""
        mode, drafts = batch.forward_mode, batch.spec_info
        if mode.is_decode_or_idle():
            return 1, 0 if self._draft_step is None else self._draft_step + 1
        if not mode.is_target_verify() and not mode.is_draft_extend_v2():
            raise NotImplementedError(f"{NAME} does not support a full graph of a batch in mode {mode.name}")
        refuse_options(
            NAME, {"a tree of draft tokens": mode.is_target_verify() and getattr(drafts, "topk", 1) > 1}
        )
        stamped = 0 if drafts is None else drafts.num_tokens_per_req
        width = stamped if stamped > 0 else get_spec().speculative_num_draft_tokens
        return width, width if mode.is_target_verify() else 0

    def _longest(self, batch: Any, beyond: int) -> int:
        """The tables stop at the longest request, since SGLang's is as wide as the model's context."""
        lengths = batch.seq_lens_cpu
        if lengths is None or not batch.batch_size:
            return int(self._slots.shape[1])
        return max(int(lengths[: batch.batch_size].max()) + beyond, 1)

    def _read(self, batch: Any, qo_indptr: Tensor, max_q_len: int, beyond: int) -> Step:
        count, (size, rank, _) = batch.batch_size, self._ranks
        firsts = self._slots[:, : self._longest(batch, beyond) : self._span][batch.req_pool_indices[:count]]
        lengths = (batch.seq_lens[:count] + beyond).int()
        local = get_dcp_lens(lengths, size, rank)
        full = Batch(qo_indptr, max_q_len, (firsts // self._span).int(), local, lengths if size > 1 else None)
        if not self._has_windows:
            return Step(full, full)
        moved = self._ids.ids_in(IdSpaceKind.SLIDING_WINDOW, firsts)
        return Step(full, full._replace(block_table=(moved // self._span).int()))

    def _read_uniform(self, batch: Any) -> Step:
        width, beyond = self._count_tokens(batch)
        end = batch.batch_size * width + 1
        offsets = torch.arange(0, end, width, dtype=torch.int32, device=self._slots.device)
        return self._read(batch, offsets, width, beyond)

    def _read_gathered(self, batch: Any, step: Batch, lengths: Tensor) -> Batch:
        """For a prompt, DeepSeek's layers collect the rows of all ranks in a buffer. Each is a page here."""
        lists = batch.attn_dcp_metadata
        columns = torch.arange(self._longest(batch, 0), device=lengths.device)
        places = lists.dcp_kv_indptr[: batch.batch_size, None] + columns
        table = lists.dcp_kv_indices[places.clamp(max=len(lists.dcp_kv_indices) - 1)]
        return Batch(step.qo_indptr, step.max_q_len, table, lengths)

    def eager(self, batch: Any) -> Step:
        mode = batch.forward_mode
        if mode.is_decode_or_idle() or mode.is_target_verify():
            return self._read_uniform(batch)
        refuse_options(NAME, {"a prompt that is in part bidirectional": batch.bidir_blocks})
        counts = batch.extend_seq_lens[: batch.batch_size]
        step = self._read(batch, _offsets(counts), max([1, *batch.extend_seq_lens_cpu]), 0)
        if not self._is_latent or mode.is_draft_extend_v2():
            return step
        full, lengths = step.full, batch.seq_lens[: batch.batch_size].int()
        if self._ranks.size > 1:
            full = self._read_gathered(batch, full, lengths)
        return Step(full, step.window, _offsets(lengths))

    def reserve(self, requests: int) -> None:
        """Makes the buffers whose addresses graphs hold. They stay, unless a later call needs larger ones."""
        if self._captured is not None and requests <= len(self._captured.full.kv_len):
            return
        pages = -(-self._slots.shape[1] // self._span)
        offsets, table, local, lengths = (
            self._slots.new_zeros(shape, dtype=torch.int32)
            for shape in ((requests + 1,), (requests, pages), (requests,), (requests,))
        )
        full = Batch(offsets, 1, table, local, lengths if self._ranks.size > 1 else None)
        self._captured = Step(full, full._replace(block_table=table.clone()) if self._has_windows else full)

    def in_place(self, batch: Any) -> Step:
        """The same as `eager`, in the reserved buffers."""
        assert self._captured is not None, "init_cuda_graph_state comes first"
        (full, window, _), (kept, kept_window, _) = self._read_uniform(batch), self._captured
        count, width = full.block_table.shape

        def keep(buffer: Tensor, table: Tensor) -> Tensor:
            buffer[:count, :width] = table
            return buffer[:count]

        lengths = kept.cp_kv_len
        if lengths is not None and full.cp_kv_len is not None:
            lengths = lengths[:count].copy_(full.cp_kv_len)
        offsets, local = (
            kept.qo_indptr[: count + 1].copy_(full.qo_indptr),
            kept.kv_len[:count].copy_(full.kv_len),
        )
        result = Batch(offsets, full.max_q_len, keep(kept.block_table, full.block_table), local, lengths)
        if not self._has_windows:
            return Step(result, result)
        return Step(result, result._replace(block_table=keep(kept_window.block_table, window.block_table)))
