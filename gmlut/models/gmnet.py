"""GMNet: Liao, Guan, Xu, Li, Sun and Xiong, "Learning Gain Map for Inverse Tone Mapping" (ICLR 2025)."""

from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional

from gmdata.gain import THUMBNAIL_SIZE

from ..ops.reference import quantise_thumbnail
from .base import Output, TrainingTarget, View, check_option_choice
from .baseline import Baseline
from .blocks import (
    CONVOLUTIONAL_RECIPE,
    create_conv,
    create_conv_relu,
    create_residual_blocks,
    create_upsampler,
    initialise_residual_network,
)


def _create_stem(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        create_conv_relu(in_channels, out_channels, stride=2),
        create_conv_relu(out_channels, out_channels),
        create_conv_relu(out_channels, out_channels),
    )


def _create_head(output_side: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.AdaptiveAvgPool2d(output_side),
        create_conv_relu(64, 128, 1),
        create_conv_relu(128, 64, 1),
        create_conv(64, out_channels, 1),
    )


def _apply_dynamic_kernels(features: Tensor, kernels: Tensor) -> Tensor:
    """Convolve each channel of each image in `features` (B, C, H, W) with its kernel in `kernels` (B, C, 3, 3)."""
    planes = features.flatten(0, 1)[None]
    filtered = functional.conv2d(planes, kernels.reshape(-1, 1, 3, 3), padding=1, groups=planes.shape[1])
    return filtered.reshape(features.shape)


class GmNet(Baseline):
    """A residual network for the normalised gain, modulated by a thumbnail branch that also predicts Qmax.

    Args:
        domain: What the output represents, a key of `DOMAINS`.
        channels: Number of gain channels: 3 as in the GMLUT paper's measurements, or 1 as in the authors' code.
        encoding: As in `Baseline`.
    """

    multiple, reach = 2, 76
    fast_recipe: ClassVar = CONVOLUTIONAL_RECIPE

    def __init__(self, domain: str = "gain", channels: int = 3, encoding: str = "none") -> None:
        super().__init__(domain, encoding)
        check_option_choice("channels", channels, (1, 3))
        self.context_stem = nn.Sequential(_create_stem(3, 16), _create_stem(16, 64))
        self.context = create_residual_blocks(5)
        self.kernels = _create_head(3, 64)
        self.gates = _create_head(1, 64)
        self.qmax = _create_head(1, 1)
        self.stem = _create_stem(3, 64)
        self.trunk1 = create_residual_blocks(5)
        self.trunk2 = create_residual_blocks(5)
        self.trunk3 = create_residual_blocks(5)
        self.mask = nn.Sequential(create_conv_relu(64, 64), create_conv(64, 1), nn.Sigmoid())
        self.tail = nn.Sequential(create_upsampler(), create_conv_relu(64, 64), create_conv(64, channels))
        hidden_layers = self.kernels[:-1], self.gates[:-1], self.qmax[:-1]
        initialise_residual_network(self, self.context_stem, self.stem, self.tail[:-1], self.mask[0], *hidden_layers)
        self._set_qmax_bias(1.0)

    def _set_qmax_bias(self, value: float) -> None:
        self.qmax[-1].get_parameter("bias").data.fill_(value)

    def create_official_thumbnail(self, pixels: Tensor) -> Tensor:
        """Resize `pixels` from (B, 3, H, W) to (B, 3, 256, 256), bicubic and in 8 bits as in the authors' data sets."""
        thumbnail = functional.interpolate(pixels, (THUMBNAIL_SIZE, THUMBNAIL_SIZE), mode="bicubic")
        return quantise_thumbnail(thumbnail.clamp(0, 1))

    def initialise_from_data(self, view: View, target: TrainingTarget) -> None:
        """Set the bias of the Qmax head to the mean of `target.qmax`."""
        if self.predicts_gain:
            self._set_qmax_bias(float(target.qmax.mean()))

    def forward(self, view: View) -> Output:
        """Predict a value for each pixel of `view.sdr`, shape (B, 3, H, W), with H and W divisible by 2."""
        context = self.context(self.context_stem(view.thumbnail))
        features = self.trunk1(self.stem(view.sdr))
        spatial_mask = self.mask(_apply_dynamic_kernels(features, self.kernels(context)))
        features = self.trunk2(features * spatial_mask)
        normalised = self.tail(self.trunk3(features * self.gates(context).sigmoid())).expand_as(view.sdr)
        return Output(self.qmax(context) * normalised, normalised if self.predicts_gain else None)
