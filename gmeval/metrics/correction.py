"""Scores after the global tone and colour of the prediction have been fitted to the reference.

This is the correction of the SI-HDR benchmark (Hanji et al., SIGGRAPH 2022): a cubic polynomial in PQ luminance,
and a cubic polynomial in u'v' chromaticity that is regularised towards the identity.
"""

import numpy as np

from gmdata.colour import compute_rgb_to_xyz_matrix, decode_pq, encode_pq
from gmdata.image import HdrImage

from .comparison import Comparison

_MIN_VALUE = 0.005  # lower bound of values in cd/m², and of scaled chromaticities
_CHROMATICITY_SCALE = 410 / 255
_REGULARISATION = 0.01
_CHUNK_SIZE = 1 << 15  # pixels; small enough for the CPU cache


def score_corrected(comparison: Comparison) -> dict[str, float]:
    """Compute the requested metrics whose names end in "_corrected"."""
    protocol = comparison.protocol
    prediction_nits, reference_nits = comparison.nits(protocol.primaries)
    corrected = comparison.prediction
    if not np.array_equal(prediction_nits, reference_nits):  # `_MIN_VALUE` would alter an exact prediction
        corrected_nits = correct_tone_and_colour(prediction_nits, reference_nits, protocol.primaries)
        corrected = HdrImage(corrected_nits / protocol.white_nits, protocol.primaries)
    return comparison.score_derived_images("_corrected", corrected, comparison.reference)


def correct_tone_and_colour(prediction: np.ndarray, reference: np.ndarray, primaries: str) -> np.ndarray:
    """Fit the polynomials by least squares, and apply them to `prediction`.

    Both images and the result have shape (H, W, 3), and are in cd/m² in `primaries`.
    """
    to_xyz = compute_rgb_to_xyz_matrix(primaries)
    pixels, reference_pixels = prediction.reshape(-1, 3), reference.reshape(-1, 3)
    chunks = [slice(start, start + _CHUNK_SIZE) for start in range(0, len(pixels), _CHUNK_SIZE)]
    # The normal equations: a square matrix, followed by the columns of the right-hand side.
    tone_moments, colour_moments = np.zeros((4, 5)), np.zeros((8, 10))
    for chunk in chunks:
        tone, colour = _compute_polynomial_terms(pixels[chunk], to_xyz)
        reference_tone, reference_colour = _compute_polynomial_terms(reference_pixels[chunk], to_xyz)
        tone_moments += tone @ np.vstack([tone, reference_tone[:1]]).T
        colour_moments += colour @ np.vstack([colour, reference_colour[:2]]).T
    tone_weights = np.linalg.lstsq(tone_moments[:, :4], tone_moments[:, 4], rcond=1e-13)[0]
    ridge = _REGULARISATION * len(pixels) / 8 * np.eye(8)
    colour_weights = np.linalg.solve(colour_moments[:, :8] + ridge, colour_moments[:, 8:] + ridge[:, :2])

    result = np.empty_like(pixels)
    for chunk in chunks:
        tone, colour = _compute_polynomial_terms(pixels[chunk], to_xyz)
        luminance = np.maximum(decode_pq(np.clip(tone_weights @ tone, 0, 1.5)), _MIN_VALUE)
        u, v = np.maximum(colour_weights.T @ colour, _MIN_VALUE) / _CHROMATICITY_SCALE
        xyz = np.stack([9 * u, 4 * v, 12 - 3 * u - 20 * v]) * (luminance / (4 * v))
        result[chunk] = np.maximum(np.linalg.inv(to_xyz) @ np.clip(xyz, 1e-4, 1e8), 0).T
    return result.reshape(prediction.shape)


def _compute_polynomial_terms(nits: np.ndarray, to_xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the tone terms (4, N) and colour terms (8, N) of the pixels `nits` (N, 3), linear terms first."""
    x, y, z = np.clip(to_xyz @ np.maximum(nits, _MIN_VALUE).T, 1e-4, 1e8)
    pq, ones = encode_pq(y), np.ones_like(y)
    u, v = np.stack([4 * x, 9 * y]) * (_CHROMATICITY_SCALE / (x + 15 * y + 3 * z))
    tone = np.stack([pq, pq * pq, pq * pq * pq, ones])
    colour = np.stack([u, v, u * v, u * u, v * v, u * u * u, v * v * v, ones])
    return tone, colour
