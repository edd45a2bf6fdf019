"""Back ends for serving engines. Only the modules inside `vllm` and `sglang` import an engine."""
