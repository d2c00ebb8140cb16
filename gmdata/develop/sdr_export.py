"""The SDR rendition that an image editor derives from a graded HDR image when it exports a gain map.

The model and its parameter ranges were fitted to exports of Lightroom and Camera Raw (docs/datasets.md).
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter

from ..colour import get_luminance_weights
from ..image import HdrImage, SdrImage
from ..kernels.jit import clamp_max, clamp_min, exp2, f32, kernel, log2
from ..kernels.pointwise import (
    Matrix,
    compute_log2_luminance,
    compute_min_max,
    dot,
    encode_srgb_row,
    flatten_rows,
    to_kernel_matrix,
    transform_row_to_planar,
)
from ..kernels.resample import compute_limited_size, resize
from ..runtime.buffer_pool import allocate_buffer
from ..runtime.threads import run_bands
from .local_laplacian import fit_local_affine, resize_to_working_size
from .parameters import MAX_HEADROOM
from .tone_curve import MID_GREY, PRIMARIES, ToneCurve, apply_tone_curve, compute_colour_matrix, tone_map_row

_SDR_PEAK = 1.12  # asymptote of the tone curve; values above approximately three stops over SDR white clip
_LUMINANCE_CURVE_WEIGHT = 0.7  # weight of the curve applied to luminance, which preserves chromaticity
_EDGE_VARIANCE = 4.0  # stops²; differences well above its square root are edges, which clarity does not amplify
_BLACK_OFFSET = 2.0**-8
_BLUR_SIDE = 64  # pixels


@dataclass(frozen=True)
class ExportParameters:
    """Parameters of `export_sdr`. The first four edit the HDR image, and the others map it to SDR.

    Attributes:
        exposure: Stops added to the HDR image.
        contrast: Log-log slope applied to the HDR image's luminance, pivoted at mid-grey.
        saturation: Chroma scale factor; 0 is monochrome.
        temperature: White balance: gain of red relative to blue, in stops.
        sdr_exposure: Stops added before the tone curve.
        sdr_contrast: Log-log slope of the tone curve below its shoulder.
        shoulder: Sharpness of the tone curve's shoulder; 1 gives Reinhard's curve.
        clarity: Fraction by which local contrast is increased.
        clarity_radius: Standard deviation of the blur that defines local contrast, as a fraction of the long side.
    """

    exposure: float = 0.0
    contrast: float = 1.0
    saturation: float = 1.0
    temperature: float = 0.0
    sdr_exposure: float = 0.05
    sdr_contrast: float = 0.93
    shoulder: float = 1.0
    clarity: float = 0.42
    clarity_radius: float = 0.045

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        """Sample parameters around the defaults."""
        # The order of the calls to `rng` determines the pixels of every variant in a data set.
        return cls(
            exposure=rng.normal(0, 0.5),
            contrast=rng.normal(1, 0.1),
            saturation=0.0 if rng.random() < 0.05 else rng.uniform(0.8, 1.25),
            temperature=rng.normal(0, 0.24),
            sdr_exposure=rng.normal(cls.sdr_exposure, 0.25),
            sdr_contrast=rng.normal(cls.sdr_contrast, 0.08),
            shoulder=rng.uniform(0.85, 1.15),
            clarity=cls.clarity * rng.uniform(0.5, 1.5),
            clarity_radius=rng.uniform(0.02, 0.07),
        )


def export_sdr(image: HdrImage, parameters: ExportParameters | None = None) -> tuple[SdrImage, HdrImage]:
    """Edit a graded HDR image, and derive its SDR rendition.

    Args:
        image: Linear RGB, shape (H, W, 3); 1.0 is SDR white.
        parameters: None selects the defaults, which make no edit to the HDR image.

    Returns:
        The 8-bit SDR and the edited HDR rendition, both of shape (H, W, 3) in Display P3. The HDR rendition is
        clipped at `MAX_HEADROOM` stops above SDR white or at the peak of `image`, whichever is higher.
    """
    parameters = parameters or ExportParameters()
    pixels = image.replace_non_finite().pixels
    matrix = compute_colour_matrix(image.primaries, parameters.saturation, parameters.temperature)
    luminance_weights = get_luminance_weights(PRIMARIES)
    hdr_peak = max(2**MAX_HEADROOM, compute_min_max(pixels)[1])
    offset = parameters.exposure + (1 - parameters.contrast) * np.log2(MID_GREY)

    stops = resize_to_working_size(compute_log2_luminance(pixels, luminance_weights @ matrix, _BLACK_OFFSET))
    stops = np.minimum(f32(parameters.contrast) * stops + f32(offset), f32(np.log2(hdr_peak)))
    blur = partial(_blur_gaussian, relative_sigma=parameters.clarity_radius)
    slope, intercept = fit_local_affine(stops, stops, pixels.shape[:2], blur, _EDGE_VARIANCE)

    sdr, hdr = allocate_buffer(pixels.shape, np.uint8), allocate_buffer(pixels.shape)
    settings = offset, parameters.contrast, hdr_peak, parameters.sdr_exposure, parameters.clarity
    run_bands(
        _render_rows,
        pixels.shape,
        flatten_rows(pixels),
        to_kernel_matrix(matrix),
        slope,
        intercept,
        tuple(f32(value) for value in settings),
        ToneCurve.from_mid_grey(parameters.sdr_contrast, parameters.shoulder, _SDR_PEAK, hue_preservation=1),
        to_kernel_matrix(luminance_weights[None]),
        flatten_rows(sdr),
        flatten_rows(hdr),
    )
    return SdrImage(sdr, PRIMARIES), HdrImage(hdr, PRIMARIES)


def _blur_gaussian(plane: np.ndarray, relative_sigma: float) -> np.ndarray:
    """Blur at a reduced size. `relative_sigma` is a fraction of the long side."""
    downsampled = resize(plane, compute_limited_size(plane.shape, _BLUR_SIDE), "area")
    blurred = gaussian_filter(downsampled, relative_sigma * max(downsampled.shape))
    return resize(blurred, plane.shape, "bilinear")


@kernel
def _render_rows(
    pixels: np.ndarray,
    matrix: Matrix,
    slope: np.ndarray,
    intercept: np.ndarray,
    settings: tuple[float, ...],
    curve: ToneCurve,
    luminance_weights: Matrix,
    sdr: np.ndarray,
    hdr: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Render a band of both renditions. `slope * stops + intercept` is the luminance without its detail."""
    offset, contrast, hdr_peak, sdr_exposure, clarity = settings
    width = slope.shape[1]
    rgb, tone_mapped = np.empty((3, width), f32), np.empty((3, width), f32)
    exposure, gain, sdr_row = np.empty(width, f32), np.empty(width, f32), np.empty(3 * width, f32)
    for y in range(start, stop):
        hdr_row = hdr[y]
        transform_row_to_planar(pixels[y], matrix, rgb)
        for x in range(width):
            luminance = clamp_min(dot(luminance_weights[0], rgb[0, x], rgb[1, x], rgb[2, x]), 1e-9)
            gain[x] = exp2(offset + (contrast - f32(1)) * log2(luminance))
            stops = clamp_max(contrast * log2(luminance + f32(_BLACK_OFFSET)) + offset, log2(hdr_peak))
            exposure[x] = sdr_exposure + clarity * (stops - slope[y, x] * stops - intercept[y, x])
        for channel in range(3):
            for x in range(width):
                rgb[channel, x] = clamp_max(rgb[channel, x] * gain[x], hdr_peak)
        for x in range(width):
            luminance = clamp_min(dot(luminance_weights[0], rgb[0, x], rgb[1, x], rgb[2, x]), 1e-9)
            gain[x] = apply_tone_curve(log2(luminance) + exposure[x], curve) / luminance
        tone_map_row(rgb, exposure, curve, tone_mapped)
        for x in range(width):
            for channel in range(3):
                mapped, value = tone_mapped[channel, x], rgb[channel, x]
                hdr_row[3 * x + channel] = value
                sdr_row[3 * x + channel] = mapped + f32(_LUMINANCE_CURVE_WEIGHT) * (gain[x] * value - mapped)
        encode_srgb_row(sdr_row, sdr[y])
