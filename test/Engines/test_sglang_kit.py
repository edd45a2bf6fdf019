"""SGLang's own test kit for attention back ends, on ours, which it finds by the entry point."""

import unittest

import pytest
import torch
from requests_in_float64 import ROW_BOUND, worst_row

pytest.importorskip("sglang", reason="scripts/test-engines.sh runs this")

from sglang.srt.model_executor.forward_mode import ForwardMode
from sglang.srt.plugins import load_plugins
from sglang.test.kits.attention_unittest.attention_methods import dense_attention as dense
from sglang.test.kits.attention_unittest.attention_methods import mla_attention as mla

load_plugins()

DENSE, LATENT = (
    {"head_dim": 32, "device": "cpu"},
    {"kv_lora_rank": 512, "qk_rope_head_dim": 64, "device": "cpu"},
)
QUICK = (
    "mla_extend_cross_page_boundary",
    "mla_decode_page_boundary",
    "gqa_decode_page_boundary",
    "mqa_extend_total_exact_page",
)


class Strict(unittest.TestCase):
    def skipTest(self, reason):
        """The kit would skip a back end that fails to start."""
        pytest.fail(reason)


def each_of(*groups):
    cases = [case for make in groups for case in make("mlac")]
    params = [
        pytest.param(case, id=case.name, marks=[pytest.mark.quick] * (case.name in QUICK)) for case in cases
    ]
    return pytest.mark.parametrize("case", params)


@pytest.fixture
def check(wrong_scale):
    @torch.no_grad()
    def run(function, *arguments, **options):
        function(Strict(), *arguments, **options)
        with wrong_scale(), pytest.raises(AssertionError, match="not close"):
            function(Strict(), *arguments, **options)

    return run


@each_of(mla.make_mla_cases)
def test_latent(check, case):
    check(mla.run_mla_attention_case, case, **LATENT)


@each_of(
    dense.make_dense_cases,
    dense.make_swa_no_prefix_input_config_cases,
    dense.make_swa_prefix_input_config_cases,
)
def test_kv_heads(check, case):
    check(dense.run_dense_attention_case, case, **DENSE)


def drafts(mode, is_latent):
    sizes = {"num_heads": 4, "page_size": 16, "prefix_lens": (14, 7), "extend_lens": (4, 4)}
    if is_latent:
        return mla.MLAAttentionCase("drafts", "mlac", mode, **sizes), LATENT
    return dense.DenseAttentionCase("drafts", "mlac", mode, num_kv_heads=2, **sizes), DENSE


@pytest.mark.parametrize(
    "name",
    ["dense_spec_verify", "dense_spec_verify_cuda_graph", "mla_eagle_verify", "mla_eagle_verify_cuda_graph"],
)
def test_verifying_drafts(check, name):
    """Without a GPU, the kit's cases for graphs prepare and pad as for a replay, and then run eagerly."""
    from sglang.test.kits.attention_unittest.runner_modes import speculative_target_verify_runner as runs

    case, options = drafts(ForwardMode.TARGET_VERIFY, "mla" in name)
    check(getattr(runs, f"run_{name}_case"), case, topk=1, **options)


@pytest.mark.parametrize("pad_style", ["small_real", "prod_fill"])
@pytest.mark.parametrize("name", ["dense", "mla"])
def test_extending_a_draft_model(check, name, pad_style):
    from sglang.test.kits.attention_unittest.runner_modes import speculative_draft_extend_runner as runs

    case, options = drafts(ForwardMode.DRAFT_EXTEND_V2, name == "mla")
    check(getattr(runs, f"run_{name}_draft_extend_v2_cuda_graph_case"), case, pad_style=pad_style, **options)


@pytest.mark.parametrize("fp8", [False, True])
@pytest.mark.parametrize("mode", [ForwardMode.EXTEND, ForwardMode.DECODE])
@torch.no_grad()
def test_sparse(wrong_scale, monkeypatch, mode, fp8):
    from sglang.test.kits.attention_unittest.attention_methods import dsa_attention as dsa

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *device: (9, 0))
    monkeypatch.setattr(dsa.DSAMockModelRunner, "model", torch.nn.Module(), raising=False)
    monkeypatch.setenv("SGLANG_OPT_USE_TOPK_V2", "0")  # It plans on a GPU.
    case = dsa.DSAAttentionCase("sparse", "mlac", mode, 4, 1, 64, (140, 200), (3, 2))
    fixture = dsa.build_dsa_sparse_attention_fixture(Strict(), case, device="cpu", fp8_kv_cache=fp8)
    fixture.actual_module.q_nope_proj.weight *= 4
    # The kit lists positions, where the indexer lists slots. Its own bound is too wide to notice.
    requests = torch.arange(2).repeat_interleave(torch.tensor(case.input_lens))
    slots = fixture.runner.req_to_token_pool.req_to_token[requests[:, None], fixture.topk_indices]
    fixture.topk_indices = slots.where(fixture.topk_indices >= 0, -1)
    # Its reference does not round the cache to fp8.
    expected, bound = dsa.expected_dsa_sparse_fixture_output(fixture).double(), 0.08 if fp8 else ROW_BOUND
    assert worst_row(dsa.run_dsa_sparse_fixture_eager(fixture, Strict()), expected) < bound
    with wrong_scale():
        assert worst_row(dsa.run_dsa_sparse_fixture_eager(fixture, Strict()), expected) > bound
