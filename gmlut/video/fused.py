"""The fused video kernel: SDR Y'CbCr to 10-bit 4:2:0 PQ or HLG, one row at a time, with no intermediate image."""

import functools

import numpy as np

from gmdata.colour import compute_conversion_matrix, encode_pq, get_luminance_weights
from gmdata.constants import HLG_GAMMA, HLG_PEAK_NITS, PQ_PEAK_NITS, SDR_WHITE_NITS
from gmdata.kernels.jit import clamp, f32, i32, inline, kernel, power
from gmdata.runtime.threads import run_bands
from gmdata.video.yuv import BT2020, PackedFrame, Region, YuvFrame, compute_rgb_to_yuv_matrix, decode_row

from ..ops.cpu import PackedTables, apply_tables_to_row, pack_tables, u32
from ..ops.lookup_tables import LookupTables

BT1886_GAMMA = 2.4  # ITU-R BT.1886, for a display whose black level is 0
_MAX_CODE = 4095  # of the intermediate R'G'B'; its table of linear values fits in the L1 cache
_SDR_CURVE = np.linspace(0, 1, _MAX_CODE + 1) ** BT1886_GAMMA
# The signal table is indexed by the exponent and the first 9 mantissa bits of a float32 from _MIN_LINEAR to 1.
# Its error is below 0.2 of a 10-bit code.
_MIN_LINEAR, _INDEX_SHIFT = 2.0**-32, 14
_FIRST_INDEX = int(np.float32(_MIN_LINEAR).view(np.int32)) >> _INDEX_SHIFT
_RGB_TO_YUV = tuple(map(tuple, compute_rgb_to_yuv_matrix(BT2020, 10, is_full_range=False)[:3].astype(np.float32)))
_LUMINANCE_WEIGHTS = tuple(map(f32, [*get_luminance_weights("bt2020"), 0]))
# The matrix to BT.2020 relative to the format's peak, the upper limit of its result, whether the format is HLG,
# and the signal table
_Encoding = tuple[np.ndarray, float, bool, np.ndarray]


