"""`flashinfer.mla.BatchMLAPagedAttentionWrapper`."""

from types import SimpleNamespace

import torch
from torch import Tensor

from .._native import ArgumentError
from .._shapes import MAX_HEADS, refusal, shape_of
from .._values import as_integer
from ._flashinfer_lists import LISTS, check_list, read_lists
from ._flashinfer_lists import MLAPlanMetadata as MLAPlanMetadata
from ._flashinfer_run import Plan, are_adjacent, attend, fold_rope_scale, read_parts
from ._refusals import refuse_given, refuse_others

_PROMISES = "max_q_len", "query_layout", "kv_cache_layout", "lse_mode", "scale_mode", "enable_pdl"
"""What `plan` is told about later calls of `run`, which takes every form that it knows regardless."""


def _check_types(q_data_type: object, kv_data_type: object, output_dtype: object) -> None:
    for name, dtype in ("q_data_type", q_data_type), ("kv_data_type", kv_data_type):
        if not isinstance(dtype, torch.dtype):
            raise ArgumentError(f"{name}: expected a torch.dtype, found {dtype!r}")
    expected = torch.float16 if q_data_type is torch.float16 else torch.bfloat16
    if output_dtype not in (None, expected):
        raise ArgumentError(f"output_dtype: expected {expected}, found {output_dtype!r}")


