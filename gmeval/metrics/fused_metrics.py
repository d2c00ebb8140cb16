"""PSNR, SSIM and SR-SIM in the linear, PQ and PU21 domains.

Each domain takes one pass over the two images: a row is converted and encoded once for all three metrics.
"""

import math

import numpy as np

from gmdata.colour import get_luminance_weights
from gmdata.kernels.jit import clamp_max, f32, kernel, reduction_kernel
from gmdata.kernels.pointwise import apply_matrix, encode_pq_scalar
from gmdata.runtime.threads import run_bands

from . import psnr, srsim, ssim
from .comparison import Comparison, ImageRows, convert_row_to_nits
from .pu21 import encode_pu21_scalar

_LINEAR, _PQ, _PU21 = range(3)
_COLUMN_FORMATS = {_LINEAR: "{}_linear", _PQ: "{}_pq", _PU21: "pu21_{}"}
_MAX_LINEAR_VALUE = 1e12  # relative to the peak; keeps squares within the range of float32


def score_linear(comparison: Comparison) -> dict[str, float]:
    """Compute the requested metrics on linear RGB divided by a peak. Values above the peak are not clipped.

    The peak is `Protocol.peak_nits` if that is set, or else the maximum of the reference, or else SDR white if
    the reference is black.
    """
    protocol = comparison.protocol
    prediction, reference = comparison.get_image_rows(protocol.primaries)
    peak_nits = protocol.peak_nits
    if peak_nits is None:
        row_peaks = np.empty(len(reference.rows), np.float32)
        run_bands(_find_row_peaks, reference.rows.shape, reference, row_peaks)
        peak_nits = float(row_peaks.max()) if row_peaks.max() > 1e-30 else protocol.white_nits
    return _score_domain(prediction, reference, _LINEAR, comparison.metrics, scale=1 / peak_nits)


def score_pq(comparison: Comparison) -> dict[str, float]:
    """Compute the requested metrics on PQ-encoded RGB, clipped at 10,000 cd/m²."""
    prediction, reference = comparison.get_image_rows(comparison.protocol.primaries)
    return _score_domain(prediction, reference, _PQ, comparison.metrics)


def score_pu21_psnr(comparison: Comparison) -> dict[str, float]:
    """Compute the PSNR of PU21-encoded RGB, in dB."""
    prediction, reference = comparison.get_image_rows(comparison.protocol.primaries)
    return _score_domain(prediction, reference, _PU21, ("pu21_psnr",))


def score_pu21_ssim(comparison: Comparison) -> dict[str, float]:
    """Compute the SSIM of PU21-encoded luminance.

    PU21's reference code uses MATLAB's `ssim`, which replicates the border where scikit-image crops it.
    """
    primaries = comparison.protocol.primaries
    to_grey = np.tile(get_luminance_weights(primaries), (3, 1))
    radius = ssim.WINDOW_SIZE // 2

    def compute_padded_luminance(nits: np.ndarray) -> ImageRows:
        padding = (radius, radius), (radius, radius), (0, 0)
        return ImageRows.from_nits(np.pad(apply_matrix(nits, to_grey), padding, "edge"))

    prediction, reference = map(compute_padded_luminance, comparison.nits(primaries))
    return _score_domain(prediction, reference, _PU21, ("pu21_ssim",))


