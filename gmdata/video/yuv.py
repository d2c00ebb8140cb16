"""Decoded video frames as Y'CbCr planes, and their conversion to R'G'B'."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, translate_decoder_errors
from ..formats.colour_encoding import CICP_PRIMARIES, ColourEncoding
from ..image import HdrImage, SdrImage
from ..kernels.jit import clamp, f32, i32, kernel
from ..kernels.pointwise import flatten_rows
from ..kernels.resample import resize
from ..runtime.buffer_pool import allocate_buffer
from ..runtime.threads import run_bands

if TYPE_CHECKING:
    from av import VideoFrame

# Code points of ITU-T H.273, tables 2 to 4
BT709, UNSPECIFIED, BT601, BT2020 = 1, 2, 6, 9
HDR_TRANSFERS = {16: "pq", 18: "hlg"}
_RED_AND_BLUE_WEIGHTS = {
    BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    BT601: (0.299, 0.114),
    7: (0.212, 0.087),
    BT2020: (0.2627, 0.0593),
}
# FFmpeg's AVColorRange and AVChromaLocation. A location gives (x, y) of the first chroma sample, in luma samples.
LIMITED_RANGE, FULL_RANGE = 1, 2
LEFT, TOP_LEFT = 1, 3
_CHROMA_OFFSETS = {LEFT: (0, 0.5), 2: (0.5, 0.5), TOP_LEFT: (0, 0), 4: (0.5, 0), 5: (0, 1), 6: (0.5, 1)}
_PLANAR_FORMATS = {
    f"{family}{subsampling}p{depth}"
    for family in ("yuv", "yuvj")
    for subsampling in ("420", "422", "444")
    for depth in ("", "10le", "12le", "16le")
}
Region = tuple[slice, slice]  # rows and columns, each with an explicit start and stop
# The three planes, the (3, 4) matrix to code values, and the chroma subsampling and offset, each as (x, y)
PackedFrame = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, tuple[int, int], tuple[float, float]]


def compute_rgb_to_yuv_matrix(matrix_code: int, bits: int, is_full_range: bool) -> np.ndarray:
    """Return the (4, 4) affine matrix from R'G'B' signals between 0 and 1 to Y'CbCr code values (ITU-T H.273, 8.3)."""
    if matrix_code not in _RED_AND_BLUE_WEIGHTS:
        raise InputError(f"matrix coefficients {matrix_code} of ITU-T H.273 are not supported")
    red, blue = _RED_AND_BLUE_WEIGHTS[matrix_code]
    luma, unit = np.array([red, 1 - red - blue, blue]), 1 << (bits - 8)
    black, luma_range, chroma_range = (
        (0, 2**bits - 1, 2**bits - 1) if is_full_range else unit * np.array([16, 219, 224])
    )
    return np.array(
        [
            [*(luma * luma_range), black],
            [*((np.eye(3)[2] - luma) * chroma_range / (2 - 2 * blue)), 128 * unit],
            [*((np.eye(3)[0] - luma) * chroma_range / (2 - 2 * red)), 128 * unit],
            [0, 0, 0, 1],
        ]
    )


def get_planes(frame: VideoFrame) -> list[np.ndarray]:
    """Return views of the planes of a planar frame, as uint8 or uint16. Their rows include the padding."""
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1) for plane in frame.planes]


def get_display_matrix(frame: VideoFrame) -> tuple[int, ...] | None:
    """Return the nine values of the frame's display matrix (ISO/IEC 14496-12), or None."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    return None if side_data is None else struct.unpack("9i", bytes(side_data))


@dataclass(frozen=True)
class Orientation:
    """The operations that make a stored frame upright: a transposition, and then reversals of the axes."""

    is_transposed: bool = False
    reversed_axes: tuple[int, ...] = ()  # -2 for rows, and -1 for columns

    @classmethod
    def from_display_matrix(cls, matrix: tuple[int, ...] | None) -> Orientation:
        """Create the orientation that is nearest to `matrix`, which maps (x, y) to (ax + cy, bx + dy)."""
        if matrix is None:
            return cls()
        a, b, _, c, d = matrix[:5]
        is_transposed = abs(b) > abs(a)
        signs = {-2: b, -1: c} if is_transposed else {-2: d, -1: a}
        return cls(is_transposed, tuple(axis for axis, sign in signs.items() if sign < 0))

    def apply(self, array: np.ndarray) -> np.ndarray:
        """Return an upright view of `array`, shape (..., rows, columns)."""
        return np.flip(array.swapaxes(-2, -1) if self.is_transposed else array, self.reversed_axes)

    def revert(self, array: np.ndarray) -> np.ndarray:
        """Return a view of the upright `array`, shape (..., rows, columns), in the stored orientation."""
        array = np.flip(array, self.reversed_axes)
        return array.swapaxes(-2, -1) if self.is_transposed else array


