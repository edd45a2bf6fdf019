"""The options with which `python -m mlac bundle` finds a model's kernels."""

import argparse

from ..spec import Spec
from .refusals import SERVED


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive number, found {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "the kernels of a model, as an engine with these options serves it"
    ).add_argument
    add("--model", help="a folder with a config.json, that file, or a name on Hugging Face")
    add("--engine", choices=SERVED)
    add("--dtype", choices=("bfloat16", "float16"), help="default: the model's, or bfloat16")
    add("--kv-cache-dtype", choices=("auto", "fp8", "fp8_ds_mla"), default="auto")
    add("--page-size", type=_count, metavar="N", help="vLLM's --block-size; default: the engine's")
    add("--tensor-parallel-size", type=_count, default=1, metavar="N", help="ranks that share the heads")
    add("--dcp-size", type=_count, default=1, metavar="N", help="ranks that share a request's keys")
    add("--dcp-interleave", type=_count, default=1, metavar="N", help="keys that a rank gets at a time")
    add("--batch-invariant", action="store_true")


def model_kernels(options: argparse.Namespace) -> set[Spec]:
    if (options.model is None) != (options.engine is None):
        raise ValueError("--model and --engine go together")
    if options.model is None:
        return set()
    import torch
    from transformers import AutoConfig

    from .models import Serving, kernels_of

    is_fnuz = "gfx942" in options.target and options.kv_cache_dtype != "auto"
    if is_fnuz and set(options.target) != {"gfx942"}:
        raise ValueError(
            "--kv-cache-dtype: engines use another fp8 on gfx942, so it needs a bundle of its own"
        )
    serving = Serving(
        options.engine,
        options.dtype and getattr(torch, options.dtype),
        options.kv_cache_dtype,
        options.page_size,
        options.tensor_parallel_size,
        options.dcp_size,
        options.dcp_interleave,
        options.batch_invariant,
        torch.float8_e4m3fnuz if is_fnuz else torch.float8_e4m3fn,
    )
    return kernels_of(AutoConfig.from_pretrained(options.model, trust_remote_code=False), serving)
