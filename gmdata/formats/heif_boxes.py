"""The item structure of HEIC and AVIF files (ISO/IEC 14496-12 and 23008-12)."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import InputError

MAX_META_BYTES = 1 << 24
MAX_ENTRIES = 200_000


class Box(NamedTuple):
    """A box's four-character type, and the byte range of its content in the file."""

    box_type: bytes
    start: int  # offset of the content
    end: int


class _Cursor:
    """Reads big-endian fields, and never past the end of its box."""

    def __init__(self, data: bytes, box: Box) -> None:
        self.data, self.offset, self.end = data, box.start, box.end

    def read_bytes(self, size: int) -> bytes:
        if self.offset + size > self.end:
            raise InputError("a HEIF box is truncated")
        self.offset += size
        return self.data[self.offset - size : self.offset]

    def read_integer(self, size: int) -> int:
        return int.from_bytes(self.read_bytes(size))

    def read_version(self) -> int:
        return self.read_bytes(4)[0]

    def read_boxes(self) -> Iterator[Box]:
        while self.offset + 8 <= self.end:
            start, size, box_type = self.offset, self.read_integer(4), self.read_bytes(4)
            if size == 1:  # a 64-bit size follows
                end = start + self.read_integer(8)
            elif size == 0:  # the box extends to the end of its parent
                end = self.end
            else:
                end = start + size
            if not self.offset <= end <= self.end:
                raise InputError("the file is truncated, or a box has an invalid size")
            yield Box(box_type, self.offset, end)
            self.offset = end


def iterate_boxes(data: bytes) -> Iterator[Box]:
    """Yield the top-level boxes of a file."""
    return _Cursor(data, Box(b"", 0, len(data))).read_boxes()


def encode_box(box_type: bytes, *parts: bytes) -> bytes:
    """Return a box whose content is the concatenation of `parts`."""
    return b"".join([(8 + sum(map(len, parts))).to_bytes(4), box_type, *parts])


@dataclass
class Item:
    """An image or metadata item, with the (offset, length) of each extent of its data."""

    item_type: bytes
    flags_offset: int  # offset of the byte with the hidden flag
    in_idat: bool = False
    extents: list[tuple[int, int]] = field(default_factory=list)
    properties: list[Box] = field(default_factory=list)


class Reference(NamedTuple):
    """A typed reference from one item ID to others."""

    box: Box
    source: int
    targets: list[int]


