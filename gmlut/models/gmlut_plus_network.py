"""The thumbnail network of `GmlutPlus`, for both PyTorch and NumPy. This module does not import torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..ops.layers import Layers
from ..ops.lookup_tables import GRID_SIZE, LUT_SIZE, LookupTables

if TYPE_CHECKING:
    from torch import Tensor

MAX_GAIN_STOPS = 4.0
MIN_ESTIMATE_STOPS = 0.3
_SCALE_MARGIN = 1.25  # ratio of a conditioned model's scale to the maximum gain, because tanh never reaches 1
INPUT_SIDE, BIN_COUNT, RESIDUAL_SIZE = 64, 32, 5
# White maps to one cell before the end of the LUT, so that the grid can still brighten clipped pixels.
_WHITE_COORDINATE = 1 - 1 / (LUT_SIZE - 1)


def create_constants() -> dict[str, np.ndarray]:
    """Return the float32 arrays that the network reads besides its weights."""
    diagonal = np.eye(3)[..., None, None, None]
    constants = {
        "curve_basis": _create_curve_basis(),
        "diagonal": diagonal,
        "identity_grid": diagonal * np.linspace(0, _WHITE_COORDINATE, GRID_SIZE)[:, None, None],
        "y_coordinates": np.tile(np.linspace(1, -1, INPUT_SIDE)[:, None], (1, 1, 1, INPUT_SIDE)),  # 1 is the top row
        "bin_edges": np.arange(BIN_COUNT)[:, None],
    }
    return {name: array.astype(np.float32) for name, array in constants.items()}


def _create_curve_basis() -> np.ndarray:
    """Return flattened LUTs that each raise one segment of a curve, shape (3 * (LUT_SIZE - 1), 3 * LUT_SIZE**3).

    The inputs of the three curves are the same channel as the output, the luma, and the maximum channel.
    """
    nodes = np.indices([LUT_SIZE] * 3, np.float32)[::-1].reshape(3, -1)  # red, green and blue of each node
    luma = 0.25 * nodes[0] + 0.65 * nodes[1] + 0.1 * nodes[2]
    levels = np.stack(np.broadcast_arrays(nodes, luma, nodes.max(axis=0))).reshape(3, 1, -1)
    ramps = (levels - np.arange(LUT_SIZE - 1, dtype=np.float32)[:, None]).clip(0, 1)
    return ramps.reshape(3 * (LUT_SIZE - 1), -1) / LUT_SIZE


class NetworkOutput[T: (np.ndarray, "Tensor")](NamedTuple):
    """The tables, and the intermediate values that training penalises.

    Attributes:
        tables: The predicted tables.
        shifts: The values from which the grid is made, shape (B, 14, 8, 8).
        log2_estimate: log2 of the uncalibrated estimate of the maximum gain in stops, shape (B,). None unless the
            network is conditioned.
    """

    tables: LookupTables[T]
    shifts: T
    log2_estimate: T | None


@dataclass(frozen=True)
class GmlutPlusNetwork[T: (np.ndarray, "Tensor")]:
    """Predicts lookup tables from thumbnails.

    Attributes:
        layers: The weights of a `GmlutPlus` and the arrays of `create_constants`.
        local: As for `GmlutPlus`.
        histograms: As for `GmlutPlus`.
        conditioned: As for `GmlutPlus`.
        estimate_scale: As for `GmlutPlus`.
        estimate_exponent: As for `GmlutPlus`.
    """

    layers: Layers[T]
    local: bool = True
    histograms: bool = True
    conditioned: bool = False
    estimate_scale: float = 1.0
    estimate_exponent: float = 1.0

    def predict_output(self, thumbnail: T, max_gain: T | None) -> NetworkOutput[T]:
        """Run the network.

        Args:
            thumbnail: Code values in [0, 1], shape (B, 3, 256, 256).
            max_gain: The requested maximum gain in stops, shape (B,), or None for the network's estimate. Only a
                conditioned network uses it.
        """
        layers, xp = self.layers, self.layers.xp
        local_features, global_features = self._extract_features(thumbnail)
        log2_estimate, scale = None, xp.full_like(thumbnail[:, 0, 0, 0], MAX_GAIN_STOPS)
        if self.conditioned:
            log2_estimate = layers.to_float32(layers.apply_linear("estimate", global_features))[:, 0]
            max_gain = self._calibrate_estimate(log2_estimate) if max_gain is None else max_gain
            global_features = self._condition_features(global_features, max_gain)
            scale = _SCALE_MARGIN * max_gain
        cells = local_features * self.local + layers.apply_linear("context", global_features)[..., None, None]
        cell_y = layers.average_pool(layers.get_array("y_coordinates"), INPUT_SIDE // GRID_SIZE)
        cells = xp.concatenate([cells, xp.broadcast_to(4 * cell_y, cells[:, :1].shape)], axis=1)
        for name in ("shifts.0.0", "shifts.1.0"):
            cells = layers.relu(layers.convolve(name, cells))
        shifts = layers.to_float32(layers.convolve("shifts.2", cells)) / 16
        # Depending on its value, each channel shifts the pixel along the grey axis and along its own axis.
        # Both shifts are 0 for black.
        range_nodes = shifts.reshape(-1, 2, 1, 1, GRID_SIZE - 1, GRID_SIZE, GRID_SIZE)
        range_nodes = xp.concatenate([xp.zeros_like(range_nodes[..., :1, :, :]), range_nodes], axis=4)
        grey_shift, channel_shift = range_nodes[:, 0], range_nodes[:, 1]
        grid = layers.get_array("identity_grid") + grey_shift / 3 + channel_shift * layers.get_array("diagonal")
        return NetworkOutput(LookupTables(grid, self._predict_lut(global_features), scale), shifts, log2_estimate)

    def _calibrate_estimate(self, log2_estimate: T) -> T:
        """Return the maximum gain in stops, shape (B,). Calibration never raises it, so documents keep a low one."""
        estimate = 2**log2_estimate
        calibrated: T = self.layers.xp.minimum(estimate, self.estimate_scale * estimate**self.estimate_exponent)
        return calibrated.clip(MIN_ESTIMATE_STOPS, MAX_GAIN_STOPS)

    def _condition_features(self, global_features: T, max_gain: T) -> T:
        """Return global features (B, 64) that also depend on `max_gain` (B,) in stops."""
        layers, xp = self.layers, self.layers.xp
        strength = 4 * (max_gain.clip(0.0, MAX_GAIN_STOPS)[:, None] - 1.5)
        hidden = layers.relu(layers.apply_linear("condition.0", xp.concatenate([global_features, strength], axis=1)))
        return global_features + layers.apply_linear("condition.2", hidden)

    def _extract_features(self, thumbnail: T) -> tuple[T, T]:
        """Return local features (B, 64, 8, 8) and global features (B, 64)."""
        layers, xp = self.layers, self.layers.xp
        factor = thumbnail.shape[-1] // INPUT_SIDE
        max_channel = xp.amax(thumbnail, axis=1, keepdims=True)
        rgb, level = layers.average_pool(thumbnail, factor), layers.average_pool(max_channel, factor)
        peaks = layers.max_pool(max_channel, factor)
        clipped = ((peaks - 0.9) * 10).clip(min=0)
        chroma = level - xp.amin(rgb, axis=1, keepdims=True)
        y_coordinates = xp.broadcast_to(layers.get_array("y_coordinates"), level.shape)
        local_features = xp.concatenate([4 * (rgb - 0.4), 8 * (peaks - level), clipped, 4 * chroma, y_coordinates], 1)
        for stage in range(3):
            local_features = layers.relu(layers.convolve(f"encoder.{stage}.0.0", local_features, stride=2))
            local_features = layers.relu(layers.convolve(f"encoder.{stage}.1.0", local_features))

        intensities = xp.concatenate([xp.mean(rgb, axis=1, keepdims=True), peaks], axis=1).reshape(-1, 1, INPUT_SIDE**2)
        fraction_above = (intensities * BIN_COUNT - layers.get_array("bin_edges")).clip(0, 1).mean(axis=2)
        statistics = [
            xp.mean(local_features, axis=(2, 3)),
            xp.amax(local_features, axis=(2, 3)) / 2,
            (2 * xp.sqrt(fraction_above.reshape(-1, 2 * BIN_COUNT)) - 1) * self.histograms,
        ]
        global_features = xp.concatenate(statistics, axis=1)
        for name in ("summary.0.0", "summary.0.2"):
            global_features = layers.relu(layers.apply_linear(name, global_features))
        return local_features, global_features

    def _predict_lut(self, global_features: T) -> T:
        """Return a LUT (B, 3, 17, 17, 17): three curves plus two coarse residuals.

        One residual is common to all output channels. The other has its axes rotated for each channel.
        """
        layers, xp = self.layers, self.layers.xp
        residuals = layers.to_float32(layers.apply_linear("mix", global_features) @ layers.get_array("residuals"))
        residuals = residuals.reshape(-1, 2, *[RESIDUAL_SIZE] * 3) / 4
        residuals = layers.upsample_trilinear(residuals - residuals[..., :1, :1, :1], LUT_SIZE)
        common, red = residuals[:, :1], residuals[:, 1]
        rotated = xp.stack([red, xp.moveaxis(red, 1, 3), xp.moveaxis(red, 3, 1)], axis=1)
        curves = layers.to_float32(layers.apply_linear("curves", global_features) @ layers.get_array("curve_basis"))
        return curves.reshape(rotated.shape) + common + rotated
