"""Triton kernels, as code from a compiler that is known to work on real chips."""

import triton
import triton.language as tl


@triton.jit
def _tile(pointer, rows, columns, row_stride, column_stride):
    return pointer + rows[:, None] * row_stride + columns[None, :] * column_stride


@triton.jit
def matmul(a, b, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, STEP: tl.constexpr):
    """c[M, N] = a[M, K] @ b[K, N], all row-major."""
    m, n = tl.arange(0, M), tl.arange(0, N)
    total = tl.zeros((M, N), c.dtype.element_ty)
    for start in range(0, K, STEP):
        k = start + tl.arange(0, STEP)
        total = tl.dot(
            tl.load(_tile(a, m, k, K, 1)), tl.load(_tile(b, k, n, N, 1)), total, out_dtype=total.dtype
        )
    tl.store(_tile(c, m, n, N, 1), total)


@triton.jit
def scaled_matmul(
    a,
    a_scales,
    b,
    b_scales,
    c,
    A_FORMAT: tl.constexpr,
    B_FORMAT: tl.constexpr,
    B_PACKS_K: tl.constexpr,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    STEP: tl.constexpr,
):
    """The same with a scale for each 32 of k. Pairs of fp4 lie along k, or in b along n."""
    A_PACK: tl.constexpr = 2 if A_FORMAT == "e2m1" else 1
    B_PACK_K: tl.constexpr = 2 if B_FORMAT == "e2m1" and B_PACKS_K else 1
    B_COLUMNS: tl.constexpr = N if B_PACKS_K else N // 2
    m, n = tl.arange(0, M), tl.arange(0, N)
    total = tl.zeros((M, N), tl.float32)
    for step in range(K // STEP):
        a_k = step * (STEP // A_PACK) + tl.arange(0, STEP // A_PACK)
        b_k = step * (STEP // B_PACK_K) + tl.arange(0, STEP // B_PACK_K)
        blocks = step * (STEP // 32) + tl.arange(0, STEP // 32)
        left = tl.load(_tile(a, m, a_k, K // A_PACK, 1))
        right = tl.load(_tile(b, b_k, tl.arange(0, B_COLUMNS), B_COLUMNS, 1))
        right_scales = tl.load(_tile(b_scales, n, blocks, K // 32, 1))
        if A_FORMAT == "bf16" or A_FORMAT == "fp16":
            total = tl.dot_scaled(left, None, A_FORMAT, right, right_scales, B_FORMAT, total)
        else:
            left_scales = tl.load(_tile(a_scales, m, blocks, K // 32, 1))
            total = tl.dot_scaled(
                left, left_scales, A_FORMAT, right, right_scales, B_FORMAT, total, rhs_k_pack=B_PACKS_K
            )
    tl.store(_tile(c, m, n, N, 1), total)


@triton.jit
def convert(source, target, COUNT: tl.constexpr):
    index = tl.arange(0, COUNT)
    tl.store(target + index, tl.load(source + index).to(target.dtype.element_ty))


@triton.jit
def row_statistics(x, out, columns, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    """out[0] is each row's softmax, and out[1] its running sum."""
    row, column = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)
    inside = column[None, :] < columns
    values = tl.load(_tile(x, row, column, columns, 1), inside, -float("inf"))
    weights = tl.exp(values - tl.max(values, 1)[:, None])
    softmax = weights / tl.sum(weights, 1)[:, None]
    tl.store(_tile(out, row, column, columns, 1), softmax, inside)
    second = out + tl.num_programs(0) * ROWS * columns
    tl.store(_tile(second, row, column, columns, 1), tl.cumsum(softmax, 1), inside)


@triton.jit
def decode_split(q, kv, indptr, pages, partial, lse, sm_scale, TILE: tl.constexpr):
    """MLA decode of request program_id(0) over its part number program_id(1)."""
    request, split, splits = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    head, latent, rope = tl.arange(0, 16), tl.arange(0, 512), 512 + tl.arange(0, 64)
    q_latent = tl.load(_tile(q, request * 16 + head, latent, 576, 1))
    q_rope = tl.load(_tile(q, request * 16 + head, rope, 576, 1))
    first, last = tl.load(indptr + request), tl.load(indptr + request + 1)
    share = tl.cdiv(last - first, splits)
    end = tl.minimum(first + (split + 1) * share, last)

    top = tl.full((16,), -float("inf"), tl.float32)
    total = tl.zeros((16,), tl.float32)
    out = tl.zeros((16, 512), tl.float32)
    for start in range(first + split * share, end, TILE):
        token = start + tl.arange(0, TILE)
        page = tl.load(pages + token, token < end, 0)
        values = tl.load(_tile(kv, page, latent, 576, 1))
        scores = tl.dot(q_rope, tl.trans(tl.load(_tile(kv, page, rope, 576, 1))))
        scores = tl.dot(q_latent, tl.trans(values), scores) * sm_scale
        scores = tl.where(token[None, :] < end, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        out = tl.dot(weights.to(values.dtype), values, out * decay[:, None])
        total, top = total * decay + tl.sum(weights, 1), new_top
    row = (request * splits + split) * 16 + head
    tl.store(_tile(partial, row, latent, 512, 1), out / total[:, None])
    tl.store(lse + row, top + tl.log(total))


@triton.jit
def decode_merge(partial, lse, out, SPLITS: tl.constexpr):
    request, head, latent = tl.program_id(0), tl.program_id(1), tl.arange(0, 512)
    row = (request * SPLITS + tl.arange(0, SPLITS)) * 16 + head
    logs = tl.load(lse + row)
    weights = tl.exp(logs - tl.max(logs, 0))
    merged = tl.sum(tl.load(_tile(partial, row, latent, 512, 1)) * weights[:, None], 0) / tl.sum(weights, 0)
    tl.store(out + (request * 16 + head) * 512 + latent, merged)


@triton.jit
def last_arriver_sum(x, partial, arrived, out, PARTS: tl.constexpr):
    """Each workgroup squares its row; the last to finish adds the rows up."""
    column = tl.arange(0, 64)
    row = tl.load(x + tl.program_id(0) * 64 + column)
    tl.store(partial + tl.program_id(0) * 64 + column, row * row)
    if tl.atomic_add(arrived, 1, sem="acq_rel", scope="gpu") == PARTS - 1:
        tl.store(out + column, tl.sum(tl.load(_tile(partial, tl.arange(0, PARTS), column, 64, 1)), 0))
