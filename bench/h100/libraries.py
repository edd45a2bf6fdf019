"""FlashMLA, FlashAttention-3, cuDNN and FlashInfer, where they are installed. Their planning is not timed."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from mlac.bench.inputs import Tensors
from mlac.bench.outcome import Outcome
from mlac.bench.reference import Attention
from mlac.bench.sdpa import DenseAttention
from mlac.bench.workload import Attend

from . import flash_attention, flash_mla_calls
from .cases import Case
from .pages import MLA_PAGE_SIZE, has_mla_pages, indices, page_offsets
from .results import CUDNN, FA3, FLASH_INFER, FLASH_MLA
from .workload import Workload

_FLASH_INFER_WORKSPACE_BYTES = 128 << 20


def _flash_infer_settings(mla: ModuleType, case: Case, sample: Tensors) -> dict[str, Attend]:
    kernel, offsets = case.kernel, page_offsets(case)
    parts = kernel.latent_dim, kernel.rope_dim
    workspace = torch.empty(_FLASH_INFER_WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")
    wrapper = mla.BatchMLAPagedAttentionWrapper(workspace)
    wrapper.plan(
        qo_indptr=sample["qo_indptr"],
        kv_indptr=indices(offsets),
        kv_indices=indices(range(offsets[-1])),
        kv_len_arr=indices(case.kv_lens),
        num_heads=kernel.heads,
        head_dim_ckv=kernel.latent_dim,
        head_dim_kpe=kernel.rope_dim,
        page_size=MLA_PAGE_SIZE,
        causal=kernel.max_q_len > 1,
        sm_scale=float(sample["sm_scale"]),
        q_data_type=torch.bfloat16,
        kv_data_type=torch.bfloat16,
    )

    def call(tensors: Tensors) -> Attention:
        pages = tensors["kv"].view(-1, MLA_PAGE_SIZE, case.key_dim)
        operands = *tensors["q"].split(parts, dim=-1), *pages.split(parts, dim=-1)
        outputs = {name: tensors[name] for name in ("out", "lse")}
        return Attention(*wrapper.run(*operands, **outputs, return_lse=True, return_lse_base_on_e=True))

    return {"": call}


def _cudnn_supports(case: Case) -> bool:
    """PyTorch would give it a window as a mask tensor, under which it skips no keys."""
    return not case.is_mla and case.is_even and not case.kernel.window and case.kv_format == "bf16"


def _measure_cudnn(_: ModuleType, workload: Workload) -> Outcome:
    settings = DenseAttention(workload.case, workload.sets).settings()
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return workload.measure_fastest(settings)


def _measure_flash_mla(library: ModuleType, workload: Workload) -> Outcome:
    """It rounds the scales of fp8 blocks to bf16, which puts some rows past the `accurate` bound."""
    case = workload.case
    calls = flash_mla_calls.settings(library, case, workload.sets[0])
    return workload.measure_fastest(calls, "fast" if case.kv_format == "fp8-block" else "accurate")


def _measure_fa3(library: ModuleType, workload: Workload) -> Outcome:
    """With fp8 it rounds the weights to that type."""
    case = workload.case
    calls = flash_attention.settings(library, case, workload.sets[0])
    return workload.measure_fastest(calls, "fast" if case.kv_format == "fp8" else "accurate")


Measure = Callable[[ModuleType, Workload], Outcome]


def _fastest(settings: Callable[[ModuleType, Case, Tensors], dict[str, Attend]]) -> Measure:
    return lambda module, workload: workload.measure_fastest(
        settings(module, workload.case, workload.sets[0])
    )


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    supports: Callable[[Case], bool]
    measure_with: Measure

    def why_missing(self) -> str | None:
        try:
            import_module(self.module)
        except ImportError as error:
            return f"{self.name} was not run, since it cannot be imported: {error}."
        return None

    def measure(self, workload: Workload) -> Outcome:
        return self.measure_with(import_module(self.module), workload)


LIBRARIES = (
    Library(FLASH_MLA, "flash_mla", flash_mla_calls.supports, _measure_flash_mla),
    Library(FA3, "flash_attn_interface", flash_attention.supports, _measure_fa3),
    Library(CUDNN, "torch.backends.cudnn", _cudnn_supports, _measure_cudnn),
    Library(
        FLASH_INFER,
        "flashinfer.mla",
        lambda case: has_mla_pages(case) and case.kernel.layout == "ragged",
        _fastest(_flash_infer_settings),
    ),
)
