"""ITM-LUT (CVMP 2023).

Guo, Fan, Zhang, Liu, Liu and Jiang, "Redistributing the Precision and Content in 3D-LUT-based Inverse
Tone-mapping for HDR/WCG Display".

The official training code and initial LUTs are not public. Here, the basis LUTs are initialised to reproduce the
SDR image. Node positions depend on the mean of each image, whereas the official code uses the mean of the batch.
"""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..ops.domains import DOMAINS, decode_srgb_tensor
from ..ops.reference import look_up_trilinear
from .base import Output, View
from .baseline import Baseline
from .blocks import Residual, create_conv

NODE_COUNT, BASIS_COUNT, POOLING_SIZE = 17, 5, 8


def _compute_node_positions(tonal_range: str, mean: Tensor) -> Tensor:
    """Return node positions (B, 3, NODE_COUNT), densest in `tonal_range`, from the channel means (B, 3, 1)."""
    uniform = torch.linspace(0, 1, NODE_COUNT, device=mean.device).expand(*mean.shape[:2], NODE_COUNT)
    if tonal_range == "middle":
        return (3 * math.pi * uniform - torch.cos(3 * math.pi * uniform) + 1) / (3 * math.pi + 2)
    exponent = 1 / (1.4 + 0.8 * mean) if tonal_range == "bright" else 2.2 - 0.8 * mean
    return uniform**exponent


class _Branch(nn.Module):
    """An image-adaptive 3D LUT for the "bright", "middle" or "dark" tonal range."""

    def __init__(self, tonal_range: str, domain: str) -> None:
        super().__init__()
        self.tonal_range = tonal_range
        layers: list[nn.Module] = [create_conv(3, 16, 1)]
        for channels in (16, 32, 64):
            layers.append(
                Residual(
                    create_conv(channels, channels),
                    nn.LeakyReLU(0.2),
                    create_conv(channels, channels),
                    nn.LeakyReLU(0.2),
                )
            )
            layers.append(create_conv(channels, 2 * channels, 1))
        self.encoder = nn.Sequential(*layers, nn.Dropout(0.5), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.weights = nn.Sequential(
            nn.Linear(128, 128), nn.Hardswish(), nn.Dropout(0.5), nn.Linear(128, BASIS_COUNT), nn.Sigmoid()
        )
        for module in self.encoder.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.xavier_normal_(module.weight)
        nodes = _compute_node_positions(tonal_range, torch.full((1, 1, 1), 0.5)).flatten()
        blue, green, red = torch.meshgrid(nodes, nodes, nodes, indexing="ij")
        codes = torch.stack([red, green, blue])
        initial_lut = DOMAINS[domain].from_hdr(decode_srgb_tensor(codes), codes) / (BASIS_COUNT / 2)
        self.bases = nn.Parameter(initial_lut + 1e-3 * torch.randn(BASIS_COUNT, *initial_lut.shape))

    def forward(self, sdr: Tensor, pooled: Tensor) -> Tensor:
        lut = (self.weights(self.encoder(pooled)) @ self.bases.flatten(1)).unflatten(1, self.bases.shape[1:])
        levels = sdr.flatten(2).contiguous()
        nodes = _compute_node_positions(self.tonal_range, levels.mean(dim=2, keepdim=True)).contiguous()
        cell = (torch.searchsorted(nodes, levels) - 1).clamp(0, NODE_COUNT - 2)
        low, high = nodes.gather(2, cell), nodes.gather(2, cell + 1)
        coordinates = (cell + (levels - low) / (high - low + 1e-10)) / (NODE_COUNT - 1)
        return look_up_trilinear(lut, coordinates.view(sdr.shape))


class ItmLut(Baseline):
    """Three non-uniform 3D LUTs, for highlights, midtones and shadows, blended by code value."""

    fast_recipe: ClassVar = {"batch": 4, "crop": 128}

    def __init__(self, domain: str = "gain", encoding: str = "none") -> None:
        super().__init__(domain, encoding)
        self.bright = _Branch("bright", domain)
        self.middle = _Branch("middle", domain)
        self.dark = _Branch("dark", domain)

    def forward(self, view: View) -> Output:
        """Predict a value for each pixel of `view.sdr`, shape (B, 3, H, W)."""
        sdr = view.sdr
        pooled = functional.avg_pool2d(sdr, [min(POOLING_SIZE, side) for side in sdr.shape[2:]])
        bright_weight = ((sdr - 0.55) / 0.45).clamp(0, 1)
        dark_weight = ((0.45 - sdr) / 0.45).clamp(0, 1)
        value = (1 - bright_weight - dark_weight) * self.middle(sdr, pooled)
        value = value + bright_weight * self.bright(sdr, pooled)
        return Output(value + dark_weight * self.dark(sdr, pooled))
