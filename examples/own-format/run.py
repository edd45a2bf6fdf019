"""Appends a request to a cache in the format of format.mlir, decodes over it, and checks both kernels."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn
from numpy.typing import NDArray

from mlac.testing import BOUNDS, Tensors, Tools, measure_error

Array = NDArray[Any]

TOKENS, HEADS, LATENT, ROPE, SM_SCALE = 150, 16, 512, 64, 0.1352
PAGES, PAGE_SIZE, ROW_BYTES, TAIL_BYTES = 12, 16, 512, 24
MOST_LOSS = {"int8": 0.01, "fp4": 0.12, "bf16": 0}
"""The relative L2 error with which each segment may store Gaussian values."""


def run(tools: Tools, name: str, tensors: Tensors) -> Tensors:
    source = "".join(Path(__file__).with_name(f"{part}.mlir").read_text() for part in ("format", name))
    return tools.run(tools.compile(source), tensors)


def read_segments(pool: Array, slots: Array) -> list[Array]:
    """The real values in some slots, read from the bytes without the compiler's help."""
    rows, tails = np.split(pool.reshape(PAGES, -1), [PAGE_SIZE * ROW_BYTES], 1)
    rows, tails = rows.reshape(-1, ROW_BYTES)[slots], tails.reshape(-1, TAIL_BYTES)[slots]
    nibbles = np.stack([rows[:, 256:384] & 15, rows[:, 256:384] >> 4], -1).reshape(-1, 256)

    def real(stored: Array, dtype: type) -> Array:
        return stored.view(dtype).astype(np.float64)

    return [
        real(rows[:, :256], np.int8) * real(tails[:, :8], np.float16).repeat(64, 1),
        real(nibbles, float4_e2m1fn) * real(tails[:, 8:], float8_e4m3fn).repeat(16, 1),
        real(rows[:, 384:], bfloat16),
    ]


def attend(q: Array, rows: Array) -> Tensors:
    scores = SM_SCALE * q.astype(np.float64) @ rows.T
    lse = np.logaddexp.reduce(scores, -1)
    return {"out": np.exp(scores - lse[..., None]) @ rows[:, :LATENT], "lse": lse}


def main() -> int:
    tools, rng = Tools(), np.random.default_rng(0)
    rows = rng.standard_normal((TOKENS, LATENT + ROPE)).astype(bfloat16)
    q = rng.standard_normal((1, HEADS, LATENT + ROPE)).astype(bfloat16)
    table = rng.permutation(PAGES).astype(np.int32)
    slots = (table[:, None] * PAGE_SIZE + np.arange(PAGE_SIZE, dtype=np.int32)).ravel()[:TOKENS]

    empty = np.full((PAGES, PAGE_SIZE, ROW_BYTES + TAIL_BYTES), 0xFF, np.uint8)
    new = {"kv_c": rows[:, :LATENT], "k_pe": rows[:, LATENT:], "slot_mapping": slots}
    pool = run(tools, "append", new | {"kv": empty})["kv"]
    segments, passed = read_segments(pool, slots), True
    originals = np.split(rows.astype(np.float64), [256, LATENT], 1)
    for (name, most), stored, original in zip(MOST_LOSS.items(), segments, originals, strict=True):
        loss = float(np.linalg.norm(stored - original) / np.linalg.norm(original))
        print(f"append: the {name} channels are {loss:.2%} from the rows given")
        passed &= loss <= most

    request = {
        "q": q,
        "qo_indptr": np.array([0, 1], np.int32),
        "block_table": table[None],
        "kv_len": np.array([TOKENS], np.int32),
        "sm_scale": np.array(SM_SCALE, np.float32),
    }
    error = measure_error(run(tools, "decode", request | {"kv": pool}), attend(q, np.hstack(segments)))
    print(f"decode: against float64 over the cache as stored: {error}")
    return 0 if passed and error.within(BOUNDS["accurate"]) else 1


if __name__ == "__main__":
    sys.exit(main())
