"""Back ends for vLLM, which calls `register` through an entry point."""

import logging

from ..refusals import explain_version

BACKENDS = {
    "MLAC": f"{__name__}.heads.HeadBackend",
    "MLAC_MLA": f"{__name__}.latent.LatentBackend",
    "MLAC_MLA_SPARSE": f"{__name__}.sparse.SparseBackend",
}
PREFILL = "MLAC"


def register() -> None:
    """Runs in every process of vLLM, whichever back end is chosen. So it must not fail."""
    if problem := explain_version("vllm"):
        logging.getLogger("mlac").warning("%s, so it has no back ends %s", problem, ", ".join(BACKENDS))
        return
    from vllm.v1.attention.backends.mla.prefill.registry import (
        MLAPrefillBackendEnum,
        register_mla_prefill_backend,
    )
    from vllm.v1.attention.backends.registry import AttentionBackendEnum, register_backend

    for name, path in BACKENDS.items():
        register_backend(AttentionBackendEnum.__members__.get(name, name), path)
    prefill = MLAPrefillBackendEnum.__members__.get(PREFILL, PREFILL)
    register_mla_prefill_backend(prefill, f"{__name__}.prefill.PrefillBackend")
