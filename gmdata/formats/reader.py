"""Reading images of every supported format."""

import pkgutil
import re
from dataclasses import replace
from pathlib import Path

from ..errors import InputError, attach_error_path
from ..image import HdrImage, SdrImage
from ..runtime.paths import PathLike
from .colour_defaults import ColourDefaults
from .colour_encoding import ColourEncoding
from .image_file import ImageFile
from .metadata import read_ifd_metadata
from .suffixes import RAW_SUFFIXES

MAX_FILE_BYTES = 1 << 32
# The reader for each file signature. Readers are imported on first use, because their libraries load slowly.
READERS = {
    rb"\xff\xd8\xff": "jpeg:read_jpeg",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "jxl:read_jxl",
    rb"II\xbc[\0\1]": "jxr:read_jxr",
    rb"....ftyp": "heif:read_heif",
    rb"\x89PNG": "png:read_png",
    rb"v/1\x01": "exr:read_exr",
    rb"II[*+]\0|MM\0[*+]": "tiff:read_tiff",
    rb"RIFF....WEBP": "webp:read_webp",
    rb"#\?": "radiance:read_radiance",
    rb"P[Ff]\s": "pfm:read_pfm",
    rb"\x93NUMPY": "npy:read_npy",
}
_RAW_READER = "raw:read_raw"  # selected by suffix, because most RAW files have the TIFF signature


def open_image(path: PathLike, defaults: ColourDefaults | None = None) -> ImageFile:
    """Parse a file's structure and metadata. Pixels are decoded when a rendition is requested.

    Args:
        path: Path of the file.
        defaults: Colour metadata to assume where the file is untagged.

    Raises:
        InputError: The file is missing, too large, corrupt or unsupported.
    """
    path = Path(path)
    with attach_error_path(path):
        if not path.is_file():
            raise InputError("is not a file" if path.exists() else "no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"is over the limit of {MAX_FILE_BYTES >> 30} GiB")
        image_file = parse_image(path.read_bytes(), raw=path.suffix.lower() in RAW_SUFFIXES)
    return replace(image_file, encoding=_apply_defaults(image_file, defaults or ColourDefaults()), path=path)


def _apply_defaults(image_file: ImageFile, defaults: ColourDefaults) -> ColourEncoding:
    """Fill in the encoding only where it is ambiguous, because `defaults` apply to a whole directory."""
    if image_file.gain_map:
        return image_file.encoding  # the gain-map standards define an untagged base as sRGB
    if image_file.base.bits <= 8:
        defaults = replace(defaults, transfer=None)
    return image_file.encoding.with_defaults(defaults)


def parse_image(data: bytes, *, raw: bool = False) -> ImageFile:
    """Parse the content of an image file. `raw` selects the camera RAW reader, regardless of the signature."""
    if not data:
        raise InputError("is empty")
    reader_name = _RAW_READER if raw else _find_reader(data)
    image_file = pkgutil.resolve_name(f"{__package__}.{reader_name}")(data)
    return replace(image_file, metadata=read_ifd_metadata(data)) if raw else image_file


def _find_reader(data: bytes) -> str:
    for signature, reader_name in READERS.items():
        if re.match(signature, data, re.DOTALL):
            return reader_name
    raise InputError("is not in an image format that gmdata reads")


def read_hdr(
    path: PathLike, *, transfer: str | None = None, primaries: str | None = None, unit: str | None = None
) -> HdrImage:
    """Read an HDR, gain-map or RAW file.

    Args:
        path: Path of the file.
        transfer: Transfer function of an untagged file: "srgb", "pq", "hlg" or "linear".
        primaries: Primaries of an untagged file: "bt709", "display-p3" or "bt2020".
        unit: Unit of an untagged linear file: "white" (the default) or "nits".

    Returns:
        Linear RGB in display orientation, shape (H, W, 3), float32; 1.0 is 203 cd/m². Negative and non-finite
        values of floating-point files are kept. A RAW file gives scene-linear values.

    Raises:
        NoGainMapError: The file is an SDR image without a usable gain map.
        InputError: The file is missing, corrupt or unsupported.

    Example:
        >>> import numpy as np
        >>> np.save("nits.npy", np.full((2, 2, 3), 406.0))
        >>> round(float(read_hdr("nits.npy", unit="nits").pixels.max()), 3)
        2.0
    """
    return open_image(path, ColourDefaults(transfer, primaries, unit)).hdr()


def read_sdr(path: PathLike, *, primaries: str | None = None) -> SdrImage:
    """Read an SDR image, or the SDR rendition of a gain-map file.

    Args:
        path: Path of the file.
        primaries: Primaries of an untagged file. The default is "bt709".

    Returns:
        sRGB code values in display orientation, shape (H, W, 3), uint8 or uint16.

    Raises:
        InputError: The file is missing, corrupt or unsupported, or has no SDR rendition.

    Example:
        >>> from PIL import Image
        >>> Image.new("RGB", (3, 2), "white").save("white.png")
        >>> read_sdr("white.png").pixels.shape
        (2, 3, 3)
    """
    return open_image(path, ColourDefaults(primaries=primaries)).sdr()
