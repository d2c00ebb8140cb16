"""The fused CPU kernel: code values to gain or to linear RGB in one pass.

Each chunk of a row passes through short loops over scratch buffers that stay in the L1 cache. The two table
lookups process the channels of one pixel as a SIMD vector. LLVM vectorises the other loops along the row.
"""

import math

import numpy as np

from gmdata.gain import OFFSET
from gmdata.image import get_max_code
from gmdata.kernels.jit import clamp, clamp_min, exp2, f32, i32, kernel, log2
from gmdata.kernels.pointwise import flatten_rows
from gmdata.kernels.resample import compute_axis_taps, resample_row
from gmdata.kernels.simd import load, splat, split_halves, store
from gmdata.runtime.buffer_pool import allocate_buffer
from gmdata.runtime.threads import run_bands

from .lookup_tables import LookupTables

_CHUNK_PIXELS = 256
u32 = np.uint32
# Range nodes for each code value, cell polynomials, padded LUT, scale in stops, and curve with the offset
PackedTables = tuple[float, np.ndarray, np.ndarray, float, np.ndarray]


def apply_tables(tables: LookupTables[np.ndarray], pixels: np.ndarray, curve: np.ndarray | None = None) -> np.ndarray:
    """Apply the tables of one image.

    Args:
        tables: Float32 tables with a batch size of 1.
        pixels: Code values, shape (H, W, 3): uint8, uint16 or, without `curve`, float32 from 0 to 1.
        curve: Linear value of each code, shape (N,).

    Returns:
        Shape (H, W, 3), float32: linear RGB by the paper's Eq. 2 or, without `curve`, the gain in stops.
    """
    result = allocate_buffer(pixels.shape)
    operands = pack_tables(tables, get_max_code(pixels), curve)
    run_bands(_apply_tables_to_rows, pixels.shape, flatten_rows(pixels), operands, flatten_rows(result))
    return result


def pack_tables(tables: LookupTables[np.ndarray], max_code: float, curve: np.ndarray | None) -> PackedTables:
    """Convert the arguments of `apply_tables` for `apply_tables_to_row`. `max_code` is the code value of white."""
    grid, lut, scale = tables.grid[0], tables.lut[0], tables.scale[0]
    padded_lut = np.zeros((*lut.shape[1:], 4), np.float32)
    padded_lut[..., :3] = np.moveaxis(lut, 0, -1) * (2 / math.log(2))  # the kernel computes tanh with exp2
    cells = _compute_cell_polynomials(grid * (lut.shape[-1] - 1))
    return f32((grid.shape[2] - 1) / max_code), cells, padded_lut, f32(scale), _add_offset(curve)


