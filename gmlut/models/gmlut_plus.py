"""GMLUT with a spatially aware thumbnail network, and a parameterisation of the tables that is easier to train.

It predicts the same `LookupTables`, so it runs on the same kernels. By construction, it maps grey to grey and
black to black. docs/model-card.md gives the effect of each change. This module creates the layers and
defines the loss, and `gmlut_plus_network` connects the layers.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from gmdata.colour import get_luminance_weights
from gmdata.errors import InputError
from gmdata.gain import MAX_GAIN_QUANTILE, OFFSET

from ..ops.domains import decode_srgb_tensor
from ..ops.lookup_tables import GRID_SIZE, LUT_SIZE, LookupTables
from ..ops.torch_layers import TorchLayers
from .base import Output, TableModel, TrainingTarget, View
from .blocks import (
    compute_lut_penalties,
    create_conv,
    create_conv_relu,
    create_mlp,
    create_strided_encoder,
    initialise_to_zero,
)
from .gmlut_plus_network import BIN_COUNT, MIN_ESTIMATE_STOPS, RESIDUAL_SIZE, GmlutPlusNetwork, create_constants

_FEATURE_COUNT, _RESIDUAL_COUNT = 64, 4
_GRID_SMOOTHNESS_WEIGHT = 3.0  # differences between neighbouring grid cells cause visible artefacts
_MSE_OFFSET = 3e-5  # keeps images with a very small error from dominating the logarithmic loss
_ESTIMATE_WEIGHT, _AMOUNT_WEIGHT = 0.5, 1.0  # of the errors in the estimated and in the predicted maximum gain
_MIN_MEASURED_STOPS = 0.1  # keeps the ratio of two measured maximum gains finite
_INITIAL_CURVE_SLOPE = 0.4


class GmlutPlus(TableModel):
    """The shipped model. `local`, `histograms` and `pq_loss` each disable one of its changes to GMLUT when false.

    Args:
        domain: What the output represents, a key of `DOMAINS`.
        local: Predict each grid cell from the features at its position, as well as from global features.
        histograms: Include cumulative histograms of the thumbnail in the global features.
        pq_loss: Train on the logarithm of the PQ error instead of L1.
        conditioned: Take the maximum gain as an input, and learn an estimate for use when it is not given.
        estimate_scale: Calibrates the estimate `e`, in stops, to `min(e, estimate_scale * e**estimate_exponent)`.
            It has no effect on training.
        estimate_exponent: See `estimate_scale`.
    """

    fast_recipe: ClassVar = {"learning_rate": 2e-3}

    def __init__(
        self,
        domain: str = "srgb-gain",
        local: bool = True,
        histograms: bool = True,
        pq_loss: bool = True,
        conditioned: bool = False,
        estimate_scale: float = 1.0,
        estimate_exponent: float = 1.0,
    ) -> None:
        super().__init__(domain)
        self.local, self.histograms, self.pq_loss = local, histograms, pq_loss
        self.conditioned, self.estimate_scale, self.estimate_exponent = conditioned, estimate_scale, estimate_exponent
        if conditioned and domain != "srgb-gain":
            raise InputError(f"conditioned requires the domain srgb-gain, got {domain!r}")
        is_numeric = isinstance(estimate_scale, int | float) and isinstance(estimate_exponent, int | float)
        if not (is_numeric and estimate_scale > 0 and 0 <= estimate_exponent <= 1):
            raise InputError(
                "estimate_scale must be positive and estimate_exponent must be from 0 to 1,"
                f" got {estimate_scale!r} and {estimate_exponent!r}"
            )
        self.encoder = create_strided_encoder(7, 24, 48, _FEATURE_COUNT)
        self.summary = nn.Sequential(create_mlp(2 * _FEATURE_COUNT + 2 * BIN_COUNT, 128, _FEATURE_COUNT), nn.ReLU())
        self.context = nn.Linear(_FEATURE_COUNT, _FEATURE_COUNT)
        output_layer = initialise_to_zero(create_conv(_FEATURE_COUNT, 2 * (GRID_SIZE - 1), 1))
        self.shifts = nn.Sequential(
            create_conv_relu(_FEATURE_COUNT + 1, _FEATURE_COUNT),
            create_conv_relu(_FEATURE_COUNT, _FEATURE_COUNT),
            output_layer,
        )
        self.curves = initialise_to_zero(nn.Linear(_FEATURE_COUNT, 3 * (LUT_SIZE - 1)))
        self.mix = nn.Linear(_FEATURE_COUNT, _RESIDUAL_COUNT)
        self.residuals = nn.Parameter(torch.zeros(_RESIDUAL_COUNT, 2 * RESIDUAL_SIZE**3))
        if conditioned:
            self.estimate = nn.Linear(_FEATURE_COUNT, 1)
            self.condition = create_mlp(_FEATURE_COUNT + 1, _FEATURE_COUNT, _FEATURE_COUNT)
            # The loss divides by the predicted maximum gain, so it must not start at 0.
            nn.init.constant_(self.curves.get_parameter("bias"), _INITIAL_CURVE_SLOPE)
        for name, constant in create_constants().items():
            self.register_buffer(name, torch.from_numpy(constant), persistent=False)

    def predict_tables_and_penalty(
        self, thumbnail: Tensor, max_gain: Tensor | None = None
    ) -> tuple[LookupTables, Tensor | float]:
        """Predict the tables for `thumbnail` (B, 3, 256, 256), and in training mode the penalty.

        The penalty covers the smoothness of the tables and the error of the estimated maximum gain.
        """
        network = GmlutPlusNetwork(
            TorchLayers(self),
            self.local,
            self.histograms,
            self.conditioned,
            self.estimate_scale,
            self.estimate_exponent,
        )
        tables, shifts, log2_estimate = network.predict_output(thumbnail, max_gain)
        if not self.training:
            return tables, 0.0
        grid_smoothness = sum(shifts.diff(dim=axis).square().mean() for axis in (2, 3))
        lut_smoothness, _ = compute_lut_penalties(tables.lut)
        penalty = lut_smoothness + _GRID_SMOOTHNESS_WEIGHT * grid_smoothness
        if log2_estimate is not None and max_gain is not None:
            log2_max_gain = max_gain.clamp(min=MIN_ESTIMATE_STOPS).log2()
            penalty = penalty + _ESTIMATE_WEIGHT * functional.smooth_l1_loss(log2_estimate, log2_max_gain, beta=0.25)
        return tables, penalty

    def compute_loss(self, output: Output, view: View, target: TrainingTarget) -> Tensor:
        """Compute the mean logarithm of each image's PQ error, a scalar whose minimum maximises the mean PSNR.

        Prediction scales the gain to a requested maximum gain exactly. The loss of a conditioned model does the
        same, so that it measures the shape of the gain, and it adds a penalty on the scale factor.
        """
        if self.conditioned and view.max_gain is not None:
            predicted_hdr = self.to_hdr(output.value, view.sdr)
            factor = _measure_max_gain(target.hdr, view, target) / _measure_max_gain(predicted_hdr, view, target)
            penalty = output.penalty + _AMOUNT_WEIGHT * factor.log().square().mean()
            output = output._replace(value=output.value * factor[:, None, None, None], penalty=penalty)
        if not self.pq_loss:
            return super().compute_loss(output._replace(normalised=None), view, target)
        error = target.compute_pq_error(self.to_hdr(output.value, view.sdr))
        return torch.log1p(error / _MSE_OFFSET).mean() + output.penalty


def _measure_max_gain(hdr: Tensor, view: View, target: TrainingTarget) -> Tensor:
    """Return the maximum gain in stops, shape (B,), of `hdr` (B, 3, H, W) over the pixels of `view`.

    It is the mean of the values around the percentile, whose gradient has less variance than that of one value.
    """
    weights = hdr.new_tensor(get_luminance_weights("bt2020")) @ target.to_bt2020
    hdr_luminance, sdr_luminance = (
        (weights[:, None] @ image.flatten(2))[:, 0] for image in (hdr, decode_srgb_tensor(view.sdr))
    )
    ratios = (hdr_luminance + OFFSET) / (sdr_luminance + OFFSET)
    count = 1 + round(2 * (1 - MAX_GAIN_QUANTILE) * ratios.shape[1])
    return ratios.topk(count, dim=1).values.log2().mean(dim=1).clamp(min=_MIN_MEASURED_STOPS)
