"""Checks and times the compiled kernels and their peers on an H100. See docs/bench-h100.md."""
