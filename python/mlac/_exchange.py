"""What the native module asks of a PyTorch that lacks DLPack's C exchange API.

The older `__dlpack__` does not serve: in PyTorch 2.9 it refuses 8-bit and 4-bit floats, and changes strides.
"""

import struct

import torch
from torch import Tensor

# From dlpack.h.
_CPU, _OTHER_DEVICE = 1, 12
_GPU = 10 if torch.version.hip else 2
_TYPES = {
    torch.int8: (0, 8, 1),
    torch.int16: (0, 16, 1),
    torch.int32: (0, 32, 1),
    torch.int64: (0, 64, 1),
    torch.uint8: (1, 8, 1),
    torch.uint16: (1, 16, 1),
    torch.uint32: (1, 32, 1),
    torch.uint64: (1, 64, 1),
    torch.float16: (2, 16, 1),
    torch.float32: (2, 32, 1),
    torch.float64: (2, 64, 1),
    torch.bfloat16: (4, 16, 1),
    torch.bool: (6, 8, 1),
    torch.float8_e4m3fn: (10, 8, 1),
    torch.float8_e4m3fnuz: (11, 8, 1),
    torch.float8_e5m2: (12, 8, 1),
    torch.float8_e5m2fnuz: (13, 8, 1),
    torch.float8_e8m0fnu: (14, 8, 1),
    torch.float4_e2m1fn_x2: (17, 4, 2),
}
"""The code, bits and lanes of each."""


def describe(tensor: Tensor) -> bytes:
    """As int64: the address, the device's type and index, code, bits, lanes, rank, shape and strides."""
    if (element := _TYPES.get(tensor.dtype)) is None:
        raise BufferError(f"it holds {tensor.dtype}")
    if tensor.is_meta:
        raise BufferError("it is on the meta device")
    place = (_GPU, tensor.get_device()) if tensor.is_cuda else (_CPU if tensor.is_cpu else _OTHER_DEVICE, 0)
    fields = tensor.data_ptr(), *place, *element, tensor.ndim, *tensor.shape, *tensor.stride()
    return struct.pack(f"{len(fields)}q", *fields)


def allocate(device_type: int, index: int, size: int) -> Tensor:
    device = torch.device("cpu") if device_type == _CPU else torch.device("cuda", index)
    return torch.empty(size, dtype=torch.uint8, device=device)


def current_stream(index: int) -> int:
    return int(torch.cuda.current_stream(index).cuda_stream)
