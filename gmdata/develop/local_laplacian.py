"""Edge-aware dynamic range compression, which preserves detail.

This is Paris, Hasinoff and Kautz, "Local Laplacian Filters" (2011), in the fast form of Aubry et al. (2014).
The filter runs at a reduced size, and its result is upsampled as in He and Sun, "Fast Guided Filter" (2015).
"""

from collections.abc import Callable

import numpy as np

from ..kernels.correlate import correlate_separable
from ..kernels.resample import compute_limited_size, resize

WORKING_SIDE = 512  # pixels
EDGE_STOPS = 1.0  # larger differences are edges, which are compressed; smaller ones are detail
_INTENSITY_SPACING = 0.8 * EDGE_STOPS
_MAX_INTENSITY_COUNT = 40
_REGULARISATION = 0.02  # stops²


def _blur_binomial(plane: np.ndarray) -> np.ndarray:
    return correlate_separable(plane, np.array([0.25, 0.5, 0.25]), "symmetric")


def _build_gaussian_pyramid(plane: np.ndarray) -> list[np.ndarray]:
    levels = [plane]
    while max(levels[-1].shape) > 2:
        height, width = levels[-1].shape
        levels.append(resize(_blur_binomial(levels[-1]), ((height + 1) // 2, (width + 1) // 2), "area"))
    return levels


def extract_edges(stops: np.ndarray) -> np.ndarray:
    """Extract the component of an image that consists of edges larger than `EDGE_STOPS`.

    The local Laplacian filter is linear in its remapping function, so `stops - k * extract_edges(stops)` is the
    filter that preserves detail and scales edges by `1 - k`.

    Args:
        stops: Log2 luminance, shape (H, W), float32.

    Returns:
        Edge component in stops, shape (H, W), float32.
    """
    guides = _build_gaussian_pyramid(stops)
    minimum, maximum = float(stops.min()), float(stops.max())
    spacing = max(_INTENSITY_SPACING, (maximum - minimum) / _MAX_INTENSITY_COUNT)
    bands = [np.zeros_like(guide) for guide in guides[:-1]]
    for intensity in np.arange(minimum, maximum + spacing, spacing, dtype=np.float32):
        difference = stops - intensity
        remapped = _build_gaussian_pyramid(difference - EDGE_STOPS * np.tanh(difference / EDGE_STOPS))
        for band, guide, fine, coarse in zip(bands, guides, remapped, remapped[1:], strict=False):
            weight = np.maximum(1 - np.abs(guide - intensity) / spacing, 0)
            band += weight * (fine - resize(coarse, fine.shape, "bilinear"))
    result = np.zeros_like(guides[-1])
    for band in reversed(bands):
        result = band + resize(result, band.shape, "bilinear")
    return result


def resize_to_working_size(stops: np.ndarray) -> np.ndarray:
    """Downsample an image of shape (H, W) so that neither side exceeds `WORKING_SIDE`."""
    return resize(stops, compute_limited_size(stops.shape, WORKING_SIDE), "area")


def fit_local_affine(
    guide: np.ndarray,
    target: np.ndarray,
    size: tuple[int, int],
    blur: Callable[[np.ndarray], np.ndarray] = _blur_binomial,
    regularisation: float = _REGULARISATION,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit `target = slope * guide + intercept` around each pixel, as the guided filter does.

    Args:
        guide: Log2 luminance, shape (H, W).
        target: Values in stops, shape (H, W).
        size: Output (height, width). The coefficients are smooth, so they also apply to a larger guide.
        blur: Low-pass filter that defines the neighbourhood of a pixel.
        regularisation: Added to the guide's variance, in stops². Regions with much less variance get slope 0.

    Returns:
        The slope in [0, 1] and the intercept in stops, each of shape `size`, float32.
    """
    guide_mean, target_mean = blur(guide), blur(target)
    variance = np.maximum(blur(guide * guide) - guide_mean**2, 0)
    covariance = blur(guide * target) - guide_mean * target_mean
    slope = np.clip(covariance / (variance + regularisation), 0, 1)
    intercept = target_mean - slope * guide_mean
    return resize(blur(slope), size, "bilinear"), resize(blur(intercept), size, "bilinear")
