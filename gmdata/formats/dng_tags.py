"""The TIFF structure of a DNG file: its raw IFD, and validated access to the tags of DNG 1.7, chapter 4."""

import io
import math
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from ..errors import InputError, translate_decoder_errors
from .ifd import read_ifd
from .image_file import check_image_size

Region = tuple[slice, slice]  # rows and columns
# The NumPy type of each numeric TIFF type. A rational is a numerator and a denominator.
_NUMERIC_TYPES = {1: "u1", 3: "u2", 4: "u4", 5: "2u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4", 10: "2i4", 11: "f4"}
_NUMERIC_TYPES |= {12: "f8", 16: "u8", 17: "i8"}
_MAX_PATTERN_SIDE = 8
_MAX_PLANE_COUNT = 4
_MAX_ASPECT_RATIO = 4
_MAX_EXPOSURE_STOPS = 64


class Tag(IntEnum):
    """Tag codes, with the names that the specification uses, so that error messages can quote them."""

    Orientation = 274
    CFARepeatPatternDim = 33421
    CFAPattern = 33422
    DNGVersion = 50706
    CFAPlaneColor = 50710
    CFALayout = 50711
    LinearizationTable = 50712
    BlackLevelRepeatDim = 50713
    BlackLevel = 50714
    BlackLevelDeltaH = 50715
    BlackLevelDeltaV = 50716
    WhiteLevel = 50717
    DefaultScale = 50718
    DefaultCropOrigin = 50719
    DefaultCropSize = 50720
    ColorMatrix1 = 50721
    ColorMatrix2 = 50722
    CameraCalibration1 = 50723
    CameraCalibration2 = 50724
    AnalogBalance = 50727
    AsShotNeutral = 50728
    AsShotWhiteXY = 50729
    BaselineExposure = 50730
    CalibrationIlluminant1 = 50778
    CalibrationIlluminant2 = 50779
    ActiveArea = 50829
    RowInterleaveFactor = 50975
    OpcodeList1 = 51008
    OpcodeList2 = 51009
    OpcodeList3 = 51022
    BaselineExposureOffset = 51109
    ColumnInterleaveFactor = 52547


