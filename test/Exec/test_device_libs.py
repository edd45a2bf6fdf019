"""A kernel that calls the ROCm device libraries, in the simulator against float64."""

import math
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from mlac.testing import BOUNDS, measure_error
from mlac.testing.formats import BF16

SOURCE = Path(__file__).parents[1] / "Tools" / "device-libs.mlir"


def attend(q, keys, scale):
    scores = np.vectorize(math.erf)(scale * q @ keys.T) + np.sin(np.arange(len(keys)))
    lse = np.log(np.exp(scores).sum(axis=1))
    return np.exp(scores - lse[:, None]) @ keys, lse


def test_sin_and_erf_in_a_score_region(tools):
    tools = replace(tools, target="gfx950", device="sim")
    rng = np.random.default_rng(0)
    offsets = np.array([0, 1, 70, 400], np.int32)
    q, kv = (rng.normal(size=shape).astype(BF16) for shape in ((3, 16, 128), (400, 128)))
    scale = np.float32(0.125)

    code_object = tools.compile(SOURCE.read_text())
    result = tools.run(code_object, {"q": q, "kv": kv, "kv_indptr": offsets, "sm_scale": scale})

    requests = zip(q.astype(np.float64), pairwise(offsets), strict=True)
    answers = [attend(rows, kv[begin:end].astype(np.float64), scale) for rows, (begin, end) in requests]
    out, lse = map(np.stack, zip(*answers, strict=True))
    error = measure_error(result, {"out": out, "lse": lse})
    assert error.within(BOUNDS["accurate"]), error
