"""Parsing and editing of XMP packets (XMP specification, parts 1 and 3)."""

import hashlib
from collections.abc import Callable, Iterable
from html import escape
from typing import NamedTuple
from xml.dom import XMLNS_NAMESPACE, minidom
from xml.parsers.expat import ExpatError

from ..errors import InputError

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
DUBLIN_CORE = "http://purl.org/dc/elements/1.1/"
PHOTOSHOP = "http://ns.adobe.com/photoshop/1.0/"
NOTE = "http://ns.adobe.com/xmp/note/"
PACKET_TEMPLATE = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}">%s</rdf:RDF></x:xmpmeta>'
_TEMPLATE_NAMESPACES = (("xmlns:x", "adobe:ns:meta/"), ("xmlns:rdf", RDF))
MAX_XMP_BYTES = 1 << 22
MAX_XMP_DEPTH = 64

type PropertyFilter = Callable[[str, str], bool]  # takes a namespace and a local name


class Property(NamedTuple):
    """A text property: its namespace, its prefixed name, "Alt", "Bag", "Seq" or None, and its values."""

    namespace: str
    name: str
    array_type: str | None
    values: list[str]

    def to_xml(self) -> str:
        """Return the property's element."""
        content = escape(self.values[0])
        if self.array_type == "Alt":
            content = f'<rdf:Alt><rdf:li xml:lang="x-default">{content}</rdf:li></rdf:Alt>'
        elif self.array_type:
            items = "".join(f"<rdf:li>{escape(value)}</rdf:li>" for value in self.values)
            content = f"<rdf:{self.array_type}>{items}</rdf:{self.array_type}>"
        return f'<{self.name} xmlns:{self.name.partition(":")[0]}="{self.namespace}">{content}</{self.name}>'


def parse_xml(packet: bytes) -> minidom.Document:
    """Parse `packet`, or raise `InputError` if it is not well-formed or exceeds a limit."""
    start, end = packet.find(b"<"), packet.rfind(b">") + 1  # writers pad with spaces, NULs and BOMs
    if b"<!DOCTYPE" in packet or len(packet) > MAX_XMP_BYTES:
        raise InputError("the XMP has a DOCTYPE, or is larger than 4 MiB")
    try:
        document = minidom.parseString(packet[start:end])
    except (ExpatError, LookupError, ValueError) as error:
        raise InputError(f"the XMP is not well-formed ({error})") from error
    level: list[minidom.Node] = [document]
    for _ in range(MAX_XMP_DEPTH):
        level = [child for node in level for child in node.childNodes]
    if level:
        raise InputError(f"the XMP is nested more than {MAX_XMP_DEPTH} deep")
    return document


def _get_child_elements(parent: minidom.Element) -> list[minidom.Element]:
    return [node for node in parent.childNodes if isinstance(node, minidom.Element)]


def _list_attribute_properties(description: minidom.Element) -> list[tuple[str, str, str]]:
    """Return the namespace, the local name and the value of each property that is stored as an attribute."""
    attributes = description.attributes.itemsNS()
    return [(uri, str(name), value) for (uri, name), value in attributes if uri and uri not in (RDF, XMLNS_NAMESPACE)]


def _list_properties(description: minidom.Element) -> list[tuple[str, str, int]]:
    """Return the namespace, the local name and the size in bytes of each property."""
    properties = [(uri, name, len(value.encode())) for uri, name, value in _list_attribute_properties(description)]
    children = _get_child_elements(description)
    return properties + [(child.namespaceURI or "", child.localName, len(child.toxml("utf-8"))) for child in children]


def _inherit_namespaces(element: minidom.Element) -> None:
    """Copy the namespace declarations of the ancestors to `element`, so that it is valid in any document."""
    ancestor = element.parentNode
    while isinstance(ancestor, minidom.Element):
        for name, value in ancestor.attributes.items():
            if (
                name.startswith("xmlns")
                and (name, value) not in _TEMPLATE_NAMESPACES
                and not element.hasAttribute(name)
            ):
                element.setAttributeNS(XMLNS_NAMESPACE, name, value)
        ancestor = ancestor.parentNode


