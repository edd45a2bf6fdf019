"""--op=merge against float64."""

import numpy as np
import pytest

from mlac.testing import BOUNDS, Kernel, ToolError, measure_error


def make_sides(kernel, tokens):
    """A quarter of each side's rows saw no key, and their `out` is NaN."""
    rng = np.random.default_rng(tokens)
    tensors = {}
    for side in "ab":
        lse = rng.normal(-200, 3, (tokens, kernel.heads)).astype(np.float32)
        out = rng.standard_normal((*lse.shape, kernel.latent_dim)).astype(kernel.out_dtype)
        empty = rng.random(lse.shape) < 0.25
        lse[empty], out[empty] = -np.inf, np.nan
        tensors |= {f"out_{side}": out, f"lse_{side}": lse}
    return tensors


def merge_in_float64(tensors):
    weights = [np.exp(tensors[f"lse_{side}"].astype(np.float64))[..., None] for side in "ab"]
    outs = [np.nan_to_num(tensors[f"out_{side}"].astype(np.float64)) for side in "ab"]
    total = sum(weights)
    with np.errstate(divide="ignore"):
        lse = np.log(total[..., 0])
    return {"out": (weights[0] * outs[0] + weights[1] * outs[1]) / np.where(total, total, 1), "lse": lse}


@pytest.mark.parametrize("tokens", [0, 1, 13])
@pytest.mark.parametrize(
    "kernel", [Kernel(), Kernel(heads=5, kv_format="fp16"), Kernel(heads=1, latent_dim=128)], ids=str
)
def test_merge(tools, kernel, tokens):
    tensors = make_sides(kernel, tokens)
    result = tools.run(tools.compile(("--op=merge", *kernel.flags())), tensors)
    assert (result["out"].dtype, result["out"].shape) == (kernel.out_dtype, tensors["out_a"].shape)
    error = measure_error(result, merge_in_float64(tensors))
    assert error.within(BOUNDS["accurate"]), error


def test_sides_of_different_lengths_are_refused(tools):
    tensors = make_sides(Kernel(), 3)
    with pytest.raises(ToolError, match=r"'lse_b'.*3.*\[2, 16\]"):
        tools.run(tools.compile(("--op=merge",)), tensors | {"lse_b": tensors["lse_b"][:2]})
