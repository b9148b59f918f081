"""Trains a line on each rank's own data, stops early, and restores the best checkpoint through the CPU."""

import os

PATIENCE = 3
MOST_EPOCHS = 200


def main() -> "dict[str, object]":
    import torch
    import torch.distributed as dist

    if not dist.is_available():
        return {"skipped": "this torch was built without torch.distributed"}
    rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", init_method=os.environ["RENDEZVOUS"], rank=rank, world_size=world)

    torch.manual_seed(rank)  # ranks that do not share their gradients will not agree
    line = torch.nn.Linear(2, 1)
    for parameter in line.parameters():
        torch.nn.init.zeros_(parameter)
    model = torch.nn.parallel.DistributedDataParallel(line)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    inputs, held_out = torch.randn(64, 2), torch.randn(64, 2)
    # The training labels overshoot, so the held-out loss must fall and then rise.
    labels, truth = 1.5 * inputs.sum(1, keepdim=True), held_out.sum(1, keepdim=True)

    def held_out_loss() -> float:
        with torch.no_grad():
            loss = (line(held_out) - truth).pow(2).mean().reshape(1)
        dist.all_reduce(loss)
        return float(loss.item()) / world

    losses = [held_out_loss()]
    while len(losses) <= MOST_EPOCHS and min(losses) in losses[-PATIENCE:]:
        if rank == 0 and losses[-1] == min(losses):
            torch.save(line.state_dict(), "best.pt")
        optimizer.zero_grad()
        (model(inputs) - labels).pow(2).mean().backward()
        optimizer.step()
        losses.append(held_out_loss())
    trained = line.weight.flatten().tolist()

    dist.barrier()
    # Without map_location, every rank would load the checkpoint onto the device of the rank that saved it.
    line.load_state_dict(torch.load("best.pt", map_location="cpu"))
    return {
        "world": dist.get_world_size(),
        "losses": losses,
        "stopped_early": len(losses) <= MOST_EPOCHS,
        "restored_loss": held_out_loss(),
        "weights": [trained, line.weight.flatten().tolist()],
    }
