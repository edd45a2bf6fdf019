"""The commands that an installed package puts on PATH, each of which starts the tool of its name."""

import os
import signal
import sys
from pathlib import Path

from ._paths import PREFIX


def _start(name: str) -> None:
    tool = PREFIX / "bin" / name
    if not tool.exists():
        sys.exit(f"{name}: this installation of mlac was built without it")
    # Python ignores these, and the tool would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(tool, [str(tool), *sys.argv[1:]])


def main() -> None:
    name = Path(sys.argv[0]).name
    if name == "mla-translate" and any(word.lstrip("-") == "mla-to-cubin" for word in sys.argv[1:]):
        from ._ptxas import find_ptxas

        try:
            os.environ["MLA_PTXAS"] = find_ptxas()
        except FileNotFoundError as error:
            sys.exit(f"{name}: {error}")
    _start(name)
