"""The marker structure of JPEG files (ITU-T T.81, annex B), and the MPF index (CIPA DC-007)."""

import re
import struct
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError

SOI, EOI = b"\xff\xd8", b"\xff\xd9"
APP0, APP1, APP2, SOS = 0xE0, 0xE1, 0xE2, 0xDA
MAX_SEGMENTS = 20_000
FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE_MARKERS = {0xC2, 0xC6, 0xCA, 0xCE}
_MAX_SCANS = 500
# Inside a scan, FF is followed by a stuffed zero or a restart number. It may also be padding.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")


class SegmentType(NamedTuple):
    """A marker code, and the signature that precedes the segment's payload."""

    marker: int
    signature: bytes

    @property
    def max_payload_bytes(self) -> int:
        """Size limit of the payload, which the 16-bit length field imposes."""
        return 0xFFFF - 2 - len(self.signature)


EXIF = SegmentType(APP1, b"Exif\0\0")
XMP = SegmentType(APP1, b"http://ns.adobe.com/xap/1.0/\0")
EXTENDED_XMP = SegmentType(APP1, b"http://ns.adobe.com/xmp/extension/\0")
PHOTOSHOP = SegmentType(0xED, b"Photoshop 3.0\0")
ISO = SegmentType(APP2, b"urn:iso:std:iso:ts:21496:-1\0")
MPF = SegmentType(APP2, b"MPF\0")
ICC = SegmentType(APP2, b"ICC_PROFILE\0")
ADOBE = SegmentType(0xEE, b"Adobe")
COMMENT = SegmentType(0xFE, b"")


class Segment(NamedTuple):
    """A marker code, and the byte range of its segment in the file."""

    marker: int
    start: int  # offset of the marker
    end: int


class FrameHeader(NamedTuple):
    """The bit depth, the size in pixels and the number of channels."""

    bits: int
    height: int
    width: int
    channel_count: int


@dataclass(frozen=True)
class JpegImage:
    """One image of the JPEG file `data`: its byte range from SOI to EOI inclusive, and its segments.

    Without EOI, the range ends at the next marker or with the file, so it can include the start of a trailer.
    """

    data: bytes
    start: int
    end: int
    segments: list[Segment]
    has_eoi: bool = True

    def has_type(self, segment: Segment, segment_type: SegmentType) -> bool:
        """Return whether `segment` has the marker and signature of `segment_type`."""
        return segment.marker == segment_type.marker and self.data.startswith(segment_type.signature, segment.start + 4)

    def get_payloads(self, segment_type: SegmentType) -> list[bytes]:
        """Return the payloads of all segments of `segment_type`, without their signatures."""
        header_size = 4 + len(segment_type.signature)
        return [
            self.data[segment.start + header_size : segment.end]
            for segment in self.segments
            if self.has_type(segment, segment_type)
        ]

    def get_payload(self, segment_type: SegmentType) -> bytes | None:
        """Return the first payload of `segment_type`, or None."""
        return next(iter(self.get_payloads(segment_type)), None)

    def get_icc_profile(self) -> bytes:
        """Return the ICC profile, joined from its numbered segments, or b""."""
        return b"".join(part[2:] for part in sorted(self.get_payloads(ICC)))

    def read_frame_header(self) -> FrameHeader:
        """Parse the SOF segment."""
        for segment in self.segments:
            if segment.marker in FRAME_MARKERS and segment.end - segment.start >= 10:
                return FrameHeader(*struct.unpack_from(">BHHB", self.data, segment.start + 4))
        raise InputError("the JPEG has no frame header")

    def has_all_scans(self) -> bool:
        """Return whether the scans code every coefficient of every channel at full precision."""
        frame_markers = {segment.marker for segment in self.segments} & FRAME_MARKERS
        coefficient_masks: dict[int, int] = {}
        for segment in self.segments:
            header = self.data[segment.start + 5 : segment.end] if segment.marker == SOS else b""
            if len(header) < 5:
                continue
            first, last, approximation = header[-3:] if frame_markers & _PROGRESSIVE_MARKERS else (0, 63, 0)
            for channel in header[:-3:2] if approximation & 15 == 0 else b"":
                coefficient_masks[channel] = coefficient_masks.get(channel, 0) | ((2 << last) - (1 << first))
        complete_count = sum(mask == (1 << 64) - 1 for mask in coefficient_masks.values())
        return bool(frame_markers) and complete_count >= self.read_frame_header().channel_count

    def read_mpf_offsets(self) -> list[int]:
        """Return the file offsets of further images according to the MPF index, which is often stale or corrupt."""
        segment = next((segment for segment in self.segments if self.has_type(segment, MPF)), None)
        if segment is None:
            return []
        origin = segment.start + 4 + len(MPF.signature)
        index = self.data[origin : segment.end]
        byte_order = "<" if index.startswith(b"II") else ">"
        try:
            (ifd_offset,) = struct.unpack_from(byte_order + "I", index, 4)
            (tag_count,) = struct.unpack_from(byte_order + "H", index, ifd_offset)
            for tag, _, size, offset in struct.iter_unpack(
                byte_order + "HHII", index[ifd_offset + 2 :][: 12 * tag_count]
            ):
                if tag == 0xB002:
                    entries = struct.iter_unpack(byte_order + "IIIHH", index[offset : offset + size])
                    return [origin + start for _, _, start, _, _ in entries if start]
        except struct.error:
            pass
        return []


