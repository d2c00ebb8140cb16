"""The quality score and the visibility map of HDR-VDP-3's equivalent tasks `quality` and `side-by-side`."""

import math
from dataclasses import dataclass

import numpy as np

from gmdata.errors import InputError
from gmdata.kernels.correlate import correlate
from gmdata.kernels.jit import clamp, clamp_max, clamp_min, exp2, f32, kernel, log2, power
from gmdata.kernels.pointwise import Matrix, dot, sum_row, to_kernel_matrix
from gmdata.kernels.resample import resize
from gmdata.runtime.threads import run_bands

from ..comparison import ImageRows, convert_row_to_nits
from . import retina
from .constants import CSF, DISPLAY_MATRICES
from .filters import blur_gaussian, build_pyramid, collapse_pyramid, count_pyramid_levels

ENCODINGS = ("rgb-bt.709", "rgb-bt.2020", "rgb-native")
_EXCITATION_EXPONENT, _MASKING_EXPONENT = 10**0.3424, 10**0.108934275615
_SELF_MASKING, _NEIGHBOUR_MASKING = 10**1.41846291721, 10**0.136877512403
_POOLING_EXPONENT = 0.8
_PSYCHOMETRIC_SLOPE = 10**0.34
_SPATIAL_INTEGRATION_DEGREES = 10**-0.502280453708
_DIFFERENCE_THRESHOLD = 0.001  # pixels with a smaller relative difference are excluded from the score
_TABLE_LOG10_NITS = np.linspace(-5, 5, 256)


@dataclass(frozen=True)
class Viewing:
    """The viewing conditions.

    Attributes:
        pixels_per_degree: Angular resolution of the display.
        encoding: Primaries of the input, from `ENCODINGS`. "rgb-native" means the display's own.
        display: Emission spectra of the display, a key of `DISPLAY_MATRICES`.
    """

    pixels_per_degree: float
    encoding: str
    display: str

    def __post_init__(self) -> None:
        if self.encoding not in ENCODINGS:
            raise InputError(f"encoding must be one of {', '.join(ENCODINGS)}, got {self.encoding!r}")
        if self.display not in DISPLAY_MATRICES:
            raise InputError(f"display must be one of {', '.join(DISPLAY_MATRICES)}, got {self.display!r}")


@dataclass(frozen=True)
class Result:
    """The outputs of HDR-VDP-3, under their official names.

    Attributes:
        q: Quality; 10 for identical images.
        q_jod: Quality in just-objectionable differences; 10 for identical images.
        p_map: Probability of detecting a difference at each pixel, shape (H, W), or None if not computed.
        p_det: Probability of detecting a difference in the image, or None if not computed.
    """

    q: float
    q_jod: float
    p_map: np.ndarray | None = None
    p_det: float | None = None


def compare(test: np.ndarray, reference: np.ndarray, viewing: Viewing, *, visibility: bool = False) -> Result:
    """Run the native HDR-VDP-3 on two arrays.

    Args:
        test: Linear RGB in cd/m², in the primaries of `viewing.encoding`, shape (H, W, 3).
        reference: Reference image, with the same unit, primaries and shape.
        viewing: Viewing conditions.
        visibility: Also compute `p_map` and `p_det`.

    Raises:
        InputError: The shapes differ, or are not (H, W, 3).

    Example:
        >>> import numpy as np
        >>> from gmeval.metrics.hdrvdp3 import Viewing, compare
        >>> nits = np.full((32, 32, 3), 100.0)
        >>> round(compare(nits, nits, Viewing(50, "rgb-bt.709", "oled")).q_jod, 3)
        10.0
    """
    if test.shape != reference.shape or test.shape[2:] != (3,):
        raise InputError(
            f"test and reference must have the same shape (H, W, 3), got {test.shape} and {reference.shape}"
        )
    return compare_rows(ImageRows.from_nits(test), ImageRows.from_nits(reference), viewing, visibility=visibility)