class HeifFile:
    """The parsed `meta` box of a HEIF file. Invalid structures raise `InputError`.

    Attributes:
        items: Items by ID.
        primary: ID of the primary item.
        brands: Brands of the `ftyp` box.
        alternatives: Item IDs of each `altr` group, in order of preference.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.items: dict[int, Item] = {}
        self.references: list[Reference] = []
        self.alternatives: list[list[int]] = []
        # For each use of irot or imir: the offset of its "essential" flag, and its box.
        self._orientation_properties: list[tuple[int, Box]] = []
        top_level_boxes = {}
        for box in iterate_boxes(data):
            top_level_boxes[box.box_type] = box
            if b"ftyp" in top_level_boxes and b"meta" in top_level_boxes:
                break  # vendors append data that is not made of boxes
        else:
            raise InputError("contains no still image")
        if top_level_boxes[b"meta"].end - top_level_boxes[b"meta"].start > MAX_META_BYTES:
            raise InputError(f"its HEIF metadata is over the limit of {MAX_META_BYTES >> 20} MiB")
        self._ftyp = top_level_boxes[b"ftyp"]
        self.brands = {data[offset : offset + 4] for offset in range(self._ftyp.start, self._ftyp.end, 4)[:64]}
        meta = _Cursor(data, top_level_boxes[b"meta"])
        meta.read_version()
        self._meta = {box.box_type: box for box in meta.read_boxes()}
        if missing := {b"pitm", b"iinf", b"iloc", b"iprp"} - self._meta.keys():
            raise InputError(f"the HEIF box {min(missing).decode()} is missing")
        primary = self._create_cursor(b"pitm")
        self._primary_size = 4 if primary.read_version() else 2
        self.primary = primary.read_integer(self._primary_size)
        self._read_items()
        self._read_locations()
        self._read_properties()
        self._read_references()

    def _create_cursor(self, box_type: bytes) -> _Cursor:
        return _Cursor(self.data, self._meta[box_type])

    def get_item(self, item_id: int) -> Item:
        """Return the item with the ID `item_id`."""
        if item_id not in self.items:
            raise InputError(f"the HEIF item {item_id} is missing")
        return self.items[item_id]

    def _read_items(self) -> None:
        listing = self._create_cursor(b"iinf")
        listing.read_integer(4 if listing.read_version() else 2)
        for box in listing.read_boxes():
            entry = _Cursor(self.data, box)
            item_id = entry.read_integer(4 if entry.read_version() > 2 else 2)
            entry.read_bytes(2)
            self.items[item_id] = Item(entry.read_bytes(4), box.start + 3)

    def _read_locations(self) -> None:
        table = self._create_cursor(b"iloc")
        version = table.read_version()
        offset_size, length_size = divmod(table.read_integer(1), 16)
        base_size, index_size = divmod(table.read_integer(1), 16)
        id_size = 4 if version == 2 else 2
        extent_count = 0
        for _ in range(table.read_integer(id_size)):
            item = self.get_item(table.read_integer(id_size))
            item.in_idat = bool(version and table.read_integer(2) & 15 == 1)
            table.read_bytes(2)
            base, count = table.read_integer(base_size), table.read_integer(2)
            if (extent_count := extent_count + count) > MAX_ENTRIES:
                raise InputError(f"the HEIF file lists more than {MAX_ENTRIES} extents")
            for _ in range(count):
                table.read_bytes(index_size if version else 0)
                offset, length = base + table.read_integer(offset_size), table.read_integer(length_size)
                if not item.in_idat and offset + length > len(self.data):
                    raise InputError("the file is truncated")
                item.extents.append((offset, length))

    def _read_properties(self) -> None:
        properties: list[Box] = []
        for box in self._create_cursor(b"iprp").read_boxes():
            table = _Cursor(self.data, box)
            if box.box_type == b"ipco":
                properties = list(table.read_boxes())
            elif box.box_type == b"ipma":
                version, _, _, flags = table.read_bytes(4)
                size = 2 if flags & 1 else 1
                for _ in range(table.read_integer(4)):
                    item = self.get_item(table.read_integer(4 if version else 2))
                    for _ in range(table.read_integer(1)):
                        index = table.read_integer(size) & ((1 << (8 * size - 1)) - 1)
                        if 0 < index <= len(properties):
                            item.properties.append(properties[index - 1])
                            if properties[index - 1].box_type in (b"irot", b"imir"):
                                self._orientation_properties.append((table.offset - size, properties[index - 1]))

    def _read_references(self) -> None:
        if b"iref" in self._meta:
            listing = self._create_cursor(b"iref")
            size = 4 if listing.read_version() else 2
            for box in listing.read_boxes():
                reference = _Cursor(self.data, box)
                source = reference.read_integer(size)
                targets = [reference.read_integer(size) for _ in range(reference.read_integer(2))]
                self.references.append(Reference(box, source, targets))
        for box in self._create_cursor(b"grpl").read_boxes() if b"grpl" in self._meta else ():
            if box.box_type == b"altr":
                group = _Cursor(self.data, box)
                group.read_bytes(8)
                self.alternatives.append([group.read_integer(4) for _ in range(group.read_integer(4))])

    def read_content(self, item_id: int) -> bytes:
        """Return the data of a metadata item: a `tmap` record, XMP or EXIF."""
        item = self.get_item(item_id)
        origin = self._meta[b"idat"].start if item.in_idat and b"idat" in self._meta else 0
        if sum(length for _, length in item.extents) > MAX_META_BYTES:
            raise InputError(f"a HEIF metadata item is over the limit of {MAX_META_BYTES >> 20} MiB")
        return b"".join(self.data[origin + offset : origin + offset + length] for offset, length in item.extents)

    def get_properties(self, item_id: int, *box_types: bytes) -> list[tuple[bytes, bytes]]:
        """Return the type and content of the item's properties that have one of `box_types`, in order."""
        boxes = self.get_item(item_id).properties
        return [(box.box_type, self.data[box.start : box.end]) for box in boxes if box.box_type in box_types]

    def get_targets(self, box_type: bytes, source: int) -> list[int]:
        """Return the IDs to which the item `source` has a reference of type `box_type`."""
        references = (
            reference
            for reference in self.references
            if reference.box.box_type == box_type and reference.source == source
        )
        return [target for reference in references for target in reference.targets]

    def get_sources(self, box_type: bytes, target: int) -> list[int]:
        """Return the IDs that have a reference of type `box_type` to the item `target`."""
        return [
            reference.source
            for reference in self.references
            if reference.box.box_type == box_type and target in reference.targets
        ]

    def get_size(self, item_id: int) -> tuple[int, int]:
        """Return the width and height of an image item, in pixels."""
        for _, content in self.get_properties(item_id, b"ispe"):
            if len(content) >= 12:
                return struct.unpack_from(">II", content, 4)
        raise InputError("a HEIF image has no size")

    def select_primary_item(self, item_id: int) -> bytes:
        """Return a copy of the file whose primary image is this item, without orientation, metadata or gain map."""
        if item_id >= 1 << (8 * self._primary_size):
            raise InputError(f"the HEIF item ID {item_id} is too large for the pitm box")
        patched = bytearray(self.data)
        offset = self._meta[b"pitm"].start + 4
        patched[offset : offset + self._primary_size] = item_id.to_bytes(self._primary_size)
        patched[self.get_item(item_id).flags_offset] &= ~1
        for offset, box in self._orientation_properties:
            patched[offset] &= 0x7F
            patched[box.start - 4 : box.start] = b"free"
        for reference in self.references:
            is_own_auxiliary = reference.box.box_type == b"auxl" and reference.source == item_id
            if is_own_auxiliary or reference.box.box_type == b"cdsc":  # libavif rejects a file for invalid EXIF
                patched[reference.box.start - 4 : reference.box.start] = b"free"
        brands = slice(self._ftyp.start, self._ftyp.end)
        patched[brands] = patched[brands].replace(b"tmap", b"mif1")
        return bytes(patched)
