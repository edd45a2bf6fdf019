"""Kernels compiled ahead of time: a zip file with a member `TARGET/FLAGS` for each."""

import os
import re
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from ._files import replacing
from .compiler import OBJECT_FORMATS, compile_kernel
from .spec import Spec

_ELF_MAGIC = b"\x7fELF"
_ONE_QUERY_TOKEN = re.compile(rb"\noffsets qo_indptr \S+ 1\n")
"""In the manifest of an object that takes no request with a second query token."""

_images: dict[tuple[Spec, str], bytes] = {}
_used: set[Spec] = set()


class BundleError(ValueError):
    """A bundle is missing or damaged."""


def _read_member(archive: zipfile.ZipFile, name: str) -> tuple[tuple[Spec, str], bytes]:
    target, _, flags = name.partition("/")
    stored = archive.getinfo(name).compress_type == zipfile.ZIP_STORED
    if target not in OBJECT_FORMATS or not stored or not (image := archive.read(name)).startswith(_ELF_MAGIC):
        raise ValueError(f"{name!r} is no kernel")
    return (Spec.parse(flags), target), image


def load_bundle(path: str | os.PathLike[str]) -> None:
    """From now on, kernels that are not yet loaded come from this bundle if it has them."""
    try:
        with zipfile.ZipFile(path) as archive:
            _images.update([_read_member(archive, name) for name in archive.namelist()])
    except (EOFError, OSError, RuntimeError, ValueError, zipfile.BadZipFile) as error:
        raise BundleError(f"cannot load the bundle {path}: {error}") from None


@cache
def _load_from_environment() -> None:
    for path in filter(None, os.environ.get("MLAC_BUNDLE", "").split(os.pathsep)):
        load_bundle(os.path.expanduser(path))


def _find_substitute(spec: Spec, target: str) -> bytes | None:
    """Another kernel of the bundles that gives the same results."""
    if spec.op == "decode" and not spec.causal:
        image = _images.get((replace(spec, causal=True), target))
        return image if image and _ONE_QUERY_TOKEN.search(image) else None
    return _images.get((replace(spec, max_q_len=0), target)) if spec.op == "attention" else None


def find_image(spec: Spec, target: str) -> bytes:
    """From a bundle, or else from the compiler."""
    _load_from_environment()
    image = _images.get((spec, target)) or _find_substitute(spec, target) or compile_kernel(spec, target)
    _used.add(spec)
    return image


def save_bundle(
    path: str | os.PathLike[str], targets: Iterable[str], specs: Iterable[Spec] | None = None
) -> None:
    """Compiles `specs` for each target. By default they are the kernels that this process has used."""
    chosen = sorted(set(_used if specs is None else specs))
    targets = [targets] if isinstance(targets, str) else sorted(set(targets))
    images = {f"{target}/{spec}": compile_kernel(spec, target) for target in targets for spec in chosen}
    if not images:
        raise BundleError(f"there is no kernel to save in {path}")
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        for name, image in images.items():
            archive.writestr(zipfile.ZipInfo(name), image)
