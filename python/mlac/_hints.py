"""Which kernel serves a call, of those that differ only in the query length they are shaped for.

All give right results for any length. So a process compiles at its first call, and no later length
makes it compile again.
"""

import contextlib
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any

import torch

from ._kernels import find_target, load_image, make_spec
from ._native import Kernel
from .bundle import bundled, note_use
from .compiler import CompileError, compile_kernel
from .spec import LONG_QUERIES, Spec

SHAPES = 1, 2, 4, 8, 32, LONG_QUERIES
"""The hints that a GPU has a kernel for."""

_LIMIT = re.compile(rb"\noffsets qo_indptr \S+ (\d+)\n")
"""In the manifest of an object of release 0.1.0, which takes no longer request than its hint."""


def _hint_of(spec: Spec) -> int:
    return spec.max_q_len or LONG_QUERIES


def _choose_bundled(
    images: Mapping[Spec, bytes], wanted: Spec, one_token: bool, batch_invariant: bool
) -> Spec | None:
    """The kernel of the bundles that suits best, if any gives the right results."""
    hint, choices = _hint_of(wanted), {}
    for spec, image in images.items():
        if replace(spec, max_q_len=wanted.max_q_len, causal=wanted.causal, pad=wanted.pad) != wanted:
            continue
        limit = int(found[1]) if (found := _LIMIT.search(image)) else None
        # A lone query token stands after all keys, so a causal mask hides nothing from it.
        masks_alike = spec.causal == wanted.causal or (wanted.op == "decode" and (one_token or limit == 1))
        if not masks_alike or spec.pad not in (wanted.pad, "none") or (limit and limit < hint):
            continue
        own = _hint_of(spec)
        distance = (False, -own) if batch_invariant else (own < hint, abs(own - hint))
        choices[spec] = spec.causal != wanted.causal and batch_invariant, distance, spec.pad != wanted.pad
    return min(choices, key=lambda spec: (choices[spec], spec), default=None)


@cache
def _load_shapes(device: torch.device, general: Spec) -> None:
    """Compiles side by side. One that fails does so again in the call that needs it."""
    specs, target = [replace(general, max_q_len=hint) for hint in SHAPES], find_target("q", device)
    with ThreadPoolExecutor(len(specs)) as pool:
        images = [pool.submit(compile_kernel, spec, target) for spec in specs]
    for spec, image in zip(specs, images, strict=True):
        with contextlib.suppress(CompileError):
            load_image(device, spec, image.result)


@cache
def load_shaped(
    device: torch.device, hint: int, one_token: bool, batch_invariant: bool, **options: Any
) -> tuple[Kernel, Spec]:
    """The kernel of decode or attention for a `hint` of at most LONG_QUERIES, and what it was made from.

    With `one_token`, no request can have a second query token. A bundle's kernel may lack `pad`.
    """
    target, wanted = find_target("q", device), make_spec(max_q_len=hint, **options)
    images = bundled(target)
    if spec := _choose_bundled(images, wanted, one_token, batch_invariant):
        note_use(spec)
        return load_image(device, spec, lambda: images[spec]), spec

    chosen = wanted
    if wanted.layout != "sparse":
        # Another shape may round differently.
        shape = LONG_QUERIES if batch_invariant else min(each for each in SHAPES if each >= hint)
        chosen = wanted = replace(wanted, max_q_len=shape)
        if device.type == "cpu":  # The simulator gains nothing from a shape.
            chosen = replace(wanted, max_q_len=0)
        elif not batch_invariant:
            _load_shapes(device, replace(wanted, max_q_len=LONG_QUERIES))
    kernel = load_image(device, chosen, lambda: compile_kernel(chosen, target))
    note_use(wanted)
    return kernel, chosen