def upsample_and_apply_gain(gain: np.ndarray, pixels: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """Upsample a low-resolution gain map bilinearly, and apply it.

    Args:
        gain: Stops, shape (h, w, 3), float32.
        pixels: Code values, shape (H, W, 3), uint8 or uint16.
        curve: Linear value of each code, shape (N,).

    Returns:
        Linear RGB, shape (H, W, 3), float32.
    """
    row_taps = compute_axis_taps(gain.shape[0], pixels.shape[0], "bilinear")
    column_taps = compute_axis_taps(gain.shape[1], pixels.shape[1], "bilinear")
    result = allocate_buffer(pixels.shape)
    inputs = flatten_rows(gain), *row_taps, *column_taps, flatten_rows(pixels), _add_offset(curve)
    run_bands(_upsample_and_apply_rows, pixels.shape, *inputs, flatten_rows(result))
    return result


def scale_gain(
    hdr: np.ndarray, base: np.ndarray, curve: np.ndarray | None, weight: float, maximum: float = math.inf
) -> None:
    """Multiply the gain of `hdr` over `base`, in stops, by `weight`, in place.

    Args:
        hdr: Linear RGB, shape (H, W, 3), C-contiguous float32.
        base: Code values of the same shape, uint8 or uint16; float32 linear RGB if `curve` is None.
        curve: Linear value of each code, shape (N,).
        weight: 0 gives the base, and 1 leaves `hdr` unchanged.
        maximum: Upper bound of the result.
    """
    inputs = flatten_rows(base), _add_offset(curve), f32(weight), f32(maximum)
    run_bands(_scale_gain_of_rows, hdr.shape, *inputs, hdr.reshape(len(hdr), -1, copy=False))


def _add_offset(curve: np.ndarray | None) -> np.ndarray:
    """Return `curve` plus the offset of Eq. 2. An empty array represents None in the kernels."""
    return np.empty(0, np.float32) if curve is None else (curve + OFFSET).astype(np.float32)


def _compute_cell_polynomials(grid: np.ndarray) -> np.ndarray:
    """Convert one grid to coefficients of shape (rows, column cells, 3 guides, range cells, 16).

    Within a cell, an output is `(a + b * fraction) + (c + d * fraction) * level`. `fraction` is the horizontal
    position in the cell, and `level` is the guide in units of range nodes. Each of a, b, c and d holds the three
    outputs, padded to four lanes.
    """
    nodes = grid.transpose(3, 4, 0, 2, 1).astype(np.float64)
    slope = np.diff(nodes, axis=3)
    intercept = nodes[:, :, :, :-1] - slope * np.arange(slope.shape[3])[:, None]
    terms = [intercept[:, :-1], np.diff(intercept, axis=1), slope[:, :-1], np.diff(slope, axis=1)]
    cells = np.zeros((*terms[0].shape[:-1], 4, 4), np.float32)
    cells[..., :3] = np.stack(terms, axis=-2)
    return cells.reshape(*cells.shape[:-2], 16)


@kernel
def _slice_chunk(
    codes: np.ndarray,
    code_to_level: float,
    cells: np.ndarray,
    first_fraction: float,
    fraction_step: float,
    levels: np.ndarray,
    offsets: np.ndarray,
    warped: np.ndarray,
) -> None:
    """Write four lanes of LUT coordinates for each pixel to `warped`. `levels` and `offsets` are scratch."""
    depth = cells.shape[1]
    for i in range(codes.size):
        levels[i] = f32(codes[i]) * code_to_level
        offsets[i] = 16 * i32(clamp(levels[i], 0, depth - 1))
    for x in range(codes.size // 3):
        red, green, blue = offsets[3 * x], offsets[3 * x + 1] + 16 * depth, offsets[3 * x + 2] + 32 * depth
        terms = load(cells, red, 8) + load(cells, green, 8) + load(cells, blue, 8)
        terms = terms + load(cells, red + 8, 8) * splat(levels[3 * x], 8)
        terms = terms + load(cells, green + 8, 8) * splat(levels[3 * x + 1], 8)
        terms = terms + load(cells, blue + 8, 8) * splat(levels[3 * x + 2], 8)
        intercept, slope = split_halves(terms)
        store(warped, 4 * x, intercept + slope * splat(first_fraction + fraction_step * f32(i32(x)), 4))


@kernel
def _look_up_chunk(lut: np.ndarray, pixel_count: int, warped: np.ndarray, nodes: np.ndarray, out: np.ndarray) -> None:
    """Interpolate `lut` trilinearly. Neighbours along red are adjacent, so four loads fetch eight corners."""
    size = lut.shape[0]
    green_stride, blue_stride = 4 * size, 4 * size * size
    for i in range(4 * pixel_count):
        position = clamp(warped[i], 0, size - 1)
        nodes[i] = i32(clamp(position, 0, size - 2))
        warped[i] = position - f32(nodes[i])
    for x in range(pixel_count):
        offset = 4 * nodes[4 * x] + green_stride * nodes[4 * x + 1] + blue_stride * nodes[4 * x + 2]
        green_fraction = splat(warped[4 * x + 1], 8)
        low_blue, high_blue = load(lut, offset, 8), load(lut, offset + blue_stride, 8)
        low_blue = low_blue + (load(lut, offset + green_stride, 8) - low_blue) * green_fraction
        high_blue = high_blue + (load(lut, offset + blue_stride + green_stride, 8) - high_blue) * green_fraction
        low_red, high_red = split_halves(low_blue + (high_blue - low_blue) * splat(warped[4 * x + 2], 8))
        store(out, 3 * x, low_red + (high_red - low_red) * splat(warped[4 * x], 4))


@kernel
def _apply_gain_to_chunk(
    gain: np.ndarray, codes: np.ndarray, curve: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Evaluate Eq. 2. `curve` includes the offset."""
    for i in range(codes.size):
        scratch[i] = curve[u32(codes[i])]
    for i in range(codes.size):
        out[i] = clamp_min(scratch[i] * exp2(gain[i]) - f32(OFFSET), 0)


@kernel
def apply_tables_to_row(pixels: np.ndarray, y: int, height: int, tables: PackedTables, result: np.ndarray) -> None:
    """Compute row `y` of `apply_tables` for an image of `height` rows. `pixels` and `result` have shape (3 * W,)."""
    code_to_level, cells, lut, scale, curve = tables
    width = pixels.size // 3
    row_count, column_count = cells.shape[0] - 1, cells.shape[1]
    step = column_count / max(width - 1, 1)  # cells per pixel
    row_cells = np.empty(cells.shape[1:], np.float32)
    flat_cells = row_cells.reshape(-1)
    levels, warped = np.empty(4 * _CHUNK_PIXELS, f32), np.empty(4 * _CHUNK_PIXELS, f32)
    logits, indices = np.empty(4 * _CHUNK_PIXELS, f32), np.empty(4 * _CHUNK_PIXELS, i32)
    grid_y = y * row_count / max(height - 1, 1)
    row = min(int(grid_y), row_count - 1)
    upper, lower, fraction = cells[row].reshape(-1), cells[row + 1].reshape(-1), f32(grid_y - row)
    for i in range(flat_cells.size):
        flat_cells[i] = upper[i] + (lower[i] - upper[i]) * fraction
    left = 0
    for column in range(column_count):
        end = width if column == column_count - 1 else min(width, math.ceil((column + 1) / step))
        while left < end:
            right = min(end, left + _CHUNK_PIXELS)
            codes, out = pixels[3 * left : 3 * right], result[3 * left : 3 * right]
            first = f32(left * step - column)
            _slice_chunk(codes, code_to_level, row_cells[column], first, f32(step), levels, indices, warped)
            _look_up_chunk(lut, right - left, warped, indices, logits)
            gain = warped if curve.size else out
            for i in range(codes.size):
                gain[i] = scale - (scale + scale) / (exp2(logits[i]) + f32(1))  # scale * tanh
            if curve.size:
                _apply_gain_to_chunk(gain, codes, curve, levels, out)
            left = right


@kernel
def _apply_tables_to_rows(pixels: np.ndarray, tables: PackedTables, result: np.ndarray, start: int, stop: int) -> None:
    for y in range(start, stop):
        apply_tables_to_row(pixels[y], y, len(pixels), tables, result[y])


@kernel
def _upsample_and_apply_rows(
    gain: np.ndarray,
    first_row: np.ndarray,
    row_weights: np.ndarray,
    first_column: np.ndarray,
    column_weights: np.ndarray,
    pixels: np.ndarray,
    curve: np.ndarray,
    result: np.ndarray,
    start: int,
    stop: int,
) -> None:
    last_tap = row_weights.shape[1] - 1
    padded_row = np.zeros(gain.shape[1] + 1, np.float32)
    upsampled = np.empty((2, pixels.shape[1] + 1), np.float32)  # ring buffer of horizontally upsampled rows
    buffered_rows = np.full(2, -1)
    chunk_gain, scratch = np.empty(3 * _CHUNK_PIXELS, np.float32), np.empty(3 * _CHUNK_PIXELS, np.float32)
    for y in range(start, stop):
        for row_index in range(first_row[y], first_row[y] + last_tap + 1):
            if buffered_rows[row_index % 2] != row_index:
                buffered_rows[row_index % 2] = row_index
                row = gain[row_index]
                for i in range(row.size):
                    padded_row[i] = row[i]
                resample_row(padded_row, 3, first_column, column_weights, upsampled[row_index % 2])
        fraction = row_weights[y, last_tap]
        for left in range(0, pixels.shape[1], 3 * _CHUNK_PIXELS):
            codes = pixels[y, left : left + 3 * _CHUNK_PIXELS]
            upper, lower = upsampled[first_row[y] % 2, left:], upsampled[(first_row[y] + last_tap) % 2, left:]
            for i in range(codes.size):
                chunk_gain[i] = upper[i] + (lower[i] - upper[i]) * fraction
            _apply_gain_to_chunk(chunk_gain, codes, curve, scratch, result[y, left:])


@kernel
def _scale_gain_of_rows(
    base: np.ndarray, curve: np.ndarray, weight: float, maximum: float, hdr: np.ndarray, start: int, stop: int
) -> None:
    linear = np.empty(base.shape[1], np.float32)  # includes the offset, as `curve` does
    for y in range(start, stop):
        base_row, row = base[y], hdr[y]
        if curve.size:
            for i in range(row.size):
                linear[i] = curve[u32(base_row[i])]
        else:
            for i in range(row.size):
                linear[i] = f32(base_row[i]) + f32(OFFSET)
        for i in range(row.size):
            gain = log2((row[i] + f32(OFFSET)) / linear[i])
            row[i] = clamp(linear[i] * exp2(weight * gain) - f32(OFFSET), 0, maximum)
