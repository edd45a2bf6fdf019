"""What vLLM's three back ends share."""

from typing import Any, ClassVar

import torch
from vllm.config import get_current_vllm_config
from vllm.platforms import current_platform

from ..batch import ONE_RANK, Ranks
from . import BACKENDS

FP8 = "fp8", "fp8_e4m3"


def dtype_of_cache(kv_cache_dtype: str, wide: torch.dtype) -> torch.dtype:
    """On gfx942, fp8 is e4m3fnuz."""
    return current_platform.fp8_dtype() if kv_cache_dtype.startswith("fp8") else wide


def ranks_of(impl: Any) -> Ranks:
    if impl.dcp_world_size == 1:
        return ONE_RANK
    interleave = get_current_vllm_config().parallel_config.cp_kv_cache_interleave_size
    return Ranks(impl.dcp_world_size, impl.dcp_rank, interleave)


def layers_of(builder: Any, names: list[str]) -> list[Any]:
    context = builder.vllm_config.compilation_config.static_forward_context
    return [context[name] for name in names]


def serves_capability(capability: Any) -> bool:
    """There are kernels for gfx942, gfx950 and sm_90a."""
    return tuple(capability) in ([(9, 4), (9, 5)] if current_platform.is_rocm() else [(9, 0)])


class Limits:
    """The answers that are the same for each of our back ends. It goes before vLLM's base class."""

    supported_kv_cache_dtypes: ClassVar[list[str]] = ["auto", "float16", "bfloat16", *FP8]

    @classmethod
    def supports_compute_capability(cls, capability: Any) -> bool:
        return serves_capability(capability)

    @classmethod
    def supports_batch_invariance(cls) -> bool:
        return True

    @classmethod
    def supports_pcp(cls) -> bool:
        return False

    @classmethod
    def supports_combination(
        cls: Any,
        head_size: int,
        dtype: torch.dtype,
        kv_cache_dtype: str | None,
        block_size: int | None,
        use_mla: bool,
        has_sink: bool,
        use_sparse: bool,
        *others: object,
    ) -> str | None:
        if (needed := list(BACKENDS)[use_mla + (use_mla and use_sparse)]) != cls.get_name():
            return f"this model needs --attention-backend {needed}"
        if kv_cache_dtype in ("float16", "bfloat16") and getattr(torch, kv_cache_dtype) is not dtype:
            return f"--kv-cache-dtype {kv_cache_dtype} needs a model of that type, not of {dtype}"
        if kv_cache_dtype == "fp8_ds_mla" and head_size != 576:
            return f"--kv-cache-dtype fp8_ds_mla needs rows of 576 channels, not of {head_size}"
        if kv_cache_dtype == "fp8_ds_mla" and current_platform.is_fp8_fnuz():
            return "--kv-cache-dtype fp8_ds_mla needs a GPU whose fp8 is e4m3fn; use fp8"
        return None
