"""WebP."""

import io

import numpy as np
from PIL import WebPImagePlugin

from ..errors import translate_decoder_errors
from . import icc
from .exif import find_exif_block, read_exif
from .image_file import ImageFile, LazyPixels
from .metadata import ImageMetadata


def read_webp(data: bytes) -> ImageFile:
    """Parse a WebP file, without decoding pixels."""
    with translate_decoder_errors("WebP"):
        image = WebPImagePlugin.WebPImageFile(io.BytesIO(data))

    def decode() -> np.ndarray:
        with translate_decoder_errors("WebP"):
            return np.array(image)

    metadata = ImageMetadata(find_exif_block(image.info.get("exif")), image.info.get("xmp") or b"")
    exif = read_exif(metadata.exif)
    pixels = LazyPixels(*image.size, 8, decode)
    encoding = icc.parse_embedded_profile(image.info.get("icc_profile") or b"")
    return ImageFile("WebP", pixels, encoding, exif.orientation, exif, metadata)
