"""`aiter.mla.mla_decode_fwd`."""

from torch import Tensor

from .._decode import decode
from .._native import ArgumentError
from .._replay import replayed
from .._shapes import refusal, shape_of
from .._tracing import ones
from .._values import as_integer, as_number
from ._refusals import renamed


def _check_cache(kv_buffer: Tensor, width: int, page_size: int, nhead_kv: int) -> None:
    if nhead_kv != 1:
        raise ArgumentError(f"nhead_kv: expected 1, found {nhead_kv}")
    # That also turns away AITER's 656 bytes a token, which are not in the order of our fp8-block.
    shape = shape_of("kv_buffer", kv_buffer, 4)
    if shape[1:] != (page_size, 1, width):
        raise refusal("kv_buffer", f"shape [pages, page_size = {page_size}, 1, {width}]", list(shape))


def _check_options(max_seqlen_q: int, logit_cap: float, cp_world_size: int, causal: bool) -> None:
    if cp_world_size != 1 and causal and max_seqlen_q > 1:
        raise ArgumentError("cp_world_size: expected 1, since the causal mask knows only local positions")
    if not logit_cap < float("inf"):
        raise ArgumentError(f"logit_cap: expected a finite number, found {logit_cap}")


@replayed
def mla_decode_fwd(
    q: Tensor,
    kv_buffer: Tensor,
    o: Tensor,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    kv_indices: Tensor,
    kv_last_page_lens: Tensor,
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
) -> tuple[Tensor, Tensor | None]:
    """Fills `o` [T, H, latent]. Returns it in place of AITER's scratch, and `lse` [T, H] if asked.

    The arguments that hold AITER's division of the work are not needed, and not read. Without them,
    `num_kv_splits` is our `splits`.
    """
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
    if page_size == 1:
        # AITER does not read these for pages of one token, and some callers pass whole lengths.
        kv_last_page_lens = ones(max(shape_of("kv_indptr", kv_indptr, 1)[0] - 1, 0), q)
    try:
        _, lse = decode(
            q,
            kv_buffer,
            width**-0.5 if sm_scale is None else sm_scale,
            q_scale=q_scale if q.element_size() == 1 else None,
            kv_scale=kv_scale if kv_buffer.element_size() == 1 else None,
            qo_indptr=qo_indptr,
            max_q_len=max_seqlen_q,
            kv_indptr=kv_indptr,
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
