"""Synthetic documents, screenshots and images on a plain background."""

import numpy as np

from ..image import SdrImage
from ..kernels.resample import resize

_WHITE_PROBABILITY, _DARK_PROBABILITY = 0.6, 0.15
_TEXT_SCALE = 3  # text is rendered at this multiple of the page's size, so that its strokes are thinner than a pixel


def render_page(image: SdrImage, rng: np.random.Generator) -> SdrImage:
    """Render a random layout of panels, lines of text and reduced copies of `image` on a uniform background.

    Args:
        image: 8-bit image, shape (H, W, 3).
        rng: Determines the layout.

    Returns:
        An 8-bit image with the shape and primaries of `image`.
    """
    size = image.pixels.shape[:2]
    theme = rng.random()
    is_dark = theme > 1 - _DARK_PROBABILITY
    level = 255 if theme < _WHITE_PROBABILITY else rng.uniform(10, 50) if is_dark else rng.uniform(238, 255)
    page = np.full((*size, 3), level, np.float32)
    for _ in range(rng.integers(5)):
        colour = rng.uniform(0, 255, 3) if rng.random() < 0.5 else level + rng.uniform(5, 30) * (1 if is_dark else -1)
        region = _sample_region(size, (0.03, 0.03), (0.2, 2) if rng.random() < 0.6 else (2, 0.25), rng)
        page[region] = colour
    for _ in range(rng.integers(7)):
        block = page[_sample_region(size, (0.05, 0.2), (0.95, 0.95), rng)]
        colour = rng.uniform(0, 255, 3) if rng.random() < 0.2 else rng.uniform(0, 60) + 195 * is_dark
        block += _render_text(block.shape[:2], max(size), rng)[..., None] * (colour - block)
    for _ in range(rng.choice(4, p=[0.45, 0.3, 0.15, 0.1])):
        block = page[_sample_region(size, (0.1, 0.1), (0.8, 0.8), rng)]
        block[:] = resize(image.pixels, block.shape[:2], "area")
    return SdrImage(np.rint(page).astype(np.uint8), image.primaries)


def _sample_region(
    size: tuple[int, ...],
    min_fractions: tuple[float, float],
    max_fractions: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[slice, ...]:
    """Sample row and column slices. A fraction above 1 selects the whole side."""
    lengths = np.ceil(np.minimum(rng.uniform(min_fractions, max_fractions), 1) * size).astype(int)
    starts = rng.integers(size - lengths + 1)
    return tuple(slice(start, start + length) for start, length in zip(starts, lengths, strict=True))


def _render_text(size: tuple[int, ...], page_side: int, rng: np.random.Generator) -> np.ndarray:
    """Return the coverage from 0 to 1, shape `size`, of lines of random strokes."""
    height, width = size[0] * _TEXT_SCALE, size[1] * _TEXT_SCALE
    pitch = max(2, round(page_side * _TEXT_SCALE * 2 ** rng.uniform(-6.3, -4)))
    stroke = max(1, pitch // 12)
    lines, offsets = np.divmod(np.arange(height), pitch)
    line_lengths = np.minimum(rng.uniform(0, 2, lines[-1] + 1), 1) * width
    is_line = (offsets < 0.55 * pitch)[:, None] & (np.arange(width) < line_lengths[lines, None])
    strokes = rng.random((height // (2 * stroke) + 1, width // stroke + 1), np.float32) < rng.uniform(0.25, 0.5)
    coverage = is_line & strokes.repeat(2 * stroke, axis=0).repeat(stroke, axis=1)[:height, :width]
    return resize(coverage.astype(np.float32), (size[0], size[1]), "area")
