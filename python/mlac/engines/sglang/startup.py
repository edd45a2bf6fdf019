"""Choosing a back end for a model, after refusing what none can serve."""

from typing import Any

import torch
from sglang.srt.configs.model_config import is_deepseek_dsa
from sglang.srt.runtime_context import get_exec, get_memory, get_parallel, get_spec

from ..refusals import refuse_options
from . import NAME
from .backend import Backend, DraftSteps

_FP8 = torch.float8_e4m3fn, torch.float8_e4m3fnuz
_CHAINS = None, "EAGLE", "EAGLE3", "NEXTN", "STANDALONE"
"""The speculative algorithms whose drafts can be one chain."""


def _refuse_options(runner: Any) -> None:
    memory, drafts, dtype = get_memory(), get_spec(), runner.kv_cache_dtype
    pool = runner.token_to_kv_pool
    pools = pool, getattr(pool, "full_kv_pool", pool)
    layouts = {getattr(each, "kv_cache_layout", "nhd") for each in pools} - {"nhd"}
    has_scale_tensors = any(getattr(each, "is_quantized_kv_cache", False) for each in pools)
    is_plain = dtype in (runner.dtype, *_FP8) and runner.kv_cache_dtype_str != "mxfp8"
    is_invariant = get_exec().deterministic.enable_deterministic_inference
    options = {
        f"--dtype {runner.dtype}": runner.dtype not in (torch.bfloat16, torch.float16),
        f"--kv-cache-dtype {runner.kv_cache_dtype_str} ({dtype})": has_scale_tensors or not is_plain,
        f"the cache layout {', '.join(layouts)}": bool(layouts),
        "--enable-unified-memory": memory.enable_unified_memory,
        "--enable-page-major-kv-layout": memory.enable_page_major_kv_layout,
        "--enable-hisparse": memory.enable_hisparse,
        "--enable-prefill-cp": get_parallel().enable_prefill_cp,
        "--dcp-size without --disable-hybrid-swa-memory": runner.is_hybrid_swa
        and get_parallel().attn_dcp_size > 1,
        # A cached prefix shortens a prompt, which may then take a kernel that rounds differently.
        "--enable-deterministic-inference without --disable-radix-cache": is_invariant
        and not memory.disable_radix_cache,
        "--enable-mis": get_exec().features.enable_mis,
        "--dllm-algorithm": get_exec().dllm.dllm_algorithm,
        f"--speculative-algorithm {drafts.speculative_algorithm}": drafts.speculative_algorithm
        not in _CHAINS,
        "--speculative-eagle-topk above 1": (drafts.speculative_eagle_topk or 0) > 1,
    }
    refuse_options(NAME, options)


def _route_latent_attention(runner: Any) -> None:
    """DeepSeek's layers decide by the back end's name what they pass to it."""
    from sglang.srt.models.deepseek_common import attention_backend_handler as handlers
    from sglang.srt.models.deepseek_common.utils import FORWARD_ABSORB_CORE_ATTENTION_BACKENDS as TAKE_PARTS

    def choose_method(attention: Any, batch: Any) -> Any:
        return (handlers.handle_attention_dsa if attention.use_dsa else handlers.handle_attention_fa3)(
            attention, batch
        )

    handlers.AttentionBackendRegistry.register(NAME, choose_method)
    # Those that get the rope part apart are asked for an `lse`, but their queries miss this scaling.
    if getattr(runner.model_config.hf_text_config, "llama_4_scaling", None) is not None:
        refuse_options(f"{NAME} with --dcp-size", {"llama_4_scaling": get_parallel().attn_dcp_size > 1})
    elif NAME not in TAKE_PARTS:
        TAKE_PARTS.append(NAME)


def create_backend(runner: Any, **draft: Any) -> Any:
    """`draft` has the keywords of one step of a draft model."""
    _refuse_options(runner)
    if runner.use_mla_backend:
        _route_latent_attention(runner)
    if is_deepseek_dsa(runner.model_config.hf_config):
        from .sparse import SparseBackend

        return SparseBackend(runner, **draft)
    return Backend(runner, draft.get("speculative_step_id"))


def create_draft_steps(factory: Any) -> Any:
    """A back end for each step in which the draft model decodes."""
    runner, count = factory.draft_model_runner, factory.speculative_num_steps
    options = {
        "topk": factory.topk,
        "speculative_num_steps": count,
        "seed_dsa_topk_from_draft_extend": factory.seed_dsa_topk_from_draft_extend,
    }
    refuse_options(NAME, {"--speculative-eagle-topk above 1": factory.topk > 1})
    steps = [create_backend(runner, speculative_step_id=step, **options) for step in range(count - 1)]
    if is_deepseek_dsa(runner.model_config.hf_config):
        from .sparse import SparseDraftSteps

        return SparseDraftSteps(steps)
    return DraftSteps(steps)
