"""One step through accelerate on the CPU. `answers.expect_step` says what the weight must become."""

import os


def main() -> "dict[str, object]":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    import torch
    import torch.distributed as dist
    from accelerate import Accelerator

    if not dist.is_available():
        return {"skipped": "this torch was built without torch.distributed"}
    rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", init_method=os.environ["RENDEZVOUS"], rank=rank, world_size=world)
    accelerator = Accelerator(cpu=True)
    line = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(line.weight)
    model, optimizer = accelerator.prepare(line, torch.optim.SGD(line.parameters(), lr=0.5))
    accelerator.backward((model(torch.ones(1, 1)) - (rank + 1)).pow(2).sum())
    optimizer.step()
    return {"world": accelerator.num_processes, "weight": line.weight.item()}
