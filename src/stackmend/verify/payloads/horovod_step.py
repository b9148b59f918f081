"""An allreduce and one step through Horovod on the CPU. With "alone", only says how Horovod was built."""

import importlib
import os


def torch_step(rank: int) -> "tuple[float, float]":
    import horovod.torch as hvd
    import torch

    total = hvd.allreduce(torch.tensor([rank + 1.0]), op=hvd.Sum)
    line = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(line.weight)
    optimizer = hvd.DistributedOptimizer(torch.optim.SGD(line.parameters(), lr=0.5), line.named_parameters())
    (line(torch.ones(1, 1)) - (rank + 1)).pow(2).sum().backward()
    optimizer.step()
    return total.item(), line.weight.item()


def tensorflow_step(rank: int) -> "tuple[float, float]":
    import horovod.tensorflow as hvd
    import tensorflow as tf

    if not tf.executing_eagerly():
        tf.enable_eager_execution()
    total = hvd.allreduce(tf.constant(rank + 1.0), op=hvd.Sum)
    weight = tf.Variable(0.0)
    with tf.GradientTape() as tape:
        loss = tf.square(weight - (rank + 1))
    weight.assign_sub(0.5 * hvd.DistributedGradientTape(tape).gradient(loss, [weight])[0])
    return float(total), float(weight.numpy())


def main(framework: str, mode: str = "") -> "dict[str, object]":
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    hvd = importlib.import_module("horovod." + framework)
    if not hasattr(hvd, "init"):  # Horovod prints why its extension did not load, and carries on without it
        importlib.import_module("horovod.{}.mpi_ops".format(framework))
    if mode == "alone":
        return {"mpi": bool(hvd.mpi_built())}
    hvd.init()
    total, weight = (torch_step if framework == "torch" else tensorflow_step)(hvd.rank())
    return {"world": hvd.size(), "sum": total, "weight": weight}
