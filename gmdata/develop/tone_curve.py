"""The colour matrix and the tone curve that `tone_mapping` and `sdr_export` both use."""

from typing import NamedTuple, Self

import numpy as np

from ..colour import compute_conversion_matrix, get_luminance_weights
from ..kernels.jit import clamp_max, clamp_min, exp2, f32, inline, kernel, log2

PRIMARIES = "display-p3"  # of every rendition
MID_GREY = 0.18


def compute_colour_matrix(primaries: str, saturation: float, temperature: float, tint: float = 0.0) -> np.ndarray:
    """Compute the (3, 3) matrix that converts to Display P3, and then applies white balance and saturation.

    Args:
        primaries: Primaries of the input.
        saturation: Chroma scale factor; 0 is monochrome.
        temperature: Gain of red relative to blue, in stops.
        tint: Gain of green, in stops.
    """
    to_grey = np.tile(get_luminance_weights(PRIMARIES), (3, 1))
    saturation_matrix = to_grey + saturation * (np.eye(3) - to_grey)
    white_balance = np.diag(np.exp2([temperature / 2, tint, -temperature / 2]))
    return saturation_matrix @ white_balance @ compute_conversion_matrix(primaries, PRIMARIES)


class ToneCurve(NamedTuple):
    """The curve `y = peak * u / (1 + u^shoulder)^(1 / shoulder)`, where `log2(u) = contrast * log2(x) + offset`.

    Attributes:
        contrast: Log-log slope below the shoulder.
        offset: In stops.
        shoulder: Sharpness of the shoulder; 1 gives Reinhard's curve.
        log2_peak: Asymptote, in stops above SDR white.
        hue_preservation: At 0, each channel is mapped independently. At 1, the median channel keeps its relative
            position between the minimum and the maximum channel.
    """

    contrast: float
    offset: float
    shoulder: float
    log2_peak: float
    hue_preservation: float

    @classmethod
    def from_mid_grey(
        cls, contrast: float, shoulder: float, peak: float, hue_preservation: float, exposure: float = 0
    ) -> Self:
        """Create a float32 curve that, apart from its shoulder, raises mid-grey by `exposure` stops."""
        offset = (1 - contrast) * np.log2(MID_GREY) - np.log2(peak) + exposure
        return cls(f32(contrast), f32(offset), f32(shoulder), f32(np.log2(peak)), f32(hue_preservation))


@inline
def apply_tone_curve(stops: float, curve: ToneCurve) -> float:
    """Map the log2 of a linear value to a linear value, where 1.0 is SDR white."""
    log2_u = clamp_max(curve.contrast * stops + curve.offset, 40)
    return exp2(curve.log2_peak + log2_u - log2(f32(1) + exp2(curve.shoulder * log2_u)) / curve.shoulder)


@kernel
def tone_map_row(rgb: np.ndarray, exposure: np.ndarray, curve: ToneCurve, out: np.ndarray) -> None:
    """Apply `curve` to one row.

    Args:
        rgb: Linear RGB, shape (3, W).
        exposure: Stops added to each pixel before the curve, shape (W,).
        curve: Tone curve.
        out: Receives linear RGB, shape (3, W); 1.0 is SDR white.
    """
    for channel in range(3):
        source, target = rgb[channel], out[channel]
        for x in range(exposure.size):
            target[x] = apply_tone_curve(log2(source[x]) + exposure[x], curve)
    for x in range(exposure.size):
        input_min = clamp_max(clamp_max(rgb[0, x], rgb[1, x]), rgb[2, x])
        input_range = clamp_min(clamp_min(rgb[0, x], rgb[1, x]), rgb[2, x]) - input_min
        output_min = clamp_max(clamp_max(out[0, x], out[1, x]), out[2, x])
        output_range = clamp_min(clamp_min(out[0, x], out[1, x]), out[2, x]) - output_min
        ratio = output_range / clamp_min(input_range, 1e-30)
        for channel in range(3):
            same_hue = output_min + (rgb[channel, x] - input_min) * ratio
            out[channel, x] += curve.hue_preservation * (same_hue - out[channel, x])
