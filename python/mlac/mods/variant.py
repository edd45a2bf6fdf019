"""A call's mods and block mask, as flags and tensors of a kernel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor
from torch._compile import _disable_dynamo
from torch.nn.attention.flex_attention import BlockMask

from .._flags import RANGES
from .._native import ArgumentError
from .._replay import forbid_replay
from .._shapes import refusal
from .._tracing import is_eager
from .._values import as_integer
from .._variants import Variant, is_dense
from .captured import as_argument, type_of
from .tracing import Traced, trace

Mod = Callable[..., object] | Traced


def count_from_first_query(mod: Traced) -> Traced:
    """Its `q_idx` becomes the query's number in its request, as PyTorch has it."""
    return replace(mod, ops=mod.ops.replace("%position", "%query"))


def count_every_second_request(mod: Traced) -> Traced:
    """For a batch that has an empty request after each real one."""
    if "%request" not in mod.ops:
        return mod
    one, batch = f"%{mod.kind}_one", f"%{mod.kind}_batch"
    halve = f"{one} = arith.constant 1 : i32\n{batch} = arith.shrui %request, {one} : i32\n"
    return replace(mod, ops=halve + mod.ops.replace("%request", batch))


def _read_lists(mask: BlockMask, heads: int) -> Variant:
    sizes = [as_integer("BLOCK_SIZE", size, 1, RANGES["block_keys"][-1]) for size in mask.BLOCK_SIZE]
    tensors = {}
    for prefix in "", "full_":
        counts, lists = getattr(mask, f"{prefix}kv_num_blocks"), getattr(mask, f"{prefix}kv_indices")
        if counts is None:
            continue
        if not 1 <= counts.ndim <= 3 or counts.shape != lists.shape[:-1]:
            found = f"{list(counts.shape)} and {list(lists.shape)}"
            raise refusal("block_mask", "counts [B, H, blocks] and lists [B, H, blocks, entries]", found)
        for name, tensor in ("kv_num_blocks", counts), ("kv_blocks", lists):
            tensor = tensor[(None,) * (3 - counts.ndim)].int()
            tensors[prefix + name] = tensor if is_dense(tensor, -1) else tensor.contiguous()
    shape = tensors["kv_num_blocks"].shape
    if shape[1] not in (1, heads):
        raise refusal("block_mask", f"1 or {heads} heads", shape[1])
    flags = {"block_queries": sizes[0], "block_keys": sizes[1], "block_heads": shape[1] > 1}
    return Variant(flags | {"full_blocks": "full_kv_blocks" in tensors}, tensors)


def read_variant(
    score_mod: Mod | None, mask_mod: Mod | None, block_mask: BlockMask | None, q: Tensor
) -> Variant:
    forbid_replay()
    mods = [
        trace(kind, mod)
        for kind, mod in (("score_mod", score_mod), ("mask_mod", mask_mod))
        if mod is not None
    ]
    flags: dict[str, Any] = {}
    tensors: dict[str, Tensor] = {}
    if block_mask is not None:
        if not isinstance(block_mask, BlockMask):
            raise refusal("block_mask", "a BlockMask of PyTorch", type(block_mask).__name__)
        if mask_mod is not None:
            raise ArgumentError("mask_mod: expected None beside a block_mask, which has its own")
        flags, tensors = map(dict, _read_lists(block_mask, q.shape[-2]))
        mods.append(count_from_first_query(trace("mask_mod", block_mask.mask_mod)))
    captured = {name: tensor for mod in mods for name, tensor in mod.tensors.items()}
    flags |= {mod.kind: mod.ops for mod in mods}
    flags["captured"] = "; ".join(f"{name}: {type_of(tensor)}" for name, tensor in captured.items())
    return Variant(
        flags, tensors | {name: as_argument(tensor, q.device) for name, tensor in captured.items()}
    )


@_disable_dynamo
def _run(
    function: Callable[..., None],
    mods: tuple[Mod | None, Mod | None, BlockMask | None],
    q: Tensor,
    *rest: object,
) -> None:
    if not is_eager(q):
        raise NotImplementedError(
            "score_mod, mask_mod and block_mask need real tensors, and so cannot be exported"
        )
    function(q, *rest, variant=read_variant(*mods, q))


def with_mods(
    function: Callable[..., None], score_mod: Mod | None, mask_mod: Mod | None, block_mask: BlockMask | None
) -> Callable[..., None]:
    """Gives `function` its `variant`. torch.compile breaks its graph at the call."""
    return partial(_run, function, (score_mod, mask_mod, block_mask))
