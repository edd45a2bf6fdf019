"""Kernels compiled ahead of time: a zip file with a member `TARGET/FLAGS` for each."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path

from ._files import replacing
from ._jobs import side_by_side
from ._targets import OBJECT_FORMATS
from .compiler import compile_kernel
from .spec import Spec

_ELF_MAGIC = b"\x7fELF"
_MAX_OBJECT_BYTES, _MAX_BUNDLE_BYTES = 64 << 20, 4 << 30

_images: dict[tuple[Spec, str], bytes] = {}
_used: set[Spec] = set()


class BundleError(ValueError):
    """A bundle is missing or damaged."""


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[tuple[Spec, str], bytes]:
    name = member.filename
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name!r} is compressed by another method than deflate")
    if member.file_size > _MAX_OBJECT_BYTES:
        raise ValueError(f"{name!r} has {member.file_size} bytes, and the limit is {_MAX_OBJECT_BYTES}")
    target, _, flags = name.partition("/")
    with archive.open(member) as file:
        # Unlike a read to the end, this inflates no more than the member claims to have.
        image = file.read(member.file_size)
    if target not in OBJECT_FORMATS or not image.startswith(_ELF_MAGIC):
        raise ValueError(f"{name!r} is no kernel")
    return (Spec.parse(flags), target), image


def load_bundle(path: str | os.PathLike[str]) -> None:
    """From now on, kernels that are not yet loaded come from this bundle if it has them."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.filename.endswith("/")]
            if (size := sum(member.file_size for member in members)) > _MAX_BUNDLE_BYTES:
                raise ValueError(f"it unpacks to {size} bytes, and the limit is {_MAX_BUNDLE_BYTES}")
            _images.update([_read_member(archive, member) for member in members])
    except (EOFError, OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise BundleError(f"cannot load the bundle {path}: {error}") from None


@cache
def _load_from_environment() -> None:
    for path in filter(None, os.environ.get("MLAC_BUNDLE", "").split(os.pathsep)):
        load_bundle(os.path.expanduser(path))


def bundled(target: str) -> Mapping[Spec, bytes]:
    """The objects of all loaded bundles."""
    _load_from_environment()
    return {spec: image for (spec, other), image in list(_images.items()) if other == target}


def note_use(spec: Spec) -> None:
    """Adds a kernel to those that `save_bundle` saves by default."""
    _used.add(spec)


def find_image(spec: Spec, target: str) -> bytes:
    """From a bundle, or else from the compiler."""
    _load_from_environment()
    image = _images.get((spec, target)) or compile_kernel(spec, target)
    note_use(spec)
    return image


def save_bundle(
    path: str | os.PathLike[str],
    targets: Iterable[str],
    specs: Iterable[Spec] | None = None,
    *,
    progress: bool = False,
) -> None:
    """Compiles `specs` for each target. By default they are the kernels that this process has used."""
    table = os.path.expanduser(os.environ.get("MLAC_TUNING_TABLE", ""))
    if os.path.isfile(table) and os.path.exists(path) and os.path.samefile(path, table):
        raise BundleError(f"expected a file of its own, found {path}, which is also MLAC_TUNING_TABLE")
    chosen = sorted(set(_used if specs is None else specs))
    targets = [targets] if isinstance(targets, str) else sorted(set(targets))
    jobs = {
        f"{target}/{spec}": partial(compile_kernel, spec, target) for target in targets for spec in chosen
    }
    images = side_by_side(jobs, progress)
    if not images:
        raise BundleError(f"there is no kernel to save in {path}")
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        for name, image in images.items():
            archive.writestr(zipfile.ZipInfo(name), image)
