"""The descriptive metadata that is copied from an input to its outputs: EXIF, XMP and IPTC."""

from dataclasses import dataclass

from PIL import ExifTags

from . import ifd
from .exif import reset_exif_orientation
from .iptc import convert_iptc_to_xmp, find_iptc_resource
from .xmp import is_appended_media_property
from .xmp_packet import NOTE, PHOTOSHOP, XmpPacket

_Tag = ExifTags.Base
XMP_TAG, IPTC_TAG = 700, 33723
# The tags of a first IFD that describe the content instead of the pixel layout.
_DESCRIPTIVE_TAGS = (
    *(_Tag.ImageDescription, _Tag.Make, _Tag.Model, _Tag.Software, _Tag.DateTime, _Tag.Artist, _Tag.Copyright),
    *(_Tag.Rating, _Tag.RatingPercent, _Tag.XPTitle, _Tag.XPComment, _Tag.XPAuthor, _Tag.XPKeywords, _Tag.XPSubject),
    *(_Tag.ExposureTime, _Tag.FNumber, _Tag.ISOSpeedRatings, _Tag.FocalLength, _Tag.DateTimeOriginal),
)
_OFFSET_DEPENDENT_TAGS = (_Tag.MakerNote, ExifTags.IFD.Interop)  # invalid after the IFD has moved
_MAX_CLASSIC_FIELD_TYPE = 12
_MAX_VALUE_BYTES = 1 << 16
# Properties that describe how the input stores its pixels or its XMP.
_STORAGE_PROPERTIES = {
    ("http://ns.adobe.com/tiff/1.0/", "Orientation"),
    (PHOTOSHOP, "ICCProfile"),
    (NOTE, "HasExtendedXMP"),
}


@dataclass(frozen=True)
class ImageMetadata:
    """The metadata blocks of an image file, as stored. An absent block is b"".

    Attributes:
        exif: A TIFF structure, without the `Exif` prefix.
        xmp: An XMP packet.
        iptc: IPTC IIM datasets.
    """

    exif: bytes = b""
    xmp: bytes = b""
    iptc: bytes = b""


def prepare_metadata(metadata: ImageMetadata | None, *, has_iptc: bool) -> ImageMetadata:
    """Adapt `metadata` to a newly encoded image in display orientation, without a gain map or a video.

    Args:
        metadata: Metadata of the input, or None. Corrupt EXIF and XMP blocks are dropped.
        has_iptc: Whether the output format stores IPTC. If not, IPTC fills the properties that the XMP lacks.
    """
    if metadata is None:
        return ImageMetadata()
    packet = XmpPacket(metadata.xmp)
    packet.remove_properties(lambda *key: key in _STORAGE_PROPERTIES or is_appended_media_property(*key))
    if not has_iptc:
        packet.add_missing_properties(convert_iptc_to_xmp(metadata.iptc))
    return ImageMetadata(reset_exif_orientation(metadata.exif), packet.encode(), metadata.iptc if has_iptc else b"")


def read_descriptive_tags(data: bytes) -> tuple[ifd.Directory, dict[int, ifd.Directory]]:
    """Return the descriptive tags of the first IFD of `data`, and its EXIF and GPS IFDs by pointer tag."""

    def select_copyable(entries: ifd.Directory) -> ifd.Directory:
        return {
            tag: entry
            for tag, entry in entries.items()
            if tag not in _OFFSET_DEPENDENT_TAGS
            and entry.field_type <= _MAX_CLASSIC_FIELD_TYPE
            and len(entry.value) <= _MAX_VALUE_BYTES
        }

    first = ifd.read_ifd(data)
    entries = select_copyable({tag: first[tag] for tag in _DESCRIPTIVE_TAGS if tag in first})
    description = entries.get(_Tag.ImageDescription)
    if description and bytes(description.value).startswith((b'{"shape"', b"ImageJ=")):  # pixel layouts
        del entries[_Tag.ImageDescription]
    pointer_tags = (tag for tag in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo) if tag in first)
    children = {int(tag): select_copyable(ifd.read_ifd(data, first[tag].to_integer())) for tag in pointer_tags}
    return entries, {tag: child for tag, child in children.items() if child}


def extract_exif(data: bytes) -> bytes:
    """Return an EXIF block with the descriptive tags of the TIFF structure `data`, or b"" if it has none."""
    entries, children = read_descriptive_tags(data)
    if not entries and not children:
        return b""
    return ifd.CLASSIC_HEADER + ifd.encode_ifd(entries, len(ifd.CLASSIC_HEADER), children)


def read_ifd_metadata(data: bytes) -> ImageMetadata:
    """Return the metadata of a TIFF, BigTIFF, JPEG XR or TIFF-based RAW file. Other files have none."""
    entries = ifd.read_ifd(data)
    xmp, iptc, resources = (
        bytes(entries[tag].value) if tag in entries else b"" for tag in (XMP_TAG, IPTC_TAG, _Tag.ImageResources)
    )
    return ImageMetadata(extract_exif(data), xmp, iptc or find_iptc_resource(resources))
