"""What quantizing loses: attention over narrow Q, K and V, against float64 over their 16-bit sources."""

from typing import Any

import torch
from torch import Tensor

import mlac

TOKENS, HEADS, SIZE = 512, 2, 128
Narrowed = tuple[list[Tensor], dict[str, Any]]


def by_tensor(kv_format: str, tensors: list[Tensor]) -> Narrowed:
    stored, scales = zip(*(mlac.quantize(x, kv_format) for x in tensors), strict=True)
    return list(stored), dict(zip(("q_scale", "k_scale", "v_scale"), scales, strict=True))


def sage(tensors: list[Tensor]) -> Narrowed:
    q, q_scale, _ = mlac.quantize_blocks(tensors[0], "int8", 64)
    k, k_scale, _ = mlac.quantize_blocks(tensors[1], "int8", 128, smooth=True)
    v, v_scale = mlac.quantize(tensors[2], "fp8")
    return [q, k, v], {
        "q_scale": q_scale,
        "k_scale": k_scale,
        "v_scale": v_scale,
        "scale_block": (64, 128, 1),
    }


def percent_error(sources: list[Tensor], narrowed: Narrowed) -> float:
    exact = torch.nn.functional.scaled_dot_product_attention(*(x.double().transpose(0, 1) for x in sources))
    (q, k, v), scales = narrowed
    offsets = torch.tensor([0, TOKENS], device=q.device)
    out, _ = mlac.attention(q, k, v, SIZE**-0.5, kv_indptr=offsets, causal=False, precision="fast", **scales)
    return 100 * float((out.transpose(0, 1) - exact).norm() / exact.norm())


def main() -> None:
    torch.manual_seed(0)
    gaussian = torch.randn(3, TOKENS, HEADS, SIZE)
    shifted = gaussian.clone()
    shifted[1, ..., ::16] += 20
    print("| Inputs | bf16 | fp8 | int8 | Sage |\n|---|---:|---:|---:|---:|")
    for name, inputs in ("Unit Gaussian", gaussian), ("One channel in 16 of K raised by 20", shifted):
        sources = list(inputs.to("cuda" if torch.cuda.is_available() else "cpu", torch.bfloat16))
        ways = (sources, {}), by_tensor("fp8", sources), by_tensor("int8", sources), sage(sources)
        print(f"| {name} |", " | ".join(f"{percent_error(sources, way):.1f}%" for way in ways), "|")


if __name__ == "__main__":
    main()
