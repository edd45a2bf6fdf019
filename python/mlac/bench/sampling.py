"""The query tokens that are checked where float64 would take too long for all of them."""

import random
from itertools import accumulate, pairwise

from .case import Case

STRIDE = 16
"""The rows of the smallest matrix instruction, so that no tile of rows goes unchecked."""

_MOST_SCORES = 1 << 28


def sample_tokens(case: Case, most_scores: int = _MOST_SCORES) -> list[int] | None:
    """Each request's first and last token, and a seeded one of every `STRIDE`. None stands for all."""
    pairs = sum(q_len * kv_len for q_len, kv_len in zip(case.q_lens, case.kv_lens, strict=True))
    if pairs * case.kernel.heads <= most_scores:
        return None
    # Over a shared pool, the requests are the tokens of one prompt.
    ends = [sum(case.q_lens)] if case.pool_slots else accumulate(filter(None, case.q_lens))
    generator, tokens = random.Random(0), set[int]()
    for begin, end in pairwise([0, *ends]):
        tokens |= {begin, end - 1}
        tokens |= {
            generator.randrange(start, min(start + STRIDE, end)) for start in range(begin, end, STRIDE)
        }
    return sorted(tokens)
