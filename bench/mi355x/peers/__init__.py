"""AITER's kernels, called as its commit e4048607 defines them. Importing this does not import AITER."""

from ..cases import Case
from . import gqa, mla, prefill
from .peer import Peer

_BY_SUITE = {"prefill": prefill.peers, "gqa": gqa.peers, "mla": mla.peers}


def peers(case: Case) -> dict[str, Peer]:
    """Those that take the case, by name."""
    return dict(_BY_SUITE[case.suite](case))
