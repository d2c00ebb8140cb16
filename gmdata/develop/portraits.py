"""Synthetic faces and lamps of the same colours, from which a model learns to give skin less gain than a lamp."""

import numpy as np

from ..gain import OFFSET, Pair
from ..image import HdrImage, SdrImage
from ..kernels.resample import resize
from .phone_gain import PROFILES, render_phone_rendition

_SKIN_GAIN_FRACTION = 0.4


def render_portrait(image: SdrImage, rng: np.random.Generator) -> Pair:
    """Return a pair of the 8-bit `image`, shape (H, W, 3), with shaded skin-coloured ellipses and small lamps."""
    codes = image.pixels * np.float32(rng.uniform(0.5, 1))
    size = codes.shape[:2]
    skin, lamps = np.zeros((2, *size, 1), np.float32)
    for _ in range(rng.integers(1, 3)):
        mask = _sample_ellipse(size, rng.uniform(0.08, 0.25), rng)
        shading = 1 + rng.uniform(0, 0.12) * resize(rng.standard_normal((10, 10), np.float32), size, "cubic")
        codes += mask * (_sample_skin_colour(150, rng) * shading[..., None] - codes)
        skin = np.maximum(skin, mask)
    for _ in range(rng.integers(1, 7)):
        mask = _sample_ellipse(size, rng.uniform(0.01, 0.03), rng) * (1 - skin)
        codes += mask * (_sample_skin_colour(215, rng) - codes)
        lamps = np.maximum(lamps, mask)

    sdr = SdrImage(np.rint(codes.clip(0, 255)).astype(np.uint8), image.primaries)
    base, max_gain = sdr.to_linear().pixels + OFFSET, rng.uniform(0.7, 2.5)
    gain = np.log2((render_phone_rendition(sdr, PROFILES["pixel-highlights"], max_gain).pixels + OFFSET) / base)
    gain *= 1 - (1 - _SKIN_GAIN_FRACTION) * skin
    gain += lamps * (max_gain - gain)
    return Pair.from_images(sdr, HdrImage(base * np.exp2(gain) - OFFSET, image.primaries))


def _sample_skin_colour(min_red: float, rng: np.random.Generator) -> np.ndarray:
    """Return RGB code values from 0 to 255, shape (3,)."""
    saturation, hue = rng.uniform(0.2, 0.48), rng.uniform(0.2, 0.5)
    return rng.uniform(min_red, 255) * np.array([1, 1 - saturation * (1 - hue), 1 - saturation], np.float32)


def _sample_ellipse(size: tuple[int, ...], relative_radius: float, rng: np.random.Generator) -> np.ndarray:
    """Return the coverage from 0 to 1, shape (H, W, 1), of an upright ellipse at a random position."""
    radius = relative_radius * max(size)
    y, x = (np.arange(side, dtype=np.float32) - side * rng.uniform(0.1, 0.9) for side in size)
    return np.clip(radius - np.hypot(y[:, None] / rng.uniform(1, 1.5), x), 0, 1)[..., None]
