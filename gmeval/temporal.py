"""The temporal error: flicker of a prediction where its reference is static."""

from typing import NamedTuple, Self

import numpy as np

from gmdata.colour import get_luminance_weights
from gmdata.gain import OFFSET
from gmdata.image import HdrImage

_BLOCKS_ON_SHORT_SIDE = 32
_STATIC_STOPS = 0.02
_MIN_STATIC_FRACTION = 0.05


class BlockLevels(NamedTuple):
    """``log2(Y + 1/64)`` for the mean luminance Y of each square block of a frame, with SDR white at 1."""

    prediction: np.ndarray
    reference: np.ndarray

    @classmethod
    def measure(cls, prediction: HdrImage, reference: HdrImage) -> Self:
        """Measure two frames of the same size."""
        return cls(_compute_levels(prediction), _compute_levels(reference))


def compute_temporal_error(previous: BlockLevels, current: BlockLevels) -> float | None:
    """Return the mean absolute change of the prediction's error, in stops, in blocks whose reference is static.

    The result is None if fewer than 5% of the blocks are static and brighter than 1/64, as at a cut.
    """
    reference_change = current.reference - previous.reference
    is_static = (np.abs(reference_change) < _STATIC_STOPS) & (current.reference > np.log2(2 * OFFSET))
    if is_static.mean() < _MIN_STATIC_FRACTION:
        return None
    return float(np.abs(current.prediction - previous.prediction - reference_change)[is_static].mean())


def _compute_levels(image: HdrImage) -> np.ndarray:
    height, width = image.pixels.shape[:2]
    side = max(1, round(min(height, width) / _BLOCKS_ON_SHORT_SIDE))
    weights = get_luminance_weights(image.primaries).astype(np.float32)
    luminance = np.einsum("yxc,c->yx", image.pixels[: height - height % side, : width - width % side], weights)
    means = luminance.reshape(height // side, side, width // side, side).mean(axis=(1, 3), dtype=np.float64)
    return np.log2(np.maximum(means, 0) + OFFSET)
