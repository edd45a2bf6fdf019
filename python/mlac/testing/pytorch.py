"""Runs problems through the package's PyTorch functions."""

from typing import Any

import numpy as np
import torch

from .._attention import attention
from .._decode import decode
from .bounds import Error, check_result
from .formats import Array
from .problem import Problem

_EVIDENT = "bf16", "fp16", "fp8", "fp8-fnuz", "int8", "mxfp4", "fp8-block"
"""The formats that a call tells from its tensors."""


def best_device() -> torch.device:
    """The current GPU if there is one, and else the CPU, which stands for the simulator."""
    return (
        torch.device("cuda", torch.cuda.current_device())
        if torch.cuda.is_available()
        else torch.device("cpu")
    )


def to_torch(array: Array, device: torch.device) -> torch.Tensor:
    bits = torch.from_numpy(np.array(array, order="C").view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name)).to(device)


def to_numpy(tensor: torch.Tensor) -> Array:
    bits = tensor.cpu().view(getattr(torch, f"int{8 * tensor.itemsize}"))
    return np.asarray(bits.numpy().view(str(tensor.dtype).removeprefix("torch.")))


def decode_arguments(problem: Problem, device: torch.device) -> dict[str, Any]:
    """The problem, as keywords for `mlac.decode`."""
    options = "max_q_len", "causal", "window", "chunk", "softcap", "precision", "sinks_in_lse", "lse_base_2"
    tensors = {name: to_torch(array, device) for name, array in problem.tensors.items()}
    kernel = problem.kernel
    others: dict[str, Any] = {"kv_heads": kernel.key_heads} if kernel.is_latent else {}
    if kernel.kv_format not in _EVIDENT:
        others["kv_format"] = kernel.kv_format
    if kernel.cp_size > 1:
        others |= {name: getattr(kernel, name) for name in ("cp_size", "cp_interleave")}
        others["cp_rank"] = int(problem.tensors["cp_rank"][0])
    if kernel.extra_format != "none":
        others["extra_kv_format"] = kernel.extra_format
    return tensors | others | {name: getattr(kernel, name) for name in options}


def attention_arguments(problem: Problem, device: torch.device) -> dict[str, Any]:
    """The problem, as keywords for `mlac.attention`."""
    kernel, arguments = problem.kernel, decode_arguments(problem, device)
    if kernel.mask:
        arguments["mask"] = arguments["mask"].bool()
    if kernel.v_format not in (*_EVIDENT, "same") or "kv_format" in arguments:
        arguments["v_format"] = kernel.format_of("v")[0]
    if any(map(str.isdigit, blocks := (kernel.q_scale, kernel.k_scale, kernel.v_scale))):
        arguments["scale_block"] = tuple(int(each) if each.isdigit() else 1 for each in blocks)
    return arguments | {
        "max_q_len": kernel.max_q_len or None,
        "window_right": None if kernel.window_right < 0 else kernel.window_right,
        "chunk_end": kernel.chunk_end,
        "out_dtype": getattr(torch, kernel.out_dtype.name),
    }


def check_tensors(problem: Problem, out: torch.Tensor, lse: torch.Tensor) -> Error:
    """Raises AssertionError unless the result is within its bound."""
    return check_result(problem, {"out": to_numpy(out), "lse": to_numpy(lse)})


def check_decode(problem: Problem, device: torch.device) -> Error:
    return check_tensors(problem, *decode(**decode_arguments(problem, device)))


def check_attention(problem: Problem, device: torch.device) -> Error:
    return check_tensors(problem, *attention(**attention_arguments(problem, device)))
