"""An allreduce through torch.distributed, with the back end "gloo" or "nccl"."""

import os


def main(backend: str) -> "dict[str, object]":
    import torch
    import torch.distributed as dist

    if not dist.is_available() or not getattr(dist, "is_{}_available".format(backend), lambda: True)():
        return {"skipped": "this torch was built without {}".format(backend)}
    rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    total = torch.full((1024,), rank + 1.0)
    if backend == "nccl":
        torch.cuda.set_device(rank)
        total = total.cuda()
    dist.init_process_group(backend, init_method=os.environ["RENDEZVOUS"], rank=rank, world_size=world)
    dist.all_reduce(total)
    return {"world": dist.get_world_size(), "sum": total.mean().item()}
