"""White balance and colour conversion of a DNG file's camera values.

The model is LibRaw's, so that a camera has the same colours with either decoder: white balance scales the camera's
planes, and the calibration that is closest to daylight converts them to RGB.
"""

from typing import NamedTuple

import numpy as np

from ..colour import D65, compute_rgb_to_xyz_matrix
from ..errors import InputError
from .dng_tags import DngFile, Tag

_DAYLIGHT_KELVIN = 6500
# The correlated colour temperature of each EXIF LightSource code, in kelvin.
_ILLUMINANT_KELVIN = {1: 5500, 2: 4150, 3: 2850, 4: 5500, 9: 5500, 10: 6500, 11: 7500, 12: 6400, 13: 5050, 14: 4150}
_ILLUMINANT_KELVIN |= {15: 3525, 16: 2925, 17: 2850, 18: 5500, 19: 6500, 20: 5500, 21: 6500, 22: 7500, 23: 5000}
_ILLUMINANT_KELVIN |= {24: 3200}
_CALIBRATION_TAGS = (
    (Tag.CalibrationIlluminant2, Tag.ColorMatrix2, Tag.CameraCalibration2),
    (Tag.CalibrationIlluminant1, Tag.ColorMatrix1, Tag.CameraCalibration1),
)
_MAX_MULTIPLIER = 100
_SATURATION_START, _SATURATION_END = 0.95, 0.99  # fractions of the white level


class _Calibration(NamedTuple):
    kelvin: float
    xyz_to_camera: np.ndarray


def _read_calibrations(dng: DngFile) -> list[_Calibration]:
    """Return the calibrations in order of temperature. Without a matrix, the camera's planes are BT.709."""
    count = dng.plane_count
    analog_balance = dng.read_numbers(Tag.AnalogBalance, (count, 1), 1)
    calibrations = []
    for illuminant_tag, matrix_tag, correction_tag in _CALIBRATION_TAGS:
        if matrix_tag in dng:
            kelvin = _ILLUMINANT_KELVIN.get(int(dng.read_numbers(illuminant_tag, (1,)).item()), 5000)
            correction = dng.read_numbers(correction_tag, (count, count)) if correction_tag in dng else np.eye(count)
            calibrations.append(
                _Calibration(kelvin, analog_balance * correction @ dng.read_numbers(matrix_tag, (count, 3)))
            )
    if not calibrations and count != 3:
        raise InputError(f"the DNG has {count} colour planes, but no ColorMatrix1 tag")
    default = _Calibration(_DAYLIGHT_KELVIN, np.linalg.inv(compute_rgb_to_xyz_matrix("bt709")))
    return sorted(calibrations or [default], key=lambda calibration: calibration.kelvin)


def compute_white_balance(dng: DngFile) -> np.ndarray:
    """Return the multiplier of each colour plane, shape (planes,). The smallest is 1.

    The white is `AsShotNeutral`, or else `AsShotWhiteXY`, or else D65.
    """
    if dng.plane_count == 1:
        return np.ones(1)
    neutral = dng.read_numbers(Tag.AsShotNeutral, (dng.plane_count,))
    if not _is_valid_neutral(neutral):
        x, y = dng.read_numbers(Tag.AsShotWhiteXY, (2,))
        if not (x > 0 and y > 0.2 and x + y < 1):
            x, y = D65
        kelvin = np.polyval([-449, 3525, -6823.3, 5520.33], (x - 0.3320) / (y - 0.1858))  # McCamy's approximation
        calibrations = _read_calibrations(dng)
        warm, cool = calibrations[0], calibrations[-1]
        warm_weight = np.interp(1 / max(float(kelvin), 1), [1 / cool.kelvin, 1 / warm.kelvin], [0, 1])
        neutral = (warm_weight * warm.xyz_to_camera + (1 - warm_weight) * cool.xyz_to_camera) @ [x, y, 1 - x - y]
    if not _is_valid_neutral(neutral):
        raise InputError(f"the DNG tag ColorMatrix1 must map white to positive values, got {neutral.tolist()}")
    return neutral.max() / neutral


def _is_valid_neutral(neutral: np.ndarray) -> bool:
    return bool(0 < neutral.max() < _MAX_MULTIPLIER * neutral.min())


def compute_camera_to_rgb_matrix(dng: DngFile, primaries: str) -> np.ndarray:
    """Return the matrix from white-balanced camera values to linear RGB in `primaries`, shape (3, planes)."""
    if dng.plane_count == 1:
        return np.ones((3, 1))
    daylight = min(_read_calibrations(dng), key=lambda calibration: abs(calibration.kelvin - _DAYLIGHT_KELVIN))
    rgb_to_camera = daylight.xyz_to_camera @ compute_rgb_to_xyz_matrix(primaries)
    neutral = rgb_to_camera.sum(axis=1)
    if not _is_valid_neutral(neutral) or np.linalg.matrix_rank(rgb_to_camera) < 3:
        raise InputError(f"the DNG colour matrix does not define a colour space: {daylight.xyz_to_camera.tolist()}")
    return np.linalg.pinv(rgb_to_camera / neutral[:, None])


def blend_highlights(camera: np.ndarray, multipliers: np.ndarray) -> None:
    """Remove the false colour of pixels in which a plane has saturated, and keep their brightness.

    As in LibRaw's blend mode, the chroma is reduced to that of the pixel after clipping to the common white.

    Args:
        camera: Camera values before white balance, shape (H, W, planes), float32; 1 is the white level. It is
            modified.
        multipliers: From `compute_white_balance`.
    """
    peak = camera[..., 0].copy()
    for plane in range(1, camera.shape[2]):
        np.maximum(peak, camera[..., plane], out=peak)
    indices = np.nonzero(peak > _SATURATION_START)
    multipliers = multipliers.astype(np.float32)
    balanced = camera[indices] * multipliers
    mean = balanced.mean(axis=1, keepdims=True)
    chroma_ratio = np.minimum(balanced, 1).std(axis=1) / np.maximum(balanced.std(axis=1), 1e-9)
    weight = np.minimum((peak[indices] - _SATURATION_START) / (_SATURATION_END - _SATURATION_START), 1)
    camera[indices] = (mean + (balanced - mean) * (1 + weight * (chroma_ratio - 1))[:, None]) / multipliers
