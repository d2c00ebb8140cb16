"""Verification that an SDR image and an HDR image show the same content at the same position."""

import numpy as np
from scipy import fft, stats

from ..errors import InputError
from ..image import HdrImage, SdrImage

_WINDOW_SIZE = 512
_MIN_RANK_CORRELATION = 0.5  # local tone mapping lowers it
_MIN_PEAK_HEIGHT = 8.0  # in standard deviations of the phase correlation


def check_alignment(sdr: SdrImage, hdr: HdrImage) -> None:
    """Raise `InputError` if the images differ in size or content, or are shifted by a pixel or more."""
    height, width = sdr.pixels.shape[:2]
    if sdr.pixels.shape != hdr.pixels.shape:
        raise InputError(
            f"sizes differ: the SDR image is {width} x {height},"
            f" and the HDR image is {hdr.pixels.shape[1]} x {hdr.pixels.shape[0]}"
        )
    top, left = max(0, (height - _WINDOW_SIZE) // 2), max(0, (width - _WINDOW_SIZE) // 2)
    centre = np.s_[top : top + _WINDOW_SIZE, left : left + _WINDOW_SIZE]
    shift_y, shift_x = _estimate_shift(_compute_ranks(sdr.pixels[centre]), _compute_ranks(hdr.pixels[centre]))
    if shift_y or shift_x:
        raise InputError(f"misaligned: the HDR image is offset by x={shift_x}, y={shift_y} pixels from its SDR image")

    step = max(1, max(height, width) // _WINDOW_SIZE)
    sdr_ranks = _compute_ranks(sdr.pixels[::step, ::step])
    hdr_ranks = _compute_ranks(hdr.pixels[::step, ::step])
    scale = sdr_ranks.std() * hdr_ranks.std()
    if scale and (correlation := (sdr_ranks * hdr_ranks).mean() / scale) < _MIN_RANK_CORRELATION:
        raise InputError(
            "misaligned, or not the same image as its SDR file: the rank correlation must be at least"
            f" {_MIN_RANK_CORRELATION}, got {correlation:.2f}"
        )


def _compute_ranks(pixels: np.ndarray) -> np.ndarray:
    """Return the zero-mean ranks of the green channel, shape (H, W)."""
    ranks = stats.rankdata(pixels[..., 1]).reshape(pixels.shape[:2])
    return ranks - ranks.mean()


def _estimate_shift(reference: np.ndarray, shifted: np.ndarray) -> tuple[int, int]:
    """Return the (y, x) offset by phase correlation, or (0, 0) if the images have too little texture."""
    height, width = reference.shape
    window = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1])
    cross_power = fft.rfft2(shifted * window) * np.conj(fft.rfft2(reference * window))
    correlation = fft.irfft2(cross_power / (np.abs(cross_power) + 1e-9), reference.shape)
    if correlation.max() <= _MIN_PEAK_HEIGHT * correlation.std():
        return 0, 0
    peak_y, peak_x = divmod(int(correlation.argmax()), width)
    return (peak_y + height // 2) % height - height // 2, (peak_x + width // 2) % width - width // 2
