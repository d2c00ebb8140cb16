"""LUTwithBGrid (ECCV 2024).

Kim and Cho, "Image-adaptive 3D Lookup Tables for Real-time Image Enhancement with Bilateral Grids". The official
model's final ReLU is omitted, because gain can be negative.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from gmdata.errors import InputError

from ..ops.reference import look_up_tetrahedral, slice_grids
from .base import Output, View
from .baseline import Baseline
from .blocks import (
    compute_lut_penalties,
    create_conv,
    create_identity_grid,
    create_identity_lut,
    initialise_rgb_passthrough,
)

MAX_NODES, MAX_RANK, MAX_GRIDS = 65, 256, 8


def check_option_range(name: str, value: int, minimum: int, maximum: int) -> None:
    """Raise `InputError` unless `value`, of the model option `name`, is from `minimum` to `maximum`."""
    if not minimum <= value <= maximum:
        raise InputError(f"{name} must be from {minimum} to {maximum}, got {value}")


def create_thumbnail_encoder() -> nn.Sequential:
    """Create the encoder of LUTwithBGrid and SVDLUT, from (B, 3, 256, 256) to features of shape (B, 256)."""
    layers: list[nn.Module] = []
    for stage, (in_channels, out_channels) in enumerate(pairwise((3, 8, 16, 32, 64, 64))):
        convolution = create_conv(in_channels, out_channels, stride=2)
        nn.init.xavier_normal_(convolution.weight)
        layers += [convolution, nn.LeakyReLU(0.2)]
        if stage < 4:
            normalisation = nn.InstanceNorm2d(out_channels, affine=True)
            nn.init.normal_(normalisation.weight, 1, 0.02)
            layers.append(normalisation)
    return nn.Sequential(*layers, nn.Dropout(0.5), nn.AvgPool2d(5, 2), nn.Flatten())


class TableGenerator(nn.Module):
    """Predicts a table as a linear combination of `rank` learned bases, the first of which is `initial_table`."""

    def __init__(self, rank: int, initial_table: Tensor) -> None:
        super().__init__()
        self.shape = initial_table.shape
        self.mix = nn.Linear(256, rank)
        self.bases = nn.Linear(rank, initial_table.numel())
        nn.init.ones_(self.mix.bias)
        nn.init.zeros_(self.bases.bias)
        nn.init.zeros_(self.bases.weight)
        self.bases.weight.data[:, 0] = initial_table.flatten()

    def forward(self, features: Tensor) -> Tensor:
        """Map `features` (B, 256) to tables of shape (B, *initial_table.shape)."""
        return self.bases(self.mix(features)).unflatten(1, self.shape)


class LutWithGrid(Baseline):
    """Image-adaptive bilateral grids, followed by an image-adaptive 3D LUT.

    Args:
        domain: What the output represents, a key of `DOMAINS`.
        floored_positions: Round each pixel's position down to 0 or 1, as the released kernel does. By default,
            the grids are sliced at the true position, as the paper describes.
        nodes: Number of nodes on each axis of the LUT and the grids.
        rank: Number of learned bases of the LUT and of the grids.
        grids: Number of grids for each colour channel.
        encoding: As in `Baseline`.
    """

    pointwise = True

    def __init__(
        self,
        domain: str = "gain",
        floored_positions: bool = False,
        nodes: int = 17,
        rank: int = 8,
        grids: int = 2,
        encoding: str = "none",
    ) -> None:
        super().__init__(domain, encoding)
        check_option_range("nodes", nodes, 2, MAX_NODES)
        check_option_range("rank", rank, 1, MAX_RANK)
        check_option_range("grids", grids, 1, MAX_GRIDS)
        self.floored_positions = floored_positions
        ramp = create_identity_grid(nodes)[0, 0]
        self.encoder = create_thumbnail_encoder()
        self.lut = TableGenerator(rank, create_identity_lut(nodes))
        self.grids = TableGenerator(rank, torch.stack([ramp] + [0 * ramp] * (grids - 1)).expand(3, -1, -1, -1, -1))
        self.fusion = create_conv(3 * grids + 3, 3, 1)
        # The official initialisation is random, and the clamp to the LUT's range can then block every gradient.
        initialise_rgb_passthrough(self.fusion, 0.05)

    def forward(self, view: View) -> Output:
        """Predict a value for each pixel of `view.sdr`, shape (B, 3, H, W)."""
        features = self.encoder(view.thumbnail)
        lut = self.lut(features)
        position = view.position.floor() if self.floored_positions else view.position
        slices = slice_grids(self.grids(features), view.sdr, position)
        value = look_up_tetrahedral(lut, self.fusion(torch.cat([*slices, view.sdr], dim=1)))
        if not self.training:
            return Output(value)
        smoothness, monotonicity = compute_lut_penalties(lut)
        weight_penalty = self.lut.mix(features).float().square().mean()
        return Output(value, penalty=1e-4 * (weight_penalty + smoothness) + 10 * monotonicity)