def parse_segments(data: bytes, start: int = 0) -> JpegImage:
    """Parse the image whose SOI is at offset `start`. A plain search for EOI would find the EXIF thumbnail's."""
    if not data.startswith(SOI + b"\xff", start):
        raise InputError("is not a JPEG image")
    segments: list[Segment] = []
    offset = start + 2
    scan_count = 0
    while True:
        match = _MARKER.search(data, offset)
        offset = match.start() if match else len(data)
        if data.startswith(EOI, offset):
            return JpegImage(data, start, offset + 2, segments)
        if segments and segments[-1].marker == SOS and not _is_followed_by_eoi(data, offset):
            if (scan_count := scan_count + 1) > _MAX_SCANS:
                raise InputError(f"the JPEG has more than {_MAX_SCANS} scans")
            image = JpegImage(data, start, offset, segments, has_eoi=False)
            if image.has_all_scans():
                return image
        if match is None or data.startswith(SOI, offset):
            raise InputError("the JPEG is truncated")
        if len(segments) == MAX_SEGMENTS:
            raise InputError(f"the JPEG has more than {MAX_SEGMENTS} segments")
        end = _find_segment_end(data, offset)
        segments.append(Segment(data[offset + 1], offset, end))
        offset = end


def _find_segment_end(data: bytes, offset: int) -> int:
    return offset + 2 + max(2, int.from_bytes(data[offset + 2 : offset + 4]))


def _is_followed_by_eoi(data: bytes, offset: int) -> bool:
    """Return whether the segment at `offset`, such as a comment after the last scan, directly precedes EOI."""
    return not data.startswith(SOI, offset) and data.startswith(EOI, _find_segment_end(data, offset))


def encode_segment(segment_type: SegmentType, payload: bytes) -> bytes:
    """Return a complete segment: marker, length, signature and `payload`."""
    body = segment_type.signature + payload
    return struct.pack(">BBH", 0xFF, segment_type.marker, len(body) + 2) + body


def encode_mpf_segment(position: int, remaining_base_bytes: int, map_bytes: int) -> bytes:
    """Encode the MPF index of a base image and its gain map.

    Args:
        position: File offset of this segment.
        remaining_base_bytes: Size of the part of the base image that follows this segment.
        map_bytes: Size of the gain-map image.
    """
    size = 90
    base_bytes = position + size + remaining_base_bytes
    index = struct.pack(">2sHIH", b"MM", 42, 8, 3)
    index += struct.pack(">HHI4s", 0xB000, 7, 4, b"0100")
    index += struct.pack(">HHII", 0xB001, 4, 1, 2)
    index += struct.pack(">HHIII", 0xB002, 7, 32, 50, 0)
    index += struct.pack(">IIIHH", 0x030000, base_bytes, 0, 0, 0)
    index += struct.pack(">IIIHH", 0, map_bytes, base_bytes - position - 8, 0, 0)
    return encode_segment(MPF, index)
