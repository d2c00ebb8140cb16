"""The optical and retinal stages of HDR-VDP-3: from the display's emission to the photoreceptor response."""

import functools
import math

import numpy as np
from scipy import fft

from gmdata.kernels.jit import clamp, clamp_min, exp2, f32, inline, kernel, log2
from gmdata.kernels.pointwise import Matrix, dot
from gmdata.runtime.threads import get_thread_count, run_bands

from .filters import blur_gaussian

_AGE = 24  # years
# The modulation transfer function (MTF) of the eye is a sum of four exponentials.
_MTF_X, _MTF_Y = 0.061466549455263, 0.9972737002377707
_MTF_WEIGHTS = (0.426 * _MTF_Y, 0.574 * _MTF_Y, (1 - _MTF_Y) * _MTF_X, (1 - _MTF_Y) * (1 - _MTF_X))
_MTF_DECAYS = (0.028, 0.37, 37.0, 360.0)
_ADAPTATION_DEGREES = 10**-0.781367
LOG10_OF_2, _LOG2_OF_E = math.log10(2), math.log2(math.e)


def compute_optical_transfer(cycles_per_degree: float) -> float:
    """Evaluate the eye's modulation transfer function, which is 1 at a frequency of 0."""
    terms = zip(_MTF_WEIGHTS, _MTF_DECAYS, strict=True)
    return sum(weight * math.exp(-decay * cycles_per_degree) for weight, decay in terms)


@functools.lru_cache(maxsize=1)
def _compute_glare_filter(shape: tuple[int, int], pixels_per_degree: float) -> np.ndarray:
    """Evaluate the modulation transfer function at each DCT coefficient of an image of `shape`."""
    squared_frequency_y, squared_frequency_x = (
        (np.arange(length) * pixels_per_degree / (2 * length)) ** 2 for length in shape
    )
    result = np.empty(shape, np.float32)
    run_bands(_fill_glare_filter, shape, f32(squared_frequency_y), f32(squared_frequency_x), result)
    return result


