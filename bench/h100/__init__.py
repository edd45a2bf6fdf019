"""Checks and times the compiled kernels and their peers on an H100. See docs/performance-h100.md."""
