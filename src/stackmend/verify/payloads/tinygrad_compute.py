"""A product on tinygrad's default device."""


def main() -> "dict[str, object]":
    from tinygrad.tensor import Tensor

    matrix = Tensor([[1.0, 2.0], [3.0, 4.0]])
    total = matrix.matmul(matrix).sum()
    # Old releases have no `item`, and new ones do not depend on NumPy.
    value = total.item() if hasattr(total, "item") else total.numpy().sum()
    return {"values": [float(value)], "device": str(getattr(total, "device", "CPU"))}
