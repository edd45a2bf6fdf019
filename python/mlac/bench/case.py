"""A kernel with a batch, and the work that a call must do."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..formats import Format, read_format
from ..spec import Spec
from .lengths import Lengths


@dataclass(frozen=True)
class Case:
    kernel: Spec
    kv_lens: Lengths
    q_lens: Lengths
    pool_slots: int = field(default=0, kw_only=True)
    """If given, the requests of a sparse kernel draw their slots from one pool of this size."""
    extra_keys: int = field(default=0, kw_only=True)
    """How many each of them draws from a second pool of that size."""

    @property
    def batch(self) -> int:
        return len(self.kv_lens)

    @property
    def is_mla(self) -> bool:
        """One row of the cache is then the key and the value of every head."""
        return self.kernel.op == "decode"

    @property
    def is_even(self) -> bool:
        return len(set(self.kv_lens)) == len(set(self.q_lens)) == 1

    @property
    def kv_heads(self) -> int:
        return 1 if self.is_mla else self.kernel.kv_heads or self.kernel.heads

    @property
    def key_dim(self) -> int:
        return self.kernel.key_dim

    @property
    def value_dim(self) -> int:
        return self.kernel.value_dim

    @property
    def pools(self) -> dict[str, Format]:
        """The caches, by the names of their tensors."""
        names = ["kv", *["extra_kv"] * bool(self.extra_keys)] if self.is_mla else ["k", "v"]
        return {name: read_format(*self.kernel.format_of(name)) for name in names}

    def _bytes_of(self, *names: str) -> int:
        return self.kv_heads * sum(
            sum(self.pools[name].sizes.values()) for name in names if name in self.pools
        )

    @property
    def token_bytes(self) -> int:
        """With the scales of its blocks."""
        return self._bytes_of("kv", "k", "v")

    @property
    def cache_bytes(self) -> int:
        """Of the requests' tokens, without the unused ends of their pages."""
        return sum(self.kv_lens) * self.token_bytes + self._extra_bytes

    @property
    def _extra_bytes(self) -> int:
        return self.batch * self.extra_keys * self._bytes_of("extra_kv")

    def visible_keys(self, q_len: int, kv_len: int) -> Iterator[range]:
        """For each query token of a request, the keys that its position lets it see."""
        kernel = self.kernel
        for position in range(kv_len - q_len, kv_len):
            begin, end = 0, kv_len
            if kernel.causal and kernel.layout != "sparse":
                end = position + 1
            if kernel.window_right >= 0:
                end = min(end, position + kernel.window_right + 1)
            if kernel.window:
                begin = max(begin, position - kernel.window + 1)
            if kernel.chunk:
                begin = max(begin, position - position % kernel.chunk)
            if kernel.chunk and kernel.chunk_end:
                end = min(end, position - position % kernel.chunk + kernel.chunk)
            yield range(begin, max(begin, end))

    def count_work(self) -> tuple[int, int]:
        """The operations of both products over visible keys, and the bytes that must move at least once."""
        pairs = keys = 0
        for request in zip(self.q_lens, self.kv_lens, strict=True):
            if spans := list(filter(None, self.visible_keys(*request))):
                pairs += sum(map(len, spans))
                keys += spans[-1].stop - spans[0].start
        keys = min(keys, self.pool_slots or keys)
        pairs += sum(self.q_lens) * self.extra_keys
        q_size = 2 if self.kernel.q_format == "same" else 1
        q_out_and_lse = self.kernel.heads * (q_size * self.key_dim + 2 * self.value_dim + 4)
        operations = 2 * pairs * self.kernel.heads * (self.key_dim + self.value_dim)
        return operations, keys * self.token_bytes + self._extra_bytes + sum(self.q_lens) * q_out_and_lse
