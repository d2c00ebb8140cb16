"""Per-pixel operations on images of shape (H, W, 3), on their rows and on scalars."""

import numpy as np

from ..constants import PQ_C1, PQ_C2, PQ_C3, PQ_M1, PQ_M2, PQ_PEAK_NITS
from ..runtime.buffer_pool import allocate_buffer
from ..runtime.threads import run_bands
from .jit import (
    clamp,
    clamp_min,
    exp2,
    f32,
    i32,
    inline,
    kernel,
    log2,
    log2_of_quotient,
    power,
    reduction_kernel,
)

Matrix = tuple[tuple[float, float, float], ...]  # see `to_kernel_matrix`


def flatten_rows(image: np.ndarray) -> np.ndarray:
    """Reshape (H, W, C) to a C-contiguous (H, W * C), the layout that kernels take. Copies only if needed."""
    return np.ascontiguousarray(image).reshape(image.shape[0], -1)


@inline
def encode_pq_scalar(nits: float) -> float:
    """Apply the inverse EOTF of SMPTE ST 2084 to `nits`, clamped to [0, 10000] cd/m², with an error below 3e-7.

    The standard raises a ratio near 1 to the power 78.8, which is too inaccurate in float32. The logarithm of the
    ratio is therefore computed from the difference of numerator and denominator, which is exact.
    """
    y = power(clamp(nits * f32(1 / PQ_PEAK_NITS), 0, 1), PQ_M1)
    s = f32(1 - PQ_C1) * (y - f32(1)) / (f32(1 + PQ_C1) + f32(PQ_C2 + PQ_C3) * y)
    return exp2(f32(PQ_M2) * log2_of_quotient(s))


@inline
def encode_srgb_scalar(x: float) -> float:
    """Apply the sRGB transfer function (IEC 61966-2-1) to the linear value `x`, clamped to [0, 1]."""
    x = clamp(x, 0, 1)
    power_segment = f32(1.055) * power(x, 1 / 2.4) - f32(0.055)
    return power_segment if x > f32(0.0031308) else f32(12.92) * x


@inline
def dot(row: tuple[float, float, float], red: float, green: float, blue: float) -> float:
    """Compute the dot product of one row of a `Matrix` and an RGB pixel."""
    return row[0] * red + row[1] * green + row[2] * blue


