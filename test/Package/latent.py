"""Small inputs for the stand-ins of latent attention, and their answers in float64."""

import torch
from torch.profiler import ProfilerActivity, profile

_WITHOUT_A_LAUNCH = {
    *("alias", "as_strided", "expand", "flatten", "reshape", "_reshape_alias", "select", "slice", "squeeze"),
    *("transpose", "unflatten", "unsqueeze", "view", "empty", "empty_strided", "new_empty"),
}


def draw(device, *shape):
    generator = torch.Generator().manual_seed(hash(shape) % 2**32)
    return torch.randn(shape, generator=generator).bfloat16().to(device)


def int32(device, *entries):
    return torch.tensor(entries, dtype=torch.int32, device=device)


def exact(q, rows, scale):
    """`out` and `lse` for `q` [T, H, 576] that sees all of `rows` [keys, KV heads, 576]."""
    rows = rows.double().repeat_interleave(q.shape[1] // rows.shape[1], 1)
    scores = torch.einsum("thd,khd->thk", q.double(), rows) * scale
    return torch.einsum("thk,khd->thd", scores.softmax(-1), rows[..., :512]), scores.logsumexp(-1)


def assert_rows_close(out, expected):
    expected = torch.as_tensor(expected).to(out.device)
    assert out.shape == expected.shape
    assert ((out - expected).norm(dim=-1) <= 0.01 * expected.norm(dim=-1)).all()


def assert_attends(out, lse, expected):
    assert_rows_close(out, expected[0])
    torch.testing.assert_close(lse.double(), expected[1], atol=0.01, rtol=0)


def in_one_launch(call):
    """Its results. Once its constants exist, it may have PyTorch allocate and view, and nothing else."""
    call()
    with profile(activities=[ProfilerActivity.CPU], acc_events=True) as profiler:
        results = call()
    ops = {
        event.name.removeprefix("aten::") for event in profiler.events() if event.name.startswith("aten::")
    }
    assert ops <= _WITHOUT_A_LAUNCH
    return results