def compare_rows(test: ImageRows, reference: ImageRows, viewing: Viewing, *, visibility: bool = False) -> Result:
    """Like `compare`, but for images that are converted to cd/m² one row at a time."""
    pixels_per_degree = viewing.pixels_per_degree
    test_bands, reference_bands, adaptation, difference_mask = _simulate_visual_pathway(test, reference, viewing)
    band_pairs = list(zip(test_bands, reference_bands, strict=True))
    masking = [_compute_mutual_masking(test_band, reference_band) for test_band, reference_band in band_pairs]
    base_index = len(band_pairs) - 1
    band_errors = []
    for index, (band, reference_band) in enumerate(band_pairs):
        finer_masking = _resize_like(masking[index - 1], band) if index > 0 else np.zeros_like(band)
        coarser_masking = _resize_like(masking[index + 1], band) if index < base_index - 1 else np.zeros_like(band)
        band_adaptation = _resize_like(adaptation, band)
        if index < base_index:
            sensitivities = _compute_sensitivity(pixels_per_degree / 2 ** (index + 1), _TABLE_LOG10_NITS)
        else:  # the base band has a single sensitivity, which a table of two equal entries represents
            frequency = _find_dominant_frequency(band - reference_band, pixels_per_degree / 2 ** (base_index - 1))
            mean_log10_nits = np.clip(band_adaptation * retina.LOG10_OF_2, -5, 5).mean(dtype=float)
            sensitivities = _compute_sensitivity(frequency, np.full(2, mean_log10_nits))
        row_sums = np.empty(len(band))
        run_bands(
            _compute_distortion_rows,
            band.shape,
            band,
            reference_band,
            masking[index],
            finer_masking,
            coarser_masking,
            band_adaptation,
            _resize_like(difference_mask, band),
            retina.create_table(sensitivities),
            row_sums,
        )
        band_errors.append((row_sums.sum() / band.size) ** (1 / _POOLING_EXPONENT))

    q = 6 - math.log(math.exp(-4) + sum(band_errors) / len(band_errors))
    q_jod = 10 - 0.52 * max(10 - q, 0) ** 1.2812
    if not visibility:
        return Result(q, q_jod)
    p_map, p_det = _compute_visibility(test_bands, pixels_per_degree)  # `test_bands` now holds the distortions
    return Result(q, q_jod, p_map, p_det)


def _simulate_visual_pathway(
    test: ImageRows, reference: ImageRows, viewing: Viewing
) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray, np.ndarray]:
    """Return the bands of each image, their mean adaptation luminance in log2 cd/m², and where they differ."""
    matrices, pixels_per_degree = DISPLAY_MATRICES[viewing.display], viewing.pixels_per_degree
    emissions = [np.empty((3, *test.size), np.float32) for _ in range(2)]
    difference_mask = np.empty(test.size, np.float32)
    to_display = to_kernel_matrix(np.array(matrices.get(viewing.encoding, np.eye(3))))
    to_receptors = to_kernel_matrix(np.array(matrices["receptors"]))
    min_nits = f32(0 if viewing.encoding == "rgb-native" else 1e-6)
    run_bands(
        _simulate_display_rows,
        test.rows.shape,
        test,
        reference,
        to_display,
        min_nits,
        *emissions,
        difference_mask,
    )

    pyramids, adaptations = [], []
    while emissions:  # each emission is released as soon as possible, to limit peak memory
        emission = emissions.pop(0)
        retina.add_glare(emission, pixels_per_degree)
        response, adaptation = retina.compute_response(emission, to_receptors, pixels_per_degree)
        del emission
        pyramids.append(build_pyramid(response, count_pyramid_levels(test.size, pixels_per_degree)))
        adaptations.append(adaptation)
    run_bands(_average_log2_luminance, test.size, *adaptations)
    return pyramids[0], pyramids[1], adaptations[0], difference_mask


def _resize_like(plane: np.ndarray, band: np.ndarray) -> np.ndarray:
    return plane if plane.shape == band.shape else resize(plane, band.shape, "cubic")


def _compute_mutual_masking(test_band: np.ndarray, reference_band: np.ndarray) -> np.ndarray:
    """Return the local contrast that is present in both bands, and therefore masks their difference."""
    min_magnitude = np.empty_like(test_band)
    run_bands(_compute_min_magnitude, test_band.shape, test_band, reference_band, min_magnitude)
    return correlate(min_magnitude, np.full((3, 3), 1 / 9), "constant")


def _compute_sensitivity(cycles_per_degree: float, log10_nits: np.ndarray) -> np.ndarray:
    """Evaluate the neural contrast sensitivity function at one frequency, for each adaptation luminance."""
    if cycles_per_degree <= 1e-4:
        return np.zeros_like(log10_nits)
    c1, c2, c3, c4 = (np.interp(log10_nits, np.log10(CSF[:, 0]), CSF[:, column]) for column in range(1, 5))
    low_frequency_falloff = (-math.expm1(-((cycles_per_degree / 7) ** 2))) ** (c3 / 2)
    sensitivity = c4 * low_frequency_falloff / np.sqrt(1 + (c1 * cycles_per_degree) ** c2)
    return sensitivity / retina.compute_optical_transfer(cycles_per_degree)


def _find_dominant_frequency(difference: np.ndarray, samples_per_degree: float) -> float:
    """Return the frequency of the largest non-constant Fourier component, in cycles per degree."""
    magnitude = np.abs(np.fft.fft2(difference.astype(np.float64)))
    magnitude[0, 0] = 0
    height, width = magnitude.shape
    column, row = divmod(int(magnitude.T.argmax()), height)  # ties are resolved in MATLAB's column-major order
    return samples_per_degree * math.hypot(np.fft.fftfreq(height)[row], np.fft.fftfreq(width)[column])


