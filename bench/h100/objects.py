"""A folder that holds all that the run phase needs of a build: cubins, their index and the runtime."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

from mlac.spec import Spec
from mlac.testing import ToolError, Tools

from .results import RefusedError

_INDEX = "index.json"
_RUNTIME = "libmla_runtime.so"


@dataclass(frozen=True)
class Entry:
    kernel: str
    schedule: str
    """Empty for the compiler's own choice."""
    file: str | None = None
    refusal: str | None = None


@dataclass(frozen=True)
class Objects:
    folder: Path
    entries: list[Entry]

    @property
    def runtime(self) -> Path:
        return self.folder / _RUNTIME

    def schedules(self, kernel: Spec) -> list[str]:
        return [entry.schedule for entry in self.entries if entry.kernel == str(kernel)]

    def image(self, kernel: Spec, schedule: str) -> bytes:
        for entry in self.entries:
            if (entry.kernel, entry.schedule) == (str(kernel), schedule):
                if entry.file is None:
                    raise RefusedError(entry.refusal)
                return (self.folder / entry.file).read_bytes()
        raise RefusedError(f"{self.folder} has no such object; give both phases the same options")


def read_objects(folder: Path) -> Objects:
    return Objects(folder, [Entry(**entry) for entry in json.loads((folder / _INDEX).read_text())])


def compile_objects(
    tools: Tools, kernels: Iterable[Spec], schedules: Sequence[str], folder: Path, keep: bool = False
) -> Objects:
    """Compiles each kernel under each schedule. What the compiler refuses is recorded with its reason.

    With `keep`, the folder's other objects stay in its index. The result has only the new ones.
    """

    def compile_one(job: tuple[Spec, str]) -> Entry:
        kernel, schedule = job
        try:
            cubin = tools.compile(tuple(kernel.flags()), f"schedule='{schedule}'" if schedule else "")
        except ToolError as error:
            return Entry(str(kernel), schedule, refusal=str(error).splitlines()[0])
        name = hashlib.sha256(f"{kernel} {schedule}".encode()).hexdigest()[:16]
        copy = shutil.copyfile(cubin, folder / f"{name}.cubin")
        return Entry(str(kernel), schedule, file=copy.name)

    folder.mkdir(parents=True, exist_ok=True)
    kept = read_objects(folder).entries if keep and (folder / _INDEX).exists() else []
    (folder / _INDEX).unlink(missing_ok=True)
    shutil.copy(tools.build_dir / "lib" / _RUNTIME, folder)
    jobs = dict.fromkeys(product(kernels, schedules))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        entries = list(pool.map(compile_one, jobs))
    index = {(entry.kernel, entry.schedule): asdict(entry) for entry in (*kept, *entries)}
    (folder / _INDEX).write_text(json.dumps(list(index.values()), indent=1))
    return Objects(folder, entries)
