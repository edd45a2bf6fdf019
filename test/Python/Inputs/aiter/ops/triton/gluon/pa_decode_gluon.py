import torch

from ....plain import decode_shuffled


def get_recommended_splits(num_sequences, num_kv_heads, split_kv_blocks=1):
    return 8


# fmt: off
def pa_decode_gluon(
    output, query, key_cache, value_cache, context_lengths, block_tables, softmax_scale, query_length,
    max_context_partition_num, context_partition_size=256, compute_type=torch.bfloat16, query_scale=None,
    key_scale=None, value_scale=None, exp_sums=None, max_logits=None, temporary_output=None,
    alibi_slopes=None, sinks=None, sliding_window=0, ps=True,
):
    assert query_length == 1 and max_context_partition_num >= 1
    decode_shuffled(output, query, key_cache, value_cache, block_tables, context_lengths, softmax_scale)
