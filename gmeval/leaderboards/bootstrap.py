"""Paired percentile bootstrap: all methods are resampled on the same groups of images.

The training seeds of each method are resampled independently.
"""

import numpy as np

RESAMPLE_COUNT = 2000
CONFIDENCE = 0.95
MIN_GROUP_COUNT = 6  # with fewer, even a better score on every group is not significant at this confidence
_INFINITY_SUBSTITUTE = 1e12  # replaces an infinite PSNR, so that a weight of zero gives zero instead of NaN


def resample_means(scores: np.ndarray, group_indices: np.ndarray) -> np.ndarray:
    """Sample whole groups with replacement, and average the scores of their images. The seed is fixed.

    Args:
        scores: Shape (images, ...).
        group_indices: Group of each image, numbered from 0 without gaps, shape (images,).

    Returns:
        Means, shape (RESAMPLE_COUNT, ...).
    """
    rng = np.random.default_rng(0)
    group_count = int(group_indices.max()) + 1
    finite_scores = np.clip(scores, -_INFINITY_SUBSTITUTE, _INFINITY_SUBSTITUTE).reshape(len(scores), -1)
    means = []
    for _ in range(RESAMPLE_COUNT):
        group_weights = np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
        image_weights = group_weights[group_indices]
        means.append(image_weights @ finite_scores / image_weights.sum())
    return np.reshape(means, (RESAMPLE_COUNT, *scores.shape[1:]))


def resample_seeds(means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample training seeds with replacement, and average them.

    A plain bootstrap of a few seeds is far too narrow: both seeds of one model beat both seeds of an identical
    model in one experiment out of six. The deviation from the mean is therefore scaled by `sqrt(seeds / chi^2)`,
    which removes the bias of its variance and gives it the tails of Student's t distribution.

    Args:
        means: Results of `resample_means` for the seeds of one method, shape (RESAMPLE_COUNT, seeds, metrics).
        rng: A generator that no other method uses.

    Returns:
        Means, shape (RESAMPLE_COUNT, metrics).
    """
    seed_count = means.shape[1]
    if seed_count == 1:
        return means[:, 0]
    indices = rng.integers(seed_count, size=(RESAMPLE_COUNT, seed_count, 1))
    mean = means.mean(axis=1)
    deviation = np.take_along_axis(means, indices, axis=1).mean(axis=1) - mean
    return mean + deviation * np.sqrt(seed_count / rng.chisquare(seed_count - 1, (RESAMPLE_COUNT, 1)))


def compute_interval(samples: np.ndarray) -> tuple[float, float]:
    """Return the bounds of the central `CONFIDENCE` interval of `samples`, shape (RESAMPLE_COUNT,)."""
    bounds = np.quantile(samples, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], method="nearest")
    low, high = np.where(np.abs(bounds) > _INFINITY_SUBSTITUTE**0.5, np.copysign(np.inf, bounds), bounds)
    return float(low), float(high)
