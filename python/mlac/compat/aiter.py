"""`aiter.mla.mla_decode_fwd`."""

import warnings

from torch import Tensor
from torch.compiler import assume_constant_result

from .._decode import decode
from .._native import ArgumentError
from .._replay import replayed
from .._shapes import refusal, shape_of
from .._tracing import repeated
from .._values import as_integer, as_number
from ._refusals import refuse_others, renamed


def _check_cache(kv_buffer: Tensor, width: int, page_size: int, nhead_kv: int) -> None:
    # That also turns away AITER's 656 bytes a token, which are not in the order of our fp8-block.
    shape = shape_of("kv_buffer", kv_buffer, 4)
    if shape[1:] != (page_size, nhead_kv, width):
        expected = f"shape [pages, page_size = {page_size}, nhead_kv = {nhead_kv}, {width}]"
        raise refusal("kv_buffer", expected, list(shape))


def _check_options(max_seqlen_q: int, logit_cap: float, cp_world_size: int, causal: bool) -> None:
    if cp_world_size != 1 and causal and max_seqlen_q > 1:
        raise ArgumentError("cp_world_size: expected 1, since the causal mask knows only local positions")
    if not logit_cap < float("inf"):
        raise ArgumentError(f"logit_cap: expected a finite number, found {logit_cap}")


# torch.compile then runs it while it traces, and leaves it out of the graph.
@assume_constant_result  # type: ignore[untyped-decorator]
def _warn_of_plan() -> None:
    warnings.warn(
        "work_meta_data: mlac cannot read AITER's plan. The lengths come from kv_indptr and "
        "kv_last_page_lens, and the mask from causal, so these must be what the plan was made from",
        stacklevel=2,
    )


def _first(name: str, entries: Tensor, count: int) -> Tensor:
    """AITER counts the requests of `qo_indptr`, so its other lists may be longer."""
    return entries[:count] if shape_of(name, entries, 1)[0] > count else entries


@replayed
def mla_decode_fwd(
    q: Tensor,
    kv_buffer: Tensor,
    o: Tensor,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    kv_indices: Tensor,
    kv_last_page_lens: Tensor | None,
    max_seqlen_q: int,
    page_size: int = 1,
    nhead_kv: int = 1,
    sm_scale: float | None = None,
    logit_cap: float = 0.0,
    num_kv_splits: int | None = None,
    num_kv_splits_indptr: Tensor | None = None,
    work_meta_data: Tensor | None = None,
    work_indptr: Tensor | None = None,
    work_info_set: Tensor | None = None,
    reduce_indptr: Tensor | None = None,
    reduce_final_map: Tensor | None = None,
    reduce_partial_map: Tensor | None = None,
    q_scale: Tensor | None = None,
    kv_scale: Tensor | None = None,
    intra_batch_mode: bool = False,
    return_logits: bool = False,
    return_lse: bool = False,
    g_kv_indptr: Tensor | None = None,
    cp_world_size: int = 1,
    cp_rank: int = 0,
    causal: bool = True,
    **others: object,
) -> tuple[Tensor, Tensor | None]:
    """Fills `o` [T, H, latent]. Returns it in place of AITER's scratch, and `lse` [T, H] if asked.

    The arguments that hold AITER's division of the work are not read, and draw a warning. Without them,
    `num_kv_splits` is our `splits`.
    """
    refuse_others(others)
    if return_logits:
        raise ArgumentError("return_logits: expected False, since the splits' results are not kept")
    width = shape_of("q", q, 3)[-1]
    shape_of("o", o, 3)
    shape_of("kv_indices", kv_indices, 1)
    _check_cache(kv_buffer, width, page_size, nhead_kv)
    max_seqlen_q = as_integer("max_seqlen_q", max_seqlen_q, 1)
    logit_cap = as_number("logit_cap", logit_cap)
    # Beside a plan for AITER's persistent kernel the count is only a cap on that plan.
    splits = as_integer("num_kv_splits", num_kv_splits or 0) if work_meta_data is None else 0
    _check_options(max_seqlen_q, logit_cap, cp_world_size, causal)
    requests = max(shape_of("qo_indptr", qo_indptr, 1)[0] - 1, 0)
    if page_size == 1:
        # AITER does not read these for pages of one token, and some callers pass whole lengths.
        kv_last_page_lens = repeated(1, requests, q)
    elif kv_last_page_lens is not None:
        kv_last_page_lens = _first("kv_last_page_lens", kv_last_page_lens, requests)
    if work_meta_data is not None:
        _warn_of_plan()
    try:
        _, lse = decode(
            q,
            kv_buffer,
            width**-0.5 if sm_scale is None else sm_scale,
            q_scale=q_scale if q.element_size() == 1 else None,
            kv_scale=kv_scale if kv_buffer.element_size() == 1 else None,
            kv_heads=kv_buffer.shape[2],
            qo_indptr=qo_indptr,
            max_q_len=max_seqlen_q,
            kv_indptr=_first("kv_indptr", kv_indptr, requests + 1),
            kv_indices=kv_indices,
            kv_last_page_len=kv_last_page_lens,
            causal=causal,
            softcap=max(logit_cap, 0.0),
            splits=splits,
            out=o,
        )
    except ArgumentError as error:
        raise renamed(error, kv="kv_buffer", out="o", kv_last_page_len="kv_last_page_lens") from None
    return o, lse if return_lse else None
