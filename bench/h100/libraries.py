"""FlashMLA and FlashInfer, where they are installed. Their planning is not timed."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from itertools import accumulate
from types import ModuleType

import torch

from .cases import Case
from .inputs import Tensors
from .reference import Attention
from .results import FLASH_INFER, FLASH_MLA, Outcome
from .workload import Attend, Workload

_PAGE_SIZE = 64
"""Both take a ragged cache as consecutive pages of this size."""
_FLASH_INFER_WORKSPACE_BYTES = 128 << 20


def _indices(entries: object) -> torch.Tensor:
    return torch.tensor(entries, dtype=torch.int32, device="cuda")


def _page_offsets(case: Case) -> list[int]:
    return [0, *accumulate(length // _PAGE_SIZE for length in case.kv_lens)]


def _plan_flash_mla(flash_mla: ModuleType, case: Case, sample: Tensors) -> Attend:
    kernel, lengths, offsets = case.kernel, _indices(case.kv_lens), _page_offsets(case)
    columns = _indices(range(max(case.kv_lens) // _PAGE_SIZE))
    table = (_indices(offsets[:-1])[:, None] + columns).clamp(max=offsets[-1] - 1)
    # Recent versions leave the planning to the first call, which precedes the capture.
    plan = flash_mla.get_mla_metadata(lengths, kernel.max_q_len * kernel.heads, 1)
    sm_scale = float(sample["sm_scale"])

    def call(tensors: Tensors) -> Attention:
        q = tensors["q"].unflatten(0, (case.batch, kernel.max_q_len))
        pages = tensors["kv"].view(-1, _PAGE_SIZE, 1, kernel.key_dim)
        out, lse = flash_mla.flash_mla_with_kvcache(
            q, pages, table, lengths, kernel.latent_dim, *plan, softmax_scale=sm_scale, causal=True
        )
        return Attention(out, lse.transpose(1, 2))

    return call


def _plan_flash_infer(mla: ModuleType, case: Case, sample: Tensors) -> Attend:
    kernel, offsets = case.kernel, _page_offsets(case)
    parts = kernel.latent_dim, kernel.rope_dim
    workspace = torch.empty(_FLASH_INFER_WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")
    wrapper = mla.BatchMLAPagedAttentionWrapper(workspace)
    wrapper.plan(
        qo_indptr=sample["qo_indptr"],
        kv_indptr=_indices(offsets),
        kv_indices=_indices(range(offsets[-1])),
        kv_len_arr=_indices(case.kv_lens),
        num_heads=kernel.heads,
        head_dim_ckv=kernel.latent_dim,
        head_dim_kpe=kernel.rope_dim,
        page_size=_PAGE_SIZE,
        causal=kernel.max_q_len > 1,
        sm_scale=float(sample["sm_scale"]),
        q_data_type=torch.bfloat16,
        kv_data_type=torch.bfloat16,
    )

    def call(tensors: Tensors) -> Attention:
        pages = tensors["kv"].view(-1, _PAGE_SIZE, kernel.key_dim)
        operands = *tensors["q"].split(parts, dim=-1), *pages.split(parts, dim=-1)
        outputs = {name: tensors[name] for name in ("out", "lse")}
        return Attention(*wrapper.run(*operands, **outputs, return_lse=True, return_lse_base_on_e=True))

    return call


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    plan: Callable[[ModuleType, Case, Tensors], Attend]

    def why_missing(self) -> str | None:
        try:
            import_module(self.module)
        except ImportError as error:
            return f"{self.name} was not run, since it cannot be imported: {error}."
        return None

    def measure(self, workload: Workload) -> Outcome:
        return workload.measure(self.plan(import_module(self.module), workload.case, workload.sets[0]))


LIBRARIES = (
    Library(FLASH_MLA, "flash_mla", _plan_flash_mla),
    Library(FLASH_INFER, "flashinfer.mla", _plan_flash_infer),
)


def libraries_support(case: Case) -> bool:
    whole_pages = all(length % _PAGE_SIZE == 0 for length in case.kv_lens)
    return (
        (case.kv_format, case.kernel.layout) == ("bf16", "ragged") and whole_pages and not case.captured_short
    )