def _compute_visibility(distortions: list[np.ndarray], pixels_per_degree: float) -> tuple[np.ndarray, float]:
    """Return `Result.p_map` and `Result.p_det`."""
    exponent = f32(_PSYCHOMETRIC_SLOPE / _EXCITATION_EXPONENT)
    contrast = np.abs(collapse_pyramid([np.sign(band) * np.abs(band) ** exponent for band in distortions]))
    log_miss_probability = np.log(np.exp2(-np.minimum(contrast, 100)) + f32(1e-4))
    sigma = _SPATIAL_INTEGRATION_DEGREES * pixels_per_degree
    p_map = 1 - np.exp(blur_gaussian(log_miss_probability, sigma, "constant"))
    p_det = float(blur_gaussian(p_map, 0.25 * pixels_per_degree, "constant").max())
    return np.maximum(p_map, 0), max(p_det, 0)


@kernel
def _convert_row_to_emission(
    image: ImageRows, y: int, to_display: Matrix, min_nits: float, scratch: np.ndarray, emission: np.ndarray
) -> None:
    convert_row_to_nits(image, y, scratch)
    for channel in range(3):
        weights, out = to_display[channel], emission[channel, y]
        for x in range(out.size):
            out[x] = clamp(dot(weights, scratch[0, x], scratch[1, x], scratch[2, x]), min_nits, 1e20)


@kernel
def _simulate_display_rows(
    test: ImageRows,
    reference: ImageRows,
    to_display: Matrix,
    min_nits: float,
    test_emission: np.ndarray,
    reference_emission: np.ndarray,
    difference_mask: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write both images in the display's primaries (3, H, W), and 1 where any channel differs (H, W)."""
    scratch = np.empty((3, difference_mask.shape[1]), np.float32)
    for y in range(start, stop):
        _convert_row_to_emission(test, y, to_display, min_nits, scratch, test_emission)
        _convert_row_to_emission(reference, y, to_display, min_nits, scratch, reference_emission)
        out = difference_mask[y]
        out.fill(0)
        for channel in range(3):
            test_row, reference_row = test_emission[channel, y], reference_emission[channel, y]
            for x in range(out.size):
                differs = abs(test_row[x] - reference_row[x]) > f32(_DIFFERENCE_THRESHOLD) * reference_row[x]
                out[x] = clamp_min(out[x], f32(differs))


@kernel
def _average_log2_luminance(first: np.ndarray, second: np.ndarray, start: int, stop: int) -> None:
    """Overwrite `first` with the log2 of the mean of `2**first` and `2**second`."""
    for y in range(start, stop):
        out, other = first[y], second[y]
        for x in range(out.size):
            out[x] = log2(clamp((exp2(out[x]) + exp2(other[x])) / f32(2), 1e-5, 1e5))


@kernel
def _compute_min_magnitude(test: np.ndarray, reference: np.ndarray, result: np.ndarray, start: int, stop: int) -> None:
    for y in range(start, stop):
        for x in range(result.shape[1]):
            result[np.uint64(y), x] = clamp_max(abs(test[np.uint64(y), x]), abs(reference[np.uint64(y), x]))


@kernel
def _compute_distortion_rows(
    test_band: np.ndarray,
    reference_band: np.ndarray,
    band_masking: np.ndarray,
    finer_masking: np.ndarray,
    coarser_masking: np.ndarray,
    adaptation: np.ndarray,
    difference_mask: np.ndarray,
    sensitivity_table: np.ndarray,
    row_sums: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Overwrite `test_band` with its visible distortion, and pool each row of that into `row_sums`."""
    width = test_band.shape[1]
    scratch, sensitivity = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(start, stop):
        test_row, reference_row = test_band[y], reference_band[y]
        adaptation_row, mask_row = adaptation[y], difference_mask[y]
        masking_row, finer_row, coarser_row = band_masking[y], finer_masking[y], coarser_masking[y]
        for x in range(width):
            scratch[x] = retina.compute_table_position(adaptation_row[x], sensitivity_table)
        sensitivity.fill(0)
        retina.add_table_values(scratch, sensitivity_table, sensitivity)
        for x in range(width):  # the log2 of the detection threshold
            neighbours = clamp_min(finer_row[x], 1e-12) + clamp_min(coarser_row[x], 0)
            masking = f32(_SELF_MASKING) * power(clamp_min(masking_row[x], 1e-12), _MASKING_EXPONENT)
            masking += f32(_NEIGHBOUR_MASKING) * power(neighbours, _MASKING_EXPONENT)
            scratch[x] = log2(power(sensitivity[x], -2 * _EXCITATION_EXPONENT) + masking * masking) / f32(2)
        for x in range(width):
            difference = test_row[x] - reference_row[x]
            log2_distortion = f32(_EXCITATION_EXPONENT) * log2(abs(difference)) - scratch[x]
            test_row[x] = exp2(log2_distortion) if difference > 0 else -exp2(log2_distortion)
            scratch[x] = exp2(f32(_POOLING_EXPONENT) * (log2_distortion + log2(abs(mask_row[x]))))
        row_sums[y] = sum_row(scratch)