def convert_planes(
    frame: YuvFrame,
    tables: LookupTables[np.ndarray],
    region: Region,
    peak_nits: float,
    format: str,
    planes: list[np.ndarray],
) -> None:
    """Apply `tables` to `region` of `frame`, and encode the result. The rest of the frame becomes black.

    Args:
        frame: SDR input.
        tables: Float32 tables with a batch size of 1, whose grid spans `region`.
        region: The frame without its letterbox bars.
        peak_nits: Upper limit of each BT.2020 channel.
        format: "hdr10" or "hlg".
        planes: Receive limited-range 10-bit BT.2020 Y', Cb and Cr with top-left chroma, as uint16. An odd size is
            rounded up by repeating the last row or column.
    """
    is_hlg = format == "hlg"
    unit_nits = HLG_PEAK_NITS if is_hlg else PQ_PEAK_NITS
    matrix = compute_conversion_matrix(frame.colour.output_primaries, "bt2020") * (SDR_WHITE_NITS / unit_nits)
    if frame.colour.matrix is not None:
        matrix = matrix @ frame.colour.matrix
    matrix = np.pad(matrix, ((0, 0), (0, 1))).astype(np.float32)
    encoding = matrix, f32(min(peak_nits / unit_nits, 1)), is_hlg, _create_signal_table(is_hlg)
    height, width = frame.size
    bounds = region[0].start, region[0].stop, region[1].start, region[1].stop
    inputs = frame.pack(_MAX_CODE), frame.size, bounds, pack_tables(tables, _MAX_CODE, _SDR_CURVE), encoding
    run_bands(_convert_row_pairs, ((height + 1) // 2, width, 6), *inputs, *planes)


@functools.cache
def _create_signal_table(is_hlg: bool) -> np.ndarray:
    indices = np.arange(_FIRST_INDEX, (int(np.float32(1).view(np.int32)) >> _INDEX_SHIFT) + 1, dtype=np.int32)
    centres = ((indices << _INDEX_SHIFT) + (1 << (_INDEX_SHIFT - 1))).view(np.float32)
    linear = np.minimum(centres, 1, dtype=np.float64)
    if not is_hlg:
        return encode_pq(linear * PQ_PEAK_NITS).astype(np.float32)
    a, b, c = 0.17883277, 0.28466892, 0.55991073  # the OETF of ITU-R BT.2100, table 5
    logarithmic = a * np.log(np.maximum(12 * linear, 1) - b) + c
    return np.where(linear <= 1 / 12, np.sqrt(3 * linear), logarithmic).astype(np.float32)


@inline
def _apply_affine(row: tuple[float, ...], red: float, green: float, blue: float) -> float:
    return row[0] * red + row[1] * green + row[2] * blue + row[3]


@kernel
def _encode_row(linear: np.ndarray, encoding: _Encoding, signal: np.ndarray) -> None:
    """Convert interleaved linear RGB, shape (3 * W,), to planar BT.2020 signals, shape (3, at least W)."""
    matrix, peak, is_hlg, table = encoding
    width = linear.size // 3
    red, green, blue = signal[0], signal[1], signal[2]
    to_red = matrix[0, 0], matrix[0, 1], matrix[0, 2], matrix[0, 3]
    to_green = matrix[1, 0], matrix[1, 1], matrix[1, 2], matrix[1, 3]
    to_blue = matrix[2, 0], matrix[2, 1], matrix[2, 2], matrix[2, 3]
    for x in range(width):
        r, g, b = linear[3 * x], linear[3 * x + 1], linear[3 * x + 2]
        red[x] = clamp(_apply_affine(to_red, r, g, b), _MIN_LINEAR, peak)
        green[x] = clamp(_apply_affine(to_green, r, g, b), _MIN_LINEAR, peak)
        blue[x] = clamp(_apply_affine(to_blue, r, g, b), _MIN_LINEAR, peak)
    if is_hlg:  # the inverse OOTF. Its factor is at least 1, apart from rounding.
        for x in range(width):
            factor = power(_apply_affine(_LUMINANCE_WEIGHTS, red[x], green[x], blue[x]), 1 / HLG_GAMMA - 1)
            red[x] = clamp(red[x] * factor, _MIN_LINEAR, 1)
            green[x] = clamp(green[x] * factor, _MIN_LINEAR, 1)
            blue[x] = clamp(blue[x] * factor, _MIN_LINEAR, 1)
    for channel in range(3):
        values = signal[channel]
        bits = values.view(np.int32)
        for x in range(width):
            values[x] = table[u32((bits[x] >> _INDEX_SHIFT) - _FIRST_INDEX)]
        values[width:] = values[width - 1]


@kernel
def _write_luma_row(signal: np.ndarray, luma: np.ndarray) -> None:
    red, green, blue = signal[0], signal[1], signal[2]
    for x in range(red.size):
        luma[x] = i32(_apply_affine(_RGB_TO_YUV[0], red[x], green[x], blue[x]) + f32(0.5))


@kernel
def _write_chroma_row(
    above: np.ndarray, centre: np.ndarray, below: np.ndarray, coefficients: tuple[float, ...], out: np.ndarray
) -> None:
    """Filter three rows of signals with [1, 2, 1] / 4 on both axes, at the even columns."""
    width = centre.shape[1]
    padded = np.empty(width + 2, f32)
    row = padded[1:]
    for x in range(width):
        red = above[0, x] + centre[0, x] + centre[0, x] + below[0, x]
        green = above[1, x] + centre[1, x] + centre[1, x] + below[1, x]
        blue = above[2, x] + centre[2, x] + centre[2, x] + below[2, x]
        row[x] = coefficients[0] * red + coefficients[1] * green + coefficients[2] * blue
    padded[0] = row[0]
    offset = coefficients[3] + f32(0.5)
    for x in range(width // 2):
        total = padded[2 * x] + padded[2 * x + 1] + padded[2 * x + 1] + padded[2 * x + 2]
        out[x] = i32(total * f32(1 / 16) + offset)


@kernel
def _convert_row_pairs(
    frame: PackedFrame,
    size: tuple[int, int],
    bounds: tuple[int, int, int, int],
    tables: PackedTables,
    encoding: _Encoding,
    luma: np.ndarray,
    cb: np.ndarray,
    cr: np.ndarray,
    start: int,
    stop: int,
) -> None:
    height, width = size
    top, bottom, left, right = bounds
    codes, linear = np.empty(3 * width, np.uint16), np.zeros(3 * width, f32)
    signals = np.empty((3, 3, width + width % 2), f32)  # ring buffer of rows
    for y in range(2 * start - 1, 2 * stop):  # the chroma filter also reads the row above the band
        source_y = min(max(y, 0), height - 1)
        signal = signals[y % 3]
        if top <= source_y < bottom:
            decode_row(frame, source_y, _MAX_CODE, codes)
            columns = slice(3 * left, 3 * right)
            apply_tables_to_row(codes[columns], source_y - top, bottom - top, tables, linear[columns])
            _encode_row(linear, encoding, signal)
        else:
            signal.fill(0)
        if y < 2 * start:
            continue
        _write_luma_row(signal, luma[y])
        if y % 2:
            above, centre = signals[(y - 2) % 3], signals[(y - 1) % 3]
            _write_chroma_row(above, centre, signal, _RGB_TO_YUV[1], cb[y // 2])
            _write_chroma_row(above, centre, signal, _RGB_TO_YUV[2], cr[y // 2])
