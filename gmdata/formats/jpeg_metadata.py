"""EXIF, XMP and IPTC in the application segments of a JPEG (XMP specification, part 3, 1.1.3)."""

import struct

from .exif import find_exif_block
from .iptc import encode_iptc_resource, find_iptc_resource
from .jpeg_segments import EXIF, EXTENDED_XMP, PHOTOSHOP, XMP, JpegImage, encode_segment
from .metadata import ImageMetadata, extract_exif, prepare_metadata
from .xmp_packet import XmpPacket, link_extension, split_packet

_MAX_STANDARD_XMP_BYTES = 63_000  # leaves space for the extension's GUID and for the declaration of a gain map
_EXTENSION_HEADER = struct.Struct(">32sII")  # GUID, size of the packet, offset of this part


def read_jpeg_metadata(image: JpegImage) -> ImageMetadata:
    """Return the metadata of `image`, with its Extended XMP merged into the standard packet."""
    packet = image.get_payload(XMP) or b""
    # The header is big-endian, so sorting orders the parts by offset.
    parts = [part for part in sorted(image.get_payloads(EXTENDED_XMP)) if part[:32] in packet]
    if parts:
        packet = XmpPacket(packet, b"".join(part[_EXTENSION_HEADER.size :] for part in parts)).encode()
    datasets = find_iptc_resource(b"".join(image.get_payloads(PHOTOSHOP)))
    return ImageMetadata(find_exif_block(image.get_payload(EXIF)), packet, datasets)


def encode_metadata_segments(metadata: ImageMetadata | None) -> bytes:
    """Return the segments that hold `metadata` in a newly encoded JPEG."""
    metadata = prepare_metadata(metadata, has_iptc=True)
    segments = []
    exif = metadata.exif if len(metadata.exif) <= EXIF.max_payload_bytes else extract_exif(metadata.exif)
    if 0 < len(exif) <= EXIF.max_payload_bytes:
        segments.append(encode_segment(EXIF, exif))

    packet, extension = split_packet(metadata.xmp, _MAX_STANDARD_XMP_BYTES)
    guid = b""
    if extension:
        packet, guid = link_extension(packet, extension)
    if packet:
        segments.append(encode_segment(XMP, packet))
    part_size = EXTENDED_XMP.max_payload_bytes - _EXTENSION_HEADER.size
    for offset in range(0, len(extension), part_size):
        header = _EXTENSION_HEADER.pack(guid, len(extension), offset)
        segments.append(encode_segment(EXTENDED_XMP, header + extension[offset : offset + part_size]))

    resource = encode_iptc_resource(metadata.iptc) if metadata.iptc else b""
    for offset in range(0, len(resource), PHOTOSHOP.max_payload_bytes):
        segments.append(encode_segment(PHOTOSHOP, resource[offset : offset + PHOTOSHOP.max_payload_bytes]))
    return b"".join(segments)
