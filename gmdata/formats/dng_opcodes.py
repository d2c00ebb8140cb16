"""The opcodes of DNG 1.7, chapter 7, that correct lens shading or define the encoding of lossy files.

Opcode lists are big-endian in files of either byte order. Other opcodes, such as lens distortion, are skipped.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..errors import InputError

MAX_OPCODE_COUNT = 256  # in one list; each needs a pass over the image
_MAX_POLYNOMIAL_DEGREE = 8


class Opcode(Protocol):
    """An operation on linear or stored values."""

    def apply(self, image: np.ndarray, max_value: float) -> None:
        """Modify `image`, shape (H, W, planes), float32. The values that change are clipped to 0 to `max_value`."""


class _Cursor:
    """Sequential reading of big-endian values."""

    def __init__(self, data: bytes) -> None:
        self._data, self._offset = data, 0

    def read_bytes(self, size: int) -> bytes:
        if self._offset + size > len(self._data):
            raise InputError(f"a DNG opcode is truncated: it needs {self._offset + size} bytes, got {len(self._data)}")
        self._offset += size
        return self._data[self._offset - size : self._offset]

    def read_integers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f">{layout}", self.read_bytes(struct.calcsize(f">{layout}")))

    def read_floats(self, count: int, size: int = 8) -> np.ndarray:
        values = np.frombuffer(self.read_bytes(count * size), f">f{size}").astype(f"f{size}")
        if not np.isfinite(values).all():
            raise InputError("a DNG opcode has a parameter that is not finite")
        return values


@dataclass(frozen=True)
class _Area:
    """The samples to which an opcode applies. A pitch of 2 selects one cell of a Bayer pattern."""

    top: int
    left: int
    bottom: int
    right: int
    first_plane: int
    plane_count: int
    row_pitch: int
    column_pitch: int

    def __post_init__(self) -> None:
        if min(self.plane_count, self.row_pitch, self.column_pitch) < 1:
            raise InputError(
                "Planes, RowPitch and ColPitch of a DNG opcode must be positive,"
                f" got {self.plane_count}, {self.row_pitch} and {self.column_pitch}"
            )

    def get_slices(self) -> tuple[slice, slice, slice]:
        """Return the index of the samples in an array of shape (H, W, planes). An empty rectangle selects all."""
        planes = slice(self.first_plane, self.first_plane + self.plane_count)
        if self.top >= self.bottom or self.left >= self.right:
            return slice(None, None, self.row_pitch), slice(None, None, self.column_pitch), planes

        def create_slice(start: int, stop: int, pitch: int) -> slice:
            return slice(start if start >= 0 else start % pitch, max(stop, 0), pitch)

        rows = create_slice(self.top, self.bottom, self.row_pitch)
        return rows, create_slice(self.left, self.right, self.column_pitch), planes


class GainMap:
    """A grid of gains, interpolated bilinearly. Its coordinates are relative to the whole image, not to the area."""

    def __init__(self, cursor: _Cursor) -> None:
        self._area = _Area(*cursor.read_integers("4i4I"))
        row_count, column_count = cursor.read_integers("2I")
        spacing, self._origin = cursor.read_floats(2), cursor.read_floats(2)
        (plane_count,) = cursor.read_integers("I")
        self._spacing = np.where([row_count == 1, column_count == 1], 1, spacing)
        if min(row_count, column_count, plane_count) < 1 or self._spacing.min() <= 0:
            raise InputError(
                "the size and spacing of a DNG GainMap must be positive,"
                f" got {row_count} x {column_count} x {plane_count} and {spacing.tolist()}"
            )
        gains = cursor.read_floats(row_count * column_count * plane_count, 4)
        self._gains = gains.reshape(row_count, column_count, plane_count)

    def apply(self, image: np.ndarray, max_value: float) -> None:
        """Multiply the area of `image` by the gains, as described in `Opcode`."""
        rows, columns, planes = self._area.get_slices()
        y = (np.arange(image.shape[0])[rows] + 0.5) / image.shape[0]
        x = (np.arange(image.shape[1])[columns] + 0.5) / image.shape[1]
        for plane in range(image.shape[2])[planes]:
            gains = self._gains[..., min(plane, self._gains.shape[2] - 1)]
            gains = _interpolate_rows(gains.T, (x - self._origin[1]) / self._spacing[1]).T
            gains = _interpolate_rows(gains, (y - self._origin[0]) / self._spacing[0])
            gains *= image[rows, columns, plane]
            np.clip(gains, 0, max_value, out=image[rows, columns, plane])


def _interpolate_rows(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Sample (N, M) `values` at fractional row indices (K,), repeating the first and the last row: (K, M)."""
    positions = np.clip(positions, 0, len(values) - 1)
    indices = positions.astype(int)
    result = np.diff(values, axis=0, append=values[-1:])[indices]
    result *= (positions - indices).astype(np.float32)[:, None]
    result += values[indices]
    return result


