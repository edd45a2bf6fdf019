"""What the shapes and types of tensors say about the kernel that takes them."""

import torch
from torch import Tensor

from ._flags import CHOICES, RANGES
from ._native import ArgumentError

MAX_HEADS = RANGES["heads"][-1]

_LATENTS, _ROPES = CHOICES["latent_dim"], CHOICES["rope_dim"]
_SPLIT_ROPES = tuple(rope for rope in _ROPES if rope)
_CHANNELS = {latent + rope: (latent, rope) for latent in _LATENTS for rope in _ROPES}
WIDE_FORMATS = {torch.bfloat16: "bf16", torch.float16: "fp16"}
BYTE_FORMATS = {torch.float8_e4m3fn: "fp8", torch.float8_e4m3fnuz: "fp8-fnuz", torch.int8: "int8"}
NARROW_FORMATS = BYTE_FORMATS | {torch.uint8: "fp8"}


def refusal(name: str, expected: str, found: object) -> ArgumentError:
    return ArgumentError(f"tensor '{name}': expected {expected}, found {found}")


def shape_of(name: str, tensor: object, least_axes: int) -> torch.Size:
    if not isinstance(tensor, Tensor):
        raise refusal(name, "a tensor", type(tensor).__name__)
    shape = tensor.shape
    if len(shape) < least_axes:
        raise refusal(name, f"at least {least_axes} axes", f"shape {list(shape)}")
    return shape


def heads_of(name: str, shape: torch.Size) -> int:
    if not 1 <= (heads := shape[-2]) <= MAX_HEADS:
        raise refusal(name, f"1 to {MAX_HEADS} heads", f"shape {list(shape)}")
    return heads


def check_head_size(name: str, channels: int, shape: torch.Size) -> int:
    if channels not in (sizes := RANGES["head_dim"]):
        expected = f"a head size that is a multiple of {sizes.step} from {sizes[0]} to {sizes[-1]}"
        raise refusal(name, expected, f"shape {list(shape)}")
    return channels


def is_latent(channels: int) -> bool:
    return channels in _CHANNELS


def _either(sizes: tuple[int, ...]) -> str:
    return f"{', '.join([str(size) for size in sizes[:-1]])} or {sizes[-1]}"


def channels_of(name: str, width: int, rope_name: str = "", rope: Tensor | None = None) -> tuple[int, int]:
    """The latent and rope channels of a row, whose rope part may be a tensor of its own."""
    if rope is None:
        for total, channels in _CHANNELS.items():  # A traced width cannot be looked up.
            if width == total:
                return channels
        raise refusal(name, f"rows of {_either(_LATENTS)} latent and {_either(_ROPES)} rope channels", width)
    rope_width = shape_of(rope_name, rope, 2)[-1]
    if width not in _LATENTS:
        raise refusal(name, f"rows of {_either(_LATENTS)} channels beside '{rope_name}'", width)
    if rope_width not in _SPLIT_ROPES:
        raise refusal(rope_name, f"rows of {_either(_SPLIT_ROPES)} channels", rope_width)
    return width, rope_width


def wide_format_of(name: str, tensor: Tensor) -> str:
    if (dtype := tensor.dtype) not in WIDE_FORMATS:
        raise refusal(name, "dtype bfloat16 or float16", dtype)
    return WIDE_FORMATS[dtype]


def drop_if_empty(rope: Tensor | None) -> Tensor | None:
    """A model without a rope part still passes one, of no channels."""
    return None if isinstance(rope, Tensor) and rope.ndim and rope.shape[-1] == 0 else rope


def choose_wide_format(kv_format: str, beside: Tensor) -> str:
    """The flag `wide_format`, given a tensor that has the model's 16-bit type."""
    return "fp16" if beside.dtype is torch.float16 and kv_format not in WIDE_FORMATS.values() else "bf16"
