"""Launches AITER's published prefill kernels (ROCm/aiter e4048607, hsa/*/fmha_v3_fwd)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from aiter_objects import NULL, read_object
from decode_problem import BF16, FNUZ, FP8, attend, gaussian, is_fp8
from simdevice import Argument, Array, Device, poisoned

VALUE_WIDTH = 128


@dataclass(frozen=True)
class PrefillProblem:
    """Tensors are [request, token, head, width]. A causal mask is aligned bottom right."""

    q: Array
    k: Array
    v: Array
    causal: bool
    scales: tuple[float, float, float]

    def solve(self) -> Array:
        """Attention in float64."""
        q, k, v = (
            tensor.astype(np.float64).swapaxes(1, 2) * scale
            for tensor, scale in zip((self.q, self.k, self.v), self.scales, strict=True)
        )
        k, v = (np.repeat(tensor, q.shape[1] // k.shape[1], axis=1) for tensor in (k, v))
        queries, keys = q.shape[2], k.shape[2]
        visible = np.tri(queries, keys, keys - queries, bool) if self.causal else True
        return np.asarray(attend(q * q.shape[-1] ** -0.5, k, v, visible).swapaxes(1, 2))


@dataclass(frozen=True)
class PrefillKernel:
    stem: str
    dtype: Any
    width: int
    rows: int
    """Of a workgroup. Each wave has 32."""
    scales: tuple[float, float, float] = (1, 1, 1)
    """Of Q, K and V in fp8."""
    rounding: str = ""
    """Ends the file's name on gfx942, which rounds to bf16 in software."""
    heads_first: bool = False
    """Heads are the first axis of the grid, and causal tiles are not paired."""

    def make_problem(
        self, batch: int, heads: int, kv_heads: int, queries: int, keys: int, *, causal: bool
    ) -> PrefillProblem:
        rng = np.random.default_rng(keys)
        return PrefillProblem(
            gaussian(rng, (batch, queries, heads, self.width), self.dtype),
            gaussian(rng, (batch, keys, kv_heads, self.width), self.dtype),
            gaussian(rng, (batch, keys, kv_heads, VALUE_WIDTH), self.dtype),
            causal,
            self.scales,
        )

    def run(self, device: Device, folder: Path, problem: PrefillProblem) -> Array:
        batch, queries, heads, _ = problem.q.shape
        out = poisoned((batch, queries, heads, VALUE_WIDTH), BF16)
        image = read_object(
            folder, device.target, "fmha_v3_fwd", f"{self.stem}{'_causal' * problem.causal}{self.rounding}.co"
        )
        # A causal workgroup takes an early tile of queries and a late one.
        tiles = -(-queries // (self.rows * (2 if problem.causal and not self.heads_first else 1)))
        grid = (heads, tiles, batch) if self.heads_first else (tiles, heads, batch)
        arguments = self._arguments(problem, out)
        device.launch(image, arguments, grid=grid, block=2 * self.rows, slot=16)
        return out

    def _arguments(self, problem: PrefillProblem, out: Array) -> list[Argument]:
        """One for each 16-byte slot. The kernels are not asked for the sums of exponentials."""
        q, k, v = problem.q, problem.k, problem.v
        _, queries, heads, _ = q.shape

        def strides(tensor: Array) -> list[int]:
            """Of a token, a head and a request."""
            return [tensor.strides[axis] for axis in (1, 2, 0)]

        order = 3 if problem.causal and (heads % 8 != 0 or queries > 16384) else 5
        order *= not self.heads_first
        sizes = [queries, q.strides[1], self.rows * q.strides[1], *strides(q)[1:], heads // k.shape[2]]
        sizes += [*strides(k), order, 0, k.shape[1], self.width, VALUE_WIDTH, heads]
        sizes += [*strides(v), *strides(out)]
        scales = [np.array([scale], np.float32) if is_fp8(self.dtype) else NULL for scale in self.scales]
        softmax_scale = np.float32(self.width**-0.5)
        return [out, q, k, v, NULL, softmax_scale, *map(np.uint32, sizes), *[NULL] * 5, *scales, *[NULL] * 6]


PREFILL_KERNELS = {
    "gfx950": {
        "bf16-128": PrefillKernel("fwd_hd128_bf16", BF16, 128, 256),
        "bf16-192": PrefillKernel("fwd_hd192_hd128_bf16", BF16, 192, 128),
        "fp8-128": PrefillKernel("fwd_hd128_fp8", FP8, 128, 256, (0.75, 1.25, 1.5)),
    },
    # AITER's default rounds ties away from zero.
    "gfx942": {
        "bf16-128": PrefillKernel("MI300/fwd_hd128_bf16", BF16, 128, 256, rounding="_rtna"),
        "bf16-128-rtne": PrefillKernel("MI300/fwd_hd128_bf16", BF16, 128, 256, rounding="_rtne"),
        "bf16-192": PrefillKernel(
            "MI300/fwd_hd192x128_bf16", BF16, 192, 128, rounding="_rtna", heads_first=True
        ),
        # The causal kernel applies the scales of Q and K twice to a workgroup's second tile.
        "fp8-128": PrefillKernel("MI300/fwd_hd128_fp8", FNUZ, 128, 256, (0.5, 2, 1.5)),
    },
}
