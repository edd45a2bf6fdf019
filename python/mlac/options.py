"""The options of a decode kernel, which the package and the test problems share."""

from dataclasses import dataclass, fields

CHOICES = {
    "kv_format": ("bf16", "fp16", "fp8", "mxfp4", "fp8-block"),
    "precision": ("accurate", "fast", "fp4"),
    "q_format": ("same", "fp8"),
    "layout": ("ragged", "paged", "block-table", "sparse"),
}


def _spell(value: object) -> str:
    return value if isinstance(value, str) else str(value).lower()


@dataclass(frozen=True)
class Options:
    """One field for each flag of mla-gen, with the same default. Zero turns a numeric option off."""

    heads: int = 16
    kv_format: str = "bf16"
    precision: str = "accurate"
    latent_dim: int = 512
    rope_dim: int = 64
    q_format: str = "same"
    layout: str = "ragged"
    page_size: int = 1
    max_q_len: int = 1
    causal: bool = True
    window: int = 0
    chunk: int = 0
    softcap: float = 0.0
    alibi: bool = False
    sinks: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name}: expected one of {choices}, found {getattr(self, name)!r}")

    def flags(self) -> list[str]:
        """Those that differ from their defaults."""
        return [
            f"--{field.name.replace('_', '-')}={_spell(getattr(self, field.name))}"
            for field in fields(self)
            if getattr(self, field.name) != field.default
        ]
