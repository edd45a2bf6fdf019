"""Checks PyTorch, which the package does not make pip install, lest that replace a build for ROCm."""

_OLDEST = 2, 9
_ADVICE = "Install the build for your GPU, for ROCm or for CUDA."


def require_torch() -> None:
    """Raises ImportError unless PyTorch is there and new enough."""
    needed = f"mlac needs PyTorch {_OLDEST[0]}.{_OLDEST[1]} or later"
    try:
        import torch
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise ModuleNotFoundError(f"{needed}, which is not installed. {_ADVICE}", name="torch") from None
    if tuple(map(int, torch.__version__.split(".")[:2])) < _OLDEST:
        raise ImportError(f"{needed}, but found {torch.__version__}. {_ADVICE}")
