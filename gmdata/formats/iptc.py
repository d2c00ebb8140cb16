"""IPTC IIM records: their Photoshop resource wrapper, and their XMP equivalents."""

import re
import struct

from .xmp_packet import DUBLIN_CORE, PHOTOSHOP, Property

_RESOURCE_SIGNATURE = b"8BIM"
_RESOURCE_ID = b"\x04\x04"
_TAG_MARKER = 0x1C
_APPLICATION_RECORD = 2
_MAX_DATASETS = 10_000
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # invalid in XML
# IPTC Photo Metadata Standard: the XMP namespace, name and array type of each dataset of the application record.
_XMP_PROPERTIES = {
    5: (DUBLIN_CORE, "dc:title", "Alt"),
    25: (DUBLIN_CORE, "dc:subject", "Bag"),
    40: (PHOTOSHOP, "photoshop:Instructions", None),
    80: (DUBLIN_CORE, "dc:creator", "Seq"),
    85: (PHOTOSHOP, "photoshop:AuthorsPosition", None),
    90: (PHOTOSHOP, "photoshop:City", None),
    95: (PHOTOSHOP, "photoshop:State", None),
    101: (PHOTOSHOP, "photoshop:Country", None),
    103: (PHOTOSHOP, "photoshop:TransmissionReference", None),
    105: (PHOTOSHOP, "photoshop:Headline", None),
    110: (PHOTOSHOP, "photoshop:Credit", None),
    115: (PHOTOSHOP, "photoshop:Source", None),
    116: (DUBLIN_CORE, "dc:rights", "Alt"),
    120: (DUBLIN_CORE, "dc:description", "Alt"),
    122: (PHOTOSHOP, "photoshop:CaptionWriter", None),
}


def find_iptc_resource(resources: bytes) -> bytes:
    """Return the IIM datasets in a sequence of Photoshop image resources, or b""."""
    offset = 0
    while resources.startswith(_RESOURCE_SIGNATURE, offset) and offset + 12 <= len(resources):
        start = offset + 6 + (resources[offset + 6] + 2) // 2 * 2 + 4  # after the padded name and the size
        size = int.from_bytes(resources[start - 4 : start])
        if resources.startswith(_RESOURCE_ID, offset + 4):
            return resources[start : start + size]
        offset = start + size + size % 2
    return b""


def encode_iptc_resource(datasets: bytes) -> bytes:
    """Wrap IIM `datasets` in a Photoshop image resource."""
    header = _RESOURCE_SIGNATURE + _RESOURCE_ID + bytes(2) + len(datasets).to_bytes(4)
    return header + datasets + bytes(len(datasets) % 2)


def _decode_text(value: bytes) -> str:
    """Decode UTF-8 or, if `value` is not valid UTF-8, Windows-1252. Many writers omit the character set."""
    try:
        text = value.decode()
    except UnicodeDecodeError:
        text = value.decode("cp1252", "replace")
    return _CONTROL_CHARACTERS.sub("", text)


def convert_iptc_to_xmp(datasets: bytes) -> list[Property]:
    """Return the XMP equivalents of the descriptive IIM `datasets` (IIM 4.2, chapter 6)."""
    values: dict[int, list[str]] = {}
    offset = 0
    for _ in range(_MAX_DATASETS):
        if offset + 5 > len(datasets) or datasets[offset] != _TAG_MARKER:
            break
        record, number, size = struct.unpack_from(">BBH", datasets, offset + 1)
        start = offset + 5
        if size & 0x8000:  # an extended dataset: the field gives the size of the length
            start += size & 0x7FFF
            size = int.from_bytes(datasets[offset + 5 : start])
        offset = start + size
        if record == _APPLICATION_RECORD and number in _XMP_PROPERTIES:
            values.setdefault(number, []).append(_decode_text(datasets[start:offset]))
    return [Property(*_XMP_PROPERTIES[number], texts) for number, texts in values.items()]
