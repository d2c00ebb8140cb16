"""JPEG decoding that rejects corrupt scan data.

libjpeg-turbo treats corrupt scan data as a warning, and fills the rest of the image with grey or shifted blocks.
simplejpeg raises the first warning as an exception, and imagecodecs ignores all warnings. A file without
warnings is decoded once, with simplejpeg. Cameras also cause harmless warnings, and since only the first warning
is reported, those must be ruled out before a file is accepted.
"""

import re

import imagecodecs
import numpy as np
import simplejpeg

from ..errors import InputError, translate_decoder_errors
from ..runtime.buffer_pool import allocate_buffer
from .image_file import check_image_size
from .jpeg_segments import APP0, EOI, SOI, SOS, FrameHeader, JpegImage, parse_segments

_SEQUENTIAL_FRAME_MARKERS = (0xC0, 0xC1, 0xC9)
_SEQUENTIAL_SCAN_PARAMETERS = bytes([0, 63, 0])
_RESTART_MARKERS = range(0xD0, 0xD8)
_CORRUPTION_WARNING = re.compile("Corrupt JPEG data|Premature end|Inconsistent progression")
_EXTRANEOUS_BYTES_WARNING = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_MARKER_IN_SCAN = re.compile(rb"(?<!\xff)(?=\xff+[^\x00\xff])")
_FILLER = b"\x55" * 16
# Corruption often makes the decoder finish a scan early. Longer non-zero remainders are taken as evidence of that.
_MAX_ARBITRARY_PADDING_BYTES = 16
_MAX_FINAL_ZERO_BYTES = 2
_MAX_READ_AHEAD_BYTES = 16  # libjpeg-turbo omits the bytes in its bit buffer from the reported count


def decode_jpeg(image: JpegImage) -> np.ndarray:
    """Decode one image of a JPEG file.

    Returns:
        Stored values, shape (H, W, 3), or 4 for CMYK, uint8. For other
        bit depths, shape (H, W) or (H, W, 3), uint8 or uint16.

    Raises:
        InputError: The data is corrupt or unsupported.
    """
    frame = image.read_frame_header()
    check_image_size(frame.width, frame.height)
    buffer = allocate_buffer((frame.height, frame.width, 4 if frame.channel_count == 4 else 3), np.uint8)
    if (
        frame.bits == 8
        and image.has_eoi
        and _decode_strictly(memoryview(image.data)[image.start : image.end], buffer) is None
    ):
        return buffer

    stream = _normalise_headers(image)
    if frame.bits == 8:
        warning = _decode_strictly(stream, buffer)
        if warning is None:
            return buffer
        if _CORRUPTION_WARNING.search(warning) and not _is_padding_warning(warning, stream, image.has_eoi):
            raise InputError(f"the JPEG scan data is corrupt ({warning})")
        if warning.endswith("marker 0xd9"):  # padding before EOI, so it hides no later warning
            return _decode_leniently(stream, frame)

    pixels = _decode_leniently(stream, frame)
    # The pixels depend on bytes after the end of a scan only if the scan is incomplete.
    if not np.array_equal(pixels, _decode_leniently(_append_filler_to_scans(stream), frame)):
        raise InputError("the JPEG scan data is corrupt (premature end of data segment)")
    return pixels


def _decode_strictly(stream: bytes | memoryview, buffer: np.ndarray) -> str | None:
    """Decode into `buffer`, and return the first warning or error, or None on success."""
    try:
        simplejpeg.decode_jpeg(stream, "CMYK" if buffer.shape[2] == 4 else "RGB", buffer=buffer, strict=True)
    except (ValueError, KeyError) as error:  # KeyError: unusual chroma subsampling
        return str(error)
    return None


def _decode_leniently(stream: bytes, frame: FrameHeader) -> np.ndarray:
    colour_space = "CMYK" if frame.channel_count == 4 else "RGB"
    with translate_decoder_errors("JPEG"):
        return imagecodecs.jpeg8_decode(stream, outcolorspace=colour_space if frame.bits == 8 else None)


def _normalise_headers(image: JpegImage) -> bytes:
    """Return the image without the causes of harmless header warnings.

    These are bytes between segments, an unknown JFIF version, and invalid scan parameters in a sequential image.
    """
    is_sequential = any(segment.marker in _SEQUENTIAL_FRAME_MARKERS for segment in image.segments)
    next_offsets = [segment.start for segment in image.segments[1:]] + [image.end - len(EOI) * image.has_eoi]
    parts = [SOI]
    for segment, next_offset in zip(image.segments, next_offsets, strict=True):
        content = image.data[segment.start : segment.end]
        if segment.marker == APP0 and content.startswith(b"JFIF\0", 4) and len(content) > 9:
            content = content[:9] + b"\1" + content[10:]
        elif segment.marker == SOS:
            if is_sequential:
                content = content[:-3] + _SEQUENTIAL_SCAN_PARAMETERS
            content += image.data[segment.end : next_offset]
        parts.append(content)
    if not image.has_eoi:  # zeros are valid scan data, so they would complete an interrupted transfer
        parts[-1] = parts[-1][: len(parts[-1].rstrip(b"\0")) + _MAX_FINAL_ZERO_BYTES]
    return b"".join([*parts, EOI])


def _is_padding_warning(warning: str, stream: bytes, has_eoi: bool) -> bool:
    """Return whether `warning` reports padding after a complete scan or restart interval, or a trailer without EOI."""
    match = _EXTRANEOUS_BYTES_WARNING.search(warning)
    if match is None:
        return False
    byte_count, marker = int(match[1]), int(match[2], 16)
    if marker == EOI[1]:
        scan_data = stream.removesuffix(EOI).rstrip(b"\xff")
        if scan_data.endswith(bytes(byte_count + _MAX_READ_AHEAD_BYTES)):
            return False  # the end of the scan itself was overwritten with zeros
        if not has_eoi:
            return True
        is_zero_padding = scan_data.endswith(bytes(byte_count))
    else:
        is_zero_padding = bytes(byte_count) + bytes([0xFF, marker]) in stream
    return is_zero_padding or (byte_count <= _MAX_ARBITRARY_PADDING_BYTES and marker not in _RESTART_MARKERS)


def _append_filler_to_scans(stream: bytes) -> bytes:
    """Insert `_FILLER` after every scan and restart interval."""
    segments = parse_segments(stream).segments
    next_offsets = [segment.start for segment in segments[1:]] + [len(stream) - len(EOI)]
    parts = [SOI]
    for segment, next_offset in zip(segments, next_offsets, strict=True):
        parts.append(stream[segment.start : segment.end])
        if segment.marker == SOS:
            scan_data = stream[segment.end : next_offset].rstrip(b"\xff")
            parts += [_MARKER_IN_SCAN.sub(_FILLER, scan_data), _FILLER]
    return b"".join([*parts, EOI])
