"""SR-SIM, with the steps and the constants of `gmeval.metrics.srsim`."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gmeval.metrics import srsim

from .primitives import compute_safe_sqrt, correlate_separable, mix_channels, resize_cubic

_MIN_SPECTRUM_PEAK = 1e-20  # a darker image counts as black
# Relative to the spectrum's maximum. Smaller coefficients are rounding errors, with huge and meaningless gradients.
_MIN_DIFFERENTIATED_MAGNITUDE = 1e-7


def compute_srsim(prediction: Tensor, reference: Tensor) -> Tensor:
    """Compute SR-SIM, shape (B,), of RGB images of shape (B, 3, H, W) with a data range of 1."""
    lumas = _compute_decimated_luma(prediction), _compute_decimated_luma(reference)
    prediction_saliency, reference_saliency = map(_compute_saliency, lumas)
    prediction_gradient, reference_gradient = map(_compute_gradient, lumas)
    saliency_similarity = _compute_similarity(prediction_saliency, reference_saliency, srsim.SALIENCY_CONSTANT)
    gradient_similarity = _compute_similarity(prediction_gradient, reference_gradient, srsim.GRADIENT_CONSTANT)
    similarity = saliency_similarity * gradient_similarity.sqrt()
    weights = torch.maximum(prediction_saliency, reference_saliency)
    weights = weights + (weights.sum(dim=(1, 2, 3), keepdim=True) == 0)  # uniform if neither image has saliency
    return (similarity * weights).sum(dim=(1, 2, 3)) / weights.sum(dim=(1, 2, 3))


def _compute_decimated_luma(images: Tensor) -> Tensor:
    """Return the luma from 0 to 255 after a box filter, shape (B, 1, ceil(H / factor), ceil(W / factor))."""
    height, width = images.shape[2:]
    luma = mix_channels(images, 255 * np.array([srsim.LUMA_WEIGHTS]))
    factor = srsim.compute_decimation_factor(height, width)
    if factor == 1:
        return luma
    offset = (factor - 1) // 2
    padded = functional.pad(luma, (offset, -width % factor - offset, offset, -height % factor - offset))
    return functional.avg_pool2d(padded, factor)


def _compute_saliency(luma: Tensor) -> Tensor:
    """Return the spectral residual saliency of `luma` (B, 1, H, W), normalised to [0, 1] before upsampling."""
    height, width = luma.shape[2:]
    scale = srsim.SALIENCY_SCALE
    spectrum = torch.fft.fft2(resize_cubic(luma, (math.ceil(height * scale), math.ceil(width * scale)), scale))
    magnitude = spectrum.detach().abs()
    peak = magnitude.amax(dim=(2, 3), keepdim=True)
    spectrum = torch.where(magnitude > _MIN_DIFFERENTIATED_MAGNITUDE * peak, spectrum, spectrum.detach())
    spectrum = spectrum * torch.where(peak > _MIN_SPECTRUM_PEAK, 1 / peak, 0)
    log_magnitude = spectrum.abs().clamp(min=srsim.MIN_RELATIVE_MAGNITUDE).log()
    local_mean = functional.avg_pool2d(functional.pad(log_magnitude, (1, 1, 1, 1), "replicate"), 3, stride=1)
    residual = torch.fft.ifft2(spectrum * (-local_mean).exp())
    before, after = (len(srsim.GAUSSIAN) - 1) // 2, len(srsim.GAUSSIAN) // 2
    energy = functional.pad(residual.real.square() + residual.imag.square(), (before, after, before, after))
    saliency = correlate_separable(energy, srsim.GAUSSIAN)
    saliency = saliency - saliency.amin(dim=(2, 3), keepdim=True)
    extent = saliency.amax(dim=(2, 3), keepdim=True)
    return resize_cubic(saliency / torch.where(extent > 0, extent, 1), (height, width))


def _compute_gradient(luma: Tensor) -> Tensor:
    """Return the magnitude of the Scharr gradient of `luma` (B, 1, H, W), with zeros outside the image."""
    padded = functional.pad(luma, (1, 1, 1, 1))
    outer_weight, centre_weight, _ = srsim.SCHARR_SMOOTHING

    def differentiate_horizontally(planes: Tensor) -> Tensor:
        difference = planes[..., :-2] - planes[..., 2:]
        outer = difference[..., :-2, :] + difference[..., 2:, :]
        return outer.mul_(outer_weight).add_(difference[..., 1:-1, :], alpha=centre_weight)

    gradient_x, gradient_y = differentiate_horizontally(padded), differentiate_horizontally(padded.mT).mT
    return compute_safe_sqrt(gradient_x.square().addcmul_(gradient_y, gradient_y))


def _compute_similarity(first: Tensor, second: Tensor, constant: float) -> Tensor:
    return (first * second).mul_(2).add_(constant) / first.square().addcmul_(second, second).add_(constant)
