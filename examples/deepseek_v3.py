"""Decodes with transformers' DeepSeek-V3 through mlac, and compares the logits with stock attention.

The model has V3's attention sizes, but few layers, a small residual stream and random weights.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import DeepseekV3Config, DeepseekV3ForCausalLM
from transformers.models.deepseek_v3.modeling_deepseek_v3 import apply_rotary_pos_emb_interleave

import mlac
from mlac.testing.pytorch import best_device

BATCH, PROMPT_TOKENS, STEPS, PAGE_SIZE = 2, 56, 16, 16
LATENT, ROPE = 512, 64
BF16_BOUND = 0.02
FP8_SCALE = 1 / 32
"""Leaves room for values up to 14. The latents are normalized, so they are near 1."""


def make_model(heads: int, device: torch.device) -> Any:
    yarn = {"factor": 40.0, "original_max_position_embeddings": 4096, "mscale": 1.0, "mscale_all_dim": 1.0}
    config = DeepseekV3Config(
        num_attention_heads=heads,
        num_key_value_heads=heads,
        kv_lora_rank=LATENT,
        qk_rope_head_dim=ROPE,
        rope_parameters={"rope_type": "yarn", "rope_theta": 10000.0, **yarn},
        max_position_embeddings=163840,
        num_hidden_layers=2,
        first_k_dense_replace=2,
        hidden_size=1024,
        intermediate_size=1024,
        vocab_size=1024,
    )
    with device:
        return DeepseekV3ForCausalLM._from_config(config, dtype=torch.bfloat16).eval()


class PagedCache:
    """One layer's cache, with each request's pages scattered over the pool."""

    def __init__(self, kv_format: str, device: torch.device) -> None:
        pages = BATCH * -(-(PROMPT_TOKENS + STEPS) // PAGE_SIZE)
        self.block_table = torch.randperm(pages, dtype=torch.int32, device=device).view(BATCH, -1)
        self.kv_len = torch.zeros(BATCH, dtype=torch.int32, device=device)

        def pool(width: int, dtype: torch.dtype) -> Tensor:
            return torch.empty(pages, PAGE_SIZE, width, dtype=dtype, device=device)

        self.kv_scale: Tensor | float | None
        if kv_format == "bf16":
            self.kv, self.kv_scale = pool(LATENT + ROPE, torch.bfloat16), None
        elif kv_format == "fp8":
            self.kv, self.kv_scale = pool(LATENT + ROPE, torch.float8_e4m3fn), FP8_SCALE
        else:
            self.kv = pool((LATENT + ROPE) // 2, torch.uint8)
            self.kv_scale = pool((LATENT + ROPE) // 32, torch.uint8)

    def append(self, kv_c: Tensor, k_pe: Tensor) -> None:
        """Takes [batch, tokens, channels]."""
        tokens = kv_c.shape[1]
        positions = self.kv_len[:, None] + torch.arange(tokens, device=kv_c.device)
        slots = self.block_table.gather(1, positions // PAGE_SIZE) * PAGE_SIZE + positions % PAGE_SIZE
        rows = kv_c.flatten(0, 1), k_pe.flatten(0, 1)
        mlac.append(*rows, self.kv, slots.flatten().int(), kv_scale=self.kv_scale)
        self.kv_len += tokens


class AbsorbedAttention(torch.nn.Module):
    """A stock layer's weights, with the key and value projections moved onto the query and output."""

    def __init__(self, stock: Any, cache: PagedCache) -> None:
        super().__init__()
        self.stock: Any = stock
        self.cache = cache
        per_head = stock.kv_b_proj.weight.view(stock.num_heads, -1, LATENT)
        self.to_key, self.to_value = per_head.split([stock.qk_nope_head_dim, stock.v_head_dim], dim=1)

    def forward(
        self, hidden_states: Tensor, position_embeddings: tuple[Tensor, Tensor], **others: Any
    ) -> Any:
        stock, cache = self.stock, self.cache
        q = stock.q_b_proj(stock.q_a_layernorm(stock.q_a_proj(hidden_states)))
        q_nope, q_pe = q.unflatten(-1, (stock.num_heads, -1)).split([stock.qk_nope_head_dim, ROPE], dim=-1)
        kv_c, k_pe = stock.kv_a_proj_with_mqa(hidden_states).split([LATENT, ROPE], dim=-1)
        q_pe, k_pe = apply_rotary_pos_emb_interleave(q_pe, k_pe[:, :, None], *position_embeddings, None, 2)
        cache.append(stock.kv_a_layernorm(kv_c), k_pe[:, :, 0])
        if hidden_states.shape[1] > 1:  # A prompt is no decode.
            return stock(hidden_states, position_embeddings, **others)

        out, _ = mlac.decode(
            torch.einsum("bhn,hnl->bhl", q_nope[:, 0], self.to_key),
            cache.kv,
            stock.scaling,
            q_rope=q_pe[:, 0],
            kv_scale=cache.kv_scale,
            block_table=cache.block_table,
            kv_len=cache.kv_len,
        )
        return stock.o_proj(torch.einsum("bhl,hvl->bhv", out, self.to_value).flatten(1))[:, None], None


@contextmanager
def using_mlac(model: Any, kv_format: str) -> Iterator[None]:
    for layer in model.model.layers:
        layer.self_attn = AbsorbedAttention(layer.self_attn, PagedCache(kv_format, model.device))
    try:
        yield
    finally:
        for layer in model.model.layers:
            layer.self_attn = layer.self_attn.stock


def decode_logits(model: Any, tokens: Tensor, use_cache: bool) -> Tensor:
    """[step, request, word]. Every run is fed the same tokens, so that one flip does not part them."""
    past = model(tokens[:, :PROMPT_TOKENS], use_cache=use_cache).past_key_values
    logits = []
    for position in range(PROMPT_TOKENS, PROMPT_TOKENS + STEPS):
        token = tokens[:, position, None]
        place = torch.full_like(token, position)
        logits.append(
            model(token, position_ids=place, past_key_values=past, use_cache=use_cache).logits[:, 0]
        )
    return torch.stack(logits).double()


@torch.inference_mode()
def compare(heads: int, kv_formats: list[str]) -> bool:
    torch.manual_seed(0)
    model = make_model(heads, best_device())
    tokens = torch.randint(model.config.vocab_size, (BATCH, PROMPT_TOKENS + STEPS), device=model.device)
    expected = decode_logits(model, tokens, use_cache=True)
    print(f"Relative L2 error of the logits over {STEPS} steps, with {heads} heads on {model.device}:")
    passed = True
    for kv_format in kv_formats:
        with using_mlac(model, kv_format):
            miss = decode_logits(model, tokens, use_cache=False) - expected
        overall, worst = miss.norm() / expected.norm(), (miss.norm(dim=-1) / expected.norm(dim=-1)).max()
        print(f"  {kv_format:<6} {overall:.2%} overall, {worst:.2%} in the worst step", flush=True)
        passed &= bool(worst <= BF16_BOUND if kv_format == "bf16" else worst.isfinite())
    return passed


def main() -> None:
    formats = ["bf16", "fp8", "mxfp4"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heads", type=int, default=128, help="16 is one rank's share of eight")
    parser.add_argument("--formats", nargs="+", choices=formats, default=formats)
    options = parser.parse_args()
    if not compare(options.heads, options.formats):
        sys.exit(f"The logits must be finite, and with a bf16 cache within {BF16_BOUND:.0%}.")


if __name__ == "__main__":
    main()
