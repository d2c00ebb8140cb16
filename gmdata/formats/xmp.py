"""Gain-map XMP: Adobe's `hdrgm` values, and Google's container directory."""

from xml.dom import minidom

from ..errors import InputError, NoGainMapError
from .gain_metadata import GainMetadata, Triple
from .xmp_packet import PACKET_TEMPLATE, RDF, XmpPacket, parse_xml, split_packet

HDRGM = "http://ns.adobe.com/hdr-gain-map/1.0/"
_CONTAINER = "http://ns.google.com/photos/1.0/container/"
_CAMERA = "http://ns.google.com/photos/1.0/camera/"
APPLE_GAIN_MAP = "http://ns.apple.com/HDRGainMap/1.0/"
_APPLE_AUXILIARY_DATA = "http://ns.apple.com/pixeldatainfo/1.0/"
_MAX_JPEG_PACKET_BYTES = 65_502  # XMP specification, part 3, 1.1.3


def _get_text(element: minidom.Element) -> str:
    return "".join(node.data for node in element.childNodes if isinstance(node, minidom.Text)).strip()


def read_properties(packet: bytes, namespace: str) -> dict[str, list[str]]:
    """Return the properties of `namespace` by name, whether stored as attributes, as text or as sequences."""
    if namespace.encode() not in packet:
        return {}
    properties = {}
    for element in parse_xml(packet).getElementsByTagName("*"):
        for (namespace_uri, name), value in element.attributes.itemsNS():
            if namespace_uri == namespace:
                properties[str(name)] = [value.strip()]
        if element.namespaceURI == namespace:
            items = element.getElementsByTagNameNS(RDF, "li") or [element]
            properties[element.localName] = [_get_text(item) for item in items]
    return properties


def parse_hdrgm(packet: bytes) -> GainMetadata | None:
    """Return the gain-map metadata in `packet`, or None if it has none, as for a base image."""
    properties = read_properties(packet, HDRGM)
    if not properties.keys() - {"Version"}:
        return None
    if properties.get("Version", ["1.0"])[0].split(".")[0] != "1":
        raise NoGainMapError(f"its gain map has XMP version {properties['Version'][0]}")

    def read_triple(name: str, default: float | None = None) -> Triple:
        if name not in properties:
            if default is None:
                raise InputError(f"the gain map's XMP lacks {name}")
            return (default,) * 3
        try:
            red, green, blue = map(float, properties[name] * (3 if len(properties[name]) == 1 else 1))
        except ValueError:
            raise InputError(f"the gain map's {name} must be one number or three, got {properties[name]}") from None
        return red, green, blue

    offsets = [read_triple("OffsetSDR", 1 / 64), read_triple("OffsetHDR", 1 / 64)]
    headrooms = [read_triple("HDRCapacityMin", 0.0)[0], read_triple("HDRCapacityMax")[0]]
    if headrooms[0] > headrooms[1]:
        raise InputError("the gain map's HDRCapacityMin is above its HDRCapacityMax")
    if properties.get("BaseRenditionIsHDR", [""])[0].lower() == "true":
        offsets.reverse()
        headrooms.reverse()
    low, high, gamma = read_triple("GainMapMin", 0.0), read_triple("GainMapMax"), read_triple("Gamma", 1.0)
    return GainMetadata("xmp", low, high, gamma, offsets[0], offsets[1], headrooms[0], headrooms[1])


def encode_hdrgm(metadata: GainMetadata) -> bytes:
    """Encode a gain map's XMP packet. Equal channels become one attribute, the only form that libultrahdr reads."""
    values = {
        "GainMapMin": metadata.min,
        "GainMapMax": metadata.max,
        "Gamma": metadata.gamma,
        "OffsetSDR": metadata.base_offset,
        "OffsetHDR": metadata.alternate_offset,
        "HDRCapacityMin": (metadata.base_headroom,),
        "HDRCapacityMax": (metadata.alternate_headroom,),
    }
    attributes, elements = 'hdrgm:Version="1.0" hdrgm:BaseRenditionIsHDR="False"', ""
    for name, channels in values.items():
        if len(set(channels)) == 1:
            attributes += f' hdrgm:{name}="{channels[0]:.9f}"'
        else:
            items = "".join(f"<rdf:li>{value:.9f}</rdf:li>" for value in channels)
            elements += f"<hdrgm:{name}><rdf:Seq>{items}</rdf:Seq></hdrgm:{name}>"
    start = f'<rdf:Description rdf:about="" xmlns:hdrgm="{HDRGM}" {attributes}>'
    return (PACKET_TEMPLATE % f"{start}{elements}</rdf:Description>").encode()


def is_appended_media_property(namespace: str, name: str) -> bool:
    """Return whether a property describes a gain map or a video that is stored with the image."""
    is_video = namespace == _CAMERA and name.startswith(("MotionPhoto", "MicroVideo"))
    return is_video or namespace in (HDRGM, _CONTAINER, APPLE_GAIN_MAP, _APPLE_AUXILIARY_DATA)


def declare_gain_map(packet: bytes | None, map_bytes: int) -> bytes:
    """Return the XMP packet of a base image that is followed by a gain map of `map_bytes` bytes.

    The properties of the existing `packet` are kept, except those that describe an earlier gain map or video.
    If they exceed one JPEG segment, the largest are dropped.
    """
    items = "".join(
        f'<rdf:li rdf:parseType="Resource"><Container:Item Item:Mime="image/jpeg" {item}/></rdf:li>'
        for item in ('Item:Semantic="Primary"', f'Item:Semantic="GainMap" Item:Length="{map_bytes}"')
    )
    declaration = PACKET_TEMPLATE % (
        f'<rdf:Description rdf:about="" xmlns:rdf="{RDF}" xmlns:hdrgm="{HDRGM}" hdrgm:Version="1.0"'
        f' xmlns:Container="{_CONTAINER}" xmlns:Item="{_CONTAINER}item/">'
        f"<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory></rdf:Description>"
    )
    existing = XmpPacket(packet or b"").remove_properties(is_appended_media_property)
    merged = existing.prepend(XmpPacket(declaration.encode())).encode()
    if len(merged) <= _MAX_JPEG_PACKET_BYTES:
        return merged
    remainder = existing.remove_properties(is_appended_media_property).encode()
    return XmpPacket(
        declaration.encode(), split_packet(remainder, _MAX_JPEG_PACKET_BYTES - len(declaration))[0]
    ).encode()
