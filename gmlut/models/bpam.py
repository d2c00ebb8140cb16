"""BPAM: "Learning Pixel-adaptive Multi-layer Perceptrons for Real-time Image Enhancement" (ICCV 2025).

The official model's final ReLU is omitted, because gain can be negative.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..ops.reference import interpolate
from .base import Output, View, check_option_choice
from .baseline import Baseline
from .blocks import create_conv, create_conv_relu

GRID_DEPTH, HIDDEN_FEATURES, STAGE_CHANNELS = 8, 8, (16, 32, 64)


class _ChannelNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.movedim(1, -1)).movedim(-1, 1)


def _apply_simple_gate(features: Tensor) -> Tensor:
    first_half, second_half = features.chunk(2, dim=1)
    return first_half * second_half


class _NafBlock(nn.Module):
    """The block of NAFNet (Chen, Chu, Zhang and Sun, ECCV 2022)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm1 = _ChannelNorm(channels, 1e-6)
        self.norm2 = _ChannelNorm(channels, 1e-6)
        self.spread = nn.Sequential(
            create_conv(channels, 2 * channels, 1),
            create_conv(2 * channels, 2 * channels, groups=2 * channels),
        )
        self.attend = create_conv(channels, channels, 1)
        self.project1 = create_conv(channels, channels, 1)
        self.expand = create_conv(channels, 2 * channels, 1)
        self.project2 = create_conv(channels, channels, 1)
        self.beta = nn.Parameter(torch.zeros(1, channels, 1, 1))
        self.gamma = nn.Parameter(torch.zeros(1, channels, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        gated = _apply_simple_gate(self.spread(self.norm1(features)))
        attention = self.attend(gated.mean(dim=(2, 3), keepdim=True))
        features = features + self.beta * self.project1(gated * attention)
        gated = _apply_simple_gate(self.expand(self.norm2(features)))
        return features + self.gamma * self.project2(gated)


def _create_naf_blocks(channels: int) -> nn.Sequential:
    return nn.Sequential(_NafBlock(channels), _NafBlock(channels))


def _create_guide_network(in_channels: int, setting: str) -> nn.Sequential:
    if setting != "480p":
        return nn.Sequential(create_conv_relu(in_channels, 16, 1), create_conv(16, in_channels + 1, 1), nn.Tanh())
    return nn.Sequential(
        create_conv_relu(in_channels, 16),
        create_conv_relu(16, 16),
        create_conv_relu(16, 16),
        create_conv(16, in_channels + 1),
        nn.Tanh(),
    )


def _apply_sliced_layer(inputs: Tensor, guides: Tensor, grid: Tensor) -> Tensor:
    """Apply one perceptron layer to `inputs` (B, C, H, W), with per-pixel parameters sliced from `grid`.

    `guides` (B, C + 1, H, W) holds one guide in [-1, 1] for the weights of each input, and one for the bias.
    """
    grid = grid.unflatten(1, (guides.shape[1], -1, GRID_DEPTH))

    def to_node_coordinate(fraction: Tensor, cell_count: int) -> Tensor:
        """Convert from nodes at the centres of cells to nodes at both ends of the axis, as `interpolate` expects."""
        return ((fraction * cell_count - 0.5) / max(cell_count - 1, 1)).expand_as(inputs[:, 0])

    height, width = inputs.shape[2:]
    x = to_node_coordinate(torch.arange(width, device=inputs.device) / width, grid.shape[-1])
    y = to_node_coordinate(torch.arange(height, device=inputs.device)[:, None] / height, grid.shape[-2])

    def slice_parameters(index: int) -> Tensor:
        z = to_node_coordinate((guides[:, index].float() + 1) / 2, GRID_DEPTH)
        return interpolate(grid[:, index], x, y, z)

    result = slice_parameters(-1)
    for index in range(inputs.shape[1]):
        result = result + inputs[:, index, None] * slice_parameters(index)
    return result


class Bpam(Baseline):
    """A 3-8-3 perceptron for each pixel, whose parameters are sliced from two bilateral grids.

    Args:
        domain: What the output represents, a key of `DOMAINS`.
        setting: The paper's configuration, "4k", "480p" or "lcdp", which has the guides of the first and the
            backbone resolution of the second.
        encoding: As in `Baseline`.
    """

    fast_recipe: ClassVar = {"batch": 2, "crop": 192}

    def __init__(self, domain: str = "gain", setting: str = "4k", encoding: str = "none") -> None:
        super().__init__(domain, encoding)
        check_option_choice("setting", setting, ("4k", "480p", "lcdp"))
        self.stride = 8 if setting == "4k" else 2
        self.entry = create_conv(3, STAGE_CHANNELS[0])
        self.encoders = nn.ModuleList(_create_naf_blocks(channels) for channels in STAGE_CHANNELS)
        self.downs = nn.ModuleList(nn.Conv2d(channels, 2 * channels, 2, 2) for channels in STAGE_CHANNELS)
        self.bottom = _create_naf_blocks(2 * STAGE_CHANNELS[-1])
        self.ups = nn.ModuleList(
            nn.Sequential(create_conv(2 * channels, 4 * channels, 1, bias=False), nn.PixelShuffle(2))
            for channels in STAGE_CHANNELS[::-1]
        )
        self.decoders = nn.ModuleList(_create_naf_blocks(channels) for channels in STAGE_CHANNELS[::-1])
        self.grid1 = create_conv(256, 4 * HIDDEN_FEATURES * GRID_DEPTH, 1)
        self.grid2 = create_conv(256, (HIDDEN_FEATURES + 1) * 3 * GRID_DEPTH, 1)
        self.guide1 = _create_guide_network(3, setting)
        self.guide2 = _create_guide_network(HIDDEN_FEATURES, setting)

    def forward(self, view: View) -> Output:
        """Predict a value for each pixel of `view.sdr`, shape (B, 3, H, W)."""
        height, width = max(1, view.sdr.shape[2] // self.stride), max(1, view.sdr.shape[3] // self.stride)
        subsampled = view.sdr[..., :: self.stride, :: self.stride][..., :height, :width]
        features = self.entry(functional.pad(subsampled, (0, -subsampled.shape[3] % 8, 0, -subsampled.shape[2] % 8)))
        skips = []
        for encoder, downsample in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(features))
            features = downsample(skips[-1])
        features = self.bottom(features)
        for upsample, decoder in zip(self.ups, self.decoders, strict=True):
            features = decoder(upsample(features) + skips.pop())
        features = functional.pixel_unshuffle(features, 4)
        hidden = _apply_sliced_layer(view.sdr, self.guide1(view.sdr), self.grid1(features)).relu()
        return Output(_apply_sliced_layer(hidden, self.guide2(hidden), self.grid2(features)))
