"""Portable FloatMap (.pfm)."""

import re

import numpy as np

from ..errors import InputError
from .colour_encoding import ColourEncoding
from .image_file import ImageFile, LazyPixels

_HEADER = re.compile(rb"P([Ff])\s+(\d{1,18})\s+(\d{1,18})\s+(\S+?)\r?\s")
_BOTTOM_UP_ORIENTATION = 4  # as in EXIF


def read_pfm(data: bytes) -> ImageFile:
    """Parse a PFM file. The sign of its scale gives the byte order; like most readers, this ignores the magnitude."""
    header = _HEADER.match(data)
    if header is None:
        raise InputError("the PFM header is corrupt")
    width, height = int(header[2]), int(header[3])
    channel_count = 3 if header[1] == b"F" else 1
    try:
        dtype = "<f4" if float(header[4]) < 0 else ">f4"
    except ValueError as error:
        raise InputError(f"the PFM scale must be a number, got {header[4][:20]!r}") from error
    if len(data) - header.end() < 4 * height * width * channel_count:
        raise InputError("the PFM is truncated")

    def decode() -> np.ndarray:
        return np.ndarray((height, width, channel_count), dtype, data, header.end()).astype(np.float32)

    pixels = LazyPixels(width, height, 32, decode, is_float=True)
    return ImageFile("PFM", pixels, ColourEncoding("linear", is_transfer_assumed=True), _BOTTOM_UP_ORIENTATION)


def encode_pfm(pixels: np.ndarray) -> bytes:
    """Encode (H, W, 3) linear RGB as little-endian float32."""
    height, width = pixels.shape[:2]
    return b"PF\n%d %d\n-1.0\n" % (width, height) + pixels[::-1].astype("<f4").tobytes()
