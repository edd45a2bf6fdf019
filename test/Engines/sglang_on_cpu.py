"""An SGLang engine that needs none of its compiled kernels."""

import torch.distributed as dist
from sglang.kernels.ops.speculative import spec_tree
from sglang.srt.distributed import parallel_state
from sglang.srt.entrypoints import engine
from sglang.srt.managers.scheduler import run_scheduler_process
from sglang.srt.mem_cache.memory_pool import MLATokenToKVPool
from sglang.srt.model_executor import model_runner

ONLY_GLOO = {"use_pynccl": False, "use_custom_allreduce": False}


def write_as_on_a_gpu(pool, layer, slots, rows, unread):
    """Only this writer knows which rank a token belongs to."""
    pool.set_mla_kv_buffer(layer, slots, rows[..., : pool.kv_lora_rank], rows[..., pool.kv_lora_rank :])


def run_scheduler(*arguments, **keywords):
    spec_tree._is_xpu = True  # Selects the Triton kernels that build and verify drafts.
    parallel_state.is_cuda = lambda: True  # Allows context parallelism.
    make_group = parallel_state.init_model_parallel_group
    parallel_state.init_model_parallel_group = lambda *first, **rest: make_group(*first, **rest | ONLY_GLOO)
    group = parallel_state.GroupCoordinator  # These two would go through ops that only a GPU has.
    group.all_gather_into_tensor = lambda self, *tensors: dist.all_gather_into_tensor(
        *tensors, self.cpu_group
    )
    group.reduce_scatter_tensor = lambda self, *tensors: dist.reduce_scatter_tensor(
        *tensors, group=self.cpu_group
    )
    model_runner.adjust_config_with_unaligned_cpu_tp = lambda config, *_: config  # It would add KV heads.
    MLATokenToKVPool.set_kv_buffer = write_as_on_a_gpu
    run_scheduler_process(*arguments, **keywords)


class Engine(engine.Engine):
    run_scheduler_process_func = staticmethod(run_scheduler)
