"""FMNet (ACM Multimedia 2022).

Xu, Hou, Zhang and Cheng, "Frequency-Aware Modulation Network for SDR-to-HDR Translation".
"""

import math
from itertools import product
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from .base import Output, View
from .baseline import Baseline
from .blocks import (
    CONVOLUTIONAL_RECIPE,
    create_conv,
    create_conv_relu,
    create_residual_blocks,
    create_upsampler,
    initialise_residual_network,
)


class _FrequencyBlock(nn.Module):
    """Filters each pixel with a predicted combination of four 3 x 3 cosine kernels."""

    def __init__(self) -> None:
        super().__init__()
        self.reduce = create_conv(64, 16, 1)
        self.frequencies = create_conv(16, 8)
        self.mix = create_conv(16, 4)
        self.expand = nn.Sequential(create_conv(16, 16), create_conv(16, 64, 1))

    def forward(self, features: Tensor) -> Tensor:
        reduced = self.reduce(features)
        frequency_y, frequency_x = (2 * math.pi / 3 * self.frequencies(reduced).sigmoid()).chunk(2, dim=1)
        weights = self.mix(reduced).softmax(dim=1)
        padded = functional.pad(reduced, (1, 1, 1, 1))
        height, width = reduced.shape[2:]
        filtered = torch.zeros_like(reduced)
        for i, j in product(range(3), repeat=2):
            components = weights * torch.cos(frequency_y * (i + 0.5)) * torch.cos(frequency_x * (j + 0.5))
            tap = components.sum(dim=1, keepdim=True)
            filtered = filtered + tap * padded[..., i : i + height, j : j + width]
        return features + self.expand(filtered)


class FmNet(Baseline):
    """A residual network at half resolution that ends in a frequency-aware modulation block."""

    multiple, reach = 2, 72
    fast_recipe: ClassVar = CONVOLUTIONAL_RECIPE

    def __init__(self, domain: str = "gain", encoding: str = "none") -> None:
        super().__init__(domain, encoding)
        self.head = create_conv_relu(3, 64, stride=2)
        self.trunk = nn.Sequential(create_residual_blocks(15), _FrequencyBlock())
        self.tail = nn.Sequential(create_upsampler(), create_conv_relu(64, 64), create_conv(64, 3))
        initialise_residual_network(self, self.head, self.tail[:-1])

    def forward(self, view: View) -> Output:
        """Predict a value for each pixel of `view.sdr`, shape (B, 3, H, W), with H and W divisible by 2."""
        return Output(self.tail(self.trunk(self.head(view.sdr))))