@kernel
def transform_row_to_planar(row: np.ndarray, matrix: Matrix, out: np.ndarray) -> None:
    """Multiply each pixel of a row by `matrix`, and clamp negative results to 0.

    Args:
        row: Interleaved RGB, shape (W * 3,).
        matrix: 3 x 3 matrix.
        out: Receives one row for each channel, shape (3, W).
    """
    for x in range(row.size // 3):
        red, green, blue = row[3 * x], row[3 * x + 1], row[3 * x + 2]
        out[0, x] = clamp_min(dot(matrix[0], red, green, blue), 0)
        out[1, x] = clamp_min(dot(matrix[1], red, green, blue), 0)
        out[2, x] = clamp_min(dot(matrix[2], red, green, blue), 0)


def to_kernel_matrix(matrix: np.ndarray) -> Matrix:
    """Convert a matrix of shape (N, 3) to tuples of float32, which a kernel keeps in registers."""
    return tuple(tuple(row) for row in matrix.astype(np.float32))


@kernel
def apply_table_to_row(codes: np.ndarray, tables: np.ndarray, out: np.ndarray) -> None:
    """Look up interleaved `codes` (W * 3,) in `tables` (3, N), and write the values to `out` (W * 3,)."""
    red, green, blue = tables[0], tables[1], tables[2]
    for x in range(codes.size // 3):
        out[3 * x] = red[codes[3 * x]]
        out[3 * x + 1] = green[codes[3 * x + 1]]
        out[3 * x + 2] = blue[codes[3 * x + 2]]


def to_channel_tables(table: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Expand a lookup table for `apply_table_to_row`, which does not check bounds.

    Args:
        table: Value of each code, shape (N,) or (3, N).
        codes: Array whose integer dtype determines the largest possible code.

    Returns:
        Tables of shape (3, M), float32, padded with their last value to cover every possible code.
    """
    tables = np.broadcast_to(table, (3, table.shape[-1])).astype(np.float32, order="C")
    missing_count = np.iinfo(codes.dtype).max + 1 - tables.shape[1]
    return np.pad(tables, ((0, 0), (0, missing_count)), "edge") if missing_count > 0 else tables


def apply_table(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Replace each code value by its entry in a lookup table.

    Args:
        codes: Code values, shape (H, W, 3), uint8 or uint16.
        table: Value of each code, shape (N,), or (3, N) for one table per channel.

    Returns:
        Table values, shape (H, W, 3), float32.
    """
    result = allocate_buffer(codes.shape)
    tables = to_channel_tables(table, codes)
    run_bands(_apply_table_to_rows, codes.shape, flatten_rows(codes), tables, flatten_rows(result))
    return result


@kernel
def _apply_table_to_rows(codes: np.ndarray, tables: np.ndarray, result: np.ndarray, start: int, stop: int) -> None:
    for y in range(start, stop):
        apply_table_to_row(codes[y], tables, result[y])


def to_float32(pixels: np.ndarray) -> np.ndarray:
    """Convert an image of shape (H, W, 3) to C-contiguous float32.

    Large float16 images use a lookup table, which is faster than NumPy's conversion.
    """
    if pixels.dtype == np.float16 and pixels.size > 1 << 18:
        return apply_table(pixels.view(np.uint16), np.arange(1 << 16, dtype=np.uint16).view(np.float16))
    return np.ascontiguousarray(pixels, np.float32)


def apply_matrix(pixels: np.ndarray, matrix: np.ndarray, min_value: float | None = None) -> np.ndarray:
    """Multiply each pixel, as a column vector, by a matrix.

    Args:
        pixels: Image, shape (H, W, 3).
        matrix: Shape (3, 3).
        min_value: Lower bound of the result, which also replaces NaN. None disables it.

    Returns:
        Transformed image, shape (H, W, 3), float32.
    """
    result = allocate_buffer(pixels.shape)
    kernel_matrix = to_kernel_matrix(matrix)
    run_bands(
        _apply_matrix_to_rows,
        pixels.shape,
        flatten_rows(pixels),
        kernel_matrix,
        min_value,
        flatten_rows(result),
    )
    return result


@kernel
def _apply_matrix_to_rows(
    pixels: np.ndarray, matrix: Matrix, min_value: float | None, result: np.ndarray, start: int, stop: int
) -> None:
    for y in range(start, stop):
        row, out = pixels[y], result[y]
        for x in range(row.size // 3):
            red, green, blue = f32(row[3 * x]), f32(row[3 * x + 1]), f32(row[3 * x + 2])
            out[3 * x] = dot(matrix[0], red, green, blue)
            out[3 * x + 1] = dot(matrix[1], red, green, blue)
            out[3 * x + 2] = dot(matrix[2], red, green, blue)
        if min_value is not None:
            for i in range(out.size):
                out[i] = clamp_min(out[i], min_value)


def compute_log2_luminance(pixels: np.ndarray, weights: np.ndarray, offset: float) -> np.ndarray:
    """Compute `log2(max(pixels @ weights, 0) + offset)`.

    Args:
        pixels: Linear RGB, shape (H, W, 3).
        weights: Luminance of each primary, shape (3,).
        offset: Added to the luminance, in the unit of `pixels`.

    Returns:
        Luminance in stops, shape (H, W), float32.
    """
    result = allocate_buffer(pixels.shape[:2])
    kernel_weights = to_kernel_matrix(weights[None])
    run_bands(_compute_log2_luminance_rows, pixels.shape, flatten_rows(pixels), kernel_weights, f32(offset), result)
    return result


@kernel
def _compute_log2_luminance_rows(
    pixels: np.ndarray, weights: Matrix, offset: float, result: np.ndarray, start: int, stop: int
) -> None:
    for y in range(start, stop):
        row, out = pixels[y], result[y]
        for x in range(out.size):
            luminance = dot(weights[0], f32(row[3 * x]), f32(row[3 * x + 1]), f32(row[3 * x + 2]))
            out[x] = log2(clamp_min(luminance, 0) + offset)


def encode_srgb_codes(linear: np.ndarray) -> np.ndarray:
    """Encode linear RGB of shape (H, W, 3), clamped to [0, 1], as uint8 sRGB code values."""
    codes = allocate_buffer(linear.shape, np.uint8)
    run_bands(_encode_srgb_rows, linear.shape, flatten_rows(linear), flatten_rows(codes))
    return codes


@kernel
def encode_srgb_row(linear: np.ndarray, codes: np.ndarray) -> None:
    """Encode `linear` (N,), clamped to [0, 1], as 8-bit sRGB code values in `codes` (N,)."""
    for i in range(linear.size):
        codes[i] = i32(encode_srgb_scalar(linear[i]) * f32(255) + f32(0.5))


@kernel
def _encode_srgb_rows(linear: np.ndarray, codes: np.ndarray, start: int, stop: int) -> None:
    for y in range(start, stop):
        encode_srgb_row(linear[y], codes[y])


def encode_pq_codes(linear: np.ndarray, white_nits: float) -> np.ndarray:
    """Encode linear RGB of shape (H, W, 3), where 1.0 is `white_nits` cd/m², as uint16 PQ code values."""
    codes = allocate_buffer(linear.shape, np.uint16)
    run_bands(_encode_pq_rows, linear.shape, flatten_rows(linear), f32(white_nits), flatten_rows(codes))
    return codes


@kernel
def _encode_pq_rows(linear: np.ndarray, white_nits: float, codes: np.ndarray, start: int, stop: int) -> None:
    for y in range(start, stop):
        row, out = linear[y], codes[y]
        for i in range(row.size):
            out[i] = i32(encode_pq_scalar(row[i] * white_nits) * f32(65535) + f32(0.5))


@reduction_kernel
def sum_row(values: np.ndarray) -> float:
    """Sum an array of shape (N,) in float64."""
    result = 0.0
    for i in range(values.size):
        result += np.float64(values[i])
    return result


def compute_min_max(image: np.ndarray) -> tuple[float, float]:
    """Return the minimum and the maximum of a float32 image of shape (H, W) or (H, W, C).

    If the image contains NaN, at least one of the two is NaN.
    """
    keys = np.empty((len(image), 2), np.int32)
    run_bands(_find_row_extremes, image.shape, flatten_rows(image).view(np.int32), keys)
    extreme_keys = np.array([keys[:, 0].min(), keys[:, 1].max()])
    low, high = (extreme_keys ^ ((extreme_keys >> 31) & 0x7FFFFFFF)).view(np.float32).tolist()
    return low, high


@kernel
def _find_row_extremes(bits: np.ndarray, keys: np.ndarray, start: int, stop: int) -> None:
    """Write the integer sort keys of each row's minimum and maximum to `keys` (H, 2).

    Floats sort like their bit patterns once the magnitude bits of negative values are inverted. Unlike the
    floating-point minimum and maximum, the integer ones vectorise.
    """
    for y in range(start, stop):
        row, low, high = bits[y], i32(0x7FFFFFFF), i32(-0x80000000)
        for i in range(row.size):
            key = i32(row[i] ^ ((row[i] >> 31) & 0x7FFFFFFF))
            low, high = min(low, key), max(high, key)
        keys[y, 0], keys[y, 1] = low, high
