"""Shards one long request over two torch.distributed ranks, and merges their results by `lse`."""

import argparse
import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor
from torch.multiprocessing.spawn import spawn

import mlac
from mlac.testing import Kernel, make_problem
from mlac.testing.pytorch import check_tensors, to_torch

RANKS = 2


def gather(tensor: Tensor) -> list[Tensor]:
    """Through the host, so that the ranks may share a GPU or have none."""
    parts = [torch.empty_like(tensor, device="cpu") for _ in range(RANKS)]
    dist.all_gather(parts, tensor.cpu())
    return [part.to(tensor.device) for part in parts]


def run_rank(rank: int, tokens: int, store: Path) -> None:
    dist.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=RANKS)
    gpus = torch.cuda.device_count()
    device = torch.device("cuda", rank % gpus) if gpus else torch.device("cpu")

    # Both ranks draw the same request, and each keeps every other token of it.
    problem = make_problem(Kernel(), kv_lens=[tokens])
    begin, end = problem.tensors["kv_indptr"]
    shard = to_torch(problem.tensors["kv"][begin + rank : end : RANKS], device)
    kv_indptr = torch.tensor([0, len(shard)], dtype=torch.int32, device=device)
    q, sm_scale = to_torch(problem.tensors["q"], device), float(problem.tensors["sm_scale"])

    out, lse = mlac.decode(q, shard, sm_scale, kv_indptr=kv_indptr)
    (out_a, out_b), (lse_a, lse_b) = gather(out), gather(lse)
    error = check_tensors(problem, *mlac.merge(out_a, lse_a, out_b, lse_b))
    print(f"rank {rank} on {device} held {len(shard)} of {tokens} tokens; against float64: {error}")
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=32768)
    tokens = parser.parse_args().tokens
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as folder:
        spawn(run_rank, (tokens, Path(folder, "store")), RANKS)


if __name__ == "__main__":
    main()
