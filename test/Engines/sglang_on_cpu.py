"""An SGLang engine that needs none of its compiled kernels."""

from sglang.kernels.ops.speculative import spec_tree
from sglang.srt.distributed import parallel_state
from sglang.srt.entrypoints import engine
from sglang.srt.managers.scheduler import run_scheduler_process

ONLY_GLOO = {"use_pynccl": False, "use_custom_allreduce": False}


def run_scheduler(*arguments, **keywords):
    spec_tree._is_xpu = True  # Selects the Triton kernels that build and verify drafts.
    parallel_state.is_cuda = lambda: True  # Allows context parallelism.
    make_group = parallel_state.init_model_parallel_group
    parallel_state.init_model_parallel_group = lambda *first, **rest: make_group(*first, **rest | ONLY_GLOO)
    run_scheduler_process(*arguments, **keywords)


class Engine(engine.Engine):
    run_scheduler_process_func = staticmethod(run_scheduler)
