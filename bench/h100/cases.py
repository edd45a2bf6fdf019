"""The problems that the benchmark runs, in suites."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

from mlac.bench import case
from mlac.bench.lengths import Lengths, parse_lengths
from mlac.spec import Spec

DENSE_FORMATS = ("bf16", "fp8", "mxfp4")
"""From the widest to the narrowest."""
FORMATS = (*DENSE_FORMATS, "fp8-block", "deepseek-v4", "int8")
SHAPES = tuple((batch, length) for batch in (4, 32, 64, 256) for length in (1024, 8192))


@dataclass(frozen=True)
class Case(case.Case):
    name: str
    suite: str = ""
    baseline: str | None = None
    """The name of a case of the same suite and format, whose time this one is held against."""
    captured_short: bool = False
    """The graph is captured while every request has one token, and replayed at `kv_lens`."""

    @property
    def kv_format(self) -> str:
        return self.kernel.kv_format

    @property
    def is_compute_bound(self) -> bool:
        """Reading the cache is then no floor worth timing, and the rate of operations is reported."""
        return self.suite in ("prefill", "prefill-untuned", "prefill-narrow", "mixed", "sparse")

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


def _name(shape: int | str, length: int) -> str:
    return f"{shape}x{length if length % 1024 else f'{length // 1024}k'}"


def _decode(name: str, kernel: Spec, kv_lens: Lengths, baseline: str | None = None) -> Case:
    return Case(kernel, kv_lens, (kernel.max_q_len,) * len(kv_lens), name, baseline=baseline)


def _lengths(shape: str) -> Lengths:
    """`shape` is such as "64x8k" or "uneven 128x2k"."""
    is_uneven = shape.startswith("uneven ")
    return parse_lengths(shape.removeprefix("uneven ").replace("x", "x~") if is_uneven else shape)


def _batch(label: str, kernel: Spec, shape: str) -> Case:
    return _decode(f"{label} {shape}", kernel, _lengths(shape))


def decode_case(kv_format: str, batch: int, length: int) -> Case:
    one = _decode(_name(batch, length), Spec(kv_format=kv_format), (length,) * batch)
    return replace(one, suite="decode")


def serving_cases(kv_format: str) -> Iterator[Case]:
    plain = Spec(kv_format=kv_format)
    halving = tuple(128 * 1024 >> step for step in range(8))
    equal = _decode("8 equal requests", plain, (sum(halving) // 8,) * 8)
    yield equal
    yield _decode("8 requests halving from 128k", plain, halving, equal.name)

    ragged = _decode("64x8k ragged", plain, (8192,) * 64)
    yield ragged
    others = {f"pages of {size}": replace(plain, layout="paged", page_size=size) for size in (64, 1)}
    if kv_format == "bf16":
        others |= {"128 heads": replace(plain, heads=128), "4 draft tokens": replace(plain, max_q_len=4)}
    for label, kernel in others.items():
        yield _decode(f"64x8k {label}", kernel, ragged.kv_lens, ragged.name)
    yield replace(ragged, name="64x8k captured at length 1", baseline=ragged.name, captured_short=True)


def _mla(kv_format: str, heads: int, q_len: int, shape: str) -> Case:
    kernel = Spec(kv_format=kv_format, heads=heads, max_q_len=q_len, layout="block-table", page_size=64)
    return _batch(f"h{heads}" + (f" q{q_len}" if q_len > 1 else ""), kernel, shape)


def _mla_cases(kv_format: str) -> Iterator[Case]:
    even = *(_name(*shape) for shape in SHAPES), "1x32k"
    for shape in (*even, "uneven 48x3k", "uneven 200x2k", "uneven 1024x300"):
        yield _mla(kv_format, 16, 1, shape)


def _mla_wide_cases(kv_format: str) -> Iterator[Case]:
    for heads, q_len in ((16, 2), (32, 1), (64, 1), (64, 2)):
        yield _mla(kv_format, heads, q_len, "uneven 128x4k")
    for q_len, shape in ((1, "128x4k"), (2, "128x4k"), (1, "16x4k")):
        yield (equal := _mla(kv_format, 128, q_len, shape))
        yield replace(_mla(kv_format, 128, q_len, f"uneven {shape}"), baseline=equal.name)
    yield (equal := _mla(kv_format, 128, 1, "64x8k"))
    generator = random.Random(0)
    trimmed = tuple(length - generator.randint(0, 128) for length in equal.kv_lens)
    yield _decode(f"{equal.name} trimmed", equal.kernel, trimmed, equal.name)
    yield _mla(kv_format, 128, 1, "100x5k")
    if kv_format == "bf16":
        for shape, heads, q_len in product(("uneven 32x8k", "uneven 256x1k"), (64, 128), (1, 2)):
            yield _mla(kv_format, heads, q_len, shape)


def _cliff_cases(kv_format: str) -> Iterator[Case]:
    for shape, heads in product(("uneven 128x4k", "4x1k", "uneven 1024x300"), (16, 32, 64, 128)):
        yield _mla(kv_format, heads, 1, shape)


def _sparse(kv_format: str, heads: int, tokens: int, pool_slots: int) -> Case:
    kernel = Spec(kv_format=kv_format, heads=heads, layout="sparse", page_size=64)
    return Case(kernel, (2048,) * tokens, (1,) * tokens, f"h{heads} {tokens} tokens", pool_slots=pool_slots)


def _sparse_cases(_: str) -> Iterator[Case]:
    for heads, tokens in product((16, 64, 128), (16, 256)):
        yield _sparse("fp8-block", heads, tokens, 512 * 1024)
    for heads in (64, 128):
        yield _sparse("bf16", heads, 4096, 32 * 1024)
    v4 = Spec(
        kv_format="deepseek-v4",
        rope_dim=0,
        layout="sparse",
        page_size=256,
        extra_format="deepseek-v4",
        extra_page_size=64,
    )
    for (heads, extra), tokens in product(((64, 512), (128, 1024)), (16, 256)):
        name = f"h{heads} 128+{extra} {tokens} tokens"
        yield Case(
            replace(v4, heads=heads),
            (128,) * tokens,
            (1,) * tokens,
            name,
            pool_slots=512 * 1024,
            extra_keys=extra,
        )


def _attention(heads: int, kv_heads: int, size: int, page_size: int = 0) -> tuple[str, Spec]:
    """A label and its kernel, whose cache is ragged unless it has a page size."""
    kernel = Spec(op="attention", heads=heads, kv_heads=kv_heads, head_dim=size)
    paged = replace(kernel, layout="block-table", page_size=page_size)
    return f"h{heads}/{kv_heads} d{size}", paged if page_size else kernel


def _gqa(heads: int, kv_heads: int, size: int, shape: str, page_size: int = 16, q_len: int = 1) -> Case:
    label, kernel = _attention(heads, kv_heads, size, page_size)
    return _batch(label + (f" q{q_len}" if q_len > 1 else ""), replace(kernel, max_q_len=q_len), shape)


def _gqa_cases(_: str) -> Iterator[Case]:
    for model in ((32, 8, 128), (8, 1, 128), (64, 8, 64)):
        for shape in ("1x32k", "4x1k", "32x1k", "64x4k", "uneven 128x2k"):
            yield _gqa(*model, shape)


def _in_8_bits(wide: Case, kv_format: str, **options: Any) -> Case:
    return replace(wide, kernel=replace(wide.kernel, kv_format=kv_format, q_format=kv_format, **options))


def _gqa_narrow_cases(_: str) -> Iterator[Case]:
    for wide in *_gqa_cases("bf16"), *_gqa_untuned_cases("bf16"):
        if wide.key_dim == 128:
            yield _in_8_bits(wide, "fp8")
    yield _in_8_bits(_gqa(32, 8, 128, "uneven 128x2k"), "int8")


def _gqa_untuned_cases(_: str) -> Iterator[Case]:
    """Schedules are not chosen by these, so they show whether the tuning carries over."""
    yield _gqa(28, 4, 128, "uneven 24x3k")
    yield _gqa(64, 4, 128, "uneven 200x700", page_size=64)
    yield _gqa(16, 16, 64, "7x5000")
    yield _gqa(32, 8, 128, "uneven 512x300")
    yield _gqa(32, 8, 128, "3x11000")
    yield _gqa(32, 8, 128, "uneven 48x2k", q_len=4)


def _prefill(
    heads: int, kv_heads: int, size: int, shape: str, causal: bool = True, v_dim: int = 0, window: int = 0
) -> Case:
    label, kernel = _attention(heads, kv_heads, size)
    label += f"/{v_dim}" if v_dim else ""
    mask = f"window {window}" if window else "causal" if causal else "full"
    kernel, lengths = replace(kernel, causal=causal, v_dim=v_dim, window=window), _lengths(shape)
    return Case(kernel, lengths, lengths, f"{label} {mask} {shape}")


def _prefill_cases(_: str) -> Iterator[Case]:
    for heads, size, v_dim in ((32, 64, 0), (16, 128, 0), (16, 192, 128), (8, 256, 0)):
        for causal, shape in product((False, True), ("16x1k", "4x4k", "1x16k")):
            yield _prefill(heads, heads, size, shape, causal, v_dim)


def _prefill_narrow_cases(_: str) -> Iterator[Case]:
    for wide in _prefill_cases("bf16"):
        if wide.key_dim == 128:
            yield _in_8_bits(wide, "fp8", precision="fast")
    for causal in False, True:
        wide = _prefill(16, 16, 128, "4x4k", causal)
        yield _in_8_bits(wide, "int8", precision="fast")
        sage = replace(wide, name=f"{wide.name} Sage")
        yield _in_8_bits(sage, "int8", precision="fast", q_scale="64", k_scale="128", v_format="fp8")


def _prefill_untuned_cases(_: str) -> Iterator[Case]:
    """Schedules are not chosen by these, so they show whether the tuning carries over."""
    yield _prefill(64, 8, 64, "3x5000")
    yield _prefill(16, 8, 256, "5x3000")
    yield _prefill(32, 8, 128, "2x8k", window=1024)
    yield _prefill(28, 4, 128, "uneven 12x1500")
    yield _prefill(12, 12, 64, "uneven 48x500", causal=False)
    yield _prefill(32, 32, 192, "uneven 6x2k", v_dim=128)


def _mixed_cases(_: str) -> Iterator[Case]:
    label, paged = _attention(32, 8, 128, page_size=16)
    prompts = _lengths("uneven 16x1k")
    yield Case(_attention(32, 8, 128)[1], prompts, prompts, f"{label} prompts uneven 16x1k ragged")
    yield Case(paged, prompts, prompts, f"{label} prompts uneven 16x1k paged")
    prefixes = _lengths("uneven 8x4k")
    chunked = tuple(prefix + 512 for prefix in prefixes)
    yield Case(paged, chunked, (512,) * len(prefixes), f"{label} chunks of 512 after uneven 8x4k")
    for name, kv_lens, q_lens in (
        ("chunk of 512 and 127 decodes", "4608,127x~2k", "512,127x1"),
        ("255 decodes and prefill of 8k", "255x~1k,8k", "255x1,8k"),
    ):
        yield Case(paged, parse_lengths(kv_lens), parse_lengths(q_lens), f"{label} {name}")


_SUITES: dict[str, Callable[[str], Iterator[Case]]] = {
    "serving": serving_cases,
    "mla": _mla_cases,
    "mla-wide": _mla_wide_cases,
    "gqa": _gqa_cases,
    "gqa-untuned": _gqa_untuned_cases,
    "gqa-narrow": _gqa_narrow_cases,
    "prefill": _prefill_cases,
    "prefill-untuned": _prefill_untuned_cases,
    "prefill-narrow": _prefill_narrow_cases,
    "mixed": _mixed_cases,
    "sparse": _sparse_cases,
    "cliffs": _cliff_cases,
}
SUITES = ("decode", *_SUITES)


def select_cases(
    suites: Sequence[str],
    formats: Sequence[str] = FORMATS,
    shapes: Sequence[tuple[int, int]] = SHAPES,
    patterns: Sequence[str] = ("*",),
) -> list[Case]:
    """A pattern has the shell's wildcards, and must match a case's name, with or without its format."""
    cases: list[Case] = []
    for suite in suites:
        for kv_format in formats:
            if kv_format not in DENSE_FORMATS and suite not in ("sparse", "gqa-narrow", "prefill-narrow"):
                continue
            if suite == "decode":
                cases += (decode_case(kv_format, *shape) for shape in shapes)
            else:
                found = _SUITES[suite](kv_format)
                cases += (replace(each, suite=suite) for each in found if each.kv_format == kv_format)
    selected: set[Case] = set()
    for pattern in patterns:
        matches = {
            each for each in cases if fnmatchcase(each.name, pattern) or fnmatchcase(str(each), pattern)
        }
        if not matches:
            raise ValueError(f"no case of {', '.join(suites)} in {', '.join(formats)} matches {pattern!r}")
        selected |= matches
    return [each for each in dict.fromkeys(cases) if each in selected]
