"""Peak signal-to-noise ratio, and the mean squared error in the PQ domain that training uses."""

import math

import torch
from torch import Tensor

from ..ops.domains import encode_hdr_as_pq

_MIN_SQUARED_ERROR = 1e-30  # keeps the gradient of the logarithm within the range of float32


def compute_pq_mse(prediction: Tensor, reference: Tensor, to_bt2020: Tensor) -> Tensor:
    """Compute the mean squared error of each image in PQ-encoded BT.2020, as the metric `psnr_pq` does.

    Args:
        prediction: Linear RGB, shape (B, 3, H, W); 1.0 is 203 cd/m².
        reference: Reference image, with the same shape, unit and primaries.
        to_bt2020: Matrix from the primaries of each image to BT.2020, shape (B, 3, 3).

    Returns:
        The error, shape (B,). The PSNR in dB is `-10 * log10(error)`.
    """

    def encode_image(linear_rgb: Tensor) -> Tensor:
        # Unlike a matrix product, an elementwise one stays in float32 under autocast and TF32.
        return encode_hdr_as_pq((to_bt2020[..., None, None] * linear_rgb[:, None]).sum(2))

    return (encode_image(prediction) - encode_image(reference)).square().mean(dim=(1, 2, 3))


def compute_psnr(prediction: Tensor, reference: Tensor) -> Tensor:
    """Compute the PSNR in dB, shape (B,), of images of shape (B, C, H, W) with a data range of 1.

    Identical images give infinity, with a gradient of 0.
    """
    error = (prediction - reference).square().mean(dim=(1, 2, 3))
    return torch.where(error == 0, math.inf, -10 * error.clamp(min=_MIN_SQUARED_ERROR).log10())
