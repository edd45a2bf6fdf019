"""An MLIR compiler for attention kernels."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._paths import PREFIX
from ._torch import require_torch as _require_torch

if TYPE_CHECKING:
    from ._attention import attention as attention
    from ._decode import decode as decode
    from ._merge import merge as merge
    from ._native import ArgumentError as ArgumentError
    from ._precompile import precompile as precompile
    from ._quantizers import quantize as quantize
    from ._quantizers import quantize_blocks as quantize_blocks
    from ._saving import save_call as save_call
    from ._writers import append as append
    from ._writers import append_kv as append_kv
    from .bundle import BundleError as BundleError
    from .bundle import load_bundle as load_bundle
    from .bundle import save_bundle as save_bundle
    from .compiler import CompileError as CompileError
    from .mods.tracing import TraceError as TraceError
    from .mods.tracing import trace_mask_mod as trace_mask_mod
    from .mods.tracing import trace_score_mod as trace_score_mod
    from .spec import Spec as Spec

__version__ = "0.1.0"

# The native module lies beside the runtime.
__path__.append(str(PREFIX / "lib"))

# Imported on first use, so that the reference and the bundle command do not wait for PyTorch.
_HOMES = {
    "ArgumentError": "._native",
    "BundleError": ".bundle",
    "CompileError": ".compiler",
    "Spec": ".spec",
    "TraceError": ".mods.tracing",
    "append": "._writers",
    "append_kv": "._writers",
    "attention": "._attention",
    "decode": "._decode",
    "load_bundle": ".bundle",
    "merge": "._merge",
    "precompile": "._precompile",
    "quantize": "._quantizers",
    "quantize_blocks": "._quantizers",
    "save_bundle": ".bundle",
    "save_call": "._saving",
    "trace_mask_mod": ".mods.tracing",
    "trace_score_mod": ".mods.tracing",
}
_WITHOUT_TORCH = "._native", ".bundle", ".compiler", ".spec"

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if _HOMES[name] not in _WITHOUT_TORCH:
            _require_torch()
        globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
        return globals()[name]
