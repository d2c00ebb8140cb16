"""Structural similarity (Wang et al. 2004), as scikit-image computes it with Gaussian weights.

The formula is expressed in the sum s and the difference d of the two images:

    SSIM = (1 - 2 mean(d)^2 / (mean(s)^2 + mean(d)^2 + 2 C1)) * (1 - 2 var(d) / (var(s) + var(d) + 2 C2))

This form needs four blurs instead of five, and its float32 rounding error is relative to 1 - SSIM.
"""

import numpy as np

from gmdata.kernels.jit import clamp_min, f32, kernel
from gmdata.kernels.pointwise import sum_row
from gmdata.kernels.simd import load, splat, store

WINDOW_SIZE, SIGMA = 11, 1.5
C1, C2 = 0.01**2, 0.03**2  # for a data range of 1
LANES = 32


def create_window(height: int, width: int) -> np.ndarray:
    """Create the normalised one-dimensional Gaussian window, shape (N,), float32.

    N is `WINDOW_SIZE`, or the largest odd size that fits an image with a side shorter than that.
    """
    radius = (min(WINDOW_SIZE, height, width) - 1) // 2
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / SIGMA) ** 2)
    return (taps / taps.sum()).astype(np.float32)


@kernel
def store_sum_difference(prediction: np.ndarray, reference: np.ndarray, slot: np.ndarray) -> None:
    """Write the sum and the difference of two rows of shape (W,) to `slot` (2, pitch)."""
    for x in range(prediction.size):
        slot[0, x] = prediction[x] + reference[x]
        slot[1, x] = prediction[x] - reference[x]


@kernel
def sum_ssim_row(
    ring_buffer: np.ndarray, top_slot: int, taps: np.ndarray, window_count: int, scratch: np.ndarray
) -> float:
    """Sum SSIM over one row of windows in one channel.

    Args:
        ring_buffer: The last N rows from `store_sum_difference`, shape (N, 2, pitch). `pitch` must include at least
            `LANES` elements of padding.
        top_slot: Index in `ring_buffer` of the top row of the windows.
        taps: From `create_window`, shape (N,).
        window_count: Number of windows in the row, W - N + 1.
        scratch: Temporary storage, shape (4, pitch).
    """
    window_size, pitch = taps.size, ring_buffer.shape[2]
    for x in range(0, window_count + window_size - 1, LANES):
        mean_s = mean_d = square_s = square_d = splat(0, LANES)
        slot = top_slot
        for k in range(window_size):
            s, d = (
                load(ring_buffer, 2 * slot * pitch + x, LANES),
                load(ring_buffer, (2 * slot + 1) * pitch + x, LANES),
            )
            weighted_s, weighted_d = s * splat(taps[k], LANES), d * splat(taps[k], LANES)
            mean_s, mean_d = mean_s + weighted_s, mean_d + weighted_d
            square_s, square_d = square_s + weighted_s * s, square_d + weighted_d * d
            slot = slot + 1 if slot + 1 < window_size else 0
        store(scratch, x, mean_s)
        store(scratch, pitch + x, mean_d)
        store(scratch, 2 * pitch + x, square_s)
        store(scratch, 3 * pitch + x, square_d)
    for x in range(0, window_count, LANES):
        mean_s = mean_d = square_s = square_d = splat(0, LANES)
        for k in range(window_size):
            weight = splat(taps[k], LANES)
            mean_s = mean_s + weight * load(scratch, x + k, LANES)
            mean_d = mean_d + weight * load(scratch, pitch + x + k, LANES)
            square_s = square_s + weight * load(scratch, 2 * pitch + x + k, LANES)
            square_d = square_d + weight * load(scratch, 3 * pitch + x + k, LANES)
        store(scratch, x, mean_s * mean_s)
        store(scratch, pitch + x, mean_d * mean_d)
        store(scratch, 2 * pitch + x, square_s - mean_s * mean_s)
        store(scratch, 3 * pitch + x, square_d - mean_d * mean_d)
    for x in range(window_count):
        variance_s, variance_d = clamp_min(scratch[2, x], 0), clamp_min(scratch[3, x], 0)
        luminance_term = f32(1) - f32(2) * scratch[1, x] / (scratch[0, x] + scratch[1, x] + f32(2 * C1))
        scratch[0, x] = luminance_term * (f32(1) - f32(2) * variance_d / (variance_s + variance_d + f32(2 * C2)))
    return sum_row(scratch[0, :window_count])
