"""What the payloads that use torch.distributed share."""

from stackmend.verify.payload import Answer, payload
from stackmend.verify.probe import Skipped


@payload
def join_ranks(backend: str) -> int:
    """Returns this process's rank."""
    import os

    import torch
    import torch.distributed as dist

    if not dist.is_available() or not getattr(dist, f"is_{backend}_available", lambda: True)():
        raise Skipped(f"this torch was built without {backend}")
    rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if backend == "nccl":
        torch.cuda.set_device(rank)
    dist.init_process_group(backend, init_method=os.environ["RENDEZVOUS"], rank=rank, world_size=world)
    return rank


@payload
def allreduce(backend: str) -> Answer:
    import torch
    import torch.distributed as dist

    rank = join_ranks(backend)
    total = torch.full((1024,), rank + 1.0, device="cuda" if backend == "nccl" else "cpu")
    dist.all_reduce(total)
    return {"world": dist.get_world_size(), "sum": total.mean().item()}
