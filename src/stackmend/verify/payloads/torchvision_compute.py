"""Non-maximum suppression, which lives in the library that must match torch."""


def main() -> "dict[str, object]":
    import torch
    from torchvision.ops import nms

    boxes = torch.tensor([[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 10.0, 10.0], [20.0, 20.0, 30.0, 30.0]])
    return {"values": nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5).tolist()}
