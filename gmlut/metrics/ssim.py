"""Structural similarity, in the formulation and with the constants of `gmeval.metrics.ssim`."""

from torch import Tensor

from gmeval.metrics.ssim import C1, C2, create_window

from .primitives import correlate_separable


def compute_ssim(prediction: Tensor, reference: Tensor) -> Tensor:
    """Compute the mean SSIM, shape (B,), of images of shape (B, C, H, W) with a data range of 1."""
    taps = create_window(*prediction.shape[2:])

    def compute_statistics(signal: Tensor) -> tuple[Tensor, Tensor]:
        squared_mean = correlate_separable(signal, taps).square()
        return squared_mean, (correlate_separable(signal.square(), taps) - squared_mean).relu_()

    squared_mean_of_sum, variance_of_sum = compute_statistics(prediction + reference)
    squared_mean_of_difference, variance_of_difference = compute_statistics(prediction - reference)
    luminance_term = _compute_term(squared_mean_of_sum, squared_mean_of_difference, C1)
    structure_term = _compute_term(variance_of_sum, variance_of_difference, C2)
    return (luminance_term * structure_term).mean(dim=(1, 2, 3))


def _compute_term(of_sum: Tensor, of_difference: Tensor, constant: float) -> Tensor:
    """Compute one factor of SSIM from a statistic of the sum of the images, and the same of their difference."""
    return (of_difference / (of_sum + of_difference).add_(2 * constant)).mul(-2).add_(1)
