"""Baselines that apply the same mapping to every image."""

import numpy as np
import torch
from torch import Tensor, nn

from gmdata.colour import compute_conversion_matrix
from gmdata.constants import SDR_WHITE_NITS

from ..ops.domains import DOMAINS, encode_hdr_as_pq
from .base import TILE_SIDE, Model, Output, TrainingTarget, View


class SdrIdentity(Model):
    """The SDR image, linearised with the sRGB curve and otherwise unchanged."""

    pointwise, learned = True, False

    def __init__(self) -> None:
        super().__init__("srgb-gain")

    def forward(self, view: View) -> Output:
        """Return a gain of 0 stops, shape (B, 3, H, W)."""
        return Output(torch.zeros_like(view.sdr))


class GlobalCurve(Model):
    """One gain in stops for each 8-bit code value, the same for all channels and images."""

    pointwise, learned = True, False

    def __init__(self) -> None:
        super().__init__("gain")
        self.stops = nn.Parameter(torch.zeros(256))

    def initialise_from_data(self, view: View, target: TrainingTarget) -> None:
        """Fit the curve by least squares in PQ, which maps each code value to the mean of its PQ values.

        The gains of code values that do not occur in `view.sdr` are interpolated.
        """
        codes = (view.sdr * 255).round().long().flatten()
        counts = torch.bincount(codes, minlength=256)
        pq_sums = torch.bincount(codes, encode_hdr_as_pq(target.hdr).flatten().double(), 256)
        pq_means = pq_sums / counts.clamp(min=1)
        levels = torch.linspace(0, 1, 256)
        stops = DOMAINS["gain"].from_hdr(DOMAINS["pq"].to_hdr(pq_means, levels), levels)
        self.stops.data[:] = torch.from_numpy(np.interp(levels, levels[counts > 0], stops[counts > 0]))

    def forward(self, view: View) -> Output:
        """Interpolate the curve linearly. The result is in stops, shape (B, 3, H, W)."""
        code = view.sdr * 255
        lower_code = code.floor().clamp(max=254).long()
        return Output(torch.lerp(self.stops[lower_code], self.stops[lower_code + 1], code - lower_code))


class Bt2446A(Model):
    """SDR to HDR conversion by Method A of Report ITU-R BT.2446. It always maps white to 1000 cd/m²."""

    pointwise, learned = True, False

    def __init__(self) -> None:
        super().__init__("linear")

    def forward(self, view: View) -> Output:
        """Convert `view.sdr`, shape (B, 3, H, W), which must have BT.2020 primaries."""
        red, green, blue = view.sdr.unbind(1)
        luma = 0.2627 * red + 0.6780 * green + 0.0593 * blue
        cb, cr = (blue - luma) / 1.8814, (red - luma) / 1.4746
        luma_code = 255 * luma
        shadow_exponent = 1.8712e-5 * luma_code**2 - 2.7334e-3 * luma_code + 1.3141
        highlight_exponent = 2.8305e-6 * luma_code**2 - 7.4622e-4 * luma_code + 1.2528
        hdr_luma = luma_code ** torch.where(luma_code <= 70, shadow_exponent, highlight_exponent)
        chroma_scale = torch.where(luma > 0, 1.075 * hdr_luma / luma, 1)
        colour_differences = torch.stack([1.4746 * cr, -0.16455 * cb - 0.57135 * cr, 1.8814 * cb], dim=1)
        nits = 1000 * ((hdr_luma[:, None] + chroma_scale[:, None] * colour_differences) / 1000).clamp(0, 1) ** 2.4
        return Output(DOMAINS[self.domain].from_hdr(nits / SDR_WHITE_NITS, view.sdr))

    def infer(self, sdr: Tensor, primaries: str = "bt709", tile_side: int = TILE_SIDE) -> Tensor:
        """Like `Model.infer`, but convert to BT.2020 with BT.1886's gamma of 2.4, and convert the result back."""
        to_bt2020 = sdr.new_tensor(compute_conversion_matrix(primaries, "bt2020"))
        bt2020_codes = torch.einsum("ij,bjhw->bihw", to_bt2020, sdr**2.4).clamp(0, 1) ** (1 / 2.4)
        return torch.einsum("ij,bjhw->bihw", to_bt2020.inverse(), super().infer(bt2020_codes))
