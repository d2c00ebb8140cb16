"""GMLUT: "Ultra-fast inverse tone mapping via gain map-based LUT", published as FastGaMer (Guan et al. 2026).

The paper gives no layer widths. Those used here reproduce its 0.64 M parameters and its multiply-add count
(docs/models.md).
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from gmdata.errors import InputError

from ..ops.lookup_tables import GRID_SIZE, LUT_SIZE, LookupTables
from .base import TableModel, TrainingTarget, View, check_option_choice
from .blocks import (
    compute_lut_penalties,
    create_conv,
    create_identity_grid,
    create_identity_lut,
    create_mlp,
    create_strided_encoder,
    initialise_rgb_passthrough,
)

FEATURE_COUNT = 64
MAX_GRID_COUNT = 16
PENALTY_WEIGHT = 0.1  # lambda 2 of Eq. 4


class GmlutComponents(NamedTuple):
    """The outputs of GMLUT's thumbnail network.

    Attributes:
        grid: Bilateral grids with the fusion layer folded in, shape (B, 3, 3, 8, 8, 8).
        lut: LUT before modulation, shape (B, 3, 17, 17, 17).
        modulation: Alpha for each channel, and then beta (Eq. 3), shape (B, 6).
        qmax: Scale of the gain in stops, shape (B,). It is 1 if the domain is not a gain.
    """

    grid: Tensor
    lut: Tensor
    modulation: Tensor
    qmax: Tensor


class Gmlut(TableModel):
    """GMLUT as published, with options for the paper's ablations.

    Args:
        domain: What the output represents, a key of `DOMAINS`.
        grids: Number of bilateral grids for each colour channel, from 0 to 16.
        lut: Predict a 3D LUT. If false, the identity LUT is used.
        modulation: Predict a scale and an offset of the LUT's output.
        monotonic: The LUT axes along which a decrease is penalised: "all", "own-axis" or "off".
    """

    identity_grid: Tensor
    identity_lut: Tensor

    def __init__(
        self,
        domain: str = "gain",
        grids: int = 3,
        lut: bool = True,
        modulation: bool = True,
        monotonic: str = "all",
    ) -> None:
        super().__init__(domain)
        check_option_choice("monotonic", monotonic, ("all", "own-axis", "off"))
        if not 0 <= grids <= MAX_GRID_COUNT:
            raise InputError(f"grids must be from 0 to {MAX_GRID_COUNT}, got {grids}")
        self.monotonic = monotonic
        self.encoder = create_strided_encoder(3, 16, 32, 64, FEATURE_COUNT)
        self.qmax = create_mlp(FEATURE_COUNT, 64, 1) if self.predicts_gain else None
        self.grids = create_mlp(FEATURE_COUNT, 24, 3 * grids * GRID_SIZE**3) if grids else None
        self.fusion = create_conv(3 * grids + 3, 3, 1) if grids else None
        self.lut = create_mlp(FEATURE_COUNT, 24, 3 * LUT_SIZE**3, zero_output=True) if lut else None
        self.modulator = create_mlp(FEATURE_COUNT, 64, 6, zero_output=True) if modulation else None
        self.register_buffer("identity_grid", create_identity_grid(GRID_SIZE), persistent=False)
        self.register_buffer("identity_lut", create_identity_lut(LUT_SIZE), persistent=False)
        if self.fusion is not None:
            initialise_rgb_passthrough(self.fusion, 0.02)

    def initialise_from_data(self, view: View, target: TrainingTarget) -> None:
        """Set the bias of the Qmax head so that its output is close to the mean of `target.qmax`."""
        if self.qmax is not None:
            mean = target.qmax.mean()
            inverse_softplus = mean + torch.log(-torch.expm1(-mean))
            self.qmax[-1].get_parameter("bias").data[:] = inverse_softplus

    def predict_components(self, thumbnail: Tensor) -> GmlutComponents:
        """Run the thumbnail network on code values in [0, 1], shape (B, 3, 256, 256)."""
        features = self.encoder(thumbnail - 0.5).mean(dim=(2, 3))
        batch_size = features.shape[0]
        grid = self.identity_grid.expand(batch_size, *self.identity_grid.shape)
        if self.grids is not None and self.fusion is not None:
            # Slicing and fusion are both linear, so fusing the grids is equivalent to fusing their slices.
            grids = self.grids(features).view(batch_size, 3, -1, GRID_SIZE**3)
            weight, bias = self.fusion.weight[..., 0, 0], self.fusion.get_parameter("bias")
            grid_term = weight[:, :-3].unflatten(1, (3, -1)).transpose(0, 1) @ grids
            rgb_term = weight[:, -3:].T[..., None] * self.identity_grid[0, 0].flatten() + bias[:, None] / 3
            grid = (grid_term + rgb_term).view(grid.shape)
        lut = self.identity_lut.expand(batch_size, *self.identity_lut.shape)
        if self.lut is not None:
            lut = self.lut(features).view(lut.shape)
        modulation = features.new_zeros(batch_size, 6) if self.modulator is None else self.modulator(features)
        if self.qmax is None:
            qmax = features.new_ones(batch_size)
        else:
            qmax = functional.softplus(self.qmax(features).float())[:, 0]
        return GmlutComponents(grid, lut, modulation, qmax)

    def predict_tables_and_penalty(
        self, thumbnail: Tensor, max_gain: Tensor | None = None
    ) -> tuple[LookupTables, Tensor | float]:
        """Predict the tables for `thumbnail` (B, 3, 256, 256), and in training mode the LUT's regularisers."""
        grid, lut, modulation, qmax = self.predict_components(thumbnail)
        alpha, beta = modulation.float()[..., None, None, None].chunk(2, dim=1)
        tables = LookupTables(grid, lut * (1 + alpha) + beta, qmax)  # Eq. 3
        if not self.training:
            return tables, 0.0
        smoothness, monotonicity = compute_lut_penalties(lut, own_axis=self.monotonic == "own-axis")
        penalty = smoothness if self.monotonic == "off" else smoothness + monotonicity
        return tables, PENALTY_WEIGHT * penalty
