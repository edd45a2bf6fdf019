"""Small random models, and the judge of what an engine generates from them."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"

_COMMON = {
    "vocab_size": 256,
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.1,  # So that the scores are far from flat.
    "tie_word_embeddings": False,
}
_SIZES = {
    "deepseek_v3": {
        "num_attention_heads": 4,
        "num_key_value_heads": 4,
        "q_lora_rank": 64,
        "first_k_dense_replace": 2,
        "moe_layer_freq": 1,
        "rope_parameters": {
            "rope_type": "yarn",
            "rope_theta": 1e4,
            "factor": 4.0,
            "original_max_position_embeddings": 128,
            "mscale": 1.0,
            "mscale_all_dim": 1.0,
        },
    },
    "llama": {"num_attention_heads": 4, "num_key_value_heads": 1, "head_dim": 32},
    "gemma2": {
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "sliding_window": 20,
        "query_pre_attn_scalar": 4,
        "final_logit_softcapping": None,
        "hidden_act": "gelu_pytorch_tanh",
        "attn_logit_softcapping": 5.0,
        "tie_word_embeddings": True,
    },
}


def save_model(kind, folder):
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **_COMMON | _SIZES[kind])
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return str(folder)


def random_tokens(count, seed):
    return torch.randint(3, 256, (count,), generator=torch.Generator().manual_seed(seed)).tolist()


class Judge:
    """Compares what an engine generates with stock attention in float32.

    Rounding is the most that stock attention in bfloat16 moves any logit at that token. The difference of two
    logits may move twice as far, which is the unit of both errors.
    """

    def __init__(self, model):
        self.exact, self.rounded = (
            AutoModelForCausalLM.from_pretrained(model, dtype=dtype, attn_implementation="eager")
            for dtype in (torch.float32, torch.bfloat16)
        )

    @torch.no_grad()
    def _logits(self, prompt, generated):
        """Those in float32, and the unit at each token."""
        tokens = torch.tensor([[*prompt, *generated[:-1]]])
        exact, rounded = (
            model(tokens).logits[0, len(prompt) - 1 :].float() for model in (self.exact, self.rounded)
        )
        return exact, 2 * (rounded - exact).abs().amax(1)

    def is_decisive(self, prompt, count):
        """Whether rounding can change none of the next `count` tokens, so that engines must agree."""
        generated = []
        for _ in range(count):
            exact, units = self._logits(prompt, [*generated, 0])
            (first, second), (token, _) = exact[-1].topk(2)
            if first - second <= units[-1]:
                return False
            generated.append(int(token))
        return True

    def _errors(self, prompt, generated, logprobs):
        exact, units = self._logits(prompt, generated)
        for row, unit, token, given in zip(exact.log_softmax(1), units, generated, logprobs, strict=True):
            off = max(abs(row[other] - logprob) for other, logprob in given.items())
            yield float((row.max() - row[token]) / unit), float(off / unit)

    def worst_error(self, runs):
        """How far a token is below the top choice, or one of its likeliest logprobs is off.

        A run is a prompt, its generated tokens, and for each of those a dictionary of logprobs.
        """
        gaps, offs = zip(*(errors for run in runs for errors in self._errors(*run)), strict=True)
        print(
            f"Top choices: {gaps.count(0)} of {len(gaps)}; worst gap {max(gaps):.2f}, logprob {max(offs):.2f}"
        )
        return max(*gaps, *offs)

    def check(self, runs):
        """Also that the runs would not pass for those of another softmax scale."""
        assert self.worst_error(runs) <= 1
        for module in (*self.exact.modules(), *self.rounded.modules()):
            if hasattr(module, "scaling"):
                module.scaling /= 3
        assert self.worst_error(runs) > 1


def every_token(seed):
    """A prompt in which any generated token is found, so that a look-up of n-grams always has drafts."""
    return [*torch.randperm(256, generator=torch.Generator().manual_seed(seed)).tolist(), 1, 2, 3, 4, 5]