@dataclass(frozen=True, eq=False)
class YuvFrame:
    """The planes of a frame, and their interpretation.

    Attributes:
        planes: Y', Cb and Cr, as from `get_planes`.
        size: (height, width) in pixels.
        subsampling: Luma samples for each chroma sample, as (x, y).
        chroma_offset: Position (x, y) of the first chroma sample, in luma samples.
        rgb_to_yuv: From `compute_rgb_to_yuv_matrix`.
        colour: The primaries, and the transfer function if it is "pq" or "hlg".
        orientation: From the display matrix.
    """

    planes: list[np.ndarray]
    size: tuple[int, int]
    subsampling: tuple[int, int]
    chroma_offset: tuple[float, float]
    rgb_to_yuv: np.ndarray
    colour: ColourEncoding
    orientation: Orientation

    @classmethod
    def from_av(cls, frame: VideoFrame) -> YuvFrame:
        """Interpret a PyAV frame. Planar Y'CbCr is not copied.

        An untagged frame has limited range and left-sited chroma. Its matrix is BT.2020 for HDR, BT.709 for HD
        sizes, and BT.601 otherwise.
        """
        transfer = HDR_TRANSFERS.get(frame.color_trc)
        primaries = CICP_PRIMARIES.get(frame.color_primaries, "bt2020" if transfer else "bt709")
        colour = ColourEncoding(transfer).with_primaries(primaries)
        orientation = Orientation.from_display_matrix(get_display_matrix(frame))
        matrix_code = frame.colorspace
        if matrix_code in (0, UNSPECIFIED):
            matrix_code = BT2020 if transfer else BT709 if frame.width >= 1280 or frame.height > 576 else BT601
        is_full_range = frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj")
        if frame.format.name not in _PLANAR_FORMATS or frame.planes[0].line_size < 0:
            is_rgb = frame.format.is_rgb or frame.format.has_palette
            with translate_decoder_errors("video"):
                frame = frame.reformat(
                    format="yuv444p16le",
                    dst_colorspace="ITU709" if is_rgb else None,
                    src_color_range=FULL_RANGE if is_rgb or is_full_range else LIMITED_RANGE,
                    dst_color_range=LIMITED_RANGE,
                )
            matrix_code, is_full_range = BT709 if is_rgb else matrix_code, False
        chroma = frame.planes[1]
        subsampling = 1 + (chroma.width < frame.width), 1 + (chroma.height < frame.height)
        x, y = _CHROMA_OFFSETS.get(frame.chroma_location, _CHROMA_OFFSETS[LEFT])
        offset = float(x * (subsampling[0] - 1)), float(y * (subsampling[1] - 1))
        matrix = compute_rgb_to_yuv_matrix(matrix_code, frame.format.components[0].bits, is_full_range)
        return cls(get_planes(frame), (frame.height, frame.width), subsampling, offset, matrix, colour, orientation)

    def find_signal(self, region: Region, threshold: float) -> np.ndarray:
        """Return a mask with the shape of `region`: whether the luma is above `threshold`, from 0 to 1."""
        return self.planes[0][region] > int(self.rgb_to_yuv[0] @ (threshold, threshold, threshold, 1))

    def resize(self, region: Region, side: int) -> np.ndarray:
        """Return area averages of `region`: float32 R'G'B' from 0 to 1, shape (side, side, 3)."""
        steps = self.subsampling[::-1]
        chroma_region = tuple(slice(s.start // n, -(-s.stop // n)) for s, n in zip(region, steps, strict=True))
        crops = self.planes[0][region], self.planes[1][chroma_region], self.planes[2][chroma_region]
        yuv = np.stack([resize(crop, (side, side), "area") for crop in crops])
        matrix = np.linalg.inv(self.rgb_to_yuv).astype(np.float32)
        rgb = np.einsum("cp,pyx->cyx", matrix[:3, :3], yuv) + matrix[:3, 3, None, None]
        return np.ascontiguousarray(np.moveaxis(rgb.clip(0, 1), 0, -1))

    def pack(self, max_code: int) -> PackedFrame:
        """Return the argument of `decode_row` for R'G'B' code values from 0 to `max_code`."""
        matrix = (np.linalg.inv(self.rgb_to_yuv)[:3] * max_code).astype(np.float32)
        return self.planes[0], self.planes[1], self.planes[2], matrix, self.subsampling, self.chroma_offset

    def to_rgb(self) -> np.ndarray:
        """Return uint16 R'G'B' code values of shape (H, W, 3), in the stored orientation."""
        codes = allocate_buffer((*self.size, 3), np.uint16)
        run_bands(_decode_rows, codes.shape, self.pack(65535), flatten_rows(codes))
        return codes

    def to_hdr(self) -> HdrImage:
        """Return a PQ or HLG frame as upright linear RGB."""
        if self.colour.transfer is None:
            raise InputError("is not HDR: its transfer function is neither PQ nor HLG")
        return HdrImage(self.colour.decode_to_linear(self._decode_upright(), 16), self.colour.output_primaries)

    def to_sdr(self) -> SdrImage:
        """Return an SDR frame as upright 8-bit code values, which change only if the primaries are converted."""
        codes, primaries = self._decode_upright(), self.colour.output_primaries
        if self.colour.matrix is None:
            return SdrImage(codes, primaries).to_uint8()
        return SdrImage.from_linear(HdrImage(self.colour.decode_to_linear(codes, 16), primaries))

    def _decode_upright(self) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(self.orientation.apply(np.moveaxis(self.to_rgb(), -1, 0)), 0, -1))


@kernel
def _upsample_chroma_row(
    plane: np.ndarray, y: int, subsampling: tuple[int, int], offset: tuple[float, float], width: int
) -> np.ndarray:
    """Interpolate a chroma plane bilinearly at the luma row `y`. The result has at least `width` values."""
    position = min(max((y - offset[1]) / subsampling[1], 0.0), len(plane) - 1.0)
    upper, lower = plane[int(position)], plane[min(int(position) + 1, len(plane) - 1)]
    fraction, count = f32(position - int(position)), (width + subsampling[0] - 1) // subsampling[0]
    padded = np.empty(count + 2, f32)
    row = padded[1:]
    for i in range(count):
        row[i] = f32(upper[i]) + (f32(lower[i]) - f32(upper[i])) * fraction
    if subsampling[0] == 1:
        return row
    padded[0], row[count] = row[0], row[count - 1]
    result = np.empty(2 * count, f32)
    left_weight, right_weight = f32(offset[0] / 2), f32(0.5 - offset[0] / 2)
    for i in range(count):
        result[2 * i] = padded[i + 1] + (padded[i] - padded[i + 1]) * left_weight
        result[2 * i + 1] = padded[i + 1] + (padded[i + 2] - padded[i + 1]) * right_weight
    return result


@kernel
def decode_row(frame: PackedFrame, y: int, max_code: int, codes: np.ndarray) -> None:
    """Write row `y` as interleaved R'G'B' from 0 to `max_code` to `codes`, shape (3 * W,), uint16."""
    luma_plane, cb_plane, cr_plane, matrix, subsampling, offset = frame
    width = codes.size // 3
    luma = luma_plane[y]
    cb = _upsample_chroma_row(cb_plane, y, subsampling, offset, width)
    cr = _upsample_chroma_row(cr_plane, y, subsampling, offset, width)
    luma_gain, cr_to_red, cb_to_blue = matrix[0, 0], matrix[0, 2], matrix[2, 1]
    cb_to_green, cr_to_green = matrix[1, 1], matrix[1, 2]
    red, green, blue = matrix[0, 3] + f32(0.5), matrix[1, 3] + f32(0.5), matrix[2, 3] + f32(0.5)
    for x in range(width):
        level = f32(luma[x]) * luma_gain
        codes[3 * x] = i32(clamp(level + red + cr[x] * cr_to_red, 0, max_code))
        codes[3 * x + 1] = i32(clamp(level + green + cb[x] * cb_to_green + cr[x] * cr_to_green, 0, max_code))
        codes[3 * x + 2] = i32(clamp(level + blue + cb[x] * cb_to_blue, 0, max_code))


@kernel
def _decode_rows(frame: PackedFrame, codes: np.ndarray, start: int, stop: int) -> None:
    for y in range(start, stop):
        decode_row(frame, y, 65535, codes[y])
