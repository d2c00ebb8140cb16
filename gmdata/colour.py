"""Colour primaries and transfer functions.

The tests compare these with colour-science, which is not used here because it takes seconds to import. Transfer
functions accept NumPy arrays and, with `xp=torch`, tensors. The float32 kernels have their own versions of
PQ and sRGB, which are tested against these.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Protocol, Self

import numpy as np

from .constants import PQ_C1, PQ_C2, PQ_C3, PQ_M1, PQ_M2, PQ_PEAK_NITS
from .errors import InputError

Chromaticities = Sequence[float]  # CIE x and y of red, green, blue and white: 8 values
D65 = (0.3127, 0.3290)
PRIMARIES: dict[str, Chromaticities] = {  # ordered from the narrowest gamut to the widest
    "bt709": (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *D65),
    "display-p3": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *D65),
    "bt2020": (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65),
}
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
# Covers rounding in ICC profiles. The matrix between the closest two entries of PRIMARIES is 0.2 from identity.
_MATRIX_TOLERANCE = 0.004


class Array(Protocol):
    """The operations that the transfer functions need, which NumPy arrays and torch tensors both provide."""

    def __add__(self, other: float, /) -> Self: ...
    def __sub__(self, other: float | Self, /) -> Self: ...
    def __rsub__(self, other: float, /) -> Self: ...
    def __mul__(self, other: float, /) -> Self: ...
    def __truediv__(self, other: float | Self, /) -> Self: ...
    def __pow__(self, other: float, /) -> Self: ...
    def __le__(self, other: float, /) -> object: ...


def check_primaries(name: str) -> str:
    """Return `name` if it is a key of `PRIMARIES`, and raise `InputError` otherwise."""
    if name not in PRIMARIES:
        raise InputError(f"primaries must be one of {', '.join(PRIMARIES)}, got {name!r}")
    return name


def compute_rgb_to_xyz_matrix(primaries: str | Chromaticities) -> np.ndarray:
    """Return the (3, 3) matrix from linear RGB to CIE XYZ, with Bradford adaptation of the white point to D65."""
    points = PRIMARIES[check_primaries(primaries)] if isinstance(primaries, str) else primaries
    x, y = np.array([*points, *D65], float).reshape(5, 2).T
    xyz = np.stack([x, y, 1 - x - y])
    rgb, white, d65 = xyz[:, :3], xyz[:, 3] / y[3], xyz[:, 4] / y[4]
    adaptation = np.linalg.solve(_BRADFORD, np.diag((_BRADFORD @ d65) / (_BRADFORD @ white)) @ _BRADFORD)
    return adaptation @ (rgb * np.linalg.solve(rgb, white))


_RGB_TO_XYZ = {name: compute_rgb_to_xyz_matrix(name) for name in PRIMARIES}


def compute_conversion_matrix(source: str, target: str) -> np.ndarray:
    """Return the (3, 3) matrix that converts linear RGB column vectors from `source` to `target` primaries."""
    if check_primaries(source) == check_primaries(target):
        return np.eye(3)
    return np.linalg.solve(_RGB_TO_XYZ[target], _RGB_TO_XYZ[source])


def get_luminance_weights(primaries: str) -> np.ndarray:
    """Return the weights, shape (3,), whose dot product with linear RGB is its luminance.

    Example:
        >>> get_luminance_weights("bt709").round(4).tolist()
        [0.2126, 0.7152, 0.0722]
    """
    return _RGB_TO_XYZ[primaries][1]


def match_primaries(rgb_to_xyz: np.ndarray) -> tuple[str, np.ndarray | None]:
    """Find the narrowest entry of `PRIMARIES` that contains an RGB colour space, or else "bt2020".

    Args:
        rgb_to_xyz: Matrix of the colour space, shape (3, 3).

    Returns:
        The name, and the (3, 3) matrix that converts to it. The matrix is None if the primaries are the same.
    """
    matrices = {name: np.linalg.solve(xyz, rgb_to_xyz) for name, xyz in _RGB_TO_XYZ.items()}
    name = next((name for name, matrix in matrices.items() if matrix.min() > -_MATRIX_TOLERANCE), "bt2020")
    is_identity = np.abs(matrices[name] - np.eye(3)).max() < _MATRIX_TOLERANCE
    return name, None if is_identity else matrices[name]


def decode_srgb[T: Array](signal: T, xp: ModuleType = np) -> T:
    """Apply the sRGB EOTF of IEC 61966-2-1: a signal from 0 to 1, of any shape, to linear values from 0 to 1."""
    return xp.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def decode_pq[T: Array](signal: T, xp: ModuleType = np, white_nits: float = 1.0) -> T:
    """Apply the EOTF of SMPTE ST 2084 to a signal from 0 to 1, of any shape.

    Returns:
        Luminance divided by `white_nits`, which by default is luminance in cd/m².

    Example:
        >>> decode_pq(np.array([0.0, 1.0])).tolist()
        [0.0, 10000.0]
    """
    root = signal ** (1 / PQ_M2)
    return (xp.clip(root - PQ_C1, 0, None) / (PQ_C2 - root * PQ_C3)) ** (1 / PQ_M1) * (PQ_PEAK_NITS / white_nits)


def encode_pq[T: Array](nits: T) -> T:
    """Apply the inverse EOTF of SMPTE ST 2084 to non-negative luminance in cd/m², of any shape, without clipping.

    Example:
        >>> encode_pq(np.array([203.0])).round(4).tolist()
        [0.5807]
    """
    power = (nits / PQ_PEAK_NITS) ** PQ_M1
    return ((power * PQ_C2 + PQ_C1) / (power * PQ_C3 + 1)) ** PQ_M2


def decode_hlg(signal: np.ndarray) -> np.ndarray:
    """Apply the inverse HLG OETF of ITU-R BT.2100, table 5: a signal to scene-linear values, both from 0 to 1."""
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)
