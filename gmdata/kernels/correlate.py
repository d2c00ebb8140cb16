"""Correlation of a single-channel image with a small filter."""

from typing import Literal

import numpy as np

from ..runtime.threads import run_bands
from .jit import kernel
from .simd import load, splat, store

PaddingMode = Literal["constant", "edge", "reflect", "symmetric"]  # as in `numpy.pad`; the constant is 0
_LANES = 64  # four AVX-512 or eight AVX2 accumulators: enough to hide the latency of a multiply-add


def compute_border_indices(length: int, before: int, after: int, mode: PaddingMode) -> np.ndarray:
    """Return the source index of each element of a padded axis, or -1 where the element is zero.

    Args:
        length: Length of the axis without padding.
        before: Number of elements added at the start.
        after: Number of elements added at the end.
        mode: Padding mode.

    Returns:
        Integer indices, shape (before + length + after,).
    """
    return np.pad(np.arange(1, length + 1), (before, after), mode) - 1


def correlate(plane: np.ndarray, taps: np.ndarray, mode: PaddingMode, step: int = 1) -> np.ndarray:
    """Correlate an image with a two-dimensional filter.

    Args:
        plane: Image, shape (H, W).
        taps: Filter coefficients, shape (M, N). Along an axis of even length, the filter extends one element
            further towards higher indices than towards lower ones.
        mode: Padding mode.
        step: Subsampling factor of the result on both axes.

    Returns:
        Filtered image, shape (ceil(H / step), ceil(W / step)), float32.
    """
    filter_height, filter_width = taps.shape
    row_indices = compute_border_indices(plane.shape[0], (filter_height - 1) // 2, filter_height // 2, mode)
    column_indices = compute_border_indices(plane.shape[1], (filter_width - 1) // 2, filter_width // 2, mode)
    return correlate_padded(plane, taps, row_indices, column_indices, step)


def correlate_separable(plane: np.ndarray, taps: np.ndarray, mode: PaddingMode, step: int = 1) -> np.ndarray:
    """Like `correlate`, but apply the filter `taps` of shape (N,) horizontally and then vertically."""
    return correlate(correlate(plane, taps[None, :], mode), taps[:, None], mode, step)


def correlate_padded(
    plane: np.ndarray, taps: np.ndarray, row_indices: np.ndarray, column_indices: np.ndarray, step: int = 1
) -> np.ndarray:
    """Like `correlate`, but with arbitrary padding, given in the format of `compute_border_indices`."""
    result = np.empty([-(-length // step) for length in plane.shape], np.float32)
    tap_sum = np.float32(taps.sum())
    plane, taps = np.ascontiguousarray(plane, np.float32), np.ascontiguousarray(taps, np.float32)
    run_bands(_correlate_rows, result.shape, plane, taps, tap_sum, row_indices, column_indices, step, result)
    return result


@kernel
def _pad_row(row: np.ndarray, column_indices: np.ndarray, before: int, out: np.ndarray) -> None:
    interior = out[before:]
    for x in range(row.size):
        interior[x] = row[x]
    for x in range(column_indices.size - row.size):
        index = x if x < before else x + row.size
        out[index] = row[column_indices[index]] if column_indices[index] >= 0 else 0


@kernel
def _correlate_rows(
    plane: np.ndarray,
    taps: np.ndarray,
    tap_sum: float,
    row_indices: np.ndarray,
    column_indices: np.ndarray,
    step: int,
    result: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Sum differences from the centre sample, so that rounding errors are relative to the local contrast."""
    filter_height, filter_width = taps.shape
    pitch = (column_indices.size + _LANES) // 16 * 16 + 16
    ring_buffer = np.zeros((filter_height, pitch), np.float32)
    filtered_row = np.empty(pitch, np.float32)
    offsets = np.empty(filter_height, np.int64)
    next_row = start * step
    for y in range(start, stop):
        for padded_y in range(max(next_row, y * step), y * step + filter_height):
            slot = ring_buffer[padded_y % filter_height]
            if row_indices[padded_y] < 0:
                slot.fill(0)
            else:
                _pad_row(plane[row_indices[padded_y]], column_indices, (filter_width - 1) // 2, slot)
        next_row = y * step + filter_height
        for i in range(filter_height):
            offsets[i] = (y * step + i) % filter_height * pitch
        for x in range(0, plane.shape[1], _LANES):
            centre = load(ring_buffer, offsets[(filter_height - 1) // 2] + x + (filter_width - 1) // 2, _LANES)
            sums = splat(0, _LANES)
            for i in range(filter_height):
                for j in range(filter_width):
                    differences = load(ring_buffer, offsets[i] + x + j, _LANES) - centre
                    sums = sums + differences * splat(taps[i, j], _LANES)
            store(filtered_row, x, sums + centre * splat(tap_sum, _LANES))
        out = result[y]
        if step == 1:  # a separate loop, because only contiguous reads vectorise
            for x in range(out.size):
                out[x] = filtered_row[x]
        else:
            for x in range(out.size):
                out[x] = filtered_row[x * step]
