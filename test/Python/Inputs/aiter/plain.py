"""What the stand-in's kernels share."""

import torch


def attend(q, k, v, scale, causal=False):
    """One request, with the axes [tokens, heads, channels]."""
    k, v = (each.float().repeat_interleave(q.shape[1] // each.shape[1], dim=1) for each in (k, v))
    scores = torch.einsum("nhd,lhd->hnl", q.float(), k) * scale
    if causal:
        scores += torch.full(scores.shape[1:], -torch.inf).triu(len(k) - len(q) + 1)
    return torch.einsum("hnl,lhd->nhd", scores.softmax(-1), v)


def require(dtype, *tensors):
    """The kernels are given bare addresses."""
    for tensor in tensors:
        assert tensor.dtype == dtype and tensor.is_contiguous(), (tensor.dtype, tensor.stride())


def spans(indptr):
    require(torch.int32, indptr)
    return list(map(slice, indptr[:-1].tolist(), indptr[1:].tolist()))


def decode_pages(out, q, table, lengths, scale, read_token, page_size):
    """`read_token(page, slot)` gives a key and a value, each as [heads, channels]."""
    require(torch.int32, table, lengths)
    for request, length in enumerate(lengths.tolist()):
        tokens = (read_token(table[request, at // page_size], at % page_size) for at in range(length))
        k, v = map(torch.stack, zip(*tokens, strict=True))
        out[request] = attend(q[request, None], k, v, scale)[0]


def decode_shuffled(out, q, k, v, table, lengths, scale):
    """K is [pages, heads, channels / 8, slots, 8], and V is [pages, heads, slots / 8, channels, 8]."""
    require(torch.bfloat16, out, q, k, v)
    pages, heads, _, page_size, _ = k.shape
    assert k.shape[2:] == (q.shape[2] // 8, page_size, 8)
    assert v.shape == (pages, heads, page_size // 8, q.shape[2], 8)

    def read_token(page, slot):
        return k[page, :, :, slot].flatten(1), v[page, :, slot // 8, :, slot % 8]

    decode_pages(out, q, table, lengths, scale, read_token, page_size)
