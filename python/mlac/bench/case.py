"""A kernel with a batch, and the work that a call must do."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..spec import Spec
from .lengths import Lengths

MX_BLOCK, FP8_BLOCK = 32, 128
"""Channels that share a scale in MXFP4, and in the latent part of fp8-block."""


@dataclass(frozen=True)
class Case:
    kernel: Spec
    kv_lens: Lengths
    q_lens: Lengths
    pool_slots: int = field(default=0, kw_only=True)
    """If given, the requests of a sparse kernel draw their slots from one pool of this size."""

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
        return self.kernel.latent_dim + self.kernel.rope_dim if self.is_mla else self.kernel.head_dim

    @property
    def value_dim(self) -> int:
        return self.kernel.latent_dim if self.is_mla else self.kernel.v_dim or self.kernel.head_dim

    @property
    def pools(self) -> dict[str, int]:
        """The cache's tensors, with the channels in a row of each."""
        return {"kv": self.key_dim} if self.is_mla else {"k": self.key_dim, "v": self.value_dim}

    @property
    def row_bytes(self) -> dict[str, int]:
        """Of each tensor that has a row for every token and KV head. MXFP4's scales are among them."""
        if self.kernel.kv_format == "mxfp4":
            scales = {f"{name}_scale": channels // MX_BLOCK for name, channels in self.pools.items()}
            return {name: channels // 2 for name, channels in self.pools.items()} | scales
        if self.kernel.kv_format == "fp8-block":
            return {"kv": self.value_dim + 4 * self.value_dim // FP8_BLOCK + 2 * self.kernel.rope_dim}
        size = 1 if self.kernel.kv_format == "fp8" else 2
        return {name: size * channels for name, channels in self.pools.items()}

    @property
    def token_bytes(self) -> int:
        return self.kv_heads * sum(self.row_bytes.values())

    @property
    def cache_bytes(self) -> int:
        """Of the requests' tokens, without the unused ends of their pages."""
        return sum(self.kv_lens) * self.token_bytes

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
        q_size = 1 if self.kernel.q_format == "fp8" else 2
        q_out_and_lse = self.kernel.heads * (q_size * self.key_dim + 2 * self.value_dim + 4)
        operations = 2 * pairs * self.kernel.heads * (self.key_dim + self.value_dim)
        return operations, keys * self.token_bytes + sum(self.q_lens) * q_out_and_lse