def _remove_unused_namespaces(description: minidom.Element) -> None:
    """Remove the declarations that nothing uses, because readers search for a namespace to detect a feature."""
    elements = [description, *description.getElementsByTagName("*")]
    used = {element.namespaceURI for element in elements}
    used.update(uri for element in elements for (uri, _), _ in element.attributes.itemsNS())
    for name, value in description.attributes.items():
        if name.startswith("xmlns:") and value not in used:
            description.removeAttribute(name)


class XmpPacket:
    """The top-level descriptions of some packets, whatever their root elements. Invalid packets count as empty."""

    def __init__(self, *packets: bytes) -> None:
        self._descriptions: list[minidom.Element] = []
        for packet in packets:
            try:
                root = parse_xml(packet).getElementsByTagNameNS(RDF, "RDF")[0]
            except (InputError, IndexError):
                continue
            for description in _get_child_elements(root):
                _inherit_namespaces(description)
                self._descriptions.append(description)

    def prepend(self, other: "XmpPacket") -> "XmpPacket":
        """Insert the descriptions of `other` before those of this packet, and return this packet."""
        self._descriptions[:0] = other._descriptions
        return self

    def list_properties(self) -> list[tuple[str, str, int]]:
        """Return the namespace, the local name and the size in bytes of each top-level property."""
        return [item for description in self._descriptions for item in _list_properties(description)]

    def remove_properties(self, is_removed: PropertyFilter) -> "XmpPacket":
        """Remove the top-level properties that `is_removed` selects, and return this packet."""
        for description in self._descriptions:
            for namespace, name, _ in _list_attribute_properties(description):
                if is_removed(namespace, name):
                    description.removeAttributeNS(namespace, name)
            for child in _get_child_elements(description):
                if is_removed(child.namespaceURI or "", child.localName):
                    description.removeChild(child)
            _remove_unused_namespaces(description)
        return self

    def add_missing_properties(self, properties: Iterable[Property]) -> "XmpPacket":
        """Add those of `properties` that the packet lacks, and return this packet."""
        existing = {(namespace, name) for namespace, name, _ in self.list_properties()}
        elements = [item.to_xml() for item in properties if (item.namespace, item.name.split(":")[1]) not in existing]
        packet = PACKET_TEMPLATE % f'<rdf:Description rdf:about="">{"".join(elements)}</rdf:Description>'
        return self.prepend(XmpPacket(packet.encode()))

    def encode(self) -> bytes:
        """Return the packet with the root `x:xmpmeta`, which Skia requires, or b"" if it has no properties."""
        descriptions = (
            item for item in self._descriptions if _get_child_elements(item) or _list_attribute_properties(item)
        )
        content = "".join(description.toxml() for description in descriptions)
        return (PACKET_TEMPLATE % content).encode() if content else b""


def split_packet(packet: bytes, max_bytes: int) -> tuple[bytes, bytes]:
    """Split `packet` into at most `max_bytes` bytes with its smallest properties, and a packet with the others."""
    if len(packet) <= max_bytes:
        return packet, b""
    standard = XmpPacket(packet)
    properties = sorted(standard.list_properties(), key=lambda item: -item[2])
    moved: set[tuple[str, str]] = set()
    moved_count = 1
    while len(encoded := standard.encode()) > max_bytes:
        moved.update((namespace, name) for namespace, name, _ in properties[:moved_count])
        standard.remove_properties(lambda *key: key in moved)
        moved_count *= 2
    return encoded, XmpPacket(packet).remove_properties(lambda *key: key not in moved).encode()


def link_extension(standard: bytes, extension: bytes) -> tuple[bytes, bytes]:
    """Return `standard` with a reference to its Extended XMP packet, and the GUID of that (XMP part 3, 1.1.3.1)."""
    guid = hashlib.md5(extension, usedforsecurity=False).hexdigest().upper()
    reference = Property(NOTE, "xmpNote:HasExtendedXMP", None, [guid])
    return XmpPacket(standard).add_missing_properties([reference]).encode(), guid.encode()
