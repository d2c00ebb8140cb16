"""JPEG XR (ITU-T T.832), in which Windows stores HDR screenshots."""

from dataclasses import replace

import imagecodecs
import numpy as np
from imagecodecs import JPEGXR

from ..errors import InputError, translate_decoder_errors
from . import icc, ifd
from .colour_encoding import ColourEncoding
from .exif import read_exif
from .image_file import ImageFile, LazyPixels
from .metadata import read_ifd_metadata

_SCRGB = ColourEncoding("linear", "bt709", white_nits=80.0)  # IEC 61966-2-2
_FORMAT_TAG, _TRANSFORM_TAG = 0xBC01, 0xBC02
_PBGRA = bytes.fromhex("24c3dd6f034efe4bb1853d77768dc910")  # a premultiplied format that imagecodecs has no name for
_PLANE_TAGS = {"image": (0xBCC0, 0xBCC1), "alpha": (0xBCC2, 0xBCC3)}  # offset and byte count
_EXIF_ORIENTATIONS = (1, 4, 2, 3, 6, 7, 5, 8)  # by spatial transform, whose flips follow its rotation


def read_jxr(data: bytes) -> ImageFile:
    """Parse a JPEG XR file, without decoding pixels. Floating-point and fixed-point pixels are scRGB."""
    entries = ifd.read_ifd(data)
    _check_planes(entries, len(data))
    orientation = 1
    if (transform := entries.get(_TRANSFORM_TAG)) and transform.to_integer():
        orientation = _EXIF_ORIENTATIONS[transform.to_integer() % 8]
        end = transform.offset + len(transform.value)
        data = data[: transform.offset] + bytes(len(transform.value)) + data[end:]  # jxrlib fails to rotate
    with translate_decoder_errors("JPEG XR"):
        info = imagecodecs.jpegxr_info(data)
    pixel_format = getattr(info["pixelformat"], "name", "")
    channel_count = (*info["shape"], 1)[2] - info["hasalpha"]
    if channel_count not in (1, 3) or info["dtype"].kind not in "uf" or info["photometric"] == JPEGXR.PI.CMYK:
        raise InputError(f"is a JPEG XR with the pixel format {pixel_format or 'n-channel'}: save it as RGB")

    def decode() -> np.ndarray:
        with translate_decoder_errors("JPEG XR"):
            return imagecodecs.jpegxr_decode(data)

    is_float = info["dtype"].kind == "f"
    bits = 8 * info["dtype"].itemsize  # packed formats are expanded
    height, width = info["shape"][:2]
    is_premultiplied = "PRGBA" in pixel_format or (_FORMAT_TAG in entries and entries[_FORMAT_TAG].value == _PBGRA)
    base = LazyPixels(width, height, bits, decode, is_float=is_float, is_premultiplied=is_premultiplied)
    encoding = _SCRGB if is_float else icc.parse_embedded_profile(info["iccprofile"] or b"")
    metadata = read_ifd_metadata(data)
    exif = replace(read_exif(metadata.exif), orientation=orientation)
    return ImageFile("JPEG XR", base, encoding, orientation, exif, metadata)


def _check_planes(entries: ifd.Directory, file_size: int) -> None:
    """Reject a file that ends before its image or alpha plane does, which jxrlib decodes silently."""
    for name, tags in _PLANE_TAGS.items():
        offset, size = (entries[tag].to_integer() if tag in entries else 0 for tag in tags)
        # jxrlib stores the end offset of the alpha plane as its byte count.
        end = offset + size if name == "image" or size < offset else max(size, offset)
        if end > file_size or (name == "image" and not offset):
            raise InputError(f"the JPEG XR is truncated or corrupt: its {name} plane is incomplete")
