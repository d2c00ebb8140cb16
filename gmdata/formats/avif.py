"""Writing AVIF: 10-bit PQ in BT.2020. `heif` reads the format."""

import math
import struct

import imagecodecs
import numpy as np

from ..colour import decode_pq
from ..constants import SDR_WHITE_NITS
from ..errors import InputError
from ..image import HdrImage
from ..kernels.pointwise import encode_pq_codes
from ..runtime.threads import get_thread_count
from .heif_boxes import HeifFile, encode_box
from .metadata import ImageMetadata, prepare_metadata

QUALITY = 90
_SPEED = 9
_BITS = 10
_MAX_CODE = (1 << _BITS) - 1
_BT2020, _PQ = 9, 16  # ITU-T H.273: 9 is the code of both the primaries and the matrix
_MAX_SIDE, _MAX_PIXELS = 32768, 16384**2  # libavif's default limits for decoding
_FULL_BOX = bytes(4)  # version 0, no flags
_ESSENTIAL = 0x80


def encode_pq_avif(image: HdrImage, comment: str = "", metadata: ImageMetadata | None = None) -> bytes:
    """Encode `image` as lossy 10-bit 4:4:4 PQ in BT.2020, clipped to 0 to 10,000 cd/m².

    Args:
        image: Linear RGB, shape (H, W, 3); 1.0 is 203 cd/m².
        comment: Text for a `free` box at the end of the file.
        metadata: Metadata of the input, to copy as EXIF and XMP items.
    """
    height, width = image.pixels.shape[:2]
    if max(height, width) > _MAX_SIDE or height * width > _MAX_PIXELS:
        raise InputError(
            f"an AVIF may have {_MAX_SIDE} pixels on a side and {_MAX_PIXELS} in all, got {width} x {height}"
        )
    to_ten_bits = np.rint(np.linspace(0, _MAX_CODE, 1 << 16)).astype(np.uint16)
    codes = to_ten_bits[encode_pq_codes(image.replace_non_finite().to("bt2020").pixels, SDR_WHITE_NITS)]
    encoded = imagecodecs.avif_encode(
        codes,
        QUALITY,
        speed=_SPEED,
        bitspersample=_BITS,
        primaries=_BT2020,
        transfer=_PQ,
        matrix=_BT2020,
        numthreads=max(get_thread_count(), 2),  # libaom's output is the same for any count above 1
    )
    peak_nits = math.ceil(float(decode_pq(np.array(codes.max() / _MAX_CODE))))
    data = _rebuild_container(HeifFile(bytes(encoded)), peak_nits, prepare_metadata(metadata, has_iptc=False))
    return data + (encode_box(b"free", comment.encode()) if comment else b"")


def _rebuild_container(file: HeifFile, peak_nits: int, metadata: ImageMetadata) -> bytes:
    """Return the image of `file` with a `clli` property and metadata items, which imagecodecs cannot write."""
    # Each item's type, name and content type, and its data. The IDs count from 1.
    items = [(b"av01\0", b"".join(file.data[start : start + size] for start, size in file.items[file.primary].extents))]
    if metadata.exif:
        items.append((b"Exif\0", bytes(4) + metadata.exif))
    if metadata.xmp:
        items.append((b"mime\0application/rdf+xml\0", metadata.xmp))
    properties = file.get_properties(file.primary, b"ispe", b"pixi", b"av1C", b"colr")
    properties.append((b"clli", struct.pack(">HH", peak_nits, 0)))  # an average of 0 means unknown

    associations = bytes(index | _ESSENTIAL * (name == b"av1C") for index, (name, _) in enumerate(properties, 1))
    entries = [encode_box(b"infe", struct.pack(">B3xH2x", 2, index), item[0]) for index, item in enumerate(items, 1)]
    references = [encode_box(b"cdsc", struct.pack(">3H", index, 1, 1)) for index in range(2, len(items) + 1)]

    def encode_header(offset: int) -> bytes:
        locations = struct.pack(">BBH", 0x44, 0, len(items))  # offsets and lengths have 4 bytes
        for index, (_, content) in enumerate(items, 1):
            locations += struct.pack(">3H2I", index, 0, 1, offset, len(content))
            offset += len(content)
        return file.data[: int.from_bytes(file.data[:4])] + encode_box(  # starts with the encoder's ftyp box
            b"meta",
            _FULL_BOX,
            encode_box(b"hdlr", _FULL_BOX, bytes(4), b"pict", bytes(13)),
            encode_box(b"pitm", _FULL_BOX, struct.pack(">H", 1)),
            encode_box(b"iloc", _FULL_BOX, locations),
            encode_box(b"iinf", _FULL_BOX, struct.pack(">H", len(items)), *entries),
            encode_box(b"iref", _FULL_BOX, *references) if references else b"",
            encode_box(
                b"iprp",
                encode_box(b"ipco", *(encode_box(*item) for item in properties)),
                encode_box(b"ipma", _FULL_BOX, struct.pack(">IHB", 1, 1, len(properties)), associations),
            ),
        )

    data_offset = len(encode_header(0) + encode_box(b"mdat"))
    return encode_header(data_offset) + encode_box(b"mdat", *(content for _, content in items))
