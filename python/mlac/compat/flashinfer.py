"""`flashinfer.mla.BatchMLAPagedAttentionWrapper`, with its flat arguments."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._decode import decode
from .._native import ArgumentError
from .._replay import replayed
from .._shapes import MAX_HEADS, refusal, shape_of
from .._values import as_integer
from ._refusals import refuse_given, renamed

_LISTS = "qo_indptr", "kv_indptr", "kv_indices", "kv_len_arr"
_LOG2_E = math.log2(math.e)


class _Plan(NamedTuple):
    qo_indptr: Tensor
    kv_indptr: Tensor
    kv_indices: Tensor
    kv_last_page_len: Tensor
    max_q_len: int
    heads: int
    latent_dim: int
    rope_dim: int
    page_size: int
    causal: bool
    sm_scale: float
    q_dtype: torch.dtype
    kv_dtype: torch.dtype


def _check_list(name: str, tensor: Tensor) -> None:
    if len(shape_of(name, tensor, 1)) != 1 or tensor.dtype != torch.int32:
        raise refusal(name, "one axis of int32", f"{tensor.dtype} {list(tensor.shape)}")


def _check_lists(lists: dict[str, Tensor]) -> None:
    for name, tensor in lists.items():
        _check_list(name, tensor)
    entries = len(lists["kv_len_arr"]) + 1
    for name in "qo_indptr", "kv_indptr":
        if len(lists[name]) != entries:
            raise refusal(name, f"{entries} entries, one more than 'kv_len_arr'", len(lists[name]))
        offsets = lists[name].cpu()
        if offsets[0] < 0 or (offsets.diff() < 0).any():
            raise refusal(name, "offsets that start at 0 or more and never decrease", offsets.tolist()[:8])
    if (needed := int(lists["kv_indptr"][-1])) > len(lists["kv_indices"]):
        raise refusal("kv_indices", f"the {needed} entries of 'kv_indptr'", len(lists["kv_indices"]))


def _last_page_lengths(kv_indptr: Tensor, kv_len_arr: Tensor, page_size: int) -> Tensor:
    pages, lengths = kv_indptr.cpu().diff(), kv_len_arr.cpu()
    last = lengths - (pages - 1) * page_size
    if wrong := ((last < 1) | (last > page_size) | (lengths < 0)).nonzero().flatten().tolist():
        expected = f"entry {wrong[0]} to end in the last of its {pages[wrong[0]]} pages of {page_size}"
        raise refusal("kv_len_arr", expected, int(lengths[wrong[0]]))
    return last


def _check_operand(name: str, tensor: Tensor, rows: int, width: int, dtype: torch.dtype) -> int:
    """Returns the size of the first axis."""
    shape = shape_of(name, tensor, 3)
    if shape != (shape[0], rows, width) or tensor.dtype is not dtype:
        raise refusal(name, f"{dtype} [?, {rows}, {width}], as planned", f"{tensor.dtype} {list(shape)}")
    return shape[0]


def _join(ckv_cache: Tensor, kpe_cache: Tensor, offset: int, plan: _Plan) -> Tensor:
    """The pool of which the two are views."""
    pages = _check_operand("ckv_cache", ckv_cache, plan.page_size, plan.latent_dim, plan.kv_dtype)
    rope_pages = _check_operand("kpe_cache", kpe_cache, plan.page_size, plan.rope_dim, plan.kv_dtype)
    if plan.rope_dim == 0:
        return ckv_cache
    strides = ckv_cache.stride()
    if (rope_pages, kpe_cache.stride(), offset) != (pages, strides, plan.latent_dim * plan.kv_dtype.itemsize):
        expected = f"pool[..., {plan.latent_dim}:] where 'ckv_cache' is pool[..., :{plan.latent_dim}]"
        raise refusal("kpe_cache", expected, "other memory")
    return ckv_cache.as_strided((pages, plan.page_size, plan.latent_dim + plan.rope_dim), strides)


@replayed
def _attend(
    q_nope: Tensor,
    q_pe: Tensor,
    ckv_cache: Tensor,
    kpe_cache: Tensor,
    offset: int,
    ckv_scale: float | None,
    out: Tensor | None,
    lse: Tensor | None,
    wants_lse: bool,
    *planned: Any,
) -> tuple[Tensor, Tensor | None]:
    """`offset` is the bytes from `ckv_cache` to `kpe_cache`: a replay compares arguments, not addresses."""
    plan = _Plan(*planned)
    _check_operand("q_nope", q_nope, plan.heads, plan.latent_dim, plan.q_dtype)
    _check_operand("q_pe", q_pe, plan.heads, plan.rope_dim, plan.q_dtype)
    try:
        out, lse = decode(
            q_nope,
            _join(ckv_cache, kpe_cache, offset, plan),
            plan.sm_scale,
            q_rope=q_pe if plan.rope_dim else None,
            kv_scale=ckv_scale,
            qo_indptr=plan.qo_indptr,
            max_q_len=plan.max_q_len,
            kv_indptr=plan.kv_indptr,
            kv_indices=plan.kv_indices,
            kv_last_page_len=plan.kv_last_page_len,
            causal=plan.causal,
            out=out,
            lse=lse,
        )
    except ArgumentError as error:
        raise renamed(error, q="q_nope", q_rope="q_pe", kv="ckv_cache", kv_scale="ckv_scale") from None
    return out, lse if wants_lse else None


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
    ) -> None:
        shape_of("float_workspace_buffer", float_workspace_buffer, 0)
        self.device = float_workspace_buffer.device
        self._plan: _Plan | None = None
        self._buffers: dict[str, Tensor] = {}
        if use_cuda_graph:
            for name, buffer in zip(_LISTS, (qo_indptr, kv_indptr, kv_indices, kv_len_arr), strict=True):
                if not isinstance(buffer, Tensor):
                    raise refusal(name, "a buffer with use_cuda_graph", buffer)
                _check_list(name, buffer)
                self._buffers[name] = buffer
            self._buffers["kv_last_page_len"] = torch.empty_like(self._buffers["kv_len_arr"])

    def plan(
        self,
        qo_indptr: Tensor,
        kv_indptr: Tensor,
        kv_indices: Tensor,
        kv_len_arr: Tensor,
        num_heads: int,
        head_dim_ckv: int,
        head_dim_kpe: int,
        page_size: int,
        causal: bool,
        sm_scale: float,
        q_data_type: torch.dtype,
        kv_data_type: torch.dtype,
        use_profiler: bool = False,
    ) -> None:
        """Reads the lengths on the host, so it cannot be captured."""
        refuse_given(use_profiler=use_profiler or None)
        num_heads = as_integer("num_heads", num_heads, 1, MAX_HEADS)
        page_size = as_integer("page_size", page_size, 1)
        lists = dict(zip(_LISTS, (qo_indptr, kv_indptr, kv_indices, kv_len_arr), strict=True))
        _check_lists(lists)
        lists["kv_last_page_len"] = _last_page_lengths(kv_indptr, kv_len_arr, page_size)
        max_q_len = max([1, *qo_indptr.diff().tolist()])
        if self._buffers and self._plan:
            max_q_len = self._plan.max_q_len  # A graph may hold the kernel of the first plan.
        sizes = num_heads, head_dim_ckv, head_dim_kpe, page_size
        placed = self._place(lists)
        tensors = placed["qo_indptr"], placed["kv_indptr"], placed["kv_indices"], placed["kv_last_page_len"]
        self._plan = _Plan(*tensors, max_q_len, *sizes, bool(causal), sm_scale, q_data_type, kv_data_type)

    def _place(self, lists: dict[str, Tensor]) -> dict[str, Tensor]:
        if not self._buffers:
            return {name: tensor.to(self.device).contiguous() for name, tensor in lists.items()}
        for name, tensor in lists.items():
            room = len(self._buffers[name])
            if len(tensor) > room or (len(tensor) < room and name != "kv_indices"):
                raise refusal(name, f"the {room} entries of its buffer", len(tensor))
        for name, tensor in lists.items():
            self._buffers[name][: len(tensor)].copy_(tensor)
        return self._buffers

    def run(
        self,
        q_nope: Tensor,
        q_pe: Tensor,
        ckv_cache: Tensor,
        kpe_cache: Tensor,
        out: Tensor | None = None,
        lse: Tensor | None = None,
        return_lse: bool = False,
        profiler_buffer: Tensor | None = None,
        kv_len: Tensor | None = None,
        page_table: Tensor | None = None,
        return_lse_base_on_e: bool = False,
        o_scale: float | None = None,
        *,
        ckv_scale: float | None = None,
        ckv_scale_arr: Tensor | None = None,
        kpe_scale: float | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """`out` [T, H, latent], and if asked `lse` [T, H], whose base is 2 by default."""
        if o_scale is not None or not (profiler_buffer is kv_len is page_table is ckv_scale_arr is None):
            refuse_given(profiler_buffer=profiler_buffer, kv_len=kv_len, page_table=page_table)
            refuse_given(o_scale=o_scale, ckv_scale_arr=ckv_scale_arr)
        if (plan := self._plan) is None:
            raise RuntimeError("run() needs a call of plan() first")
        if plan.rope_dim and kpe_scale != ckv_scale:
            raise ArgumentError(f"kpe_scale: expected {ckv_scale}, as ckv_scale is, found {kpe_scale}")
        apart = plan.rope_dim and isinstance(ckv_cache, Tensor) and isinstance(kpe_cache, Tensor)
        offset = kpe_cache.data_ptr() - ckv_cache.data_ptr() if apart else 0
        wants_lse = return_lse or lse is not None
        out, lse = _attend(q_nope, q_pe, ckv_cache, kpe_cache, offset, ckv_scale, out, lse, wants_lse, *plan)
        if lse is None:
            return out
        if not return_lse_base_on_e:
            lse.mul_(_LOG2_E)
        return (out, lse) if return_lse else out
