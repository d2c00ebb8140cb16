"""The gain that a phone stores with an SDR image, simulated from that image alone.

Real gain maps fall into four families. Each is modelled as a curve of one level, which is the luma plus a weighted
sum of seven features. The curves and weights were fitted to 237 images from iPhone, Pixel and Samsung phones.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from ..gain import MAX_GAIN_QUANTILE, OFFSET
from ..image import HdrImage, SdrImage
from ..kernels.resample import resize

_LUMA_WEIGHTS = np.array([0.25, 0.65, 0.1], np.float32)
_CURVE_LEVELS = np.arange(11) / 8
_BLUR_SIZE = (32, 32)
_FINE_SIGMA, _COARSE_SIGMA = 0.7, 4.0  # pixels of `_BLUR_SIZE`
_MEAN_LUMA = 0.45  # of a typical image
_MIN_STOPS, _MAX_STOPS = 0.3, 4.0
# Not fitted: the level of a large skin-coloured area is reduced by this much, so that faces do not look shiny.
_SKIN_LEVEL_REDUCTION = 0.12


class PhoneProfile(NamedTuple):
    """One family of gain maps.

    Attributes:
        probability: Fraction of the simulated images that use this profile.
        median_stops: Median of the maximum gain.
        log_deviation: Standard deviation of the natural logarithm of the maximum gain.
        weights: Weight of each result of `_compute_features` in the level.
        curve: Relative gain in stops at the levels 0, 1/8, ..., 10/8.
    """

    probability: float
    median_stops: float
    log_deviation: float
    weights: tuple[float, ...]
    curve: tuple[float, ...]


PROFILES = {
    "iphone-highlights": PhoneProfile(
        0.35, 1.03, 0.5,
        (0.18, -0.02, 0.23, 0.07, 0.11, 0.0, 0.16),
        (0, 0.004, 0.009, 0.018, 0.035, 0.077, 0.208, 0.523, 1, 1.168, 1.333),
    ),
    "pixel-highlights": PhoneProfile(
        0.2, 1.39, 0.42,
        (0.36, -0.03, 0.18, -0.09, 0.06, 0.08, 0.02),
        (0, 0.005, 0.012, 0.026, 0.052, 0.113, 0.322, 0.626, 1, 1.354, 1.704),
    ),
    "midtones": PhoneProfile(
        0.4, 1.3, 0.5,
        (0.19, 0.31, -0.01, 0.02, 0.0, 0.02, -0.01),
        (0, 0.242, 0.36, 0.429, 0.484, 0.545, 0.632, 0.743, 1, 1.277, 1.561),
    ),
    "uniform": PhoneProfile(
        0.05, 0.76, 0.34,
        (-0.23, -0.04, -0.01, -0.01, 0.0, -0.01, 0.0),
        (0, 0.554, 0.775, 0.871, 0.924, 0.952, 0.97, 0.986, 1, 1.014, 1.028),
    ),
}  # fmt: skip


def sample_phone_rendition(sdr: SdrImage, rng: np.random.Generator) -> HdrImage:
    """Apply `render_phone_rendition` with a random profile and a random maximum gain."""
    profiles = list(PROFILES.values())
    profile = profiles[rng.choice(len(profiles), p=[profile.probability for profile in profiles])]
    max_gain = np.clip(profile.median_stops * rng.lognormal(0, profile.log_deviation), _MIN_STOPS, _MAX_STOPS)
    return render_phone_rendition(sdr, profile, float(max_gain))


def render_phone_rendition(sdr: SdrImage, profile: PhoneProfile, max_gain: float) -> HdrImage:
    """Return the HDR rendition of an 8-bit image, shape (H, W, 3), with equal gain in all channels.

    Args:
        sdr: The SDR rendition.
        profile: A value of `PROFILES`.
        max_gain: Maximum gain of the result in stops, as `compute_max_gain` measures it.
    """
    codes = sdr.pixels / np.float32(255)
    luma = codes @ _LUMA_WEIGHTS
    level = luma - _SKIN_LEVEL_REDUCTION * _compute_skin_mask(codes)
    for weight, feature in zip(profile.weights, _compute_features(codes, luma), strict=True):
        level += weight * feature
    gain = np.interp(level, _CURVE_LEVELS, profile.curve).astype(np.float32)
    gain = np.minimum(gain * (max_gain / max(float(np.quantile(gain, MAX_GAIN_QUANTILE)), 1e-3)), 2 * max_gain)
    gain[luma == 0] = 0
    return HdrImage((sdr.to_linear().pixels + OFFSET) * np.exp2(gain)[..., None] - OFFSET, sdr.primaries)


def _compute_features(codes: np.ndarray, luma: np.ndarray) -> list[np.ndarray | float]:
    """Return the terms of the level, each of which broadcasts to the shape (H, W) of `luma`."""
    red, green, blue = np.moveaxis(codes, 2, 0)
    return [
        np.maximum(np.maximum(red, green), blue) - luma,
        blue - red,
        _blur_plane(luma, _FINE_SIGMA) - luma,
        _blur_plane(luma, _COARSE_SIGMA) - luma.mean(),
        np.linspace(0.5, -0.5, len(luma), dtype=np.float32)[:, None],
        1 - float(np.quantile(luma, 0.998)),
        float(luma.mean()) - _MEAN_LUMA,
    ]


def _compute_skin_mask(codes: np.ndarray) -> np.ndarray:
    """Return a weight from 0 to 1, shape (H, W), that is high in large areas of a moderately saturated orange."""
    red, green, blue = np.moveaxis(codes, 2, 0)
    saturation = (red - blue) / np.maximum(red, 0.05)
    hue = (green - blue) / np.maximum(red - blue, 0.01)  # 0 is red, and 1 is yellow
    similarity = np.clip(1.5 - ((saturation - 0.34) / 0.19) ** 2 - ((hue - 0.35) / 0.27) ** 2, 0, 1)
    return similarity * np.minimum(2 * _blur_plane(similarity, _FINE_SIGMA), 1)


def _blur_plane(plane: np.ndarray, sigma: float) -> np.ndarray:
    return resize(gaussian_filter(resize(plane, _BLUR_SIZE, "area"), sigma), plane.shape, "bilinear")
