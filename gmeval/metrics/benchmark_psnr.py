"""The PSNR variants of the GMNet and NTIRE 2021 benchmarks. Each has one mean squared error over all channels."""

import numpy as np

from gmdata.formats.benchmarks import NTIRE_GAMMA

from .comparison import Comparison
from .psnr import compute_psnr, sum_squared_error

MU = 5000  # compression of NTIRE's mu-law tone curve
_MU_PERCENTILE = 99


def score_gmnet(comparison: Comparison) -> dict[str, float]:
    """Compute the PSNR of unclipped linear RGB, with the reference's peak and with the preset's fixed peak."""
    protocol = comparison.protocol
    assert protocol.fixed_peak is not None
    prediction = comparison.prediction.to(protocol.primaries).pixels
    reference = comparison.reference.to(protocol.primaries).pixels
    error = _compute_mean_squared_error(prediction, reference)
    return {
        "psnr_linear": compute_psnr(error / _find_peak(reference) ** 2),
        "psnr_linear_fixed_peak": compute_psnr(error / protocol.fixed_peak**2),
    }


def score_psnr_l(comparison: Comparison) -> dict[str, float]:
    """Compute NTIRE's PSNR-L, which is measured on gamma-encoded values, with the reference's peak."""
    prediction, reference = (image ** (1 / NTIRE_GAMMA) for image in _convert_to_linear(comparison))
    return {"psnr_l": compute_psnr(_compute_mean_squared_error(prediction, reference) / _find_peak(reference) ** 2)}


def score_psnr_mu(comparison: Comparison) -> dict[str, float]:
    """Compute NTIRE's PSNR-mu, on images that are normalised by a percentile of the reference and tone-mapped."""
    images = _convert_to_linear(comparison)
    scale = float(np.percentile(images[1], _MU_PERCENTILE)) or _find_peak(images[1])
    prediction, reference = (np.log1p(MU * np.tanh(image / scale)) for image in images)
    return {"psnr_mu": compute_psnr(_compute_mean_squared_error(prediction, reference) / np.log1p(MU) ** 2)}


def _convert_to_linear(comparison: Comparison) -> list[np.ndarray]:
    """Return the prediction and the reference in the protocol's primaries, at least 0; 1.0 is SDR white."""
    return [nits / comparison.protocol.white_nits for nits in comparison.nits(comparison.protocol.primaries)]


def _find_peak(reference: np.ndarray) -> float:
    """Return the largest value, or SDR white for a black image."""
    return max(float(reference.max()), 0) or 1.0


def _compute_mean_squared_error(prediction: np.ndarray, reference: np.ndarray) -> float:
    return sum_squared_error(prediction.reshape(-1), reference.reshape(-1)) / reference.size
