"""Checks one kernel on one batch, and prints its time, rates and ratio to PyTorch's attention."""

from .command import add_arguments, run

__all__ = ["add_arguments", "run"]
