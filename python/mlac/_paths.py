"""Where the tools and libraries are."""

import os
from pathlib import Path


def _find_prefix() -> Path:
    package = Path(__file__).parent
    if (package / "lib").is_dir():
        return package
    return Path(os.environ.get("MLA_BUILD_DIR") or package.parents[1] / "build").resolve()


PREFIX = _find_prefix()
"""Holds `bin` and `lib`: the package itself once installed, and in a checkout the build tree."""
