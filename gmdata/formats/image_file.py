"""A parsed image file of any format, and the decoding of its SDR and HDR renditions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..colour import PRIMARIES, compute_conversion_matrix
from ..errors import InputError, NoGainMapError, attach_error_path
from ..gain import apply_gain
from ..image import HdrImage, SdrImage
from ..kernels.pointwise import apply_matrix, apply_table
from ..kernels.resample import resize
from ..runtime.threads import run_concurrently
from . import icc
from .colour_encoding import ColourEncoding
from .exif import Exif, apply_orientation
from .gain_metadata import GainMetadata
from .metadata import ImageMetadata

MAX_PIXELS = 300_000_000


def check_image_size(width: int, height: int) -> None:
    """Raise `InputError` if an image of this size is empty, or has more than `MAX_PIXELS` pixels."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{width} x {height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if min(width, height) < 1:
        raise InputError(f"the image is empty: {width} x {height}")


@dataclass(frozen=True, eq=False)
class LazyPixels:
    """Pixels that are decoded on demand, so that size limits and `inspect` need only the header.

    Attributes:
        width: Stored width in pixels.
        height: Stored height in pixels.
        bits: Bits per sample.
        decode: Returns the stored values, shape (H, W) or (H, W, C), as grey, grey and alpha, RGB or RGBA.
            Raises `InputError` for corrupt data.
        is_float: Whether the stored values are floating-point numbers.
        is_premultiplied: Whether the colour channels have been multiplied by alpha.
    """

    width: int
    height: int
    bits: int
    decode: Callable[[], np.ndarray]
    is_float: bool = False
    is_premultiplied: bool = False

    def __post_init__(self) -> None:
        check_image_size(self.width, self.height)

    @property
    def white(self) -> int:
        """The stored value of a full signal."""
        return 1 if self.is_float else (1 << self.bits) - 1

    def decode_rgb(self, *, flatten: bool = False) -> np.ndarray:
        """Return the stored values, shape (H, W, 3). Alpha is dropped or, with `flatten`, composited over white."""
        values = np.atleast_3d(self.decode())
        if values.size == 0 or (values.dtype.kind == "u" and self.bits > 8 * values.itemsize):
            raise InputError(
                f"the header specifies {self.width} x {self.height} pixels of {self.bits} bits,"
                f" but the data has shape {values.shape} and dtype {values.dtype}"
            )
        rgb = np.ascontiguousarray(values[..., :3]) if values.shape[2] >= 3 else values[..., :1].repeat(3, 2)
        if not (flatten and values.shape[2] in (2, 4) and values[..., -1].min() < self.white):
            return rgb
        opacity = values[..., -1:] / np.float32(self.white)
        composite = np.minimum(
            (rgb if self.is_premultiplied else rgb * opacity) + (1 - opacity) * self.white, self.white
        )
        return (composite if self.is_float else np.rint(composite)).astype(values.dtype)


