"""FlashMLA's call for a case: dense decode, sparse decode or sparse prefill."""

from types import ModuleType

from mlac.bench.inputs import Tensors
from mlac.bench.reference import Attention
from mlac.bench.workload import Attend

from .cases import Case
from .pages import has_mla_pages, pages_of

_SPARSE_HEADS = (64, 128)


def supports(case: Case) -> bool:
    if case.kernel.layout == "sparse":
        return case.kernel.heads in _SPARSE_HEADS and case.kv_format in ("bf16", "fp8-block", "deepseek-v4")
    return has_mla_pages(case)


def _dense_decode(library: ModuleType, case: Case, sample: Tensors) -> Attend:
    kernel, pages = case.kernel, pages_of(case, sample)
    # Recent versions leave the planning to the first call, which precedes the capture.
    plan = library.get_mla_metadata(pages.lengths, kernel.max_q_len * kernel.heads, 1)
    sm_scale = float(sample["sm_scale"])

    def call(tensors: Tensors) -> Attention:
        q = tensors["q"].unflatten(0, (case.batch, kernel.max_q_len))
        pool = tensors["kv"].view(-1, pages.size, 1, case.key_dim)
        layout = tensors.get("block_table", pages.table), tensors.get("kv_len", pages.lengths)
        out, lse = library.flash_mla_with_kvcache(
            q, pool, *layout, kernel.latent_dim, *plan, softmax_scale=sm_scale, causal=True
        )
        return Attention(out, lse.transpose(1, 2))

    return call


def _sparse_decode(library: ModuleType, case: Case, sample: Tensors) -> Attend:
    plan, sm_scale = library.get_mla_metadata(), float(sample["sm_scale"])

    def call(tensors: Tensors) -> Attention:
        extra = {}
        if case.extra_keys:
            extra = {
                "extra_k_cache": tensors["extra_kv"].unsqueeze(2),
                "extra_indices_in_kvcache": tensors["extra_indices"].unsqueeze(1),
            }
        out, lse = library.flash_mla_with_kvcache(
            tensors["q"].unsqueeze(1),
            tensors["kv"].unsqueeze(2),
            None,
            None,
            case.value_dim,
            *plan,
            softmax_scale=sm_scale,
            is_fp8_kvcache=True,
            indices=tensors["indices"].unsqueeze(1),
            **extra,
        )
        return Attention(out, lse.transpose(1, 2))

    return call


def _sparse_prefill(library: ModuleType, case: Case, sample: Tensors) -> Attend:
    sm_scale = float(sample["sm_scale"])

    def call(tensors: Tensors) -> Attention:
        pool, slots = tensors["kv"].view(-1, 1, case.key_dim), tensors["indices"].unsqueeze(1)
        out, _, lse = library.flash_mla_sparse_fwd(tensors["q"], pool, slots, sm_scale, case.value_dim)
        return Attention(out, lse)

    return call


def settings(library: ModuleType, case: Case, sample: Tensors) -> dict[str, Attend]:
    if case.kernel.layout != "sparse":
        return {"": _dense_decode(library, case, sample)}
    bind = _sparse_prefill if case.kv_format == "bf16" else _sparse_decode
    return {"": bind(library, case, sample)}
