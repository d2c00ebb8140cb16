"""Radiance RGBE (.hdr)."""

import math
import re

import imagecodecs
import numpy as np

from ..errors import InputError, translate_decoder_errors
from .colour_encoding import ColourEncoding
from .image_file import ImageFile, LazyPixels

_MAX_HEADER_BYTES = 1 << 20
_RESOLUTION = re.compile(rb"([-+][XY]) (\d{1,18}) ([-+][XY]) (\d{1,18})\r?\n")
_SCAN_ORDERS = ("-Y+X", "-Y-X", "+Y-X", "+Y+X", "+X-Y", "-X-Y", "-X+Y", "+X+Y")  # EXIF orientations 1 to 8


def read_radiance(data: bytes) -> ImageFile:
    """Parse a Radiance file, with its EXPOSURE, PRIMARIES and scan order."""
    resolution = _RESOLUTION.search(data, 0, _MAX_HEADER_BYTES)
    if resolution is None:
        raise InputError("the Radiance header has no resolution line")
    header = data[: resolution.start()].decode("latin-1")
    if "32-bit_rle_xyze" in header:
        raise InputError("is a Radiance XYZE file: save it as RGBE")
    height, width = int(resolution[2]), int(resolution[4])
    scan_order = (resolution[1] + resolution[3]).decode()
    if scan_order not in _SCAN_ORDERS:
        raise InputError(f"the Radiance scan order must have one X and one Y axis, got {scan_order}")
    exposure = math.prod(_parse_numbers(header, "EXPOSURE")) or 1
    if not 0 < exposure < math.inf:
        raise InputError(f"the Radiance EXPOSURE must be a positive number, got {exposure}")

    encoding = ColourEncoding("linear")
    chromaticities = _parse_numbers(header, "PRIMARIES")[:8]
    if any(chromaticities):  # ImageMagick writes zeros
        if len(chromaticities) < 8:
            raise InputError(f"the Radiance PRIMARIES must be 8 numbers, got {chromaticities}")
        encoding = encoding.with_primaries(chromaticities)

    def decode() -> np.ndarray:
        body = data[resolution.end() :]
        pixels = np.empty((height, width, 3), np.float32)
        with translate_decoder_errors("Radiance"):
            imagecodecs.rgbe_decode(body, header=False, rle=body.startswith(b"\2\2"), out=pixels)
        return pixels / np.float32(exposure)

    orientation = 1 + _SCAN_ORDERS.index(scan_order)
    return ImageFile("Radiance", LazyPixels(width, height, 32, decode, is_float=True), encoding, orientation)


def _parse_numbers(header: str, variable: str) -> list[float]:
    """Return the numbers of all header lines that set `variable`."""
    text = " ".join(re.findall(rf"^{variable}=(.+)", header, re.MULTILINE))
    try:
        return [float(value) for value in text.split()]
    except ValueError as error:
        raise InputError(f"the Radiance {variable} must be numeric, got {text!r}") from error


def encode_radiance(pixels: np.ndarray, comment: str = "") -> bytes:
    """Encode (H, W, 3) linear RGB. The format has no negative values, so they become 0."""
    data = bytes(imagecodecs.rgbe_encode(np.maximum(pixels, 0), header=True, rle=True))
    comment_lines = "".join(f"# {line}\n" for line in comment.splitlines())
    return data.replace(b"\n", b"\n" + comment_lines.encode(), 1)