@kernel
def _fill_glare_filter(
    squared_frequency_y: np.ndarray,
    squared_frequency_x: np.ndarray,
    result: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for y in range(start, stop):
        row = result[y]
        row.fill(0)
        for term in range(4):
            weight, decay = f32(_MTF_WEIGHTS[term]), f32(-_LOG2_OF_E * _MTF_DECAYS[term])
            for x in range(row.size):
                row[x] += weight * exp2(
                    clamp_min(decay * np.sqrt(squared_frequency_y[y] + squared_frequency_x[x]), -60)
                )


def add_glare(planes: np.ndarray, pixels_per_degree: float) -> None:
    """Apply intraocular scattering in place to `planes`, of shape (3, H, W) in cd/m².

    The DCT is equivalent to the official code's DFT of the mirrored image. It is computed in float64, because its
    rounding error propagates from the brightest pixel to the darkest.
    """
    for plane in planes:
        spectrum = fft.dctn(plane.astype(np.float64), overwrite_x=True, workers=get_thread_count())
        spectrum *= _compute_glare_filter(plane.shape, pixels_per_degree)
        plane[:] = fft.idctn(spectrum, overwrite_x=True, workers=get_thread_count())


@functools.cache
def _compute_response_tables() -> tuple[np.ndarray, np.ndarray]:
    """Tabulate the cone and rod responses in just-noticeable differences, from 1e-5 to 1e5 cd/m²."""
    log10_nits = np.linspace(-5, 5, 2048)
    nits = 10**log10_nits
    joint_sensitivity = 315.98 * ((6.7977 / nits) ** 1.6008 + 1) ** -0.25534
    peak_distance = np.abs(np.log10(nits / 1.1732))
    rod_falloff = np.where(nits > 1.1732, peak_distance**2.9899 / 0.5547, peak_distance**1.095 / 1.32)
    rod_sensitivity = 10**1.8 * np.exp(-rod_falloff)
    cone_sensitivity = 0.5 * np.interp(
        np.minimum(2 * nits, 1e5), nits, np.maximum(joint_sensitivity - rod_sensitivity, 0.001)
    )
    scale = 10**0.203943775672 * math.log(10) * (log10_nits[1] - log10_nits[0]) / 2

    def integrate_trapezoid(sensitivity: np.ndarray) -> np.ndarray:
        return create_table(np.cumsum([0, *(sensitivity[1:] + sensitivity[:-1])]) * scale)

    return integrate_trapezoid(cone_sensitivity), integrate_trapezoid(rod_sensitivity)


def create_table(values: np.ndarray) -> np.ndarray:
    """Create an interpolation table from `values` (N,), sampled uniformly over log10 cd/m² from -5 to 5.

    Returns:
        Each value and its difference to the next one, shape (N, 2), float32.
    """
    return np.stack([values, np.diff(values, append=values[-1])], axis=1).astype(np.float32)


@inline
def compute_table_position(log2_nits: float, table: np.ndarray) -> float:
    """Convert a luminance in log2 cd/m² to a fractional index into a table from `create_table`."""
    return (clamp(log2_nits * f32(LOG10_OF_2), -5, 5) + f32(5)) * f32((len(table) - 1) / 10)


@kernel
def add_table_values(positions: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Interpolate `table` linearly at the fractional indices `positions` (W,), and add the results to `out` (W,)."""
    for x in range(out.size):
        index = np.uint32(positions[x])
        out[x] += table[index, 0] + (positions[x] - f32(index)) * table[index, 1]


def compute_response(
    planes: np.ndarray, to_receptors: Matrix, pixels_per_degree: float
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the achromatic response of the photoreceptors.

    Args:
        planes: Retinal image in the display's primaries, in cd/m², shape (3, H, W). It is overwritten.
        to_receptors: Matrix from the display's primaries to L cones, M cones and rods.
        pixels_per_degree: Angular resolution.

    Returns:
        The response in just-noticeable differences, and the local adaptation luminance in log2 cd/m². Each has
        shape (H, W), float32.
    """
    luminance = np.empty(planes.shape[1:], np.float32)
    run_bands(_compute_receptor_excitation, luminance.shape, planes, to_receptors, luminance)
    adaptation = blur_gaussian(luminance, _ADAPTATION_DEGREES * pixels_per_degree, "edge")
    flux = 2 ** adaptation.mean(dtype=np.float64) * adaptation.size / pixels_per_degree**2
    pupil_area_ratio = (_compute_pupil_diameter(flux, _AGE) / _compute_pupil_diameter(flux, 28)) ** 2
    log2_ratio = f32(math.log2(pupil_area_ratio))
    cone_table, rod_table = _compute_response_tables()
    response = luminance  # reuses the memory, which is no longer needed
    run_bands(_sum_receptor_responses, response.shape, planes, log2_ratio, cone_table, rod_table, response)
    return response, adaptation


def _compute_pupil_diameter(flux: float, age: float) -> float:
    """Apply Watson and Yellott's unified formula (2012). `flux` is in cd/m² deg², and the result in mm."""
    flux_term = (flux / 846) ** 0.41
    diameter = 7.75 - 5.75 * flux_term / (flux_term + 2)
    return float(diameter + (age - 28.58) * (0.02132 - 0.009562 * diameter))


@kernel
def _compute_receptor_excitation(
    planes: np.ndarray, to_receptors: Matrix, luminance: np.ndarray, start: int, stop: int
) -> None:
    """Overwrite `planes` with the log2 excitation of L cones, M cones and rods, and write log2(L + M)."""
    for y in range(start, stop):
        first, second, third, out = planes[0, y], planes[1, y], planes[2, y], luminance[y]
        for x in range(out.size):
            red = clamp(first[x], 1e-5, 1e10)
            green = clamp(second[x], 1e-5, 1e10)
            blue = clamp(third[x], 1e-5, 1e10)
            long, medium = dot(to_receptors[0], red, green, blue), dot(to_receptors[1], red, green, blue)
            rod = dot(to_receptors[2], red, green, blue)
            first[x], second[x], third[x] = log2(long), log2(medium), log2(rod)
            out[x] = log2(long + medium)


@kernel
def _sum_receptor_responses(
    planes: np.ndarray,
    log2_pupil_area_ratio: float,
    cone_table: np.ndarray,
    rod_table: np.ndarray,
    response: np.ndarray,
    start: int,
    stop: int,
) -> None:
    positions = np.empty(response.shape[1], np.float32)
    for y in range(start, stop):
        response[y].fill(0)
        for receptor in range(3):
            row = planes[receptor, y]
            table = cone_table if receptor < 2 else rod_table
            for x in range(row.size):
                positions[x] = compute_table_position(row[x] + log2_pupil_area_ratio, table)
            add_table_values(positions, table, response[y])
