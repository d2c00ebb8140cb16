"""Reading JPEG files and their gain maps: Ultra HDR, ISO 21496-1, Adobe's and Apple's."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ..errors import InputError, NoGainMapError
from . import apple, icc, xmp
from .channels import convert_cmyk, parse_cmyk_profile
from .colour_encoding import ADOBE_RGB, ADOBE_RGB_GAMMA, ColourEncoding
from .exif import Exif, read_exif
from .gain_metadata import ISO_VERSION_BYTES, GainMetadata, parse_iso_record
from .image_file import GainMap, ImageFile, LazyPixels, find_gain_map
from .jpeg_decoder import decode_jpeg
from .jpeg_metadata import read_jpeg_metadata
from .jpeg_segments import ADOBE, ISO, SOI, XMP, JpegImage, parse_segments

_MAX_IMAGES = 16
_ADOBE_RGB = ColourEncoding.from_gamma(ADOBE_RGB_GAMMA).with_primaries(ADOBE_RGB)


def read_jpeg(data: bytes) -> ImageFile:
    """Parse a JPEG file and locate its gain map, without decoding pixels."""
    base = parse_segments(data)
    if not base.has_eoi:
        decode_jpeg(base)  # only decoding distinguishes a complete scan from a truncated file
    metadata = read_jpeg_metadata(base)
    exif = read_exif(metadata.exif)
    if base.read_frame_header().channel_count == 4:
        return ImageFile("JPEG", *_parse_cmyk(base), exif.orientation, exif, metadata)
    pixels = _create_lazy_pixels(base)
    encoding = icc.parse_embedded_profile(base.get_icc_profile())
    if encoding.transfer is None and exif.is_adobe_rgb:
        encoding = replace(_ADOBE_RGB, ignored_tag=encoding.ignored_tag)
    gain_map, gain_map_error = find_gain_map(lambda: _search_gain_map(base, exif))
    reusable = data[: base.end] if base.has_eoi and not encoding.ignored_tag else None
    return ImageFile("JPEG", pixels, encoding, exif.orientation, exif, metadata, gain_map, gain_map_error, reusable)


def _create_lazy_pixels(image: JpegImage) -> LazyPixels:
    frame = image.read_frame_header()
    if frame.channel_count not in (1, 3):
        raise InputError(f"is a JPEG with {frame.channel_count} channels: save it as RGB")
    return LazyPixels(frame.width, frame.height, frame.bits, lambda: decode_jpeg(image))


def _parse_cmyk(image: JpegImage) -> tuple[LazyPixels, ColourEncoding]:
    frame = image.read_frame_header()
    if frame.bits != 8:
        raise InputError(f"a CMYK JPEG must have 8 bits, got {frame.bits}")
    profile, encoding = parse_cmyk_profile(image.get_icc_profile())
    is_inverted = image.get_payload(ADOBE) is not None  # Adobe Technical Note 5116

    def decode() -> np.ndarray:
        values = decode_jpeg(image)
        return convert_cmyk(~values if is_inverted else values, profile)

    return LazyPixels(frame.width, frame.height, 16, decode), encoding


def _iterate_secondary_images(base: JpegImage) -> Iterator[JpegImage | InputError]:
    """Yield the images that the MPF index lists, and then those found by scanning forward from `base`."""
    for offset in base.read_mpf_offsets()[:_MAX_IMAGES]:
        if offset >= base.end and base.data.startswith(SOI, offset):
            try:
                yield parse_segments(base.data, offset)
            except InputError as error:
                yield error
    image = base
    while (offset := base.data.find(SOI + b"\xff", image.end)) >= 0:
        try:
            image = parse_segments(base.data, offset)
        except InputError as error:
            yield error
            return
        yield image


def _read_gain_metadata(image: JpegImage, exif: Exif) -> GainMetadata | None:
    """Return the metadata of a gain map, preferring ISO, or None for a preview, a matte or a depth map."""
    record = image.get_payload(ISO) or b""
    gain_map_error = None
    if len(record) > ISO_VERSION_BYTES:
        try:
            return parse_iso_record(record)
        except InputError as error:
            gain_map_error = error
    for packet in image.get_payloads(XMP):
        if metadata := xmp.parse_hdrgm(packet):
            return metadata
        if apple.has_gain_map_version(packet):
            return apple.parse_apple_metadata(packet, exif.maker_note)
    if gain_map_error:
        raise gain_map_error
    return None


def _search_gain_map(base: JpegImage, exif: Exif) -> GainMap | None:
    parse_error = None
    has_other_images = False
    for image in islice(_iterate_secondary_images(base), 2 * _MAX_IMAGES):
        if isinstance(image, InputError):
            parse_error = image
        elif metadata := _read_gain_metadata(image, exif):
            alternate = icc.parse_embedded_profile(b"" if metadata.use_base_space else image.get_icc_profile())
            return GainMap(_create_lazy_pixels(image), metadata, alternate if alternate.primaries else None)
        else:
            has_other_images = True
    packets = b"".join(base.get_payloads(XMP))
    if base.get_payload(ISO) is None and xmp.HDRGM.encode() not in packets:
        return None
    if parse_error:
        raise InputError(f"its gain map is corrupt: {parse_error}")
    if has_other_images:
        raise NoGainMapError("the metadata declares one, but no secondary image has gain-map metadata")
    if len(base.get_payload(ISO) or b"") > ISO_VERSION_BYTES or b"GainMapMax" in packets:
        raise InputError("is a bare gain map, without its base image")
    raise NoGainMapError("the metadata declares one, but an editor has dropped it")