@dataclass(frozen=True, eq=False)
class DngFile:
    """The raw image of a DNG file. Methods and properties raise `InputError` if a tag that they need is invalid.

    Attributes:
        data: Content of the file.
        page: The raw IFD.
        first_page: IFD 0, which may be the raw IFD.
        shape: Stored height, width and samples per pixel.
        bits: Bits per sample.
        is_float: Whether the samples are floating point.
    """

    data: bytes
    page: tifffile.TiffPage
    first_page: tifffile.TiffPage
    shape: tuple[int, int, int]
    bits: int
    is_float: bool

    def __contains__(self, tag: Tag) -> bool:
        return self._find_entry(tag) is not None

    def _find_entry(self, tag: Tag) -> tifffile.TiffTag | None:
        entry = self.page.tags.get(tag.value) or self.first_page.tags.get(tag.value)
        return entry if entry and entry.count else None

    def read_bytes(self, tag: Tag) -> bytes:
        """Return the stored bytes of `tag` in the raw IFD or else in IFD 0, or b"" if it is absent."""
        entry = self._find_entry(tag)
        return self.data[entry.valueoffset : entry.valueoffset + entry.valuebytecount] if entry else b""

    def read_numbers(self, tag: Tag, shape: tuple[int, ...], default: float | tuple[int, ...] = 0) -> np.ndarray:
        """Return the values of `tag`, or else `default`, as float64. The `shape` (-1,) accepts any count."""
        entry = self._find_entry(tag)
        if entry is None:
            return np.full(shape, default, float)
        data = self.read_bytes(tag)
        if entry.dtype not in _NUMERIC_TYPES or len(data) < entry.valuebytecount:
            raise InputError(f"the DNG tag {tag.name} is truncated, or has the non-numeric type {entry.dtype}")
        with np.errstate(all="ignore"):
            values = np.frombuffer(data, self.page.parent.byteorder + _NUMERIC_TYPES[entry.dtype]).astype(float)
            if values.ndim == 2:  # like Adobe's reader, take a zero denominator to mean 0
                values = np.where(values[:, 1] == 0, 0, values[:, 0] / values[:, 1])
        if not np.isfinite(values).all():
            raise InputError(f"the DNG tag {tag.name} must be finite, got {values[:9].tolist()}")
        if shape == (-1,) or values.size == math.prod(shape):
            return values.reshape(shape)
        if np.ptp(values):
            raise InputError(f"the DNG tag {tag.name} must have {math.prod(shape)} values, got {values.size}")
        return np.full(shape, values[0])  # some cameras write a uniform level with the wrong count

    def read_pattern_size(self, tag: Tag) -> tuple[int, int]:
        """Return the height and width of a repeating pattern, from `CFARepeatPatternDim` or `BlackLevelRepeatDim`."""
        height, width = map(int, self.read_numbers(tag, (2,), 1))
        if not (1 <= height <= _MAX_PATTERN_SIDE and 1 <= width <= _MAX_PATTERN_SIDE):
            raise InputError(f"the DNG tag {tag.name} must be from 1 to {_MAX_PATTERN_SIDE}, got {height}, {width}")
        return height, width

    @cached_property
    def cfa_pattern(self) -> np.ndarray | None:
        """The colour plane of each cell of the colour filter array, shape (rows, columns). None if there is none."""
        if self.page.photometric != PHOTOMETRIC.CFA:
            return None
        colours = self.read_numbers(Tag.CFAPattern, self.read_pattern_size(Tag.CFARepeatPatternDim))
        used_colours = np.unique(colours).tolist()
        if len(used_colours) == 1 and Tag.CFAPattern in self:
            return None  # a monochrome sensor
        plane_colours = self.read_numbers(Tag.CFAPlaneColor, (-1,)).tolist() if Tag.CFAPlaneColor in self else [0, 1, 2]
        if sorted(plane_colours) != used_colours or not 3 <= len(plane_colours) <= _MAX_PLANE_COUNT:
            raise InputError(
                f"the DNG tag CFAPattern must use the 3 or 4 colours of CFAPlaneColor, {plane_colours[:9]},"
                f" got {used_colours}"
            )
        return (colours[..., None] == plane_colours).argmax(axis=2)

    @property
    def plane_count(self) -> int:
        """The number of colour planes after demosaicing."""
        return self.shape[2] if self.cfa_pattern is None else int(self.cfa_pattern.max()) + 1

    @cached_property
    def active_area(self) -> Region:
        """The stored pixels that are not masked."""
        height, width, _ = self.shape
        top, left, bottom, right = map(int, self.read_numbers(Tag.ActiveArea, (4,), (0, 0, height, width)))
        if not (0 <= top < bottom <= height and 0 <= left < right <= width):
            raise InputError(
                f"the DNG tag ActiveArea must be within {width} x {height} pixels, got {top}, {left}, {bottom}, {right}"
            )
        return slice(top, bottom), slice(left, right)

    @cached_property
    def default_crop(self) -> Region:
        """The final image, relative to the active area and limited to it. Fractions are rounded to whole pixels."""
        height, width = get_region_size(self.active_area)
        left, top = (int(value + 0.5) for value in self.read_numbers(Tag.DefaultCropOrigin, (2,)))
        crop_width, crop_height = (int(value + 0.5) for value in self.read_numbers(Tag.DefaultCropSize, (2,)))
        if not (0 <= top < height and 0 <= left < width and min(crop_width, crop_height) >= 0):
            raise InputError(
                f"the DNG default crop must start within {width} x {height} pixels,"
                f" got {crop_width} x {crop_height} at {left}, {top}"
            )
        bottom, right = min(top + (crop_height or height), height), min(left + (crop_width or width), width)
        return slice(top, bottom), slice(left, right)

    @cached_property
    def final_size(self) -> tuple[int, int]:
        """Height and width of the default crop, after one side is enlarged to make the pixels square."""
        scale_x, scale_y = self.read_numbers(Tag.DefaultScale, (2,), 1).tolist()
        smaller_scale = min(scale_x, scale_y)
        if smaller_scale <= 0 or max(scale_x, scale_y) > _MAX_ASPECT_RATIO * smaller_scale:
            raise InputError(
                f"the DNG tag DefaultScale must be positive with a ratio of at most {_MAX_ASPECT_RATIO},"
                f" got {scale_x:g}, {scale_y:g}"
            )
        height, width = get_region_size(self.default_crop)
        return round(height * (scale_y / smaller_scale)), round(width * (scale_x / smaller_scale))

    @property
    def orientation(self) -> int:
        """The EXIF orientation in IFD 0, from 1 to 8. An invalid one counts as 1."""
        orientation = int(replace(self, page=self.first_page).read_numbers(Tag.Orientation, (1,), 1).item())
        return orientation if 1 <= orientation <= 8 else 1

    @property
    def exposure_scale(self) -> float:
        """The factor by which the baseline exposure multiplies linear values."""
        stops = sum(self.read_numbers(tag, (1,)).item() for tag in (Tag.BaselineExposure, Tag.BaselineExposureOffset))
        if abs(stops) > _MAX_EXPOSURE_STOPS:
            raise InputError(f"the DNG tag BaselineExposure must be within ±{_MAX_EXPOSURE_STOPS}, got {stops:g}")
        return 2**stops


def get_region_size(region: Region) -> tuple[int, int]:
    """Return the height and width of `region` in pixels."""
    rows, columns = region
    return rows.stop - rows.start, columns.stop - columns.start


def parse_dng(data: bytes) -> DngFile | None:
    """Find the raw IFD of a DNG file. Return None for another RAW format, or if no main IFD is CFA or LinearRaw.

    Raises:
        InputError: The file is a DNG file, but is corrupt or too large.
    """
    if Tag.DNGVersion not in read_ifd(data):  # tifffile would log errors for other vendors' TIFF dialects
        return None
    with translate_decoder_errors("DNG"):  # tifffile parses tags on access, and does not check their types
        file = tifffile.TiffFile(io.BytesIO(data))
        first_page = file.pages.first
        pages = (page.aspage() for group in ([first_page], first_page.pages or [], file.pages) for page in group)
        page = next(filter(_is_raw_page, pages), None)
        if page is None:
            return None
        shape = int(page.imagelength), int(page.imagewidth), int(page.samplesperpixel)
        bits, sample_format = int(page.bitspersample), int(page.sampleformat)
    check_image_size(shape[1], shape[0])
    is_float = sample_format == tifffile.SAMPLEFORMAT.IEEEFP
    if not (bits in (16, 24, 32) if is_float else sample_format == tifffile.SAMPLEFORMAT.UINT and 1 <= bits <= 32):
        raise InputError(f"DNG samples with SampleFormat {sample_format} and BitsPerSample {bits} are not supported")
    if not 1 <= shape[2] <= _MAX_PLANE_COUNT:
        raise InputError(f"the DNG tag SamplesPerPixel must be from 1 to {_MAX_PLANE_COUNT}, got {shape[2]}")
    return DngFile(data, page, first_page, shape, bits, is_float)


def _is_raw_page(page: tifffile.TiffPage) -> bool:
    return page.subfiletype == 0 and page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
