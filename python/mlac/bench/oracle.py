"""The inputs of an IR file, and the results that mla-eval gives for that file itself."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf, prod
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from ..testing import BOUNDS, Error, load_tensors
from ..testing.formats import Array
from .program import Grid, Program

_MOST_SCORES = 1 << 22
"""A few seconds of mla-eval."""


class WrongError(Exception):
    """A result is outside its bound."""


def _refuse_where(wrong: Array, name: str, found: Array, expected: Array) -> None:
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        raise WrongError(f"{name}{list(index)}: expected {expected[index]}, found {found[index]}")


def _find_misses(name: str, stored: Array, answer: Array, is_rounded: bool) -> tuple[Array, Array]:
    """The error and the right value of each element. What is not a finite real number must be equal."""
    if stored.shape != answer.shape:
        raise WrongError(f"{name}: expected shape {list(answer.shape)}, found {list(stored.shape)}")
    stored, answer = np.atleast_1d(stored, answer)
    found, expected = stored.astype(np.float64), answer.astype(np.float64)
    is_integer = answer.dtype.kind in "biu"
    if is_integer and not is_rounded:
        _refuse_where(stored != answer, name, stored, answer)
    finite = np.isfinite(expected)
    agree = np.where(finite, np.isfinite(found), (found == expected) | (np.isnan(found) & np.isnan(expected)))
    _refuse_where(~agree, name, found, expected)
    found, expected = np.where(finite, found, 0), np.where(finite, expected, 0)
    misses = np.abs(found - expected)
    if answer.itemsize == 1:
        # Two values that are as close as can be may still round to neighbouring codes.
        smaller = np.minimum(np.abs(found), np.abs(expected)).astype(answer.dtype)
        step = 1 if is_integer else np.nan_to_num(np.spacing(smaller).astype(np.float64))
        misses = np.maximum(misses - step, 0)
    return misses, expected


def _norms(tensor: Array) -> Array:
    """Of its rows, in one list."""
    return np.ravel(np.linalg.norm(tensor, axis=-1))


def _ratio(misses: Array, norms: Array) -> float:
    with np.errstate(divide="ignore"):
        return float(np.max(misses[misses > 0] / norms[misses > 0], initial=0))


class Oracle:
    """Keeps its files in `folder`. Without `given`, mla-eval seeds the inputs as `seeding` says."""

    def __init__(
        self,
        program: Program,
        grids: Sequence[Grid],
        folder: Path,
        given: Path | None,
        seeding: Sequence[str],
        tolerance: float | None = None,
    ) -> None:
        self.inputs, answer = given or folder / "inputs", folder / "answer"
        if not given:
            program.evaluate(*seeding, f"--save-inputs={self.inputs}")
        precisions = [grid.match["precision"] for grid in grids if grid.match]
        self._is_attention = bool(precisions)
        self._bound = BOUNDS[max(precisions, key=list(BOUNDS).index, default="accurate")]
        if tolerance is not None:
            self._bound = replace(self._bound, worst_row=tolerance, overall=inf)

        self._read_batch()
        # Odd, so that the sample meets every row of a tile.
        self.stride = ceil(self._count_scores() / _MOST_SCORES) | 1
        program.evaluate(f"--input={self.inputs}", f"--output={answer}", f"--sample={self.stride}")
        self._expected = load_tensors(answer)
        if all(np.isnan(tensor.astype(np.float32)).all() for tensor in self._expected.values()):
            raise ValueError(
                f"{program.source} gives no number for these inputs, so nothing could be checked"
            )

    def _read_batch(self) -> None:
        """Sets `shapes`, and `q_lens` to each request's query tokens, which only attention has."""
        self.shapes: dict[str, list[int]] = {}
        self.q_lens: list[int] = []
        self._tokens = range(0)
        try:
            file: Any = safe_open(self.inputs, "numpy")
        except (OSError, SafetensorError):  # mla-eval names the cause better.
            return
        with file:
            self.shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
            if not self._is_attention or len(self.shapes.get("q", ())) != 3:
                return
            has_offsets = "qo_indptr" in self.shapes and file.get_slice("qo_indptr").get_dtype()[0] == "I"
            offsets = file.get_tensor("qo_indptr") if has_offsets else np.arange(self.shapes["q"][0] + 1)
        if len(offsets := offsets.ravel().tolist()) > 1:
            self.q_lens, self._tokens = np.diff(offsets).tolist(), range(offsets[0], offsets[-1])

    def _count_scores(self) -> float:
        """Roughly, from the size of the cache. 0 if the tensors have other names than usual."""
        pool = self.shapes.get("kv") or self.shapes.get("k")
        if not pool or not self.q_lens:
            return 0
        is_ragged = "kv_indptr" in self.shapes and "kv_indices" not in self.shapes
        keys = prod(pool[: 1 if is_ragged else 2]) / len(self.q_lens)
        if self.shapes.get("indices"):
            keys = self.shapes["indices"][-1]
        return keys * len(self._tokens) * self.shapes["q"][1]

    def _take_sample(self, name: str, found: Array, expected: Array) -> tuple[Array, Array]:
        """The query tokens that mla-eval has computed. The others must at least be numbers."""
        tokens = np.arange(self._tokens.start, self._tokens.stop)
        for token in tokens:
            if np.isnan(found[token].astype(np.float32)).any():
                raise WrongError(f"{name}[{token}] holds a NaN")
        sample = tokens[tokens % self.stride == 0]
        return found[sample], expected[sample]

    def check(self, outputs: Path) -> str:
        """Says how far the results are from the answer. Raises WrongError if that is too far."""
        results = load_tensors(outputs)
        worst_row = overall = lse = 0.0
        for name, expected in self._expected.items():
            found, is_attended = results[name], self._is_attention and name in ("out", "lse")
            if is_attended and self.stride > 1:
                found, expected = self._take_sample(name, found, expected)
            misses, right = _find_misses(name, found.view(expected.dtype), expected, is_attended)
            if is_attended and name == "lse":
                lse = float(np.max(misses, initial=0))
                continue
            rows, norms = _norms(misses), _norms(right)
            worst_row = max(worst_row, _ratio(rows, norms))
            overall = max(overall, _ratio(_norms(rows), _norms(norms)))
        error = Error(worst_row, overall, lse)
        text = str(error) if self._is_attention else str(error).rpartition(", lse")[0]
        if not error.within(self._bound):
            raise WrongError(text)
        return text
