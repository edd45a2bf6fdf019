"""The lengths of a batch's requests, and how they are written."""

import random
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

Lengths = tuple[int, ...]

DEFAULT_KV_LENS = "4x1k"

SIGMA = 0.8
"""Of the logarithm of uneven lengths."""

_GROUP = re.compile(r"(?:([1-9][0-9]{0,5})x(~?))?([0-9]{1,10})(k?)")
_MOST_TOKENS = 2**31 - 1


def uneven(batch: int, mean: int) -> Lengths:
    """Seeded log-normal lengths of at least 1, with exactly as many tokens as `batch` equal requests."""
    if mean == 0:
        return (0,) * batch
    generator = random.Random(0)
    sums = [0.0, *accumulate(generator.lognormvariate(0, SIGMA) for _ in range(batch))]
    ends = (round(total / sums[-1] * batch * (mean - 1)) for total in sums)
    return tuple(1 + end - begin for begin, end in pairwise(ends))


def parse_lengths(text: str) -> Lengths:
    """Reads groups between commas: 300 is one request, 64x8k is 64 of 8192, and 64x~8k is 64 uneven ones."""
    lengths: list[int] = []
    for group in text.split(","):
        if not (found := _GROUP.fullmatch(group.strip())):
            raise ValueError(f"expected lengths such as 300,0,17 or 64x8k or 64x~8k, found {text!r}")
        batch, length = int(found[1] or 1), int(found[3]) * (1024 if found[4] else 1)
        lengths += uneven(batch, length) if found[2] else [length] * batch
    if sum(lengths) > _MOST_TOKENS:
        raise ValueError(f"expected at most {_MOST_TOKENS} tokens in all, found {sum(lengths)}")
    return tuple(lengths)


def _read_lengths(flag: str, text: str) -> Lengths:
    try:
        return parse_lengths(text)
    except ValueError as error:
        raise ValueError(f"{flag}: {error}") from None


def read_batch(keys: str, queries: str | None, usual_queries: int) -> tuple[Lengths, Lengths]:
    """Each request's keys and query tokens, from the values of --kv-lens and --q-lens."""
    kv_lens = _read_lengths("--kv-lens", keys)
    if queries is None:
        q_lens: Lengths = (usual_queries,)
    else:
        q_lens = kv_lens if queries == "all" else _read_lengths("--q-lens", queries)
    if len(q_lens) == 1:
        q_lens *= len(kv_lens)
    if len(q_lens) != len(kv_lens):
        raise ValueError(
            f"--q-lens: expected 1 or {len(kv_lens)} lengths, as --kv-lens has, found {len(q_lens)}"
        )
    if not any(q_lens):
        raise ValueError("--q-lens: expected at least one query token, found none")
    return kv_lens, q_lens


def span(lengths: Sequence[int]) -> str:
    return str(lengths[0]) if len(set(lengths)) == 1 else f"{min(lengths)} to {max(lengths)}"