class FixVignetteRadial:
    """A gain that is a polynomial in the squared distance from the optical centre."""

    def __init__(self, cursor: _Cursor) -> None:
        self._coefficients = np.array([1, *cursor.read_floats(5)])
        self._centre_x, self._centre_y = cursor.read_floats(2)

    def apply(self, image: np.ndarray, max_value: float) -> None:
        """Multiply `image` by the gain, as described in `Opcode`."""
        height, width = image.shape[:2]
        y_squared = (np.arange(height) - self._centre_y * (height - 1)) ** 2
        x_squared = (np.arange(width) - self._centre_x * (width - 1)) ** 2
        radius_squared = np.add.outer(y_squared, x_squared, dtype=np.float32)
        radius_squared /= max(y_squared.max() + x_squared.max(), 1)
        image *= _evaluate_polynomial(self._coefficients, radius_squared)[..., None]
        np.clip(image, 0, max_value, out=image)


class MapPolynomial:
    """A polynomial in each sample. Lossy files use it to convert their 8-bit codes to linear values."""

    def __init__(self, cursor: _Cursor) -> None:
        self._area = _Area(*cursor.read_integers("4i4I"))
        (degree,) = cursor.read_integers("I")
        if degree > _MAX_POLYNOMIAL_DEGREE:
            raise InputError(f"Degree of a DNG MapPolynomial must be at most {_MAX_POLYNOMIAL_DEGREE}, got {degree}")
        self._coefficients = cursor.read_floats(degree + 1)

    def apply(self, image: np.ndarray, max_value: float) -> None:
        """Replace the area of `image` by the polynomial's values, as described in `Opcode`."""
        area = image[self._area.get_slices()]
        np.clip(_evaluate_polynomial(self._coefficients, area), 0, max_value, out=area)


def _evaluate_polynomial(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.polyval(coefficients[::-1].astype(np.float32), x)


_OPCODE_TYPES: dict[int, Callable[[_Cursor], Opcode]] = {3: FixVignetteRadial, 8: MapPolynomial, 9: GainMap}


def parse_opcode_list(data: bytes) -> Sequence[Opcode]:
    """Parse the supported opcodes in the value of an OpcodeList tag, which may be empty.

    Raises:
        InputError: The list is corrupt, or has more than `MAX_OPCODE_COUNT` opcodes.
    """
    cursor = _Cursor(data)
    (count,) = cursor.read_integers("I") if data else (0,)
    if count > MAX_OPCODE_COUNT:
        raise InputError(f"a DNG opcode list may have at most {MAX_OPCODE_COUNT} opcodes, got {count}")
    opcodes = []
    for _ in range(count):
        opcode_id, _version, _flags, size = cursor.read_integers("4I")
        parameters = cursor.read_bytes(size)
        if opcode_id in _OPCODE_TYPES:
            opcodes.append(_OPCODE_TYPES[opcode_id](_Cursor(parameters)))
    return opcodes
