"""Back ends for vLLM, which calls `register` through an entry point."""

import logging
from collections.abc import Callable
from typing import Any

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
    for name in BACKENDS:
        _backend(name)
    _prefill(PREFILL)


def _backend(name: str) -> Any:
    from vllm.v1.attention.backends.registry import AttentionBackendEnum

    return _member(AttentionBackendEnum, name, BACKENDS[name], _backend)


def _prefill(name: str) -> Any:
    from vllm.v1.attention.backends.mla.prefill.registry import MLAPrefillBackendEnum

    return _member(MLAPrefillBackendEnum, name, f"{__name__}.prefill.PrefillBackend", _prefill)


def _member(choices: Any, name: str, path: str, find: Callable[[str], Any]) -> Any:
    """A new process unpickles vLLM's configuration before it loads any plug-in. So a pickle calls `find`."""
    if name not in choices.__members__:
        choices.register(name, path).__reduce_ex__ = lambda protocol: (find, (name,))
    return choices[name]
