"""Code objects on disk.

An entry is an object followed by a digest of itself and its key. It is written under another name
and renamed, so neither a kill nor a second process can show a reader half of one.
"""

import contextlib
import hashlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path

from ._files import replacing

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """Raises RuntimeError if it would lie in a home directory that the user does not have."""
    if chosen := os.environ.get("MLAC_CACHE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mlac")


def _digest(key: str, image: bytes) -> bytes:
    return hashlib.sha256(key.encode() + image).digest()


def cached(key: str, compile_image: Callable[[], bytes]) -> bytes:
    """The object kept under `key`, compiled if it is missing or damaged."""
    try:
        path = cache_folder() / hashlib.sha256(key.encode()).hexdigest()
    except RuntimeError:
        warnings.warn("mlac cannot keep kernels without a home directory; set MLAC_CACHE_DIR", stacklevel=2)
        return compile_image()
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        image, digest = entry[:-_DIGEST_BYTES], entry[-_DIGEST_BYTES:]
        if digest == _digest(key, image):
            return image

    image = compile_image()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(image + _digest(key, image))
    except OSError as error:
        warnings.warn(f"mlac cannot keep a kernel in {path.parent}: {error.strerror}", stacklevel=2)
    return image
