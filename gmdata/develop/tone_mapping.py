"""Automatic exposure and local tone mapping of a scene-linear image."""

import numpy as np

from ..colour import get_luminance_weights
from ..image import HdrImage, SdrImage
from ..kernels.jit import clamp_max, clamp_min, exp2, f32, kernel
from ..kernels.pointwise import (
    Matrix,
    compute_log2_luminance,
    dot,
    encode_srgb_row,
    flatten_rows,
    to_kernel_matrix,
    transform_row_to_planar,
)
from ..runtime.buffer_pool import allocate_buffer
from ..runtime.threads import run_bands
from . import local_laplacian
from .parameters import ToneMappingParameters
from .tone_curve import MID_GREY, PRIMARIES, ToneCurve, compute_colour_matrix, tone_map_row

RAW_MAX_EXPOSURE = 4.5  # stops; a higher exposure only amplifies the noise of a RAW file
# Local compression grows with the scene's dynamic range between these limits, in stops.
_LOW_DYNAMIC_RANGE, _HIGH_DYNAMIC_RANGE = 1.0, 5.0
_HDR_SHOULDER = 2.0
_TYPICAL_KEY = 0.135  # geometric mean luminance of a typical image after exposure
_KEY_WEIGHT = 0.8
_BLACK_FRACTION = 2.0**-7  # of the median luminance; darker pixels are noise, and must not count as edges


def develop_scene(
    scene: HdrImage, parameters: ToneMappingParameters | None = None, max_exposure: float = np.inf
) -> tuple[SdrImage, HdrImage]:
    """Tone map a scene to an SDR and an HDR rendition.

    Args:
        scene: Scene-linear RGB in any unit, shape (H, W, 3).
        parameters: None selects the defaults.
        max_exposure: Upper limit of the automatic exposure, in stops.

    Returns:
        The 8-bit SDR and the HDR rendition, both of shape (H, W, 3) in Display P3. The HDR rendition is at most
        `parameters.headroom` stops above SDR white.
    """
    parameters = parameters or ToneMappingParameters()
    pixels = scene.replace_non_finite().pixels
    matrix = compute_colour_matrix(scene.primaries, parameters.saturation, parameters.temperature, parameters.tint)
    input_weights = get_luminance_weights(PRIMARIES) @ matrix
    stops = compute_log2_luminance(pixels, input_weights, _estimate_black_level(pixels, input_weights))

    working_stops = local_laplacian.resize_to_working_size(stops)
    darkening = _compute_local_darkening(working_stops, parameters)
    compressed_stops = working_stops - darkening
    exposure = min(_estimate_exposure(working_stops, compressed_stops), max_exposure) + parameters.exposure
    # The HDR rendition expands bright regions, so a low-key image receives less gain than a high-key one.
    key_offset = _KEY_WEIGHT * np.clip(compressed_stops.mean() + exposure - np.log2(_TYPICAL_KEY), -1.5, 1.5)
    slope, intercept = local_laplacian.fit_local_affine(working_stops, darkening, stops.shape)

    contrast, hue_preservation = parameters.contrast, parameters.hue_preservation
    sdr_curve = ToneCurve.from_mid_grey(contrast, parameters.shoulder, parameters.sdr_peak, hue_preservation)
    hdr_curve = ToneCurve.from_mid_grey(
        contrast, _HDR_SHOULDER, 2**parameters.headroom, hue_preservation, parameters.hdr_exposure
    )
    settings = (
        exposure,
        key_offset,
        parameters.hdr_highlight_fraction,
        parameters.hdr_shadow_fraction,
        parameters.luminance_gain_weight,
    )
    sdr, hdr = allocate_buffer(pixels.shape, np.uint8), allocate_buffer(pixels.shape)
    run_bands(
        _render_rows,
        pixels.shape,
        flatten_rows(pixels),
        to_kernel_matrix(matrix),
        stops,
        slope,
        intercept,
        tuple(f32(value) for value in settings),
        sdr_curve,
        hdr_curve,
        to_kernel_matrix(get_luminance_weights(PRIMARIES)[None]),
        flatten_rows(sdr),
        flatten_rows(hdr),
    )
    return SdrImage(sdr, PRIMARIES), HdrImage(hdr, PRIMARIES)


