"""Camera RAW files, decoded to scene-linear RGB by LibRaw or, for some DNG files, by the module `dng`."""

import io
from dataclasses import replace

import numpy as np
import rawpy

from ..constants import SDR_WHITE_NITS
from ..errors import InputError, translate_decoder_errors
from ..kernels.pointwise import apply_table
from .colour_encoding import ColourEncoding
from .dng import decode_dng, has_rectangular_layout, is_libraw_sufficient
from .dng_tags import DngFile, Region, get_region_size, parse_dng
from .exif import apply_orientation, parse_capture_metadata, read_exif
from .image_file import ImageFile, LazyPixels
from .raw_metadata import read_raw_metadata

_ENCODING = ColourEncoding("linear", "display-p3", white_nits=SDR_WHITE_NITS)
_FLIP_COLUMNS, _FLIP_ROWS, _FLIP_TRANSPOSE = 1, 2, 4  # the bits of LibRaw's orientation
# A sensor has saturated if this fraction of its samples is within the tolerance of the largest one.
_MIN_SATURATED_FRACTION = 1e-4
_SATURATION_TOLERANCE = 0.002
_MIN_SATURATION_LEVEL = 0.75  # as a fraction of the white level


def read_raw(data: bytes) -> ImageFile:
    """Parse a RAW file.

    It decodes to Display P3 in display orientation, with the camera's white balance or else that of daylight. 1.0
    is the neutral at which the first channel reaches the white level, before the baseline exposure of a DNG file.
    """
    metadata = read_raw_metadata(data)
    exif = read_exif(metadata.exif)
    dng = parse_dng(data)
    is_rectangular_dng = dng is not None and has_rectangular_layout(dng)
    if dng and is_rectangular_dng and not is_libraw_sufficient(dng):
        return ImageFile("RAW", _create_dng_pixels(dng), _ENCODING, exif=exif, metadata=metadata)

    raw = rawpy.RawPy()
    with translate_decoder_errors("RAW"):
        raw.open_buffer(io.BytesIO(data))
        exposure, sizes = raw.other, raw.sizes
    capture = parse_capture_metadata(
        "", exposure.shutter_speed, exposure.aperture, exposure.iso_speed, exposure.focal_length
    )
    crop = _locate_default_crop(dng, sizes) if dng and is_rectangular_dng else None
    if dng and is_rectangular_dng and crop is None:
        pixels = _create_dng_pixels(dng)
    else:
        pixels = _create_libraw_pixels(raw, sizes, dng, crop)
    return ImageFile("RAW", pixels, _ENCODING, exif=replace(exif, capture=capture | exif.capture), metadata=metadata)


def _create_dng_pixels(dng: DngFile) -> LazyPixels:
    def decode() -> np.ndarray:
        return apply_orientation(decode_dng(dng, _ENCODING.output_primaries), dng.orientation)

    height, width = dng.final_size[::-1] if dng.orientation > 4 else dng.final_size
    return LazyPixels(width, height, max(dng.bits, 16), decode)


def _locate_default_crop(dng: DngFile, sizes: rawpy.ImageSizes) -> Region | None:
    """Return the default crop within LibRaw's rotated output, or None if LibRaw omits part of it."""

    def locate_range(crop: slice, offset: int, length: int, is_flipped: int) -> slice:
        start, stop = crop.start + offset, crop.stop + offset
        return slice(length - stop, length - start) if is_flipped else slice(start, stop)

    (rows, columns), (active_rows, active_columns) = dng.default_crop, dng.active_area
    rows = locate_range(rows, active_rows.start - sizes.top_margin, sizes.height, sizes.flip & _FLIP_ROWS)
    columns = locate_range(columns, active_columns.start - sizes.left_margin, sizes.width, sizes.flip & _FLIP_COLUMNS)
    is_inside = min(rows.start, columns.start) >= 0 and rows.stop <= sizes.height and columns.stop <= sizes.width
    if not is_inside or sizes.pixel_aspect != 1:
        return None
    return (columns, rows) if sizes.flip & _FLIP_TRANSPOSE else (rows, columns)


def _create_libraw_pixels(
    raw: rawpy.RawPy, sizes: rawpy.ImageSizes, dng: DngFile | None, crop: Region | None
) -> LazyPixels:
    exposure_scale = dng.exposure_scale if dng else 1.0

    def decode() -> np.ndarray:
        codes, peak = _run_libraw(raw, trust_white_level=dng is not None)
        codes = codes[crop] if crop else codes
        table = np.linspace(0, peak * exposure_scale, 1 << 16)
        return apply_table(codes if codes.shape[2] == 3 else codes.repeat(3, 2), table)

    height, width = (sizes.width, sizes.height) if sizes.flip & _FLIP_TRANSPOSE else (sizes.height, sizes.width)
    if crop:
        height, width = get_region_size(crop)
    return LazyPixels(width, height, 16, decode)


def _run_libraw(raw: rawpy.RawPy, *, trust_white_level: bool) -> tuple[np.ndarray, float]:
    """Return linear codes, shape (H, W, 3) or (H, W, 1), uint16, and the linear value of the largest code."""
    with translate_decoder_errors("RAW"):
        samples, colour_count, camera_balance = raw.raw_image_visible, raw.num_colors, raw.camera_whitebalance
        black_level, white_level = max(raw.black_level_per_channel), raw.white_level
    if white_level <= black_level:
        raise InputError(f"the white level must exceed the black level {black_level}, got {white_level}")
    saturation_level = white_level if trust_white_level else find_saturation_level(samples, black_level, white_level)
    with translate_decoder_errors("RAW"):
        codes = raw.postprocess(
            # If this is true and the camera gives no multipliers, LibRaw assumes that the scene's mean is grey.
            use_camera_wb=colour_count > 1 and min(camera_balance[:3]) > 0,
            user_wb=[1.0] * 4 if colour_count == 1 else None,
            adjust_maximum_thr=0,
            user_sat=saturation_level - black_level,
            no_auto_bright=True,
            gamma=(1, 1),
            output_bps=16,
            output_color=rawpy.ColorSpace.P3D65,
            # Blend keeps the brightness of the channels that have not clipped, and drops the false
            # colour that the others would add. Plain clipping would lose up to a stop of highlights.
            highlight_mode=rawpy.HighlightMode.Blend,
        )
        multipliers = [value for value in (raw.auto_whitebalance or [])[:colour_count] if value > 0]
    # With Blend, LibRaw divides the multipliers by the largest one, which then fills the range of the codes.
    return codes, (saturation_level - black_level) / (white_level - black_level) / min(multipliers, default=1.0)


def find_saturation_level(samples: np.ndarray, black_level: int, white_level: int) -> int:
    """Return the code at which a sensor has clipped if that is below `white_level`, and otherwise `white_level`.

    Vendors' formats often leave the white level to LibRaw's estimate. Highlights that clip below it would be magenta.

    Args:
        samples: Stored codes, shape (H, W) or (H, W, C), uint16.
        black_level: Code of black.
        white_level: Nominal code of saturation.
    """
    peak = int(samples.max())
    if not _MIN_SATURATION_LEVEL * (white_level - black_level) < peak - black_level < white_level - black_level:
        return white_level
    saturated_count = np.count_nonzero(samples >= int(peak * (1 - _SATURATION_TOLERANCE)))
    return peak if saturated_count > max(_MIN_SATURATED_FRACTION * samples.size, 1) else white_level
