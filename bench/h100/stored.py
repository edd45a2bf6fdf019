"""A run's results as JSON, and back."""

import json
from dataclasses import asdict
from math import nan
from typing import Any

from mlac.spec import Spec
from mlac.testing import Error

from .cases import Case
from .documents import strict_json
from .results import Outcome, Results, Row


def to_json(results: Results) -> str:
    fields = asdict(results)
    for row, written in zip(results.rows, fields["rows"], strict=True):
        operations, moved = row.case.count_work()
        written |= {"cache_bytes": row.case.cache_bytes, "operations": operations, "bytes": moved}
    return strict_json(fields)


def _read_outcome(fields: dict[str, Any]) -> Outcome:
    if error := fields["error"]:
        error = Error(**{name: nan if value is None else value for name, value in error.items()})
    return Outcome(**fields | {"error": error})


def _read_row(fields: dict[str, Any]) -> Row:
    case = fields["case"]
    case |= {"kernel": Spec(**case["kernel"])} | {name: tuple(case[name]) for name in ("kv_lens", "q_lens")}
    return Row(Case(**case), {name: _read_outcome(each) for name, each in fields["outcomes"].items()})


def from_json(text: str) -> Results:
    try:
        fields = json.loads(text)
        rows = list(map(_read_row, fields["rows"]))
        return Results(fields["machine"], tuple(fields["variants"]), rows, fields["notes"])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"expected the results.json of a run, found {error!r}") from None