@dataclass(frozen=True, eq=False)
class GainMap:
    """The gain map of an image file.

    Attributes:
        plane: Code values of the gain map.
        metadata: Parameters for applying it.
        alternate: Encoding whose primaries the gain applies in, or None for those of the base.
    """

    plane: LazyPixels
    metadata: GainMetadata
    alternate: ColourEncoding | None = None

    def compute_stops(self, codes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Convert (h, w, 3) `codes` to the gain in stops for a base of `size` (H, W): (H, W, 3) float32."""
        table = self.metadata.compute_stops_table(self.plane.bits) * (-1 if self.metadata.base_is_hdr else 1)
        if codes.shape[:2] == size:
            return apply_table(codes, table)
        if self.metadata.standard == "apple":  # Apple's gain is interpolated as a linear ratio
            ratio = resize(apply_table(codes, np.exp2(table)), size, "bilinear")
            return np.log2(ratio, out=ratio)
        return resize(apply_table(codes, table), size, "bilinear")


def find_gain_map(search: Callable[[], GainMap | None]) -> tuple[GainMap | None, InputError | None]:
    """Call `search`, and return its result and its error. An unusable gain map leaves the base readable."""
    try:
        return search(), None
    except InputError as error:
        return None, error


@dataclass(frozen=True, eq=False)
class ImageFile:
    """The structure and metadata of an image file. Renditions have shape (H, W, 3), in display orientation.

    Attributes:
        container: Name of the format, such as "JPEG".
        base: Pixels of the primary image.
        encoding: Colour encoding of `base`.
        orientation: EXIF orientation, from 1 to 8, to apply to `base` and to the gain map.
        exif: Parsed EXIF values.
        metadata: The EXIF, XMP and IPTC blocks, for copying to an output.
        gain_map: The gain map, if the file has a usable one.
        gain_map_error: Why a gain map that the file contains or declares is unusable.
        jpeg: The encoded base if it is a well-formed RGB or grey JPEG, for reuse as the base of an Ultra HDR file.
        path: Path for error messages.
    """

    container: str
    base: LazyPixels
    encoding: ColourEncoding
    orientation: int = 1
    exif: Exif = field(default_factory=Exif)
    metadata: ImageMetadata = field(default_factory=ImageMetadata)
    gain_map: GainMap | None = None
    gain_map_error: InputError | None = None
    jpeg: bytes | None = None
    path: Path = Path()

    @property
    def kind(self) -> str:
        """One of "raw", "gain-map", "hdr" and "sdr"."""
        if self.container == "RAW":
            return "raw"
        if self.gain_map:
            return "gain-map"
        is_linear = self.encoding.transfer == "linear" and self.base.bits > 8
        return "hdr" if is_linear or self.is_display_hdr else "sdr"

    @property
    def is_display_hdr(self) -> bool:
        """Whether the image is PQ or HLG, and therefore graded for an HDR display."""
        return self.encoding.transfer in ("pq", "hlg")

    @property
    def has_unknown_unit(self) -> bool:
        """Whether the values are linear, and neither the file nor the defaults give their unit."""
        return self.encoding.transfer == "linear" and self.encoding.white_nits is None

    def hdr(self) -> HdrImage:
        """Decode the HDR rendition at full headroom."""
        with attach_error_path(self.path):
            if self.gain_map and not self.gain_map.metadata.base_is_hdr:
                return self._apply_gain_map()[1]
            self.check_is_hdr()
            return self._decode_to_linear(self.base.decode_rgb())

    def sdr(self, *, flatten: bool = False) -> SdrImage:
        """Decode the SDR rendition as sRGB codes. With `flatten`, alpha is composited over white, as in viewers."""
        with attach_error_path(self.path):
            if self.gain_map and self.gain_map.metadata.base_is_hdr:
                return SdrImage.from_linear(self._apply_gain_map()[1])
            is_linear_integer = self.encoding.transfer == "linear" and not self.base.is_float  # also valid as SDR
            if self.kind == "raw" or (self.kind == "hdr" and not is_linear_integer):
                raise InputError("is HDR or RAW already, not an SDR image: `gmdata convert` can write it as Ultra HDR")
            return self.convert_to_sdr(self.base.decode_rgb(flatten=flatten))

    def read_renditions(self) -> tuple[SdrImage, HdrImage]:
        """Return both renditions of a gain-map image, decoding the file once."""
        with attach_error_path(self.path):
            values, alternate = self._apply_gain_map()
            if self.gain_map and self.gain_map.metadata.base_is_hdr:
                return SdrImage.from_linear(alternate), self._decode_to_linear(values)
            return self.convert_to_sdr(values), alternate

    def check_gain_map_integrity(self) -> None:
        """Raise `InputError` if the file has a corrupt gain map, as opposed to an absent or unsupported one."""
        if self.gain_map_error and not isinstance(self.gain_map_error, NoGainMapError):
            raise self.create_gain_map_error()

    def check_is_hdr(self) -> None:
        """Raise `InputError`, or `NoGainMapError` for an SDR image, unless the file has an HDR rendition."""
        self.check_gain_map_integrity()
        if self.kind != "sdr" or self.base.is_float:  # floats can exceed white with any transfer function
            return
        if self.encoding.transfer is None and self.base.bits > 8 and not self.gain_map_error:
            raise InputError(
                f"a {self.base.bits}-bit {self.container} that has no transfer tag could be SDR, PQ or HLG:"
                " specify it with the transfer option (--transfer; --pred-transfer or --gt-transfer in gmeval)",
                self.path,
            )
        raise self.create_gain_map_error()

    def create_gain_map_error(self) -> InputError:
        """Return the error that explains why the file has no usable gain map."""
        error = self.gain_map_error
        if error and not isinstance(error, NoGainMapError):
            return InputError(error.reason, self.path)
        reason = f"has no gain map: {error.reason}" if error else "is an SDR image with no gain map"
        return NoGainMapError(reason, self.path)

    def convert_to_sdr(self, values: np.ndarray) -> SdrImage:
        """Convert the (H, W, 3) result of `base.decode_rgb` to an SDR image in display orientation."""
        if self.encoding.is_plain_srgb and values.dtype.kind == "u" and self.base.bits in (8, 16):
            return SdrImage(apply_orientation(values, self.orientation), self.encoding.output_primaries)
        return SdrImage.from_linear(self._decode_to_linear(values), bits=16 if self.base.bits > 8 else 8)

    def _decode_to_linear(self, values: np.ndarray) -> HdrImage:
        linear_rgb = self._linearise(apply_orientation(values, self.orientation))
        return HdrImage(linear_rgb, self.encoding.output_primaries)

    def _linearise(self, values: np.ndarray) -> np.ndarray:
        if self.encoding.profile is None:
            return self.encoding.decode_to_linear(values, self.base.bits)
        signal = values / np.float32(self.base.white)
        return icc.convert_to_linear_bt2020(signal, self.encoding.profile)

    def _apply_gain_map(self) -> tuple[np.ndarray, HdrImage]:
        """Return the stored values of the base, and the alternate rendition."""
        if self.gain_map is None:
            raise self.create_gain_map_error()
        metadata, encoding = self.gain_map.metadata, self.encoding
        values, codes = run_concurrently(self.base.decode_rgb, self.gain_map.plane.decode_rgb)
        base, codes = apply_orientation(values, self.orientation), apply_orientation(codes, self.orientation)
        gain = self.gain_map.compute_stops(codes, base.shape[:2])
        offsets = metadata.base_offset, metadata.alternate_offset

        gain_encoding = encoding if metadata.use_base_space else self.gain_map.alternate or encoding
        gain_to_output = compute_conversion_matrix(gain_encoding.output_primaries, encoding.output_primaries)
        if gain_encoding.matrix is not None:
            gain_to_output = gain_to_output @ gain_encoding.matrix
        if encoding.is_curve_only and not self.base.is_float and np.array_equal(gain_to_output, np.eye(3)):
            linear_rgb = apply_gain(base, encoding.compute_table(self.base.bits), gain, *offsets)
        else:
            linear_base = apply_matrix(self._linearise(base), np.linalg.inv(gain_to_output))
            # The result is clipped to the wider of the two gamuts, so it can be negative in that of the base.
            if list(PRIMARIES).index(gain_encoding.output_primaries) > list(PRIMARIES).index(encoding.output_primaries):
                linear_rgb = apply_matrix(apply_gain(linear_base, None, gain, *offsets), gain_to_output)
            else:
                unclipped = apply_gain(linear_base, None, gain, *offsets, minimum=-np.inf)
                linear_rgb = apply_matrix(unclipped, gain_to_output, 0.0)
        return values, HdrImage(linear_rgb, encoding.output_primaries)
