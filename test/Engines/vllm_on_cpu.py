"""Importing this makes vLLM's CPU platform, which ignores the chosen back end, act as a GPU's does."""

import inspect

import torch
from triton.runtime.interpreter import InterpretedFunction
from vllm.config import get_current_vllm_config
from vllm.model_executor.models import registry
from vllm.platforms.cpu import CpuPlatform
from vllm.platforms.interface import DeviceCapability
from vllm.v1.worker.cpu_worker import CPUWorker

H100 = DeviceCapability(9, 0)

# The worker calls this op, which only a build for the CPU has.
_library = torch.library.Library("_C", "FRAGMENT")
_library.define("init_cpu_memory_env(int[] nodes) -> ()")
_library.impl("init_cpu_memory_env", lambda nodes: None, "CompositeExplicitAutograd")


def _choose(selected_backend, attn_selector_config, num_heads=None):
    options = attn_selector_config._asdict()
    if reasons := selected_backend.get_class().validate_configuration(device_capability=H100, **options):
        raise ValueError(f"{selected_backend.name}: {reasons}")
    return selected_backend.get_path()


def _choose_prefill(selector_config):
    chosen = get_current_vllm_config().attention_config.mla_prefill_backend.get_class()
    assert not chosen.validate_configuration(H100, selector_config)
    return chosen


def _keep_scheduling(config, adjust=CpuPlatform.check_and_update_config):
    """The platform turns chunked prefill and prefix caching off for latent attention."""
    scheduler, cache = config.scheduler_config, config.cache_config
    kept = scheduler.enable_chunked_prefill, scheduler.max_num_batched_tokens, cache.enable_prefix_caching
    adjust(config)
    scheduler.enable_chunked_prefill, scheduler.max_num_batched_tokens, cache.enable_prefix_caching = kept


def _constexprs(kernel):
    parameters = inspect.signature(kernel.fn).parameters.values()
    return [index for index, each in enumerate(parameters) if "constexpr" in str(each.annotation)]


# vLLM's merge of ranks asks a kernel for these, which only a compiled one knows.
InterpretedFunction.constexprs = property(_constexprs)
# A second process would spare a GPU's driver, and import everything again.
registry._run_in_subprocess = lambda job: job()
CpuPlatform.get_attn_backend_cls = staticmethod(_choose)
CpuPlatform.get_mla_prefill_backend_cls = staticmethod(_choose_prefill)
CpuPlatform.check_and_update_config = staticmethod(_keep_scheduling)


class Worker(CPUWorker):
    """Naming it makes a worker's own process import this module."""


OPTIONS = {
    "compilation_config": {"custom_ops": ["none"]},
    "enable_chunked_prefill": True,
    "enable_prefix_caching": True,
    "enforce_eager": True,
    "gpu_memory_utilization": 0.1,
    "kernel_config": {"enable_jit_warmup": False},
    "kv_cache_memory_bytes": 32 << 20,
    "max_model_len": 512,
    "max_num_seqs": 4,
    "skip_tokenizer_init": True,
    "worker_cls": f"{__name__}.Worker",
}
"""Those of an engine here."""
