"""Image file directories (IFDs): the tag structure of TIFF, BigTIFF, EXIF and JPEG XR.

Values stay encoded, so that tags are copied between files without being interpreted.
"""

import struct
from typing import NamedTuple

import numpy as np

LONG, UNDEFINED = 4, 7
CLASSIC_HEADER = b"II*\0\x08\0\0\0"  # little-endian, with the first IFD at offset 8
# TIFF 6.0, section 2, and BigTIFF: the size in bytes of one value of each field type.
_VALUE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 18: 8}
_RATIONAL_TYPES = (5, 10)
_MAX_ENTRIES = 4096


class Entry(NamedTuple):
    """One tag of an IFD.

    Attributes:
        field_type: TIFF field type.
        value: The encoded values.
        byte_order: "<" or ">".
        offset: Offset of `value` in the file that it was read from.
    """

    field_type: int
    value: bytes | memoryview
    byte_order: str = "<"
    offset: int = 0

    def to_integer(self) -> int:
        """Return the first value as an unsigned integer."""
        return int.from_bytes(
            self.value[: _VALUE_SIZES[self.field_type]], "big" if self.byte_order == ">" else "little"
        )

    def to_little_endian(self) -> bytes:
        """Return all values in little-endian byte order."""
        size = 4 if self.field_type in _RATIONAL_TYPES else _VALUE_SIZES[self.field_type]
        return np.frombuffer(self.value, f"{self.byte_order}u{size}").astype(f"<u{size}").tobytes()


type Directory = dict[int, Entry]


def read_ifd(data: bytes, offset: int | None = None) -> Directory:
    """Return the valid entries, by tag, of the IFD at `offset` in the file `data`. None selects the first IFD."""
    if len(data) < 16 or data[:2] not in (b"II", b"MM"):
        return {}
    order = "<" if data.startswith(b"II") else ">"
    is_bigtiff = data[:4] in (b"II+\0", b"MM\0+")
    pointer = struct.Struct(order + ("Q" if is_bigtiff else "I"))
    counter = struct.Struct(order + ("Q" if is_bigtiff else "H"))
    layout = struct.Struct(order + ("HHQQ" if is_bigtiff else "HHII"))
    start = pointer.unpack_from(data, pointer.size)[0] if offset is None else offset
    if start + counter.size > len(data):
        return {}
    entry_count = min(counter.unpack_from(data, start)[0], _MAX_ENTRIES)
    entries = {}
    for position in range(start + counter.size, len(data) - layout.size + 1, layout.size)[:entry_count]:
        tag, field_type, count, value_offset = layout.unpack_from(data, position)
        size = count * _VALUE_SIZES.get(field_type, 0)
        if size <= pointer.size:
            value_offset = position + layout.size - pointer.size
        if size and value_offset + size <= len(data):
            entries[tag] = Entry(field_type, memoryview(data)[value_offset : value_offset + size], order, value_offset)
    return entries


def encode_ifd(entries: Directory, offset: int, children: dict[int, Directory] | None = None) -> bytes:
    """Encode a little-endian classic IFD, followed by its values.

    Args:
        entries: Entries by tag.
        offset: Even file offset at which the result will be stored.
        children: Further IFDs, by the tag that points to each.
    """
    children = children or {}
    tags = sorted(entries.keys() | children.keys())
    values_offset = offset + 2 + 12 * len(tags) + 4
    table, values = bytearray(struct.pack("<H", len(tags))), bytearray()
    for tag in tags:
        position = values_offset + len(values)
        if tag in children:
            table += struct.pack("<HHII", tag, LONG, 1, position)
            values += encode_ifd(children[tag], position)
            continue
        field_type, value = entries[tag].field_type, entries[tag].to_little_endian()
        table += struct.pack("<HHI", tag, field_type, len(value) // _VALUE_SIZES[field_type])
        if len(value) <= 4:
            table += value.ljust(4, b"\0")
        else:
            table += struct.pack("<I", position)
            values += value + bytes(len(value) % 2)
    return bytes(table + bytes(4) + values)
