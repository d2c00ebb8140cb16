"""Scores on the brightest pixels of the reference, which inverse tone mapping must reconstruct."""

import numpy as np

from gmdata.colour import get_luminance_weights
from gmdata.image import HdrImage
from gmdata.kernels.pointwise import apply_matrix

from .comparison import Comparison

HIGHLIGHT_FRACTION = 0.05  # of the pixels; with a luminance threshold, some images would have no score


def score_highlights(comparison: Comparison) -> dict[str, float]:
    """Compute the requested metrics whose names end in "_highlights"."""
    prediction, reference = comparison.prediction, comparison.reference
    to_grey = np.tile(get_luminance_weights(reference.primaries), (3, 1))
    luminance = apply_matrix(reference.pixels, to_grey)[..., 0]
    mask = luminance >= np.quantile(luminance, 1 - HIGHLIGHT_FRACTION, method="higher")
    return comparison.score_derived_images(
        "_highlights",
        HdrImage(prediction.pixels[mask][None], prediction.primaries),
        HdrImage(reference.pixels[mask][None], reference.primaries),
    )
