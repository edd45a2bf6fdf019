"""Models the variants of `mlac.testing.variants` on an AMD chip, beside the built-in causal mask."""

import argparse
from dataclasses import replace

import torch

from mlac.compiler import generate
from mlac.mods.variant import read_variant
from mlac.spec import Spec
from mlac.testing import Tools
from mlac.testing.pytorch import to_numpy
from mlac.testing.variants import VARIANTS, Mods, Sizes, causal

from .amd_calls import TARGETS

SIZES = Sizes(batch=1, heads=32, length=4096, device=torch.device("cpu"))
HEAD_DIM = 128


def model(tools: Tools, mods: Mods | None) -> tuple[float, int, int]:
    """Microseconds, a head's blocks of 128 by 128 scores, and spilled bytes. None is the built-in mask."""
    torch.manual_seed(0)
    q, k, v = torch.randn(3, SIZES.length, SIZES.heads, HEAD_DIM).bfloat16()
    offsets = torch.tensor([0, SIZES.length], dtype=torch.int32)
    tensors = {"q": q, "k": k, "v": v, "qo_indptr": offsets, "kv_indptr": offsets}
    tensors["sm_scale"] = torch.tensor(HEAD_DIM**-0.5)
    spec = Spec(op="attention", heads=SIZES.heads, prefill=True)
    mask = (mods or causal(SIZES)).block_mask(SIZES)
    if mods:
        variant = read_variant(mods.score_mod, None, mask, q)
        spec, tensors = replace(spec, causal=False, **variant.flags), {**tensors, **variant.tensors}
    arrays = {name: to_numpy(tensor) for name, tensor in tensors.items()}
    report = tools.report(tools.compile(generate(spec).decode()), arrays, "--no-check=all")
    blocks = int(mask.to_dense().sum()) if mask else (SIZES.length // 128) ** 2
    spilled = max(launch["resources"]["scratch_bytes_per_lane"] for launch in report["launches"])
    return sum(launch["modelled"]["microseconds"] for launch in report["launches"]), blocks, spilled


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.amd_variants", description=__doc__)
    parser.add_argument("--target", choices=TARGETS, default=TARGETS[0])
    tools = Tools(target=parser.parse_args().target)
    print("| Variant | us (modelled) | Blocks | Time a block, over the built-in's | Spilled bytes |")
    print("|---" + "|---:" * 4 + "|")
    usual = 0.0
    for name, make in {"built-in causal": None, "causal": causal, **VARIANTS}.items():
        time, blocks, spilled = model(tools, make and make(SIZES))
        usual = usual or time / blocks
        print(f"| {name} | {time:.0f} | {blocks} | {time / blocks / usual:.2f} | {spilled} |", flush=True)


if __name__ == "__main__":
    main()
