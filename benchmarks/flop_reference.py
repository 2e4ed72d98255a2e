"""Prints what PyTorch's FlopCounterMode counts in the networks of the LibTorch test of
graph_analysis, which holds its own counts to these. It needs torch."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def weights(*shape: int) -> Tensor:
    return torch.randn(shape, requires_grad=True)


def cnn() -> Tensor:
    layers = [nn.Conv2d(1, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    layers += [nn.Linear(800, 128), nn.ReLU(), nn.Dropout(0.1), nn.Linear(128, 10)]
    logits: Tensor = nn.Sequential(*layers)(torch.randn(4, 1, 28, 28))
    return logits


def transformer() -> Tensor:
    encoder = nn.TransformerEncoder(
        nn.TransformerEncoderLayer(32, 4, 128), 2, enable_nested_tensor=False
    )
    tokens = nn.Embedding(50, 32)(torch.randint(50, (12, 3)))
    causal = torch.full((12, 12), -torch.inf).triu(1)
    with sdpa_kernel(SDPBackend.MATH):  # LibTorch's module has no fused kernel
        logits: Tensor = nn.Linear(32, 50)(encoder(tokens, causal))
    return logits


def grouped_convolution() -> Tensor:
    """The kernel is frozen, as the counter leaves the groups out of a kernel's gradient."""
    return functional.conv2d(weights(2, 8, 9, 9), torch.randn(12, 2, 3, 3), stride=2, groups=4)


def transposed_convolution() -> Tensor:
    return functional.conv_transpose1d(weights(2, 6, 7), weights(6, 5, 4), stride=2)


def fused_attention() -> Tensor:
    """The counter knows the fused kernel of a GPU, whose shapes need no device."""
    query, key, value = (
        torch.empty(2, 3, length, 8, device="meta", requires_grad=True) for length in (5, 7, 7)
    )
    mixed: Tensor = torch.ops.aten._scaled_dot_product_flash_attention(query, key, value)[0]
    return mixed


def count(network: Callable[[], Tensor]) -> tuple[int, int]:
    with FlopCounterMode(display=False) as counter:
        loss = network().sum()
        forward = counter.get_total_flops()
        torch.autograd.backward(loss)
    return forward, counter.get_total_flops() - forward


if __name__ == "__main__":
    print(f"PyTorch {torch.__version__}: FLOPs forward, and backward")
    for each in (cnn, transformer, grouped_convolution, transposed_convolution, fused_attention):
        print(each.__name__, *count(each))
