"""A product, its gradient and a convolution; then a tensor's trip through NumPy."""

from importlib.util import find_spec


def main() -> "dict[str, object]":
    import torch

    matrix = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    total = matrix.mm(matrix).sum()
    total.backward()
    image = torch.nn.functional.conv2d(torch.ones(2, 1, 4, 4), torch.ones(1, 1, 3, 3))
    if find_spec("numpy"):
        image = torch.from_numpy(image.numpy())  # a torch built for another NumPy only warns when it is imported
    return {"values": [total.item(), matrix.grad[0, 0].item(), image.sum().item()]}
