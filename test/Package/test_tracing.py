"""Every function and stand-in under torch.compile and torch.jit.trace."""

from contextlib import nullcontext
from functools import partial

import pytest
import torch
from latent import draw, int32
from torch.utils._pytree import tree_leaves, tree_map_only

import mlac
from mlac.compat import aiter, flash_attn, flash_attn_interface, flash_mla, flashinfer, gpu_mode, sdpa


def latent_calls(device):
    """Functions with their arguments. The kernels are those that the other tests compile."""
    q, pool, o = draw(device, 2, 16, 576), draw(device, 2, 16, 576), draw(device, 2, 16, 512)
    offsets, pages, lengths = int32(device, 0, 1, 2), int32(device, 1, 0), int32(device, 9, 16)
    table = pool[:, :, None], pages[:, None], lengths, 512
    narrow, scale = (x.to(torch.float8_e4m3fn) for x in (q[:, None], table[0])), torch.ones(1, device=device)
    wrapper = flashinfer.BatchMLAPagedAttentionWrapper(q)
    wrapper.plan(offsets, offsets, pages, lengths, 16, 512, 64, 16, True, 0.1, q.dtype, pool.dtype)
    rows, sink, lse = pool.view(32, 1, 576), torch.zeros(16, device=device), o[..., 0].float()
    config = {"sm_scale": 0.1, "q_seq_len": 1}

    def flash_mla_step(q, *table):
        return flash_mla.flash_mla_with_kvcache(q, *table[:4], *flash_mla.get_mla_metadata(), out=table[4])

    def flash_mla_fp8_step(q, *table):
        plan = flash_mla.get_mla_metadata_dense_fp8(table[2], 16, 1)
        return flash_mla.flash_mla_with_kvcache_fp8(q, *table, *plan, descale_q=scale, descale_k=scale)

    return {
        "decode": (partial(mlac.decode, block_table=table[1], kv_len=lengths), q, pool, 0.1),
        "append": (mlac.append, q[:, 0], None, pool, lengths),
        "quantize": (mlac.quantize, pool[0], "fp8"),
        "merge": (mlac.merge, o, lse, -o, -lse),
        "flash_mla": (flash_mla_step, q[:, None], *table, o[:, None]),
        "flash_mla_fp8": (flash_mla_fp8_step, *narrow, *table[1:]),
        "flash_mla_sparse": (
            flash_mla.flash_mla_sparse_fwd, q, rows, pages.repeat(2, 1, 2), 0.1, 512, sink, offsets[1:]
        ),
        "aiter": (
            partial(aiter.mla_decode_fwd, work_meta_data=offsets, return_lse=True),
            q, table[0], o, offsets, offsets, pages, lengths, 1, 16,
        ),
        "flashinfer": (partial(wrapper.run, return_lse=True), *q.split(512, -1), *pool.split(512, -1)),
        "gpu_mode": (gpu_mode.custom_kernel, (q, {"bf16": rows}, offsets, offsets * 9, config), "bf16"),
    }  # fmt: skip


def attention_calls(device):
    q, k, v = draw(device, 6, 4, 32), *draw(device, 2, 6, 2, 32)
    offsets, batches = int32(device, 0, 3, 6), [x.unflatten(0, (2, 3)) for x in (q, k, v)]
    return {
        "attention": (partial(mlac.attention, kv_indptr=offsets), q, k, v, 0.1),
        "append_kv": (mlac.append_kv, q[:2, :2], q[:2, 2:], k, v, offsets[:2]),
        "flash_attn": (
            partial(flash_attn.flash_attn_kvpacked_func, causal=True),
            batches[0],
            torch.stack(batches[1:], 2),
        ),
        "flash_attn_varlen": (
            partial(flash_attn_interface.flash_attn_varlen_func, causal=True, seqused_k=offsets[1:] // 2),
            q,
            k,
            v,
            offsets,
            offsets,
            3,
            3,
        ),
        "flash_attn_kvcache": (
            partial(flash_attn.flash_attn_with_kvcache, causal=True, out=-batches[0]),
            *batches,
        ),
        "flash_mla_varlen": (
            flash_mla.flash_attn_varlen_func,
            q,
            k,
            v,
            offsets,
            offsets,
            3,
            3,
            0.0,
            None,
            True,
        ),
        "sdpa": (
            partial(sdpa.scaled_dot_product_attention, is_causal=True, enable_gqa=True),
            *(x.transpose(1, 2) for x in batches),
        ),
    }


def calls(device):
    return latent_calls(device) | attention_calls(device)


def tensors_of(*trees):
    return [x.double() for x in tree_leaves(trees) if isinstance(x, torch.Tensor)]


NAMES = list(calls(torch.device("cpu")))


@pytest.mark.filterwarnings("ignore:work_meta_data")
@pytest.mark.parametrize(("dynamic", "default_device"), [(False, False), (True, False), (False, True)])
def test_torch_compile(dynamic, default_device, device):
    """Under a default device, Dynamo cannot trace `Tensor.unflatten`, which is written in Python."""

    def step(made):
        return {name: function(*arguments) for name, (function, *arguments) in made.items()}

    # Each call gets tensors of its own, since some are written.
    eager, ours = ({name: calls(device)[name] for name in NAMES} for _ in range(2))
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    with device if default_device else nullcontext():
        found = torch.compile(step, fullgraph=True, dynamic=dynamic, backend=backend)(ours)
    expected = step(eager)
    for name in NAMES:  # Two pools in place of one may round differently.
        pair = tensors_of(found[name], ours[name]), tensors_of(expected[name], eager[name])
        torch.testing.assert_close(*pair, atol=0.01 * (name == "flashinfer"), rtol=0, msg=name)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_inductor_writes_both_pools_of_one_tensor(device, axis, dynamic):
    rows, slots = draw(device, 2, 2, 2, 32), int32(device, 0, 1)
    eager = draw(device, 2, 2, 2, 32).neg()
    ours = eager.clone()
    torch._dynamo.reset()
    torch.compile(mlac.append_kv, fullgraph=True, dynamic=dynamic)(*rows, *ours.unbind(axis), slots)
    mlac.append_kv(*rows, *eager.unbind(axis), slots)
    assert torch.equal(ours, eager) and torch.equal(torch.stack(ours.unbind(axis)), rows)


def test_each_function_has_its_own_limit_of_compilations(device):
    made = calls(device)
    with torch._dynamo.config.patch(recompile_limit=1):
        for function, *arguments in made["merge"], made["quantize"]:
            found = torch.compile(function, fullgraph=True, backend="eager")(*arguments)
            torch.testing.assert_close(tensors_of(found), tensors_of(function(*arguments)), atol=0, rtol=0)


def test_gradients_are_refused_only_in_the_backward_pass(device):
    function, q, kv = calls(device)["flash_attn"]
    out = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")(q.requires_grad_(), kv)
    assert torch.equal(out, function(q, kv))
    with pytest.raises(NotImplementedError, match="gradients"):
        out.sum().backward()


def test_aiter_warns_while_it_is_traced(device):
    function, *arguments = calls(device)["aiter"]
    with pytest.warns(UserWarning, match="work_meta_data"):
        torch.compile(lambda: function(*arguments), fullgraph=True, backend="eager")()


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace.*deprecated")
@pytest.mark.parametrize("name", NAMES)
def test_jit_trace_is_refused(name, device):
    function, *arguments = calls(device)[name]
    with pytest.raises(NotImplementedError, match=r"torch\.jit\.trace"):
        torch.jit.trace(
            lambda x: function(*tree_map_only(torch.Tensor, torch.clone, arguments)), torch.ones(1)
        )
