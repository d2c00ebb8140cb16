"""TIFF with integer or floating-point samples."""

import io
import math
from dataclasses import replace

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ..errors import InputError, translate_decoder_errors
from ..image import HdrImage
from ..runtime.threads import get_thread_count
from . import icc, ifd
from .channels import convert_cmyk, parse_cmyk_profile, select_channels
from .exif import ORIENTATIONS, read_exif
from .image_file import ImageFile, LazyPixels
from .jpeg_decoder import decode_jpeg
from .jpeg_segments import EOI, SOI, parse_segments
from .metadata import IPTC_TAG, XMP_TAG, ImageMetadata, prepare_metadata, read_descriptive_tags, read_ifd_metadata

_COLOUR_COUNTS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
}


def read_tiff(data: bytes) -> ImageFile:
    """Parse the first page of a TIFF file. Floats are linear RGB; their profile gives only the primaries."""
    with translate_decoder_errors("TIFF"):  # tifffile parses tags on access, and does not check their types
        page = tifffile.TiffFile(io.BytesIO(data)).pages.first
        width, height, bits = int(page.imagewidth), int(page.imagelength), int(page.bitspersample)
        profile = bytes(memoryview(page.iccprofile or b""))
        orientation = page.tags.valueof("Orientation")
        photometric, sample_count = int(page.photometric), int(page.samplesperpixel)
        extra_samples = [int(value) for value in page.extrasamples]
        is_jpeg = bool(page.compression == COMPRESSION.JPEG)
        is_cmyk = photometric == PHOTOMETRIC.SEPARATED and int(page.tags.valueof("InkSet", 1)) == 1
    if not (photometric in _COLOUR_COUNTS or is_cmyk or (is_jpeg and photometric == PHOTOMETRIC.YCBCR)):
        raise InputError(f"is a {getattr(page.photometric, 'name', 'non-RGB')} TIFF: save it as RGB")
    is_float = page.dtype is not None and page.dtype.kind == "f"
    if not ((is_float or page.dtype in (np.uint8, np.uint16)) and (not is_cmyk or (bits in (8, 16) and not is_float))):
        raise InputError(f"holds {bits}-bit {page.dtype} samples: save it with 8 or 16 unsigned bits, or as float RGB")
    colour_count = 4 if is_cmyk else _COLOUR_COUNTS.get(photometric, 3)
    is_palette = photometric == PHOTOMETRIC.PALETTE
    alpha_index, is_premultiplied = _find_alpha(extra_samples, 0 if is_palette else sample_count - colour_count)

    if is_cmyk:
        profile, encoding = parse_cmyk_profile(profile)
    else:
        encoding = icc.parse_embedded_profile(profile)
    if is_palette and encoding.transfer is None:
        encoding = replace(encoding, transfer="srgb")
    if is_float and encoding.transfer not in ("linear", "pq", "hlg"):
        encoding = replace(encoding, transfer="linear", curves=None, profile=None, is_transfer_assumed=True)

    def decode() -> np.ndarray:
        _check_segments(page, data)
        with translate_decoder_errors("TIFF"):
            planes = page.asarray(maxworkers=get_thread_count(), squeeze=False)[:, 0]  # planes, H, W, samples
            pixels = np.moveaxis(planes[..., 0], 0, -1) if len(planes) > 1 else planes[0]
            if is_palette:
                return np.asarray(page.colormap, np.uint16).T[pixels[..., 0]]
        pixels = select_channels(pixels, colour_count, alpha_index)
        if photometric == PHOTOMETRIC.MINISWHITE:
            return np.dstack([base.white - pixels[..., :1], pixels[..., 1:]])
        return convert_cmyk(pixels, profile) if is_cmyk else pixels

    base = LazyPixels(width, height, 16 if is_palette or is_cmyk else bits, decode, is_float, is_premultiplied)
    metadata = read_ifd_metadata(data)
    orientation = int(orientation) if isinstance(orientation, int) and orientation in ORIENTATIONS else 1
    return ImageFile(
        "TIFF", base, encoding, orientation, replace(read_exif(metadata.exif), orientation=orientation), metadata
    )


def _find_alpha(extra_samples: list[int], extra_count: int) -> tuple[int | None, bool]:
    """Return the index of alpha among `extra_count` extra samples or None, and whether it is premultiplied."""
    if not extra_samples and extra_count == 1:  # old writers omit ExtraSamples
        return 0, False
    for index, meaning in enumerate(extra_samples[: max(extra_count, 0)]):
        if meaning in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
            return index, meaning == EXTRASAMPLE.ASSOCALPHA
    return None, False


def _check_segments(page: tifffile.TiffPage, data: bytes) -> None:
    """Reject strips or tiles that are missing or hold corrupt JPEG data, which tifffile decodes silently."""
    with translate_decoder_errors("TIFF"):
        expected_count = math.prod(page.chunked)
        offsets, sizes = list(map(int, page.dataoffsets)), list(map(int, page.databytecounts))
        jpeg_tables = bytes(memoryview(page.jpegtables or SOI)).removesuffix(EOI)
        is_contiguous = page.is_contiguous
    segment_count = min(len(offsets), len(sizes))
    if segment_count < expected_count and not is_contiguous:
        raise InputError(f"the TIFF is corrupt: it has {segment_count} of {expected_count} strips or tiles")
    for index, (offset, size) in enumerate(zip(offsets, sizes, strict=False)):
        if offset <= 0 or size <= 0 or (offset + size > len(data) and not is_contiguous):
            raise InputError(f"the TIFF is truncated or corrupt: strip or tile {index} is missing")
        if page.compression == COMPRESSION.JPEG:
            image = parse_segments(jpeg_tables + data[offset : offset + size].removeprefix(SOI))
            if image.read_frame_header().channel_count in (1, 3, 4):
                decode_jpeg(image)


def encode_tiff(image: HdrImage, comment: str = "", metadata: ImageMetadata | None = None) -> bytes:
    """Encode `image` as linear float32, with an ICC profile for its primaries."""
    stream = io.BytesIO()
    tifffile.imwrite(
        stream,
        image.pixels,
        photometric="rgb",
        byteorder="<",
        bigtiff=False,
        iccprofile=icc.create_linear_profile(image.primaries),
        description=comment.encode() if comment else None,
        metadata=None,
    )
    metadata = prepare_metadata(metadata, has_iptc=True)
    entries, children = read_descriptive_tags(metadata.exif)
    blocks = {XMP_TAG: metadata.xmp, IPTC_TAG: metadata.iptc}
    entries |= {tag: ifd.Entry(ifd.UNDEFINED, block) for tag, block in blocks.items() if block}
    data = stream.getvalue()
    if not entries and not children:
        return data
    # tifffile cannot write an EXIF IFD, so an extended copy of its IFD is appended.
    directory = ifd.encode_ifd(entries | ifd.read_ifd(data), len(data), children)
    return b"".join([data[:4], len(data).to_bytes(4, "little"), memoryview(data)[8:], directory])
