"""Reads and updates a tuning table. docs/schedules.md gives the format."""

import fcntl
import json
import os
import shutil
from pathlib import Path
from typing import Any

from .space import Match

VERSION = 1
_MAX_BYTES = 1 << 20


class TableError(Exception):
    """The file is no table that this version may rewrite."""


def _is_entry(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and isinstance(entry.get("match"), dict)
        and isinstance(entry.get("schedule"), str)
    )


def read_table(path: Path) -> dict[str, Any]:
    """The table at `path`, or an empty one if there is no such file yet."""
    if not os.access(path.resolve().parent, os.W_OK):
        raise TableError(f"{path}: its folder is missing or cannot be written")
    if not path.exists():
        return {"version": VERSION, "entries": []}
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise TableError(f"{path}: expected a file of at most {_MAX_BYTES} bytes")
    try:
        table = json.loads(path.read_text(encoding="utf-8-sig"))
    except (RecursionError, ValueError) as error:
        raise TableError(f"{path}: not JSON: {error}") from None
    if not isinstance(table, dict) or "version" not in table or not isinstance(table.get("entries"), list):
        raise TableError(f"{path}: expected an object with a 'version' and a list of 'entries'")
    if table["version"] != VERSION:
        raise TableError(f"{path}: version is {table['version']!r}, but this mla-tune writes {VERSION}")
    for number, entry in enumerate(table["entries"]):
        if not _is_entry(entry):
            raise TableError(f"{path}: entry {number} needs an object 'match' and a string 'schedule'")
    return table


def _format(table: dict[str, Any]) -> str:
    """One line for each entry, so that tables compare well."""
    head = "".join(
        f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in table.items() if key != "entries"
    )
    entries = ",\n".join(f"    {json.dumps(entry)}" for entry in table["entries"])
    return f'{{\n{head}  "entries": [\n{entries}\n  ]\n}}\n'


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def update_table(path: Path, match: Match, schedule: str, basis: str) -> None:
    """Puts the entry first, where no other shadows it, and drops only one with the same `match`."""
    path = path.resolve()
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        # Another mla-tune may be at the same table.
        fcntl.flock(folder, fcntl.LOCK_EX)
        table = read_table(path)
        others = [entry for entry in table["entries"] if entry["match"] != match]
        table["entries"] = [{"match": match, "schedule": schedule, "basis": basis}, *others]
        _replace(path, _format(table))
    finally:
        os.close(folder)
