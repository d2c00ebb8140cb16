"""SR-SIM (Zhang and Li, ICIP 2012), as version 1.0 of the authors' code computes it on a 0..255 scale."""

import math

import numpy as np

from gmdata.kernels.correlate import correlate, correlate_separable
from gmdata.kernels.jit import f32, kernel
from gmdata.kernels.resample import resize

LUMA_WEIGHTS = (0.299, 0.587, 0.114)
SALIENCY_CONSTANT, GRADIENT_CONSTANT = 0.4, 225.0
SALIENCY_SCALE = 0.25
SCHARR_SMOOTHING = (3 / 16, 10 / 16, 3 / 16)
_SCHARR = np.outer(SCHARR_SMOOTHING, [1, 0, -1])
GAUSSIAN = np.exp(-0.5 * ((np.arange(10) - 4.5) / 3.8) ** 2)
GAUSSIAN /= GAUSSIAN.sum()
# Relative to the spectrum's maximum. The spectrum of a constant image has zeros, where the authors' code gives NaN.
MIN_RELATIVE_MAGNITUDE = 1e-10


def compute_decimation_factor(height: int, width: int) -> int:
    """Return the integer downsampling factor that brings the short side closest to 256 pixels."""
    return max(1, (min(height, width) + 128) // 256)


@kernel
def decimate_luma_row(rgb: np.ndarray, width: int, factor: int, scratch: np.ndarray, out: np.ndarray) -> None:
    """Sum the luma of one row over each group of `factor` pixels.

    Args:
        rgb: Encoded RGB with a data range of 1, shape (3, width).
        width: Number of pixels in the row.
        factor: From `compute_decimation_factor`.
        scratch: Temporary storage with room for padding, shape (width + 2 * factor,).
        out: Receives the sums, shape (ceil(width / factor),).
    """
    red_weight, green_weight, blue_weight = LUMA_WEIGHTS
    scratch.fill(0)
    luma = scratch[(factor - 1) // 2 :]
    for x in range(width):
        luma[x] = f32(red_weight) * rgb[0, x] + f32(green_weight) * rgb[1, x] + f32(blue_weight) * rgb[2, x]
    out.fill(0)
    for k in range(factor):
        shifted = scratch[k:]
        for x in range(out.size):
            out[x] += shifted[np.uint64(x * factor)]


def compute_srsim(prediction_rows: np.ndarray, reference_rows: np.ndarray, factor: int) -> float:
    """Compute SR-SIM, from 0 to 1.

    Args:
        prediction_rows: Results of `decimate_luma_row`, shape (H, ceil(W / factor)).
        reference_rows: The same for the reference.
        factor: From `compute_decimation_factor`.
    """
    prediction = _decimate_vertically(prediction_rows, factor)
    reference = _decimate_vertically(reference_rows, factor)
    prediction_saliency, reference_saliency = _compute_saliency(prediction), _compute_saliency(reference)
    prediction_gradient, reference_gradient = _compute_gradient(prediction), _compute_gradient(reference)
    similarity = _compute_similarity(prediction_saliency, reference_saliency, SALIENCY_CONSTANT)
    similarity *= np.sqrt(_compute_similarity(prediction_gradient, reference_gradient, GRADIENT_CONSTANT))
    weights = np.maximum(prediction_saliency, reference_saliency)
    return float((similarity * weights).sum() / weights.sum() if weights.sum() > 0 else similarity.mean())


def _decimate_vertically(rows: np.ndarray, factor: int) -> np.ndarray:
    """Complete the box filter that `decimate_luma_row` began, and scale the luma to [0, 255]."""
    starts = np.maximum(np.arange(0, len(rows) + factor, factor) - (factor - 1) // 2, 0)
    sums = np.add.reduceat(rows[: starts[-1]], starts[:-1], dtype=np.float64) if factor > 1 else rows
    return (sums * (255 / factor**2)).astype(np.float32)


def _compute_saliency(luma: np.ndarray) -> np.ndarray:
    """Return the spectral residual saliency of `luma` (H, W), normalised to [0, 1] before upsampling."""
    height, width = luma.shape
    size = math.ceil(height * SALIENCY_SCALE), math.ceil(width * SALIENCY_SCALE)
    downsampled = resize(luma, size, "cubic", scale=SALIENCY_SCALE)
    spectrum = np.fft.fft2(downsampled.astype(np.float64))
    magnitude = np.abs(spectrum)
    if not magnitude.any():
        return np.zeros(luma.shape)
    log_magnitude = np.log(np.maximum(magnitude / magnitude.max(), MIN_RELATIVE_MAGNITUDE))
    local_mean = correlate(log_magnitude, np.full((3, 3), 1 / 9), "edge").astype(float)
    residual = spectrum / magnitude.max() * np.exp(-local_mean)
    saliency = correlate_separable(np.abs(np.fft.ifft2(residual)) ** 2, GAUSSIAN, "constant")
    normalised = (saliency - saliency.min()) / (np.ptp(saliency) or 1)
    return resize(normalised, luma.shape, "cubic").astype(np.float64)


def _compute_gradient(luma: np.ndarray) -> np.ndarray:
    gradient_x = correlate(luma, _SCHARR, "constant").astype(np.float64)
    gradient_y = correlate(luma, _SCHARR.T, "constant").astype(np.float64)
    return np.sqrt(gradient_x * gradient_x + gradient_y * gradient_y)


def _compute_similarity(first: np.ndarray, second: np.ndarray, constant: float) -> np.ndarray:
    return (2 * first * second + constant) / (first * first + second * second + constant)
