"""The colour difference ΔE_ITP of ITU-R BT.2124, averaged over pixels."""

import numpy as np

from gmdata.constants import PQ_PEAK_NITS
from gmdata.kernels.jit import clamp_max, f32, kernel
from gmdata.kernels.pointwise import dot, encode_pq_scalar, sum_row, to_kernel_matrix
from gmdata.runtime.threads import run_bands

from .comparison import Comparison, ImageRows, convert_row_to_nits

# ITU-R BT.2100, table 7. BT.2124 halves Ct to give T, and scales by 720 so that 1 is just noticeable.
RGB_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
LMS_TO_ITP = np.array([[2048, 2048, 0], [6610 / 2, -13613 / 2, 7003 / 2], [17933, -17390, -543]]) * 720 / 4096
_RGB_TO_LMS, _LMS_TO_ITP = to_kernel_matrix(RGB_TO_LMS), to_kernel_matrix(LMS_TO_ITP)


def score_delta_e_itp(comparison: Comparison) -> dict[str, float]:
    """Compute the column "delta_e_itp", in just-noticeable differences. RGB is clipped at 10,000 cd/m²."""
    prediction, reference = comparison.get_image_rows("bt2020")
    row_sums = np.empty(len(prediction.rows))
    run_bands(_sum_delta_e_rows, prediction.rows.shape, prediction, reference, row_sums)
    return {"delta_e_itp": 3 * row_sums.sum() / prediction.rows.size}


@kernel
def _convert_row_to_pq_lms(image: ImageRows, y: int, out: np.ndarray) -> None:
    """Write the PQ-encoded cone responses of row `y` to `out` (3, W)."""
    convert_row_to_nits(image, y, out)
    for x in range(out.shape[1]):
        red, green = clamp_max(out[0, x], PQ_PEAK_NITS), clamp_max(out[1, x], PQ_PEAK_NITS)
        blue = clamp_max(out[2, x], PQ_PEAK_NITS)
        out[0, x] = dot(_RGB_TO_LMS[0], red, green, blue)
        out[1, x] = dot(_RGB_TO_LMS[1], red, green, blue)
        out[2, x] = dot(_RGB_TO_LMS[2], red, green, blue)
    lms = out.reshape(-1)
    for i in range(lms.size):
        lms[i] = encode_pq_scalar(lms[i])


@kernel
def _sum_delta_e_rows(prediction: ImageRows, reference: ImageRows, row_sums: np.ndarray, start: int, stop: int) -> None:
    width = prediction.rows.shape[1] // 3
    prediction_lms, reference_lms = np.empty((3, width), f32), np.empty((3, width), f32)
    errors = np.empty(width, f32)
    for y in range(start, stop):
        _convert_row_to_pq_lms(prediction, y, prediction_lms)
        _convert_row_to_pq_lms(reference, y, reference_lms)
        for x in range(width):
            long = prediction_lms[0, x] - reference_lms[0, x]
            medium = prediction_lms[1, x] - reference_lms[1, x]
            short = prediction_lms[2, x] - reference_lms[2, x]
            i = dot(_LMS_TO_ITP[0], long, medium, short)
            t = dot(_LMS_TO_ITP[1], long, medium, short)
            p = dot(_LMS_TO_ITP[2], long, medium, short)
            errors[x] = np.sqrt(i * i + t * t + p * p)
        row_sums[y] = sum_row(errors)
