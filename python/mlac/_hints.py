"""Which kernel serves a call, of those that differ only in the query length they are shaped for.

All give right results for any length. So a process compiles at its first call, and no later length
makes it compile again. A user's own variant is the exception, and compiles each shape when it first needs it.
"""

import contextlib
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any

import torch

from ._kernels import end_rehearsal, find_target, is_loaded, load_image, make_spec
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


def _shapes_of(spec: Spec, batch_invariant: bool) -> list[Spec]:
    """Every kernel that a GPU may choose in place of this one."""
    if spec.layout == "sparse":
        return [spec]
    return [replace(spec, max_q_len=hint) for hint in ([LONG_QUERIES] if batch_invariant else SHAPES)]


def _compiled_for(device: torch.device, spec: Spec) -> Spec:
    """The simulator gains nothing from a shape."""
    return replace(spec, max_q_len=0) if device.type == "cpu" and spec.layout != "sparse" else spec


def stand_in_for(device: torch.device, spec: Spec) -> Spec:
    """The kernel that a call which wants `spec` runs on this device."""
    if spec.op not in ("decode", "attention"):
        return spec
    images = bundled(find_target("q", device))
    return _choose_bundled(images, spec, False, False) or _compiled_for(device, spec)


@cache
def _load_shapes(device: torch.device, general: Spec) -> None:
    """Compiles side by side. One that fails does so again in the call that needs it."""
    specs = [spec for spec in _shapes_of(general, False) if not is_loaded(device, spec)]
    target = find_target("q", device)
    with ThreadPoolExecutor(len(SHAPES)) as pool:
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
    wanted = make_spec(max_q_len=hint, **options)
    end_rehearsal(device, _shapes_of(wanted, batch_invariant))
    target = find_target("q", device)
    images = bundled(target)
    if spec := _choose_bundled(images, wanted, one_token, batch_invariant):
        note_use(spec)
        return load_image(device, spec, lambda: images[spec]), spec

    if wanted.layout != "sparse":
        # Another shape may round differently.
        shape = LONG_QUERIES if batch_invariant else min(each for each in SHAPES if each >= hint)
        wanted = replace(wanted, max_q_len=shape)
        is_own = wanted.score_mod or wanted.mask_mod or wanted.block_queries
        if device.type != "cpu" and not batch_invariant and not is_own:
            _load_shapes(device, replace(wanted, max_q_len=LONG_QUERIES))
    chosen = _compiled_for(device, wanted)
    kernel = load_image(device, chosen, lambda: compile_kernel(chosen, target))
    note_use(wanted)
    return kernel, chosen
