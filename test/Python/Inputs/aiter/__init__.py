"""A stand-in for AITER at e4048607: its signatures and layouts, computed in plain PyTorch."""

from . import mla as mla
from .ops.attention import *  # noqa: F403
from .ops.mha import *  # noqa: F403
