"""The input and output encodings of the data sets on which the baselines' authors trained their networks."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gmdata.colour import compute_conversion_matrix, compute_rgb_to_xyz_matrix
from gmdata.gain import GAMMA

from .domains import DOMAINS, Domain, decode_srgb_tensor, encode_hdr_as_pq

NTIRE_GAMMA = 2.24
_MIN_LINEAR = 1e-6  # keeps a gain without an offset finite at black


class Encoding(NamedTuple):
    """What a network reads and writes.

    Attributes:
        output: Conversions between its output and linear RGB in the primaries of the SDR image, for tensors of
            shape (B, 3, H, W).
        requires_bt709: The SDR image must have BT.709 primaries. Otherwise the data set defines none.
        input_matrix: From linear BT.709 to the network's input, shape (3, 3). With None, it reads code values.
        input_scale: Factor of the network's input.
        downscale: The network runs at the image's size divided by this.
        is_sdr: The output is clipped at SDR white.
    """

    output: Domain
    requires_bt709: bool = False
    input_matrix: np.ndarray | None = None
    input_scale: float = 1.0
    downscale: int = 1
    is_sdr: bool = False

    def encode_input(self, codes: Tensor) -> Tensor:
        """Convert sRGB code values from 0 to 1, shape (B, 3, H, W), to the network's input of the same shape."""
        if self.input_matrix is None:
            return self.input_scale * codes
        return self.input_scale * apply_colour_matrix(self.input_matrix, decode_srgb_tensor(codes))


def apply_colour_matrix(matrix: np.ndarray, pixels: Tensor) -> Tensor:
    """Multiply each pixel of `pixels`, shape (B, 3, H, W), by `matrix`, shape (N, 3), giving (B, N, H, W)."""
    return torch.einsum("ij,bjhw->bihw", pixels.new_tensor(matrix), pixels)


def encode_srgb_tensor(linear: Tensor) -> Tensor:
    """Invert `decode_srgb_tensor` for non-negative values of any shape. Values above 1 continue the curve."""
    return torch.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear.clamp(min=0.0031308) ** (1 / 2.4) - 0.055)


def _create_gmnet_domain(peak: float) -> Domain:
    """Return the domain of GMNet: a gain with no offset, as a fraction of `log2(peak)` stops."""

    def compute_gain(hdr: Tensor, sdr: Tensor) -> Tensor:
        ratio = (hdr + _MIN_LINEAR) / (sdr**GAMMA + _MIN_LINEAR)
        return ratio.clamp(1, peak).log() / math.log(peak)

    return Domain(compute_gain, lambda value, sdr: sdr**GAMMA * peak ** value.clamp(0, 1))


_TO_BT2020, _FROM_BT2020 = compute_conversion_matrix("bt709", "bt2020"), compute_conversion_matrix("bt2020", "bt709")
# CIE XYZ for the white point D50, as in DNG: the space whose primaries are the three axes, scaled to that white
_D50_X, _D50_Y = 0.3457, 0.3585
_TO_XYZ = np.diag([_D50_X / _D50_Y, 1, (1 - _D50_X - _D50_Y) / _D50_Y]) @ np.linalg.solve(
    compute_rgb_to_xyz_matrix((1, 0, 0, 1, 0, 0, _D50_X, _D50_Y)), compute_rgb_to_xyz_matrix("bt709")
)
_PQ_BT2020 = Domain(
    lambda hdr, sdr: encode_hdr_as_pq(apply_colour_matrix(_TO_BT2020, hdr)),
    lambda signal, sdr: apply_colour_matrix(_FROM_BT2020, DOMAINS["pq"].to_hdr(signal, sdr)),
)
_NTIRE = Domain(lambda hdr, sdr: hdr ** (1 / NTIRE_GAMMA), lambda value, sdr: value.clamp(min=0) ** NTIRE_GAMMA)
_SRGB = Domain(lambda hdr, sdr: encode_srgb_tensor(hdr), lambda value, sdr: decode_srgb_tensor(value.clamp(min=0)))

ENCODINGS = {
    "hdrtv": Encoding(_PQ_BT2020, requires_bt709=True),
    "ntire": Encoding(_NTIRE),
    "gmnet-synthetic": Encoding(_create_gmnet_domain(8)),
    "gmnet-real": Encoding(_create_gmnet_domain(5), downscale=2),
    "srgb": Encoding(_SRGB, requires_bt709=True, is_sdr=True),
    "srgb-scaled": Encoding(_SRGB, requires_bt709=True, input_scale=255 / 65535, is_sdr=True),
    "xyz": Encoding(_SRGB, requires_bt709=True, input_matrix=_TO_XYZ, is_sdr=True),
    "zyx": Encoding(_SRGB, requires_bt709=True, input_matrix=_TO_XYZ[::-1].copy(), is_sdr=True),
}
