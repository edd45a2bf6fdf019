import torch

from ....plain import attend, require, spans


# fmt: off
def mla_gluon(
    q_nope, q_pe, kv_c, o, page_table, seq_info, sm_scale, k_pe=None, kv_pe_offset=512, use_2d_view=True,
    kv_scale=1.0, min_kv_seq_len=1, return_lse=False, has_pe=True, attn_sink=None,
):
    batch, heads, latent = q_nope.shape
    assert (latent, q_pe.shape[2], kv_c.shape[1:], use_2d_view) == (512, 64, (576,), False)
    assert (heads < 64 or batch % 64 == 0) and min_kv_seq_len <= seq_info.diff().min()
    require(torch.bfloat16, kv_c, o)
    q = torch.cat([q_nope, q_pe], dim=-1)
    for request, tokens in enumerate(spans(seq_info)):
        keys = kv_c[page_table[tokens], None]
        o[request] = attend(q[request, None], keys, keys[..., :latent], sm_scale)[0]
