"""Separable resizing with aligned pixel centres and mirrored borders."""

import functools
from typing import Literal

import numpy as np

from ..runtime.buffer_pool import allocate_buffer
from ..runtime.threads import run_bands
from .jit import f32, kernel
from .simd import load, splat, store, sum_lanes

Filter = Literal["area", "bilinear", "cubic"]
Taps = tuple[np.ndarray, np.ndarray]  # see `compute_axis_taps`


def resize(
    image: np.ndarray, size: tuple[int, int], method: Filter, scale: float | None = None, gain: float = 1
) -> np.ndarray:
    """Resize an image.

    Args:
        image: Shape (H, W) or (H, W, 3), of any numeric dtype.
        size: Output (height, width).
        method: "area" averages the input that each output pixel covers, and so causes no ringing. "bilinear" does
            not antialias. "cubic" matches MATLAB's `imresize`: Keys' kernel, widened when downsampling.
        scale: Scale factor of both axes. The default is the ratio of the sizes on each axis.
        gain: Multiplies the result.

    Returns:
        Resized image, shape `size` or `(*size, 3)`, float32.
    """
    first_rows, row_weights = compute_axis_taps(image.shape[0], size[0], method, scale)
    column_taps = compute_axis_taps(image.shape[1], size[1], method, scale)
    row_weights = row_weights * f32(gain)
    source = np.ascontiguousarray(image).reshape(image.shape[0], -1)
    channel_count = source.shape[1] // image.shape[1]
    result = allocate_buffer((size[0], size[1] * channel_count))
    work_shape = (size[0], max(source.size, result.size) // size[0])
    run_bands(_resize_rows, work_shape, source, channel_count, first_rows, row_weights, *column_taps, result)
    return result.reshape(*size, *image.shape[2:])


def compute_limited_size(size: tuple[int, ...], long_side: int | None) -> tuple[int, int]:
    """Scale the (height, width) at the start of `size` so that neither exceeds `long_side` pixels.

    The aspect ratio is preserved, and the size never increases. If `long_side` is None, there is no limit.
    """
    factor = min(1.0, long_side / max(size[:2])) if long_side else 1.0
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _evaluate_keys_kernel(distance: np.ndarray) -> np.ndarray:
    inner = np.polyval([1.5, -2.5, 0, 1], distance)
    outer = np.polyval([-0.5, 2.5, -4, 2], distance)
    return np.where(distance <= 1, inner, np.where(distance <= 2, outer, 0))


@functools.lru_cache(maxsize=256)
def compute_axis_taps(input_length: int, output_length: int, method: Filter, scale: float | None = None) -> Taps:
    """Compute the resampling filter of one axis. `method` and `scale` are as in `resize`.

    Returns:
        The index of the first input sample of each output sample, shape (output_length,), and the weights of the
        consecutive input samples from that index, shape (output_length, tap_count), float32. Both arrays are
        cached, and must not be modified.
    """
    step = 1 / scale if scale else input_length / output_length
    width = 1.0 if method == "bilinear" else max(step, 1.0)
    radius = {"area": (width + 1) / 2, "bilinear": 1.0, "cubic": 2 * width}[method]
    centres = (np.arange(output_length)[:, None] + 0.5) * step - 0.5
    positions = np.floor(centres - radius).astype(np.int64) + 1 + np.arange(int(np.ceil(2 * radius)))
    distance = np.abs(positions - centres)
    weights = _evaluate_keys_kernel(distance / width) if method == "cubic" else np.clip(radius - distance, 0, 1)
    weights /= weights.sum(axis=1, keepdims=True)

    # Add the weights of mirrored samples to their source samples, so that kernels read one contiguous range.
    positions %= 2 * input_length
    positions = np.minimum(positions, 2 * input_length - 1 - positions)
    tap_count = min(input_length, positions.shape[1])
    first_indices = np.minimum(positions.min(axis=1), input_length - tap_count)
    merged_weights = np.zeros((output_length, tap_count))
    np.add.at(merged_weights, (np.arange(output_length)[:, None], positions - first_indices[:, None]), weights)
    return first_indices, merged_weights.astype(np.float32)


@kernel
def resample_row(
    row: np.ndarray, channel_count: int, first_indices: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Resample one row horizontally.

    Args:
        row: Interleaved input, shape (input_width * channel_count + 1,). The last element is padding, because an
            RGB pixel is processed as a vector of four lanes.
        channel_count: 1 or 3.
        first_indices: From `compute_axis_taps`.
        weights: From `compute_axis_taps`.
        out: Receives the result, shape (output_width * channel_count + 1,), padded like `row`.
    """
    tap_count = weights.shape[1]
    if channel_count == 3:
        for x in range(first_indices.size):
            colour = splat(0, 4)
            for k in range(tap_count):
                colour = colour + load(row, 3 * (first_indices[x] + k), 4) * splat(weights[x, k], 4)
            store(out, 3 * x, colour)
        return
    for x in range(first_indices.size):
        partial_sums = splat(0, 4)
        for k in range(0, tap_count - 3, 4):
            partial_sums = partial_sums + load(row, first_indices[x] + k, 4) * load(weights, x * tap_count + k, 4)
        value = sum_lanes(partial_sums)
        for k in range(tap_count & ~3, tap_count):
            value += row[first_indices[x] + k] * weights[x, k]
        out[x] = value


@kernel
def _add_scaled(out: np.ndarray, row: np.ndarray, weight: float) -> None:
    for i in range(min(out.size, row.size)):
        out[i] += f32(weight) * f32(row[i])


@kernel
def _resize_rows(
    source: np.ndarray,
    channel_count: int,
    first_rows: np.ndarray,
    row_weights: np.ndarray,
    first_columns: np.ndarray,
    column_weights: np.ndarray,
    result: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Resize a band. The horizontal pass is the slower one, so it runs on the image that has fewer rows."""
    tap_count = row_weights.shape[1]
    is_downsampling = result.shape[0] < source.shape[0]
    row = np.zeros(source.shape[1] + 1, np.float32)
    ring_buffer = np.zeros((1 if is_downsampling else tap_count, result.shape[1] + 1), np.float32)
    buffered_rows = np.full(tap_count, -1)
    for y in range(start, stop):
        result[y].fill(0)
        if is_downsampling:
            row.fill(0)
            for k in range(tap_count):
                _add_scaled(row, source[first_rows[y] + k], row_weights[y, k])
            resample_row(row, channel_count, first_columns, column_weights, ring_buffer[0])
            _add_scaled(result[y], ring_buffer[0], f32(1))
            continue
        for k in range(tap_count):
            source_y = first_rows[y] + k
            if buffered_rows[source_y % tap_count] != source_y:
                buffered_rows[source_y % tap_count] = source_y
                row.fill(0)
                _add_scaled(row, source[source_y], f32(1))
                resample_row(row, channel_count, first_columns, column_weights, ring_buffer[source_y % tap_count])
            _add_scaled(result[y], ring_buffer[source_y % tap_count], row_weights[y, k])
