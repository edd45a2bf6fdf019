"""The problems that the benchmark runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mlac.testing import Kernel

FORMATS = ("bf16", "fp8", "mxfp4")
SHAPES = tuple((batch, length) for batch in (4, 32, 64, 256) for length in (1024, 8192))


@dataclass(frozen=True)
class Case:
    name: str
    kernel: Kernel
    kv_lens: tuple[int, ...]
    """Every request has `kernel.max_q_len` query tokens."""
    serving: bool = False
    baseline: str | None = None
    """The name of a case of the same format, whose time this one is held against."""
    captured_short: bool = False
    """The graph is captured while every request has one token, and replayed at `kv_lens`."""

    @property
    def batch(self) -> int:
        return len(self.kv_lens)

    @property
    def kv_format(self) -> str:
        return self.kernel.kv_format

    def __str__(self) -> str:
        return f"{self.kv_format} {self.name}"


def parse_shape(text: str) -> tuple[int, int]:
    """Reads BATCHxTOKENS, such as 64x8192 or 64x8k."""
    batch, _, length = text.partition("x")
    unit = 1024 if length.endswith("k") else 1
    counts = batch, length.removesuffix("k")
    if not all(count.isdecimal() and int(count) > 0 for count in counts):
        raise ValueError(f"expected a shape such as 64x8192 or 64x8k, found {text!r}")
    return int(counts[0]), int(counts[1]) * unit


def decode_case(kv_format: str, batch: int, length: int) -> Case:
    tokens = str(length) if length % 1024 else f"{length // 1024}k"
    return Case(f"{batch}x{tokens}", Kernel(kv_format=kv_format), (length,) * batch)


def serving_cases(kv_format: str) -> Iterator[Case]:
    plain = Kernel(kv_format=kv_format)
    halving = tuple(128 * 1024 >> step for step in range(8))
    equal = Case("8 equal requests", plain, (sum(halving) // 8,) * 8, serving=True)
    yield equal
    yield replace(equal, name="8 requests halving from 128k", kv_lens=halving, baseline=equal.name)

    ragged = Case("64x8k ragged", plain, (8192,) * 64, serving=True)
    yield ragged
    variant = replace(ragged, baseline=ragged.name)
    for size in (64, 1):
        paged = replace(plain, layout="paged", page_size=size)
        yield replace(variant, name=f"64x8k pages of {size}", kernel=paged)
    yield replace(variant, name="64x8k captured at length 1", captured_short=True)
    if kv_format == "bf16":
        yield replace(variant, name="64x8k 128 heads", kernel=replace(plain, heads=128))
        yield replace(variant, name="64x8k 4 draft tokens", kernel=replace(plain, max_q_len=4))


def select_cases(
    rows: Sequence[str], formats: Sequence[str], shapes: Sequence[tuple[int, int]]
) -> list[Case]:
    cases: list[Case] = []
    if "decode" in rows:
        cases += (decode_case(kv_format, *shape) for kv_format in formats for shape in shapes)
    if "serving" in rows:
        cases += (case for kv_format in formats for case in serving_cases(kv_format))
    return list(dict.fromkeys(cases))
