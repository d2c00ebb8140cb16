"""JPEG XL (ISO/IEC 18181), with the metadata and the gain map of its container."""

import functools
from collections.abc import Callable
from dataclasses import replace

import imagecodecs
import numpy as np
from imagecodecs import JPEGXL

from ..errors import InputError, NoGainMapError, translate_decoder_errors
from ..runtime.threads import get_thread_count
from . import icc
from .channels import select_channels
from .colour_encoding import ColourEncoding
from .exif import find_exif_block, read_exif
from .gain_metadata import parse_iso_record
from .heif_boxes import MAX_META_BYTES, iterate_boxes
from .image_file import GainMap, ImageFile, LazyPixels, find_gain_map
from .metadata import ImageMetadata

_CODESTREAM_SIGNATURE = b"\xff\x0a"
_METADATA_BOXES = (b"Exif", b"xml ", b"jhgm")
_MAX_BOXES = 10_000
_PRIMARIES = {1: "bt709", 9: "bt2020", 11: "display-p3"}  # with the white point D65
_TRANSFERS = {8: "linear", 13: "srgb", 16: "pq", 18: "hlg"}


def read_jxl(data: bytes) -> ImageFile:
    """Parse a JPEG XL file and locate its gain map, without decoding pixels. Only the first frame is read."""
    boxes = {} if data.startswith(_CODESTREAM_SIGNATURE) else _read_boxes(data)
    base, encoding, orientation = _parse_codestream(data, is_colour=True)
    metadata = ImageMetadata(find_exif_block(boxes.get(b"Exif")), boxes.get(b"xml ", b""))
    gain_map, gain_map_error = find_gain_map(lambda: _parse_gain_map(boxes[b"jhgm"]) if b"jhgm" in boxes else None)
    exif = read_exif(metadata.exif)  # its orientation duplicates that of the codestream
    return ImageFile("JPEG XL", base, encoding, orientation, exif, metadata, gain_map, gain_map_error)


def _read_boxes(data: bytes) -> dict[bytes, bytes]:
    """Return the content of the first box of each type in `_METADATA_BOXES`, decompressed if necessary."""
    boxes: dict[bytes, bytes] = {}
    for index, (box_type, start, end) in enumerate(iterate_boxes(data)):
        if index == _MAX_BOXES:
            raise InputError(f"the JPEG XL file has more than {_MAX_BOXES} boxes")
        content_type = data[start : start + 4] if box_type == b"brob" else box_type
        if content_type not in _METADATA_BOXES or content_type in boxes:
            continue
        if box_type == b"brob":
            with translate_decoder_errors("JPEG XL brob box"):
                boxes[content_type] = bytes(imagecodecs.brotli_decode(data[start + 4 : end], out=MAX_META_BYTES))
        else:
            boxes[content_type] = data[start:end]
    return boxes


def _parse_codestream(data: bytes, *, is_colour: bool) -> tuple[LazyPixels, ColourEncoding, int]:
    """Return the pixels, their encoding and their EXIF orientation. `is_colour` is False for a gain map."""
    decode_frame: Callable[..., np.ndarray] = imagecodecs.jpegxl_decode
    with translate_decoder_errors("JPEG XL"):
        info = imagecodecs.jpegxl_info(data, keeporientation=True)
    extra_channels = info["extrachannels"]
    if JPEGXL.CHANNEL.BLACK in extra_channels:
        raise InputError("is a CMYK JPEG XL: save it as RGB")
    is_float = info["dtype"].kind == "f"
    bits = 8 * info["dtype"].itemsize if is_float else info["bitspersample"]

    if is_colour and info["xyb"] and info["transfer"] == JPEGXL.TRANSFER_FUNCTION.LINEAR and not is_float:
        # libjxl decodes a lossy image with an ICC profile to linear BT.709, which integers would clip and band.
        transfer = JPEGXL.TRANSFER_FUNCTION.SRGB if bits <= 8 else JPEGXL.TRANSFER_FUNCTION.LINEAR
        primaries, white_point = JPEGXL.PRIMARIES.BT2100, JPEGXL.WHITE_POINT.D65
        decode_frame = functools.partial(decode_frame, primaries=primaries, transfer=transfer, whitepoint=white_point)
        encoding = ColourEncoding(_TRANSFERS[transfer], "bt2020")
    else:
        is_d65 = info["whitepoint"] == JPEGXL.WHITE_POINT.D65
        named = ColourEncoding(_TRANSFERS.get(info["transfer"]), _PRIMARIES.get(info["primaries"]) if is_d65 else None)
        encoding = _complete_encoding(named, info["iccprofile"] or b"")

    def decode() -> np.ndarray:
        with translate_decoder_errors("JPEG XL"):
            pixels = np.atleast_3d(decode_frame(data, 0, keeporientation=True, numthreads=get_thread_count()))
        alpha_index = extra_channels.index(JPEGXL.CHANNEL.ALPHA) if JPEGXL.CHANNEL.ALPHA in extra_channels else None
        return select_channels(pixels, pixels.shape[2] - len(extra_channels), alpha_index)

    height, width = info["shape"][info["frames"] > 1 :][:2]
    return LazyPixels(width, height, bits, decode, is_float=is_float), encoding, info["orientation"]


def _complete_encoding(named: ColourEncoding, profile: bytes) -> ColourEncoding:
    """Fill the fields that have no name from `profile`, which libjxl generates if the file has none."""
    if named.transfer and named.primaries:
        return named
    encoding = icc.parse_embedded_profile(profile)
    if named.transfer is None:
        return encoding
    if encoding.profile:  # the tables of a generated PQ or HLG profile give only an SDR preview
        raise InputError(f"is a {named.transfer} JPEG XL whose primaries are not supported")
    return replace(encoding, transfer=named.transfer, curves=None)


def _parse_gain_map(bundle: bytes) -> GainMap:
    """Parse a `jhgm` box: a version, three fields that each follow their size, and a codestream."""
    if bundle[:1] != b"\0":
        raise NoGainMapError(f"its jhgm box has version {int.from_bytes(bundle[:1])}")
    fields, offset = [], 1
    for size_bytes in (2, 1, 4):
        start = offset + size_bytes
        offset = start + int.from_bytes(bundle[offset:start])
        fields.append(bundle[start:offset])
    record, alternate_encoding, alternate_profile = fields
    metadata = parse_iso_record(record)
    if not metadata.use_base_space and (alternate_encoding or alternate_profile):
        raise NoGainMapError("its gain map applies in the alternate colour space, which is not supported in JPEG XL")
    plane = _parse_codestream(bundle[offset:], is_colour=False)[0]
    if not plane.is_float:
        return GainMap(plane, metadata)

    def decode_codes() -> np.ndarray:
        return np.rint(np.clip(np.nan_to_num(plane.decode()), 0, 1, dtype=np.float32) * 65535).astype(np.uint16)

    return GainMap(LazyPixels(plane.width, plane.height, 16, decode_codes), metadata)
