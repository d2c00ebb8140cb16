"""SVDLUT (ICCV 2025).

Kim, Lee and Cho, "Lightweight and Fast Real-time Image Enhancement via Decomposition of the Spatial-aware Lookup
Tables". The official model's final ReLU is omitted, because gain can be negative.
"""

import torch
from torch import Tensor

from ..ops.reference import interpolate
from .base import Output, View
from .baseline import Baseline
from .lutwithgrid import MAX_RANK, TableGenerator, check_option_range, create_thumbnail_encoder

_COLOUR_PAIRS = ((0, 1), (0, 2), (1, 2))
_SINGULAR_VALUE_COUNT, _GRID_NODE_COUNT, _MAX_NODES = 8, 17, 1025


def _create_initial_factors(nodes: int) -> Tensor:
    """Return the flattened U, s and V of 2D LUTs that copy the output channel if it is an input, and else give 0."""
    ramp = torch.linspace(0, 1, nodes).expand(nodes, nodes)
    planes = []
    for channel in range(3):
        for first, second in _COLOUR_PAIRS:
            planes.append({first: ramp, second: ramp.T}.get(channel, 0 * ramp))
    u, s, v = torch.linalg.svd(torch.stack(planes))
    leading = slice(_SINGULAR_VALUE_COUNT)
    factors = torch.cat([u[..., leading].flatten(1), s[:, leading], v[:, leading].flatten(1)], dim=1)
    return factors.unflatten(0, (3, 3))


class SvdLut(Baseline):
    """A sum of image-adaptive 2D tables over pairs of colour channels and coordinates.

    The defaults are those of the released model. The GMLUT paper's Table 3 uses `nodes=17, rank=24`.

    Args:
        domain: What the output represents, a key of `DOMAINS`.
        nodes: Number of nodes on each axis of a 2D LUT, at least 8.
        rank: Number of learned bases of the LUT factors and of the grids.
        floored_positions: As in `LutWithGrid`.
        encoding: As in `Baseline`.
    """

    pointwise = True

    def __init__(
        self,
        domain: str = "gain",
        nodes: int = 33,
        rank: int = 8,
        floored_positions: bool = False,
        encoding: str = "none",
    ) -> None:
        super().__init__(domain, encoding)
        check_option_range("nodes", nodes, _SINGULAR_VALUE_COUNT, _MAX_NODES)
        check_option_range("rank", rank, 1, MAX_RANK)
        self.nodes, self.floored_positions = nodes, floored_positions
        ramp = torch.linspace(0, 1, _GRID_NODE_COUNT)[:, None].expand(-1, _GRID_NODE_COUNT)
        lut_mix = [[0.5 * (channel in pair) for pair in _COLOUR_PAIRS] + [0.0] for channel in range(3)]
        self.encoder = create_thumbnail_encoder()
        self.factors = TableGenerator(rank, _create_initial_factors(nodes))
        self.lut_mix = TableGenerator(8, torch.tensor(lut_mix))
        self.grids = TableGenerator(rank, torch.stack([0 * ramp, ramp, ramp])[None, :, None].expand(3, 3, 2, -1, -1))
        # The official initialisation adds a second copy of the image. Small weights start close to the identity.
        self.grid_mix = TableGenerator(8, torch.tensor([0.02, 0.02, 0.02, 0.0]).expand(3, 2, 4))

    def forward(self, view: View) -> Output:
        """Predict a value for each pixel of `view.sdr`, shape (B, 3, H, W)."""
        features = self.encoder(view.thumbnail)
        factor_size = self.nodes * _SINGULAR_VALUE_COUNT
        u, s, v = self.factors(features).split([factor_size, _SINGULAR_VALUE_COUNT, factor_size], dim=-1)
        planes = (u.unflatten(-1, (self.nodes, -1)) * s[..., None, :]) @ v.unflatten(-1, (-1, self.nodes))
        lut_mix, grid_mix = self.lut_mix(features)[..., None, None], self.grid_mix(features)[..., None, None]
        planes = planes * lut_mix[:, :, :3]
        grids = (self.grids(features) * grid_mix[:, :, :, :3].transpose(2, 3)).sum(dim=3)

        x, y = (view.position.floor() if self.floored_positions else view.position).unbind(1)
        value = lut_mix[:, :, 3] + grid_mix[:, :, :, 3].sum(dim=2) + interpolate(grids[:, :, 0], x, y)
        for plane, (first, second) in enumerate(_COLOUR_PAIRS):
            value = value + interpolate(planes[:, :, plane], view.sdr[:, first], view.sdr[:, second])
        position_colour_terms = [
            interpolate(grids[:, channel, 1, None], x, level) + interpolate(grids[:, channel, 2, None], y, level)
            for channel, level in enumerate(view.sdr.unbind(1))
        ]
        return Output(value + torch.cat(position_colour_terms, dim=1))
