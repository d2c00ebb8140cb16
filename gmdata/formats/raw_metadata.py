"""The EXIF, XMP and IPTC blocks of camera RAW files."""

import contextlib
import struct

from PIL import ExifTags

from ..errors import InputError
from . import ifd
from .jpeg_metadata import read_jpeg_metadata
from .jpeg_segments import parse_segments
from .metadata import ImageMetadata, extract_exif, read_ifd_metadata

_RAF_PREVIEW_FIELDS = struct.Struct(">84xII")  # the offset and size of a JPEG that has the metadata
_CR3_XMP_TYPE = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_CR3_CHILD_IFDS = {ExifTags.IFD.Exif: b"CMT2", ExifTags.IFD.GPSInfo: b"CMT4"}
_CR3_HEADER_BYTES = 1 << 20  # the metadata precedes the images


def read_raw_metadata(data: bytes) -> ImageMetadata:
    """Return the metadata of a TIFF-based, Fujifilm RAF or Canon CR3 file. Corrupt blocks count as absent."""
    if data.startswith(b"FUJIFILM") and len(data) >= _RAF_PREVIEW_FIELDS.size:
        offset, size = _RAF_PREVIEW_FIELDS.unpack_from(data)
        with contextlib.suppress(InputError):
            return read_jpeg_metadata(parse_segments(data[offset : offset + size]))
    if data.startswith(b"ftypcrx ", 4):  # each IFD is a TIFF structure in a box of its own
        children = {int(tag): ifd.read_ifd(_find_box(data, name)) for tag, name in _CR3_CHILD_IFDS.items()}
        entries = ifd.read_ifd(_find_box(data, b"CMT1"))
        merged = ifd.CLASSIC_HEADER + ifd.encode_ifd(entries, len(ifd.CLASSIC_HEADER), children)
        return ImageMetadata(extract_exif(merged), _find_box(data, _CR3_XMP_TYPE))
    return read_ifd_metadata(data)


def _find_box(data: bytes, box_type: bytes) -> bytes:
    """Return the payload of the first box with `box_type`, at any depth, or b"" if there is none."""
    index = data.find(box_type, 4, _CR3_HEADER_BYTES)
    if index < 0:
        return b""
    size = min(int.from_bytes(data[index - 4 : index]), _CR3_HEADER_BYTES)
    return data[index + len(box_type) : index - 4 + size]
