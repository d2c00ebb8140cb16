"""Adjustment of a prediction to `max_gain` and `headroom`. This module does not import torch.

Both options multiply the gain over the linear SDR image, in stops, by one weight for the whole image. A gain-map
viewer does the same on a display with limited headroom.
"""

import math

import numpy as np

from gmdata.colour import decode_srgb, get_luminance_weights
from gmdata.gain import MAX_GAIN_QUANTILE, OFFSET
from gmdata.image import compute_signal_levels
from gmdata.kernels.pointwise import compute_min_max

from ..ops.cpu import scale_gain
from .options import PredictionOptions

MAX_WEIGHT = 16.0  # larger weights would amplify the error of a prediction that has almost no gain
_SAMPLE_PIXEL_COUNT = 2**18
_CANDIDATE_FRACTION = 0.02
_ITERATION_COUNT = 6


def adjust_strength(hdr: np.ndarray, pixels: np.ndarray, primaries: str, options: PredictionOptions) -> np.ndarray:
    """Apply `options.max_gain` and then `options.headroom` to `hdr`, in place, and return it.

    Args:
        hdr: The prediction: C-contiguous float32 linear RGB, shape (H, W, 3).
        pixels: The code values from which it was predicted, of the same shape.
        primaries: Primaries of both.
        options: Of the prediction.
    """
    if options.max_gain is None and options.headroom is None:
        return hdr
    is_float = pixels.dtype.kind == "f"
    base, curve = (decode_srgb(pixels), None) if is_float else (pixels, decode_srgb(compute_signal_levels(pixels)))
    if options.max_gain is not None:
        step = get_sample_step(hdr.shape[0], hdr.shape[1])
        sample = base[::step, ::step] if curve is None else curve.astype(np.float32).take(base[::step, ::step])
        scale_gain(hdr, base, curve, solve_max_gain_weight(sample, hdr[::step, ::step], primaries, options.max_gain))
    if options.headroom is not None and (peak := compute_min_max(hdr)[1]) > 2**options.headroom:
        weight = compute_peak_gain(2**options.headroom) / compute_peak_gain(peak)
        scale_gain(hdr, base, curve, weight, 2**options.headroom)
    return hdr


def compute_peak_gain(peak: float) -> float:
    """Return the gain in stops that raises SDR white to the linear value `peak`."""
    return math.log2((peak + OFFSET) / (1 + OFFSET))


def get_sample_step(height: int, width: int) -> int:
    """Return the step in rows and columns between the pixels on which the maximum gain is measured."""
    return math.ceil(math.sqrt(height * width / _SAMPLE_PIXEL_COUNT))


def solve_max_gain_weight(sdr_linear: np.ndarray, hdr: np.ndarray, primaries: str, max_gain: float) -> float:
    """Return the weight that gives `hdr` a maximum gain of `max_gain` stops, or 1 if it has no gain to scale.

    `sdr_linear` and `hdr` are linear RGB of shape (..., 3). The weight is at most `MAX_WEIGHT`.
    """
    luminance_weights = get_luminance_weights(primaries).astype(np.float32)
    base, target = sdr_linear.reshape(-1, 3) + OFFSET, np.maximum(hdr.reshape(-1, 3), 0) + OFFSET

    def compute_ratios(base: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.einsum("pc,c->p", target, luminance_weights) / np.einsum("pc,c->p", base, luminance_weights)

    # The weight barely changes the order of the pixels, so only those with the largest gain are iterated on.
    pixel_count = len(base)
    first_candidate = math.floor((pixel_count - 1) * (1 - _CANDIDATE_FRACTION))
    candidates = np.argpartition(compute_ratios(base, target), first_candidate)[first_candidate:]
    base, gain = base[candidates], np.log2(target[candidates] / base[candidates], dtype=np.float64)
    rank = MAX_GAIN_QUANTILE * (pixel_count - 1) - first_candidate
    weight = 1.0
    for _ in range(_ITERATION_COUNT):  # the luminance gain is almost proportional to the weight
        ratios = np.sort(compute_ratios(base, base * np.exp2(weight * gain)))
        measured = math.log2(np.interp(rank, np.arange(len(ratios)), ratios))
        if measured < 1e-3:
            return 1.0
        weight = min(weight * max_gain / measured, MAX_WEIGHT)
    return weight
