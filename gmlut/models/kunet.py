"""KUNet (IJCAI 2022).

Wang, Ye, Zhu, Li, Zhu and Li, "Imaging Knowledge-Inspired Single HDR Image Reconstruction".
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from .base import Output, View, check_option_choice
from .baseline import Baseline
from .blocks import CONVOLUTIONAL_RECIPE, Residual, create_conv, create_conv_relu, create_upsampler


class _DenseBlock(nn.Module):
    """Applies one residual unit repeatedly, and combines all its outputs with a 1 x 1 convolution."""

    def __init__(self, repeat_count: int) -> None:
        super().__init__()
        self.repeat_count = repeat_count
        self.unit = Residual(
            Residual(create_conv_relu(64, 64)), Residual(create_conv_relu(64, 64)), create_conv(64, 64, 1)
        )
        self.mix = create_conv(64 * repeat_count, 64, 1)

    def forward(self, features: Tensor) -> Tensor:
        results = []
        for _ in range(self.repeat_count):
            features = self.unit(features)
            results.append(features)
        return self.mix(torch.cat(results, dim=1))


class _GatedSkip(nn.Module):
    """A skip connection weighted by the cosine similarity of the encoder's and the decoder's features."""

    def __init__(self) -> None:
        super().__init__()
        self.twice = create_conv_relu(64, 64)
        self.mix = create_conv(64, 64, 1)
        self.probe = nn.Sequential(create_conv_relu(64, 64), create_conv_relu(64, 64))

    def forward(self, encoder_features: Tensor, features: Tensor) -> Tensor:
        probe = self.probe(encoder_features + self.twice(self.twice(encoder_features)))
        similarity = functional.cosine_similarity(probe, features)[:, None]
        return features + self.mix(similarity * encoder_features)


class KuNet(Baseline):
    """A U-Net at full, half and quarter resolution, in which many layers have tied weights.

    Args:
        domain: What the output represents, a key of `DOMAINS`.
        variant: "base", or "mask" for the authors' final network without its auxiliary heads, which only their
            loss uses. It has 3 x 3 kernels in the affine transform, and a skip connection in the bottleneck.
        encoding: As in `Baseline`.
    """

    multiple, reach = 4, 160
    fast_recipe: ClassVar = CONVOLUTIONAL_RECIPE

    def __init__(self, domain: str = "gain", variant: str = "base", encoding: str = "none") -> None:
        super().__init__(domain, encoding)
        check_option_choice("variant", variant, ("base", "mask"))
        self.variant = variant
        kernel_size = 3 if variant == "mask" else 1
        self.scale = nn.Sequential(create_conv(64, 64, kernel_size), create_conv(64, 64, kernel_size))
        self.shift = nn.Sequential(create_conv(64, 64, kernel_size), create_conv(64, 64, kernel_size))
        self.first = create_conv_relu(3, 64)
        self.shared = create_conv(64, 64)
        self.entry = create_conv_relu(64, 64)
        self.down1 = create_conv_relu(64, 64, stride=2)
        self.down2 = create_conv_relu(64, 64, stride=2)
        self.dense1 = _DenseBlock(4)
        self.dense2 = _DenseBlock(6)
        self.dense3 = _DenseBlock(4)
        self.skip1 = _GatedSkip()
        self.skip2 = _GatedSkip()
        self.skip3 = _GatedSkip()
        self.up1 = create_upsampler()
        self.up2 = create_upsampler()
        self.last = nn.Sequential(create_conv_relu(64, 64), create_conv(64, 3))

    def _apply_knowledge_block(self, dense: _DenseBlock, features: Tensor) -> Tensor:
        """Apply the paper's knowledge-inspired block: a dense block followed by a predicted affine transform."""
        return dense(features) * self.scale(features) + self.shift(features)

    def forward(self, view: View) -> Output:
        """Predict a value for each pixel of `view.sdr`, shape (B, 3, H, W), with H and W divisible by 4."""
        full = self.entry(self.shared(self.first(view.sdr)))
        half = self._apply_knowledge_block(self.dense1, self.down1(full))
        quarter = self.down2(half)
        hidden = self._apply_knowledge_block(self.dense2, quarter)
        bottleneck = self._apply_knowledge_block(self.dense2, hidden)
        quarter = self.skip3(quarter, bottleneck + hidden if self.variant == "mask" else bottleneck)
        half = self._apply_knowledge_block(self.dense3, self.skip2(half, self.up1(quarter)))
        return Output(self.last(self.shared(self.skip1(full, self.up2(half)))))
