"""HDRUNet (CVPR Workshops 2021).

Chen, Liu, Zhang, Qiao and Dong, "Single Image HDR Reconstruction with Denoising and Dequantization".
"""

from typing import ClassVar

from torch import Tensor, nn

from .base import Output, View
from .baseline import Baseline
from .blocks import CONVOLUTIONAL_RECIPE, create_conv, create_conv_relu, create_upsampler, initialise_kaiming


def _create_leaky_relu() -> nn.Module:
    return nn.LeakyReLU(0.1, inplace=True)


class _SpatialFeatureTransform(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Sequential(create_conv(32, 32, 1), _create_leaky_relu(), create_conv(32, 64, 1))
        self.shift = nn.Sequential(create_conv(32, 32, 1), _create_leaky_relu(), create_conv(32, 64, 1))

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        return features * (1 + self.scale(condition)) + self.shift(condition)


class _ModulatedBlocks(nn.Module):
    """Residual blocks with a spatial feature transform before each convolution."""

    def __init__(self, block_count: int) -> None:
        super().__init__()
        self.modulations = nn.ModuleList(_SpatialFeatureTransform() for _ in range(2 * block_count))
        self.convolutions = nn.ModuleList(create_conv(64, 64) for _ in range(2 * block_count))
        initialise_kaiming(self.convolutions, 0.1)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        for index in range(0, len(self.convolutions), 2):
            hidden = self.convolutions[index](self.modulations[index](features, condition)).relu()
            features = features + self.convolutions[index + 1](self.modulations[index + 1](hidden, condition))
        return features


class HdrUnet(Baseline):
    """A U-Net at full, half and quarter resolution, whose features a condition network modulates."""

    multiple, reach = 4, 96
    fast_recipe: ClassVar = CONVOLUTIONAL_RECIPE

    def __init__(self, domain: str = "gain", encoding: str = "none") -> None:
        super().__init__(domain, encoding)
        self.condition = nn.Sequential(
            create_conv(3, 64),
            _create_leaky_relu(),
            create_conv(64, 64, 1),
            _create_leaky_relu(),
            create_conv(64, 64, 1),
            _create_leaky_relu(),
        )
        self.conditions = nn.ModuleList(
            [
                nn.Sequential(create_conv(64, 64, 1), _create_leaky_relu(), create_conv(64, 32, 1)),
                nn.Sequential(create_conv(64, 64, stride=2), _create_leaky_relu(), create_conv(64, 32, 1)),
                nn.Sequential(create_conv(64, 64, stride=2), _create_leaky_relu(), create_conv(64, 32, stride=2)),
            ]
        )
        self.mask = nn.Sequential(
            create_conv_relu(3, 64),
            create_conv_relu(64, 64),
            create_conv_relu(64, 64, 1),
            create_conv(64, 3, 1),
        )
        self.first = create_conv_relu(3, 64)
        self.modulate_in = _SpatialFeatureTransform()
        self.entry = create_conv_relu(64, 64)
        self.down1 = create_conv_relu(64, 64, stride=2)
        self.down2 = create_conv_relu(64, 64, stride=2)
        self.trunk1 = _ModulatedBlocks(2)
        self.trunk2 = _ModulatedBlocks(8)
        self.trunk3 = _ModulatedBlocks(2)
        self.up1 = create_upsampler()
        self.up2 = create_upsampler()
        self.modulate_out = _SpatialFeatureTransform()
        self.last = nn.Sequential(create_conv_relu(64, 64), create_conv(64, 3))

    def forward(self, view: View) -> Output:
        """Predict a value for each pixel of `view.sdr`, shape (B, 3, H, W), with H and W divisible by 4."""
        condition = self.condition(view.sdr)
        full_condition, half_condition, quarter_condition = (branch(condition) for branch in self.conditions)
        full = self.entry(self.modulate_in(self.first(view.sdr), full_condition))
        half = self.trunk1(self.down1(full), half_condition)
        quarter = self.down2(half)
        half = self.trunk3(half + self.up1(quarter + self.trunk2(quarter, quarter_condition)), half_condition)
        full = full + self.up2(half)
        return Output(self.mask(view.sdr) * view.sdr + self.last(self.modulate_out(full, full_condition)))
