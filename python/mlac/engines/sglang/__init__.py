"""A back end for SGLang, which calls `register` through an entry point."""

import logging
from typing import Any

from ..refusals import explain_version

NAME = "mlac"


def register() -> None:
    """Runs in every process of SGLang, whichever back end is chosen. So it loads no model and no kernel."""
    if problem := explain_version("sglang"):
        logging.getLogger("mlac").warning("%s, so it has no back end %s", problem, NAME)
        return
    from sglang.srt.arg_groups import choices
    from sglang.srt.layers.attention.attention_registry import register_attention_backend
    from sglang.srt.plugins.hook_registry import HookRegistry, HookType

    choices.add_attention_backend_choices([NAME])
    choices.add_deterministic_attention_backend_choices([NAME])
    # Without this, SGLang refuses deterministic latent attention. We refuse only its radix cache.
    choices.add_radix_supported_deterministic_attention_backend_choices([NAME])
    choices.add_chunked_prefix_cache_attention_backend(NAME)
    register_attention_backend(NAME)(_create)
    # Draft models look their back end up in a closed table, which passes through this method.
    lookup = "sglang.srt.speculative.draft_utils.DraftBackendFactory._create_backend"
    HookRegistry.register(lookup, _add_to_draft_table, HookType.BEFORE)


def _create(runner: Any) -> Any:
    from .startup import create_backend

    return create_backend(runner)


def _add_to_draft_table(
    factory: Any,
    backend_name: str,
    backend_map: dict[str, Any],
    *others: object,
    stamps_children: bool = False,
) -> None:
    def create() -> tuple[str, Any]:
        from .startup import create_backend, create_draft_steps

        return NAME, create_draft_steps(factory) if stamps_children else create_backend(
            factory.draft_model_runner
        )

    backend_map[NAME] = create
