"""Demosaicing of floating-point values, for any rectangular colour filter array."""

import io

import numpy as np
import rawpy
import tifffile

from ..errors import translate_decoder_errors
from ..kernels.pointwise import apply_table
from .dng_tags import Tag

LIBRAW_MIN_SIDE = 22
_MIN_X_TRANS_SIDE = 512
_MAX_CODE = 65535
_BORDER = 12  # a multiple of both pattern sizes; LibRaw interpolates its borders crudely
# LibRaw computes with 16-bit integers. As fourth roots, values 20 stops below the peak have steps of 0.2%.
_WIDE_RANGE_EXPONENT = 4
_BAYER = np.array([[0, 1], [1, 2]])
_X_TRANS = np.array(
    [[int(cell) for cell in row] for row in ("110112", "112110", "201021", "112110", "110112", "021201")]
)


def can_libraw_demosaic(pattern: np.ndarray, size: tuple[int, ...]) -> bool:
    """Return whether `pattern` is Bayer or X-Trans at any offset, and the (height, width) `size` is large enough."""
    reference, min_side = (
        (_X_TRANS, _MIN_X_TRANS_SIDE) if pattern.shape == _X_TRANS.shape else (_BAYER, LIBRAW_MIN_SIDE)
    )
    shifted_patterns = (np.roll(reference, shift, (0, 1)) for shift in np.ndindex(reference.shape))
    return min(size) >= min_side and any(np.array_equal(shifted, pattern) for shifted in shifted_patterns)


def demosaic(mosaic: np.ndarray, pattern: np.ndarray, multipliers: np.ndarray, *, wide_range: bool) -> np.ndarray:
    """Interpolate the missing colours of each pixel.

    Args:
        mosaic: Finite, non-negative linear values, shape (H, W), float32.
        pattern: The plane of each cell of the repeating pattern, which starts at the first pixel: (rows, columns).
        multipliers: White balance, shape (planes,). It guides the interpolation, and is not applied to the result.
        wide_range: Keep more range than 16-bit integers have.

    Returns:
        Linear values, shape (H, W, planes), float32.
    """
    if not can_libraw_demosaic(pattern, mosaic.shape):
        planes = [_interpolate_plane(mosaic, pattern == plane) for plane in range(len(multipliers))]
        return np.stack(planes, axis=2)

    height, width = mosaic.shape
    exponent = _WIDE_RANGE_EXPONENT if wide_range else 1
    peak = (float(mosaic.max()) or 1) * multipliers.max()
    codes = np.empty(mosaic.shape, np.uint16)
    for (row, column), plane in np.ndenumerate(pattern):
        cell = np.s_[row :: len(pattern), column :: len(pattern)]
        signal = (mosaic[cell] * np.float32(multipliers[plane] / peak)) ** (1 / exponent)
        codes[cell] = signal * _MAX_CODE + 0.5
    padded = codes[_compute_padded_indices(height, len(pattern))].take(_compute_padded_indices(width, len(pattern)), 1)
    interpolated = _run_libraw(padded, pattern)[_BORDER:-_BORDER, _BORDER:-_BORDER]
    return apply_table(interpolated, np.linspace(0, 1, _MAX_CODE + 1) ** exponent * (peak / multipliers[:, None]))


def _compute_padded_indices(length: int, period: int) -> np.ndarray:
    """Return the indices that extend an axis by `_BORDER` on each side, by repeating its outermost period."""
    indices = np.arange(-_BORDER, length + _BORDER)
    last_start = length - period
    return np.select(
        [indices < 0, indices >= length], [indices % period, last_start + (indices - last_start) % period], indices
    )


def _run_libraw(codes: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """Demosaic (H, W) uint16 `codes` to (H, W, 3) with no other processing. LibRaw accepts only files."""
    tags = [
        (271, "s", 0, "gmlut", True),  # Make
        (272, "s", 0, "Mosaic", True),  # Model
        (Tag.CFARepeatPatternDim, "H", 2, pattern.shape, True),
        (Tag.CFAPattern, "B", pattern.size, pattern.ravel().tolist(), True),
        (Tag.DNGVersion, "B", 4, (1, 4, 0, 0), True),
        (Tag.WhiteLevel, "H", 1, _MAX_CODE, True),
    ]
    stream = io.BytesIO()
    tifffile.imwrite(stream, codes, photometric="cfa", subfiletype=0, metadata=None, extratags=tags)
    stream.seek(0)
    with translate_decoder_errors("DNG"), rawpy.imread(stream) as raw:
        return raw.postprocess(
            no_auto_scale=True, no_auto_bright=True, gamma=(1, 1), output_bps=16, output_color=rawpy.ColorSpace.raw
        )


def _interpolate_plane(mosaic: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Fill one plane, whose `cells` of the pattern are true, with a triangle-weighted mean of its nearby samples."""
    from scipy.ndimage import correlate1d  # slow to import

    height, width = mosaic.shape
    is_sampled = cells[np.ix_(np.arange(height) % cells.shape[0], np.arange(width) % cells.shape[1])]
    sums = np.stack([mosaic * is_sampled, is_sampled], dtype=np.float32)
    for axis, period in enumerate(cells.shape, 1):
        sums = correlate1d(sums, period - np.abs(np.arange(1 - period, period)), axis, mode="constant")
    return np.where(is_sampled, mosaic, sums[0] / np.maximum(sums[1], 1))
