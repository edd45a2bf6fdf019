"""Random inputs for a case, made on the GPU."""

from itertools import accumulate

import torch

from mlac.testing.formats import MX_BLOCK

from .cases import Case

Tensors = dict[str, torch.Tensor]
"""Named as a kernel's parameters. `cache` holds the bytes that `kv` and MXFP4's `kv_scale` are views of."""

COLD_BYTES = 250_000_000
"""Five times the H100's L2 cache."""

_FP8_SCALE = 0.0573  # no power of two, so that dropping or rounding it shows
_MXFP4_EXPONENTS = (124, 127)  # a half-open range, which gives uniform codes about unit variance


def _indices(entries: list[int]) -> torch.Tensor:
    return torch.tensor(entries, dtype=torch.int32)


def _page_counts(case: Case) -> list[int]:
    return [-(-length // case.kernel.page_size) for length in case.kv_lens]


def _draw_cache(case: Case) -> torch.Tensor:
    values = sum(_page_counts(case)) * case.kernel.page_size * case.kernel.key_dim
    if case.kv_format == "mxfp4":
        codes = torch.randint(256, (values // 2,), dtype=torch.uint8)
        return torch.cat([codes, torch.randint(*_MXFP4_EXPONENTS, (values // MX_BLOCK,), dtype=torch.uint8)])
    keys = torch.randn(values, dtype=torch.bfloat16)
    if case.kv_format == "fp8":
        keys = keys.div_(_FP8_SCALE).to(torch.float8_e4m3fn)
    return keys.view(torch.uint8)


def _cache_views(case: Case, cache: torch.Tensor) -> Tensors:
    kernel, pages = case.kernel, sum(_page_counts(case))
    pool = (pages,) if kernel.layout == "ragged" else (pages, kernel.page_size)
    if case.kv_format == "mxfp4":
        code_bytes = pages * kernel.page_size * kernel.key_dim // 2
        return {"kv": cache[:code_bytes].view(*pool, -1), "kv_scale": cache[code_bytes:].view(*pool, -1)}
    dtype = torch.float8_e4m3fn if case.kv_format == "fp8" else torch.bfloat16
    return {"kv": cache.view(dtype).view(*pool, -1)}


def _draw_tensors(case: Case) -> Tensors:
    kernel, pages = case.kernel, _page_counts(case)
    rows = (case.batch * kernel.max_q_len, kernel.heads)
    tensors = {
        "q": torch.randn(*rows, kernel.key_dim, dtype=torch.bfloat16),
        "sm_scale": torch.tensor(kernel.key_dim**-0.5),
        "qo_indptr": torch.arange(case.batch + 1, dtype=torch.int32) * kernel.max_q_len,
        "kv_indptr": _indices([0, *accumulate(pages)]),
        "cache": _draw_cache(case),
        "out": torch.empty(*rows, kernel.latent_dim, dtype=torch.bfloat16),
        "lse": torch.empty(rows),
    }
    if case.kv_format == "fp8":
        tensors["kv_scale"] = torch.tensor(_FP8_SCALE)
    if kernel.layout == "paged":
        tensors["kv_indices"] = torch.randperm(sum(pages), dtype=torch.int32)
        tensors["kv_last_page_len"] = _indices([(n - 1) % kernel.page_size + 1 for n in case.kv_lens])
    return tensors


def make_input_sets(case: Case, device: str = "cuda", cold_bytes: int = COLD_BYTES) -> list[Tensors]:
    """Copies of one seeded problem, each with its own outputs, whose caches together exceed `cold_bytes`."""
    torch.manual_seed(0)
    with torch.device(device):
        first = _draw_tensors(case)
    more = cold_bytes // first["cache"].nbytes
    copies = [first] + [{name: tensor.clone() for name, tensor in first.items()} for _ in range(more)]
    return [copy | _cache_views(case, copy["cache"]) for copy in copies]
