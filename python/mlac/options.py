"""The options of a kernel, which the package and the test problems share."""

from dataclasses import dataclass, fields

from ._flags import CHOICES, OPEN, Flags
from .formats import read_format

CALL_FLAGS = "wide_format", "kv_rope", "topk_len", "pad", "sinks_in_lse", "lse_base_2", "strided", "types"
"""Those that only fit a kernel to the way its caller passes tensors."""


def _spell(value: object) -> str:
    return value if isinstance(value, str) else str(value).lower()


@dataclass(frozen=True)
class Options(Flags):
    """One field for each flag of mla-gen, with the same default.

    Zero turns a numeric option off, or leaves it to its default. `window_right` and `padding_slot` use -1.
    """

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            if (
                isinstance(choices[0], str)
                and value not in choices
                and not (name in OPEN and str(value)[:1].isdigit())
            ):
                raise ValueError(f"{name}: expected one of {choices}, found {value!r}")
        self._change(max_q_len=self.max_q_len or self._default_hint())

    @property
    def is_latent(self) -> bool:
        """Whether one pool `kv` holds both keys and values. Otherwise there are `k` and `v`, with heads."""
        return self.op not in ("attention", "append-kv")

    @property
    def key_heads(self) -> int:
        return self.kv_heads or (1 if self.is_latent else self.heads)

    @property
    def key_dim(self) -> int:
        return self.latent_dim + self.rope_dim if self.is_latent else self.head_dim

    @property
    def value_dim(self) -> int:
        return self.v_dim or (self.latent_dim if self.is_latent else self.head_dim)

    def format_of(self, pool: str) -> tuple[str, int]:
        """The format and the channels of the pool of this name."""
        if pool == "v":
            return self.kv_format if self.v_format == "same" else self.v_format, self.value_dim
        return self.extra_format if pool == "extra_kv" else self.kv_format, self.key_dim

    def scaling_of(self, name: str) -> str:
        """What shares a scale of whole rows of `q` or a pool: "tensor", "head", a number of tokens, or ""."""
        if name == "q":
            return "" if self.q_format == "same" else self.q_scale
        scaling = read_format(*self.format_of(name)).scaling
        return {"k": self.k_scale, "v": self.v_scale}.get(name, scaling) if scaling == "tensor" else scaling

    @property
    def wide_type(self) -> str:
        """The format of the 16-bit tensors that go with the cache."""
        return self.kv_format if self.kv_format in ("bf16", "fp16") else self.wide_format

    def refuse_variant(self) -> None:
        """For what makes its own inputs, and checks against the float64 reference."""
        for name in "score_mod", "mask_mod", "captured", "block_queries", "q_sequences":
            if getattr(self, name):
                raise ValueError(
                    f"--{name.replace('_', '-')}: the float64 reference does not know it; write the kernel "
                    "to a file with mla-gen, for python -m mlac bench, mla-tune or mla-eval --save-inputs"
                )

    def _change(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _default_hint(self) -> int:
        return 1 if self.op == "decode" else 0

    def flags(self) -> list[str]:
        """Those that differ from their defaults."""
        defaults = {field.name: field.default for field in fields(self)} | {"max_q_len": self._default_hint()}
        return [
            f"--{name.replace('_', '-')}={_spell(getattr(self, name))}"
            for name, default in defaults.items()
            if getattr(self, name) != default
        ]
