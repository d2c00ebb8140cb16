"""The Gaussian blur and the steerable pyramid of HDR-VDP-3."""

import math

import numpy as np

from gmdata.kernels.correlate import (
    PaddingMode,
    compute_border_indices,
    correlate,
    correlate_padded,
    correlate_separable,
)

from .constants import BANDPASS, FIRST_HIGHPASS, FIRST_LOWPASS, LOWPASS

_MIN_FOURIER_SIGMA = 4.3  # pixels; from this value on, the official code blurs in the Fourier domain
_TRUNCATION_SIGMAS = 5.5  # the Gaussian is below the precision of float32 beyond this radius


def blur_gaussian(plane: np.ndarray, sigma: float, mode: PaddingMode) -> np.ndarray:
    """Blur an image as the official code does.

    For a large `sigma`, the official code pads only the bottom and right sides before its DFT. The DFT is
    periodic, so the top and left borders are blurred with that padding. This affects scores, and is reproduced.

    Args:
        plane: Image, shape (H, W).
        sigma: Standard deviation in pixels.
        mode: "edge" or "constant".

    Returns:
        Blurred image, shape (H, W), float32.
    """
    is_periodic = sigma >= _MIN_FOURIER_SIGMA
    radius = math.ceil(_TRUNCATION_SIGMAS * sigma) if is_periodic else math.floor(6 * sigma + 0.5) // 2
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    taps /= taps.sum()
    if not is_periodic:
        return correlate_separable(plane, taps, mode)

    def compute_periodic_indices(length: int) -> np.ndarray:
        period = compute_border_indices(length, 0, length, mode)
        return period[np.arange(-radius, length + radius) % (2 * length)]

    height, width = plane.shape
    blurred_rows = correlate_padded(plane, taps[None, :], np.arange(height), compute_periodic_indices(width))
    return correlate_padded(blurred_rows, taps[:, None], compute_periodic_indices(height), np.arange(width))


def count_pyramid_levels(size: tuple[int, int], pixels_per_degree: float) -> int:
    """Return the number of band-pass levels for an image of `size` (height, width) pixels."""
    max_level_count = (min(size) // len(LOWPASS)).bit_length()
    return max(0, min(math.ceil(math.log2(pixels_per_degree)) - 2, max_level_count))


def build_pyramid(plane: np.ndarray, level_count: int) -> list[np.ndarray]:
    """Decompose an image of shape (H, W) into `level_count + 2` float32 frequency bands, finest first.

    The first two bands have shape (H, W), and each later one half the size of its predecessor. The last band is
    the low-pass residual minus its mean. Band `b` is divided by `2**b`.
    """
    bands = [correlate(plane, FIRST_HIGHPASS, "reflect")]
    lowpass = correlate(plane, FIRST_LOWPASS / 2, "reflect")
    for _ in range(level_count):
        bands.append(correlate(lowpass, BANDPASS, "reflect"))
        lowpass = correlate(lowpass, LOWPASS / 2, "reflect", step=2)
    return [*bands, lowpass - np.float32(lowpass.mean(dtype=np.float64))]


def collapse_pyramid(bands: list[np.ndarray]) -> np.ndarray:
    """Invert `build_pyramid`: return the image minus its mean, shape (H, W), float32."""
    lowpass = bands[-1]
    for band in reversed(bands[1:-1]):
        upsampled = np.zeros_like(band)
        upsampled[::2, ::2] = lowpass
        lowpass = correlate(upsampled, 2 * LOWPASS, "reflect") + correlate(band, BANDPASS, "reflect")
    return correlate(lowpass, 2 * FIRST_LOWPASS, "reflect") + correlate(bands[0], FIRST_HIGHPASS, "reflect")
