"""One step through DeepSpeed on "cpu" or "cuda". `answers.expect_step` says what the weight must become."""

import os


def main(device: str) -> "dict[str, object]":
    os.environ["DS_ACCELERATOR"] = device
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    import deepspeed
    import torch
    import torch.distributed as dist

    if not dist.is_available():
        return {"skipped": "this torch was built without torch.distributed"}
    rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    backend = "gloo" if device == "cpu" else "nccl"
    dist.init_process_group(backend, init_method=os.environ["RENDEZVOUS"], rank=rank, world_size=world)
    line = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(line.weight)
    engine = deepspeed.initialize(
        model=line,
        optimizer=torch.optim.SGD(line.parameters(), lr=0.5),
        config_params={"train_micro_batch_size_per_gpu": 1, "gradient_clipping": 0.0},
    )[0]
    engine.backward((engine(torch.ones(1, 1).to(engine.device)) - (rank + 1)).pow(2).sum())
    engine.step()
    return {"world": engine.world_size, "weight": line.weight.item()}
