"""The problems that are timed, and tiny ones for the simulator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product

from mlac.bench import case
from mlac.bench.lengths import parse_lengths
from mlac.spec import Spec


@dataclass(frozen=True)
class Case(case.Case):
    suite: str
    name: str

    @property
    def scale(self) -> float:
        """The inputs' `sm_scale`, for a library that takes it on the host."""
        return float(self.key_dim**-0.5)

    def __str__(self) -> str:
        return f"{self.suite} {self.name}"


def prefill(head_dim: int, causal: bool, batch: str, heads: int = 16) -> Case:
    kernel = Spec(op="attention", heads=heads, head_dim=head_dim, v_dim=128, causal=causal)
    size = "d128" if head_dim == 128 else f"d{head_dim}/128"
    lengths = parse_lengths(batch)
    return Case(kernel, lengths, lengths, "prefill", f"{size} {'causal' if causal else 'full'} {batch}")


def _decode(kernel: Spec, suite: str, label: str, batch: str) -> Case:
    lengths = parse_lengths(batch)
    return Case(kernel, lengths, (1,) * len(lengths), suite, f"{label} {batch}")


def gqa(heads: int, kv_heads: int, batch: str) -> Case:
    """Pages of 16 and heads of 128 are all that AITER's assembly takes in bf16."""
    kernel = Spec(op="attention", heads=heads, kv_heads=kv_heads, head_dim=128, max_q_len=1)
    return _decode(replace(kernel, layout="block-table", page_size=16), "gqa", f"h{heads}/{kv_heads}", batch)


def mla(kv_format: str, heads: int, batch: str) -> Case:
    """AITER's kernels read one-token pages, and in fp8 they take Q in fp8 and round P to it."""
    kernel = Spec(kv_format=kv_format, heads=heads, layout="paged", page_size=1)
    if kv_format == "fp8":
        kernel = replace(kernel, q_format="fp8", precision="fast")
    return _decode(kernel, "mla", f"{kv_format} h{heads}", batch)


def _full_size() -> Iterator[Case]:
    for head_dim, causal in product((128, 192), (False, True)):
        for batch in "16x1k", "4x4k", "1x16k", "16x~1k", "4x~4k":
            yield prefill(head_dim, causal, batch)
    for heads, kv_heads in (32, 8), (64, 8), (16, 1):
        for batch in "8x8k", "64x4k", "256x1k", "64x~4k", "256x~1k":
            yield gqa(heads, kv_heads, batch)
    for kv_format, heads in product(("bf16", "fp8"), (16, 64, 128)):
        for batch in "8x8k", "64x1k", "64x8k", "256x8k", "64x~8k", "256x~2k":
            yield mla(kv_format, heads, batch)


def _tiny() -> list[Case]:
    return [prefill(192, True, "2x~40", heads=2), gqa(16, 2, "3x~50"), mla("fp8", 16, "2x100")]


def select_cases(patterns: Sequence[str], tiny: bool) -> list[Case]:
    """A pattern has the shell's wildcards."""
    cases = _tiny() if tiny else list(_full_size())
    for pattern in patterns:
        if not any(fnmatchcase(str(each), pattern) for each in cases):
            raise ValueError(f"--cases: no case matches {pattern!r}; --list prints them")
    return [each for each in cases if any(fnmatchcase(str(each), pattern) for pattern in patterns)]
