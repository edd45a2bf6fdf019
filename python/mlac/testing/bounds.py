"""How far a kernel's result may be from float64."""

from dataclasses import dataclass
from math import inf

import numpy as np

from .formats import Array, Tensors
from .problem import Problem


@dataclass(frozen=True)
class Error:
    worst_row: float
    """The largest relative L2 error of a (token, head) row of `out`."""
    overall: float
    """The relative L2 error of the whole of `out`."""
    lse: float
    """The largest absolute error of `lse`."""

    def within(self, bound: "Error") -> bool:
        return self.worst_row <= bound.worst_row and self.overall <= bound.overall and self.lse <= bound.lse

    def __str__(self) -> str:
        return f"worst row {self.worst_row:.2%}, overall {self.overall:.2%}, lse {self.lse:.2g}"


BOUNDS = {
    "accurate": Error(worst_row=0.01, overall=0.01, lse=0.01),
    "fast": Error(worst_row=inf, overall=0.08, lse=0.4),
    "fp4": Error(worst_row=inf, overall=0.33, lse=3),
}


def _refuse_where(wrong: Array, name: str, found: Array, expected: Array) -> None:
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        raise AssertionError(f"{name}{list(index)}: expected {expected[index]}, found {found[index]}")


def measure_error(result: Tensors, expected: Tensors) -> Error:
    """Raises AssertionError for what no tolerance covers: a NaN, or an empty row that is not exact."""
    out, lse = result["out"].astype(np.float64), result["lse"].astype(np.float64)
    norms = np.linalg.norm(expected["out"], axis=-1)
    _refuse_where(~np.isfinite(out) | ((norms == 0)[..., None] & (out != 0)), "out", out, expected["out"])
    finite = np.isfinite(expected["lse"])
    _refuse_where(np.where(finite, ~np.isfinite(lse), lse != expected["lse"]), "lse", lse, expected["lse"])
    misses = np.linalg.norm(out - expected["out"], axis=-1)
    return Error(
        worst_row=float(np.max(misses[norms > 0] / norms[norms > 0], initial=0)),
        overall=float(np.linalg.norm(misses) / np.linalg.norm(norms)) if norms.any() else 0.0,
        lse=float(np.max(np.abs(lse[finite] - expected["lse"][finite]), initial=0)),
    )


def _nearest_unrounded(stored: Array, scale: float, expected: Array) -> Array:
    """Of the real values that an 8-bit `out` may have been rounded from, those nearest to the answer."""
    codes = np.unique(np.arange(256, dtype=np.uint8).view(stored.dtype).astype(np.float64))
    codes = codes[np.isfinite(codes)]
    edges = scale * np.concatenate([[-np.inf], (codes[1:] + codes[:-1]) / 2, [np.inf, np.nan]])
    place = np.searchsorted(codes, stored.astype(np.float64))
    return np.asarray(np.clip(expected, edges[place], edges[place + 1]))


def check_result(problem: Problem, result: Tensors) -> Error:
    """Raises AssertionError unless `result` meets the bound of the kernel's precision."""
    for name, dtype in (("out", problem.kernel.out_dtype), ("lse", np.dtype(np.float32))):
        expected = f"{dtype} {list(problem.expected[name].shape)}"
        found = f"{result[name].dtype} {list(result[name].shape)}" if name in result else "nothing"
        if found != expected:
            raise AssertionError(f"{name}: expected {expected}, found {found}")
    if "out_scale" in problem.tensors:
        scale = float(problem.tensors["out_scale"])
        result = result | {"out": _nearest_unrounded(result["out"], scale, problem.expected["out"])}
    error, bound = measure_error(result, problem.expected), BOUNDS[problem.kernel.precision]
    if not error.within(bound):
        raise AssertionError(f"{problem.kernel}: the error ({error}) exceeds the bound ({bound})")
    return error