def _estimate_black_level(pixels: np.ndarray, luminance_weights: np.ndarray) -> float:
    step = max(1, max(pixels.shape) // 256)
    luminance = (pixels[::step, ::step] * luminance_weights).sum(axis=2)
    positive = luminance[luminance > 0]
    return max(float(np.median(positive)) * _BLACK_FRACTION, 1e-30) if positive.size else 1e-30


def _compute_local_darkening(stops: np.ndarray, parameters: ToneMappingParameters) -> np.ndarray:
    """Return the stops to subtract from each pixel of the log2 luminance `stops` (H, W) for the SDR rendition."""
    edges = local_laplacian.extract_edges(stops)
    edges -= np.percentile(edges, 40)
    low, high = np.percentile(stops, [2, 99.5])
    strength = np.clip((high - low - _LOW_DYNAMIC_RANGE) / (_HIGH_DYNAMIC_RANGE - _LOW_DYNAMIC_RANGE), 0.35, 1)
    vertical_ramp = np.linspace(0.6, -0.4, len(stops), dtype=np.float32)[:, None]
    highlight_ramp = vertical_ramp * (1 + np.tanh(edges + 0.5)) / 2
    return float(parameters.edge_compression * strength) * edges + parameters.vertical_gradient * highlight_ramp


def _estimate_exposure(stops: np.ndarray, compressed_stops: np.ndarray) -> float:
    """Return the exposure in stops that maps the mean luminance to the key, reduced if highlights would clip.

    A scene whose mean is near the bottom of its range, such as a street at night, gets a low key (Reinhard,
    "Parameter estimation for photographic tone reproduction", 2002).
    """
    low, high = np.percentile(stops, [1, 99.8])
    relative_mean = (2 * stops.mean() - low - high) / max(high - low, 2.0)
    log2_key = np.log2(MID_GREY) - 0.1 + 1.6 * np.clip(relative_mean, -0.7, 0.35)
    winsorised_mean = np.clip(compressed_stops, *np.percentile(compressed_stops, [5, 98])).mean()
    mean_exposure = log2_key - winsorised_mean
    highlight_exposure = np.log2(0.8) - np.percentile(compressed_stops, 95)
    return float(min(mean_exposure, (mean_exposure + highlight_exposure) / 2))


@kernel
def _render_rows(
    pixels: np.ndarray,
    matrix: Matrix,
    stops: np.ndarray,
    slope: np.ndarray,
    intercept: np.ndarray,
    settings: tuple[float, ...],
    sdr_curve: ToneCurve,
    hdr_curve: ToneCurve,
    luminance_weights: Matrix,
    sdr: np.ndarray,
    hdr: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Render a band of both renditions. `slope * stops + intercept` is the local darkening at full size."""
    exposure, key_offset, highlight_fraction, shadow_fraction, gain_weight = settings
    width = stops.shape[1]
    rgb, sdr_rgb, hdr_rgb = np.empty((3, width), f32), np.empty((3, width), f32), np.empty((3, width), f32)
    sdr_exposure, hdr_exposure, sdr_row = np.empty(width, f32), np.empty(width, f32), np.empty(3 * width, f32)
    peak = exp2(hdr_curve.log2_peak)
    for y in range(start, stop):
        hdr_row = hdr[y]
        transform_row_to_planar(pixels[y], matrix, rgb)
        for x in range(width):
            darkening = slope[y, x] * stops[y, x] + intercept[y, x]
            level = darkening + key_offset
            highlights = (level + np.sqrt(level * level + f32(0.04))) / f32(2)  # a smooth max(level, 0)
            shadows = level - highlights
            expansion = (f32(1) - highlight_fraction) * highlights + (f32(1) - shadow_fraction) * shadows
            sdr_exposure[x], hdr_exposure[x] = exposure - darkening, exposure - darkening + expansion
        tone_map_row(rgb, sdr_exposure, sdr_curve, sdr_rgb)
        tone_map_row(rgb, hdr_exposure, hdr_curve, hdr_rgb)
        for x in range(width):
            red = clamp_max(sdr_rgb[0, x], 1)
            green = clamp_max(sdr_rgb[1, x], 1)
            blue = clamp_max(sdr_rgb[2, x], 1)
            sdr_row[3 * x], sdr_row[3 * x + 1], sdr_row[3 * x + 2] = red, green, blue
            hdr_luminance = dot(luminance_weights[0], hdr_rgb[0, x], hdr_rgb[1, x], hdr_rgb[2, x])
            gain = hdr_luminance / clamp_min(dot(luminance_weights[0], red, green, blue), 1e-30)
            hdr_row[3 * x] = clamp_max(hdr_rgb[0, x] + gain_weight * (gain * red - hdr_rgb[0, x]), peak)
            hdr_row[3 * x + 1] = clamp_max(hdr_rgb[1, x] + gain_weight * (gain * green - hdr_rgb[1, x]), peak)
            hdr_row[3 * x + 2] = clamp_max(hdr_rgb[2, x] + gain_weight * (gain * blue - hdr_rgb[2, x]), peak)
        encode_srgb_row(sdr_row, sdr[y])
