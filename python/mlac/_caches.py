"""What the type and the rows of a pool say about its format."""

import torch
from torch import Tensor

from ._flags import FORMATS
from ._native import ArgumentError
from ._shapes import WIDE_FORMATS, refusal
from ._values import as_text
from .formats import Format, read_format

_BYTE_TYPES = torch.uint8, torch.float8_e4m3fn, torch.float4_e2m1fn_x2
_TYPED_FORMATS = WIDE_FORMATS | {torch.int8: "int8", torch.float8_e4m3fnuz: "fp8-fnuz"}
_ANY_TYPE = "dtype bfloat16, float16, float8_e4m3fn, float8_e4m3fnuz, int8, float4_e2m1fn_x2 or uint8"


def describe_format(keyword: str, text: str, width: int) -> Format:
    try:
        return read_format(as_text(keyword, text), width)
    except ArgumentError:
        raise
    except ValueError as error:
        raise ArgumentError(f"{keyword}: {error}") from None


def scale_for(kv_format: str, width: int, scale: Tensor | None) -> Tensor | None:
    """A format without a tensor of scales ignores one."""
    return scale if describe_format("kv_format", kv_format, width).has_scale else None


def as_pages(pool: Tensor, scale: Tensor | None, has_heads: bool = False) -> tuple[Tensor, Tensor | None]:
    """A pool of slots becomes pages of one token, and so do its rows of scales."""
    if pool.ndim != 2 + has_heads:
        return pool, scale
    if scale is not None and scale.element_size() == 1 and scale.ndim == pool.ndim:
        scale = scale.unsqueeze(1)
    return pool.unsqueeze(1), scale


def _page_size_of(name: str, shape: torch.Size, kv_heads: int) -> int:
    if kv_heads > 1:
        if len(shape) in (3, 4) and shape[-2] == kv_heads and shape[1]:
            return shape[1] if len(shape) == 4 else 1
        expected = f"shape [slots, {kv_heads}, row] or [pages, page size, {kv_heads}, row]"
        raise refusal(name, expected, list(shape))
    inner = [size for size in shape[1:-1] if size != 1]
    if len(shape) < 2 or len(inner) > 1 or 0 in inner:
        expected = "shape [slots, row] or [pages, page size, row], with one KV head and no empty pages"
        raise refusal(name, expected, list(shape))
    return inner[0] if inner else 1


def _format_of_bytes(name: str, kv: Tensor, channels: int) -> str:
    formats = {text: read_format(text, channels) for text in FORMATS if text not in _TYPED_FORMATS.values()}
    rows = {text: each.pool_row for text, each in formats.items() if each.width == channels}
    found = [text for text, size in rows.items() if size == kv.shape[-1]]
    if len(found) > 1:
        raise ArgumentError(f"{name}_format: expected {' or '.join(found)}, whose rows are equally long")
    if not found:
        choices = ", ".join(f"{size} bytes for {text}" for text, size in rows.items())
        raise refusal(name, f"rows of {choices}", f"shape {list(kv.shape)}")
    return found[0]


def _check_encoding(name: str, pool: Tensor, given: str) -> None:
    """The runtime takes `float8_e4m3fn` for plain bytes, and does not know what those hold."""
    if pool.dtype is torch.float8_e4m3fn and "f8E4M3FNUZ" in given:
        raise refusal(name, "dtype uint8 for rows that hold f8E4M3FNUZ", pool.dtype)


def cache_of(
    kv: Tensor, channels: int, kv_heads: int = 1, given: str = "", name: str = "kv"
) -> tuple[str, int]:
    """The format, unless it is `given`, and the page size of a cache whose rows hold `channels` values."""
    page_size = _page_size_of(name, kv.shape, kv_heads)
    if given:
        describe_format(f"{name}_format", given, channels)
        _check_encoding(name, kv, given)
    if kv_format := given or _TYPED_FORMATS.get(kv.dtype):
        return kv_format, page_size
    if kv.dtype not in _BYTE_TYPES:
        raise refusal(name, _ANY_TYPE, kv.dtype)
    return _format_of_bytes(name, kv, channels), page_size


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _width_of(keyword: str, text: str) -> int:
    """0 for a name that stands for any."""
    return 0 if "{0}" in FORMATS.get(text, "") else describe_format(keyword, text, 0).width


def pool_of(name: str, pool: Tensor, scale: object, kv_format: str, v_format: str) -> tuple[str, int]:
    """The format, unless it is given, and the channels of the pool "k" or "v"."""
    keyword, given = ("v_format", v_format) if name == "v" and v_format else ("kv_format", kv_format)
    if not given and pool.dtype not in _TYPED_FORMATS and pool.dtype not in _BYTE_TYPES:
        raise refusal(name, _ANY_TYPE, pool.dtype)
    _check_encoding(name, pool, given)
    has_byte_scales = isinstance(scale, Tensor) and scale.element_size() == 1
    packed = pool.dtype is torch.float4_e2m1fn_x2 or (pool.dtype is torch.uint8 and has_byte_scales)
    text = given or _TYPED_FORMATS.get(pool.dtype, "mxfp4" if packed else "fp8")
    width = _width_of(keyword, given) if given else 0
    return text, width or pool.shape[-1] * (2 if text == "mxfp4" else 1)
