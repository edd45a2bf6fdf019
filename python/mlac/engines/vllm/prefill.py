"""The prefill of latent attention, over the K and V that vLLM expands from the latent."""

from typing import Any

from torch import Tensor
from vllm import envs
from vllm.v1.attention.backends.mla.prefill.base import MLAPrefillBackend

from ..._flags import RANGES
from ...spec import Spec
from ..latent import LatentLayer
from . import PREFILL
from .common import serves_capability


class PrefillBackend(MLAPrefillBackend):
    """vLLM merges the results over the new tokens and over each chunk of earlier ones, by an `lse` [H, T]."""

    @staticmethod
    def get_name() -> str:
        return PREFILL

    @classmethod
    def supports_compute_capability(cls, device_capability: Any) -> bool:
        return device_capability is not None and serves_capability(device_capability)

    @classmethod
    def supports_mla_dimensions(cls, mla_dimensions: Any) -> bool:
        head_dim = mla_dimensions.qk_nope_head_dim + mla_dimensions.qk_rope_head_dim
        return head_dim in RANGES["head_dim"] and mla_dimensions.v_head_dim in RANGES["v_dim"]

    def __init__(self, *positional: Any, **keywords: Any) -> None:
        super().__init__(*positional, **keywords)
        sizes = self.num_heads, self.kv_lora_rank, self.qk_rope_head_dim
        dtype, invariant = self.vllm_config.model_config.dtype, bool(envs.VLLM_BATCH_INVARIANT)
        latent = LatentLayer(*sizes, float(self.scale), dtype, batch_invariant=invariant)
        self._new, self._earlier = latent.expanded(
            self.qk_nope_head_dim + self.qk_rope_head_dim, self.v_head_dim
        )

    def kernels(self) -> set[Spec]:
        return self._new.ragged_kernels() | self._earlier.ragged_kernels()

    def supports_out(self) -> bool:
        return True

    def run_prefill_new_tokens(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        return_softmax_lse: bool,
        out: Tensor | None = None,
        output_scale: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        if output_scale is not None:
            raise NotImplementedError(f"{PREFILL} does not support a quantized output")
        step = self._prefill_metadata
        offsets = step.query_start_loc, step.query_start_loc
        out, lse = self._new.attend_ragged(q, k, v, offsets, step.max_query_len, out=out)
        return (out, lse.t().contiguous()) if return_softmax_lse else out

    def run_prefill_context_chunk(
        self, chunk: Any, q: Tensor, k: Tensor, v: Tensor, out: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        offsets = chunk.query_start_loc, chunk.cu_seq_lens
        out, lse = self._earlier.attend_ragged(q, k, v, offsets, chunk.max_query_len, out=out)
        return out, lse.t().contiguous()