def _score_domain(
    prediction: ImageRows, reference: ImageRows, domain: int, requested: tuple[str, ...], scale: float = 1
) -> dict[str, float]:
    """Compute the `requested` columns that belong to `domain`. `scale` applies to the linear domain only."""
    height, width = prediction.size
    psnr_column, ssim_column, srsim_column = map(_COLUMN_FORMATS[domain].format, ("psnr", "ssim", "srsim"))
    taps = ssim.create_window(height, width) if ssim_column in requested else np.empty(0, np.float32)
    factor = srsim.compute_decimation_factor(height, width) if srsim_column in requested else 0
    lumas = np.empty((2, height, math.ceil(width / factor) if factor else 0), np.float32)
    sums = np.zeros((2, height))  # one sum per row, so that the result does not depend on the thread count
    run_bands(
        _accumulate_rows,
        prediction.rows.shape,
        prediction,
        reference,
        domain,
        f32(scale),
        taps,
        factor,
        sums,
        lumas,
    )

    scores = {}
    if psnr_column in requested:
        scores[psnr_column] = psnr.compute_psnr(sums[0].sum() / prediction.rows.size)
    if ssim_column in requested:
        window_count = 3 * (height - taps.size + 1) * (width - taps.size + 1)
        scores[ssim_column] = sums[1].sum() / window_count
    if srsim_column in requested:
        scores[srsim_column] = srsim.compute_srsim(lumas[0], lumas[1], factor)
    return scores


@reduction_kernel
def _find_max_bits(bits: np.ndarray) -> int:
    """Non-negative floats sort like their bit patterns, and the integer maximum vectorises."""
    result = np.int32(0)
    for i in range(bits.size):
        result = max(result, bits[i])
    return int(result)


@kernel
def _find_row_peaks(image: ImageRows, peaks: np.ndarray, start: int, stop: int) -> None:
    nits = np.empty((3, image.rows.shape[1] // 3), np.float32)
    peak_bits = peaks.view(np.int32)
    for y in range(start, stop):
        convert_row_to_nits(image, y, nits)
        peak_bits[y] = _find_max_bits(nits.reshape(-1).view(np.int32))


@kernel
def _encode_in_place(nits: np.ndarray, domain: int, scale: float) -> None:
    if domain == _LINEAR:
        for i in range(nits.size):
            nits[i] = clamp_max(nits[i] * scale, _MAX_LINEAR_VALUE)
    elif domain == _PQ:
        for i in range(nits.size):
            nits[i] = encode_pq_scalar(nits[i])
    else:
        for i in range(nits.size):
            nits[i] = encode_pu21_scalar(nits[i])


@kernel
def _accumulate_rows(
    prediction: ImageRows,
    reference: ImageRows,
    domain: int,
    scale: float,
    taps: np.ndarray,
    factor: int,
    sums: np.ndarray,
    lumas: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write each row's squared error to `sums[0]`, its SSIM sum to `sums[1]` and its SR-SIM luma to `lumas`.

    Empty `taps` disable SSIM, and a `factor` of 0 disables SR-SIM. A band computes the SSIM windows whose top row
    it contains, and reads beyond `stop` to complete them.
    """
    height, width, window_size = len(prediction.rows), prediction.rows.shape[1] // 3, taps.size
    pitch = (width + 2 * ssim.LANES) // 16 * 16
    rows = np.empty((2, 3, width), np.float32)
    ring_buffers = np.zeros((3, window_size, 2, pitch), np.float32)
    ssim_scratch = np.zeros((4, pitch), np.float32)
    luma_scratch = np.empty(width + 2 * factor, np.float32)
    for y in range(start, min(height, stop + max(window_size - 1, 0))):
        convert_row_to_nits(prediction, y, rows[0])
        convert_row_to_nits(reference, y, rows[1])
        _encode_in_place(rows.reshape(-1), domain, scale)
        if y < stop:
            sums[0, y] = psnr.sum_squared_error(rows[0].reshape(-1), rows[1].reshape(-1))
            for image_index in range(2 if factor else 0):
                srsim.decimate_luma_row(rows[image_index], width, factor, luma_scratch, lumas[image_index, y])
        top = y - window_size + 1
        for channel in range(3 if window_size else 0):
            ring_buffer = ring_buffers[channel]
            ssim.store_sum_difference(rows[0, channel], rows[1, channel], ring_buffer[y % window_size])
            if top >= start:
                window_count = width - window_size + 1
                sums[1, top] += ssim.sum_ssim_row(ring_buffer, top % window_size, taps, window_count, ssim_scratch)
