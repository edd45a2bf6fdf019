"""What we cannot serve, said by name when an engine starts."""

from collections.abc import Mapping
from importlib.metadata import version

SERVED = {"sglang": "1.0", "transformers": "5.17", "vllm": "0.35"}
"""The release of each engine whose interfaces we follow."""


def explain_version(engine: str) -> str | None:
    """Why the installed release cannot be served, if it cannot."""
    found = version(engine)
    if found.split(".")[:2] == SERVED[engine].split("."):
        return None
    return f"mlac serves {engine} {SERVED[engine]}, but {engine} {found} is installed"


def refuse_options(backend: str, options: Mapping[str, object]) -> None:
    """Those that are None or False are off."""
    if given := [name for name, value in options.items() if value is not None and value is not False]:
        raise NotImplementedError(f"{backend} does not support {', '.join(given)}")
