"""Peak signal-to-noise ratio, from one mean squared error over all pixels and channels."""

import math

import numpy as np

from gmdata.kernels.jit import reduction_kernel


def compute_psnr(mean_squared_error: float) -> float:
    """Convert a mean squared error to PSNR in dB, for a peak of 1. An error of 0 gives infinity."""
    return -10 * math.log10(mean_squared_error) if mean_squared_error else math.inf


@reduction_kernel
def sum_squared_error(prediction: np.ndarray, reference: np.ndarray) -> float:
    """Sum the squared differences of two arrays of shape (N,) in float64."""
    result = 0.0
    for x in range(prediction.size):
        difference = np.float64(prediction[x] - reference[x])
        result += difference * difference
    return result
