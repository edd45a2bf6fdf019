"""Takes the user's name, host and paths out of text that the report quotes."""

import getpass
import os
import re
import socket
import sys
from contextlib import suppress

from mlac._paths import PREFIX

from .machine import ROOT

_REST_OF_PATH = r"""[^\s'"`:,;()\[\]]*"""
_ANY_PATH = r"(?:(?<![\w/.])|(?<=-[IL]))[.~]*/+[\w.]"


def _names() -> dict[str, str]:
    host = socket.gethostname()
    names = {host: "HOST", host.partition(".")[0]: "HOST"}
    with suppress(KeyError, OSError):  # a container may have no name for its user
        names[getpass.getuser()] = "USER"
    return names


def anonymize(text: str) -> str:
    """Known folders are matched as they are spelled, since their names may have spaces."""
    folders = map(str, (ROOT, PREFIX, sys.prefix, os.path.expanduser("~")))
    known = [re.escape(folder) for folder in sorted(folders, key=len, reverse=True) if folder != "/"]
    text = re.sub(f"(?:{'|'.join([*known, _ANY_PATH])}){_REST_OF_PATH}", "PATH", text)
    for name, mark in _names().items():
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", mark, text) if name else text
    return text
