"""The stand-ins for AITER and for a submission to GPU MODE, against float64."""

import pytest
import torch
from latent import assert_attends, assert_rows_close, draw, exact, int32

from mlac import ArgumentError, _decode
from mlac.compat.aiter import mla_decode_fwd
from mlac.compat.gpu_mode import custom_kernel
from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import check_tensors, decode_arguments

LENGTHS = [70, 0, 17]


def aiter_call(kernel, device):
    problem = make_problem(kernel, LENGTHS)
    given = decode_arguments(problem, device)
    return problem, {name: given[name] for name in ("q", "qo_indptr", "kv_indptr", "kv_indices")} | {
        "kv_buffer": given["kv"].unsqueeze(2),
        "o": torch.empty(3, 16, 512, dtype=torch.bfloat16, device=device),
        "kv_last_page_lens": given["kv_last_page_len"],
        "max_seqlen_q": 1,
        "page_size": kernel.page_size,
        # Scales come with a bf16 cache too, and mean nothing there.
        **{name: given.get(name, torch.tensor([7.0], device=device)) for name in ("q_scale", "kv_scale")},
    }


def test_aiter_pages(device):
    problem, call = aiter_call(Kernel(layout="paged", page_size=16), device)
    _, lse = mla_decode_fwd(**call, return_lse=True, num_kv_splits=3)
    check_tensors(problem, call["o"], lse)


def test_aiter_kv_heads_and_lists_for_more_requests(device):
    q, pool, o = draw(device, 1, 16, 576), draw(device, 2, 16, 2, 576), draw(device, 1, 16, 512)
    lists = (int32(device, *entries) for entries in ([0, 1], [0, 1, 2], [1, 0], [9, 16]))
    _, lse = mla_decode_fwd(q, pool, o, *lists, 1, page_size=16, nhead_kv=2, sm_scale=0.1, return_lse=True)
    assert_attends(o, lse, exact(q, pool[1, :9], 0.1))


def test_aiter_splits_count_only_without_a_plan(device, monkeypatch):
    _, call = aiter_call(Kernel(layout="paged", page_size=16), device)
    splits = []
    monkeypatch.setattr(_decode, "launch", lambda kernel, tensors, count, invariant: splits.append(count))
    mla_decode_fwd(**call, num_kv_splits=31)
    with pytest.warns(UserWarning, match="work_meta_data.*kv_last_page_lens"):
        mla_decode_fwd(**call, num_kv_splits=31, work_meta_data=torch.empty(10), sm_scale=0.31)
    assert splits == [31, 0]


def test_aiter_ignores_last_page_lengths_for_pages_of_one(device):
    problem, call = aiter_call(Kernel(kv_format="fp8", q_format="fp8", layout="paged"), device)
    _, lse = mla_decode_fwd(**call | {"kv_last_page_lens": call["kv_indptr"].diff()})
    assert lse is None
    assert_rows_close(call["o"], problem.expected["out"])


@pytest.mark.parametrize(
    "wrong",
    [
        {"page_size": 1},
        {"nhead_kv": 2},
        {"return_logits": True},
        {"of_a_later_version": 3},
        {"max_seqlen_q": 0},
        {"max_seqlen_q": None},
        {"logit_cap": None},
        {"num_kv_splits": -1},
        {"cp_world_size": 2, "max_seqlen_q": 2},
        {"o": torch.empty(3, 16, 512)},
        {"kv_buffer": torch.empty(9, 16, 1, 656, dtype=torch.uint8)},
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_aiter_refuses(wrong, device):
    _, call = aiter_call(Kernel(layout="paged", page_size=16), device)
    with pytest.raises(ArgumentError, match=rf"\b{next(iter(wrong))}\b"):
        mla_decode_fwd(**call | wrong)


def test_gpu_mode_refuses():
    config, x = {"q_seq_len": 1, "sm_scale": 0.1}, torch.empty(2)
    with pytest.raises(ArgumentError, match=r"kv_data\['fp8'\]"):
        custom_kernel((x, {"fp8": x}, x, x, config))
    with pytest.raises(ArgumentError, match=r"config.*sm_scale"):
        custom_kernel((x, {"fp8": (x, x)}, x, x, {}))


@pytest.mark.parametrize("kv_format", ["bf16", "fp8", "mxfp4"])
def test_gpu_mode(kv_format, device):
    problem = make_problem(Kernel(kv_format=kv_format), LENGTHS, scale_padding=6)
    given = decode_arguments(problem, device)
    cache = given["kv"].unsqueeze(1)
    if kv_format == "fp8":
        cache = cache, given["kv_scale"].view(1)
    elif kv_format == "mxfp4":
        scales = torch.nn.functional.pad(given["kv_scale"], (0, 0, 0, 256 - len(cache)), value=0xFF)
        cache = cache.view(torch.float4_e2m1fn_x2), scales.view(torch.float8_e8m0fnu)
    config = {"q_seq_len": 1, "sm_scale": 576**-0.5}
    out = custom_kernel(
        (given["q"], {kv_format: cache}, given["qo_indptr"], given["kv_indptr"], config), kv_format
    )
    assert out.dtype == torch.bfloat16
    assert_rows_close(out, problem.expected["out"])