class BatchMLAPagedAttentionWrapper:
    """The workspace only names the device, and `backend` makes no difference."""

    def __init__(
        self,
        float_workspace_buffer: Tensor,
        use_cuda_graph: bool = False,
        qo_indptr: Tensor | None = None,
        kv_indptr: Tensor | None = None,
        kv_indices: Tensor | None = None,
        kv_len_arr: Tensor | None = None,
        backend: str = "auto",
        fp8q_backend: str = "auto",
        **others: object,
    ) -> None:
        refuse_others(others)
        shape_of("float_workspace_buffer", float_workspace_buffer, 0)
        self.device = float_workspace_buffer.device
        self._plan: Plan | None = None
        self._buffers: dict[str, Tensor] = {}
        if use_cuda_graph:
            for name, buffer in zip(LISTS, (qo_indptr, kv_indptr, kv_indices, kv_len_arr), strict=True):
                if not isinstance(buffer, Tensor):
                    raise refusal(name, "a buffer with use_cuda_graph", buffer)
                self._buffers[name] = check_list(name, buffer)
            self._buffers["kv_last_page_len"] = torch.empty_like(self._buffers["kv_len_arr"])

        # Before it replays a graph, SGLang goes around `plan` through these private names of FlashInfer's.
        self._qo_indptr_buf, self._kv_indptr_buf = qo_indptr, kv_indptr
        self._kv_indices_buf, self._kv_len_arr_buf = kv_indices, kv_len_arr
        self._float_workspace_buffer = float_workspace_buffer
        self._int_workspace_buffer = self._pin_memory_int_workspace_buffer = None

    def plan(
        self,
        qo_indptr: Tensor | None = None,
        kv_indptr: Tensor | None = None,
        kv_indices: Tensor | None = None,
        kv_len_arr: Tensor | None = None,
        num_heads: int | None = None,
        head_dim_ckv: int | None = None,
        head_dim_kpe: int | None = None,
        page_size: int | None = None,
        causal: bool | None = None,
        sm_scale: float | None = None,
        q_data_type: torch.dtype | None = None,
        kv_data_type: torch.dtype | None = None,
        use_profiler: bool = False,
        *,
        metadata: MLAPlanMetadata | None = None,
        cum_seq_lens_q: Tensor | None = None,
        block_tables: Tensor | None = None,
        seq_lens: Tensor | None = None,
        output_dtype: torch.dtype | None = None,
        **others: object,
    ) -> None:
        """Reads the lengths on the host, so it can be neither captured nor traced."""
        refuse_given(use_profiler=use_profiler or None)
        refuse_others(others, _PROMISES, output_scale="none", skip_softmax=False, use_sinks=False)
        for name, value in ("causal", causal), ("sm_scale", sm_scale):
            if value is None:
                raise ArgumentError(f"{name}: expected a value, found None")
        _check_types(q_data_type, kv_data_type, output_dtype)
        sizes = (
            as_integer("num_heads", num_heads, 1, MAX_HEADS),
            as_integer("head_dim_ckv", head_dim_ckv, 1),
            as_integer("head_dim_kpe", head_dim_kpe),
            as_integer("page_size", page_size, 1),
        )
        flat = qo_indptr, kv_indptr, kv_indices, kv_len_arr, cum_seq_lens_q, block_tables, seq_lens
        if metadata is None:
            metadata = MLAPlanMetadata(*flat)
        elif any(each is not None for each in flat):
            raise ArgumentError("metadata: expected None beside flat lists or tables")
        lists = read_lists(metadata, sizes[-1], bool(self._buffers))
        max_q_len = max([1, *lists["qo_indptr"].diff().tolist()])
        if self._buffers and self._plan:
            max_q_len = self._plan.max_q_len  # A graph may hold the kernel of the first plan.
        placed = self._place(lists)
        tensors = placed["qo_indptr"], placed["kv_indptr"], placed["kv_indices"], placed["kv_last_page_len"]
        self._plan = Plan._make(
            (*tensors, max_q_len, *sizes, bool(causal), sm_scale, q_data_type, kv_data_type)
        )

    def _place(self, lists: dict[str, Tensor]) -> dict[str, Tensor]:
        if not self._buffers:
            return {name: tensor.to(self.device).contiguous() for name, tensor in lists.items()}
        for name, tensor in lists.items():
            room = len(self._buffers[name])
            if len(tensor) > room or (len(tensor) < room and name != "kv_indices"):
                raise refusal(name, f"the {room} entries of its buffer", len(tensor))
        for name, tensor in lists.items():
            if tensor is not (buffer := self._buffers[name]):
                buffer[: len(tensor)].copy_(tensor, non_blocking=tensor.is_cpu and not tensor.is_pinned())
        return self._buffers

    @property
    def _cached_module(self) -> SimpleNamespace:
        return SimpleNamespace(plan=self._replan)

    def _replan(self, *arguments: Tensor) -> None:
        """Takes three workspaces, and then new lists for all but `kv_indices`, which is written in place."""
        if self._plan is None or not self._buffers:
            raise RuntimeError("a quick plan needs use_cuda_graph, and a call of plan() first")
        qo_indptr, kv_indptr, kv_len_arr = arguments[3:6]
        metadata = MLAPlanMetadata.csr(qo_indptr, kv_indptr, self._buffers["kv_indices"], kv_len_arr)
        self._place(read_lists(metadata, self._plan.page_size, True))

    def run(
        self,
        q_nope: Tensor | None = None,
        q_pe: Tensor | None = None,
        ckv_cache: Tensor | None = None,
        kpe_cache: Tensor | None = None,
        out: Tensor | None = None,
        lse: Tensor | None = None,
        return_lse: bool = False,
        profiler_buffer: Tensor | None = None,
        kv_len: Tensor | None = None,
        page_table: Tensor | None = None,
        return_lse_base_on_e: bool = False,
        o_scale: float | None = None,
        *,
        query: object = None,
        kv_cache: object = None,
        ckv_scale: float | None = None,
        kpe_scale: float | None = None,
        q_scale: Tensor | float | None = None,
        **others: object,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """`out` [T, H, latent], and if asked `lse` [T, H], whose base is 2 by default."""
        if others or o_scale is not None or not (profiler_buffer is kv_len is page_table is None):
            refuse_given(
                profiler_buffer=profiler_buffer, kv_len=kv_len, page_table=page_table, o_scale=o_scale
            )
            refuse_others(others)
        if (plan := self._plan) is None:
            raise RuntimeError("run() needs a call of plan() first")
        q = read_parts("query", query, (q_nope, q_pe), ("q_nope", "q_pe"))
        kv = read_parts("kv_cache", kv_cache, (ckv_cache, kpe_cache), ("ckv_cache", "kpe_cache"))
        if ckv_scale is not None or kpe_scale is not None:
            if plan.kv_dtype.itemsize != 1:
                raise ArgumentError(f"ckv_scale, kpe_scale: expected None for a cache of {plan.kv_dtype}")
            if plan.rope_dim and kpe_scale != ckv_scale:
                q = fold_rope_scale(q, ckv_scale, kpe_scale, plan)
        adjacent, wants_lse = are_adjacent(*kv, plan), return_lse or lse is not None
        out, lse = attend(
            *q, *kv, adjacent, q_scale, ckv_scale, out, lse, wants_lse, return_lse_base_on_e, *plan
        )
        return (out, lse) if return_lse and lse is not None else out
