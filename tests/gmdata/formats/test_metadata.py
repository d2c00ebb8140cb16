"""Metadata from every input format to every output format, written and read with other libraries."""

import io
import zlib
from xml.etree import ElementTree

import imagecodecs
import OpenEXR
import pytest
import tifffile
from PIL import Image, IptcImagePlugin, PngImagePlugin

import gmdata
from gmdata import HdrImage, SdrImage
from gmdata.formats import ultrahdr, xmp
from gmdata.formats.metadata import ImageMetadata
from gmdata.formats.reader import open_image, parse_image
from tests.gmdata.formats.samples import (
    CODES,
    IPTC_DATASETS,
    LINEAR_RGB,
    XMP_PACKET,
    create_rotated_exif,
    insert_png_chunk,
)
from tests.support import encode_jpeg, write_file

METADATA = ImageMetadata(create_rotated_exif()[6:], XMP_PACKET, IPTC_DATASETS)
RATING = "{http://ns.adobe.com/xap/1.0/}Rating"


def read_properties(packet):
    root = ElementTree.fromstring(packet)
    assert root.tag == "{adobe:ns:meta/}xmpmeta"
    attributes = {name: value for description in root[0] for name, value in description.attrib.items()}
    elements = {child.tag: "|".join(child.itertext()) for description in root[0] for child in description}
    return attributes | elements


def read_with_other_library(path):
    """Return the main EXIF tags, the EXIF IFD, the XMP packet and the IPTC datasets or None."""
    if path.suffix == ".tif":
        with tifffile.TiffFile(path) as file:
            tags = {tag.code: tag.value for tag in file.pages.first.tags}
        return tags, {0x8827: tags[34665]["ISOSpeedRatings"]}, tags[700], tags[33723]
    if path.suffix == ".exr":
        header, exif = OpenEXR.File(str(path)).header().copy(), Image.Exif()
        exif.load(header["exif"].data)
        return exif, exif.get_ifd(0x8769), header["xmp"].encode(), None
    with Image.open(path) as image:
        exif = image.getexif()
        return exif, exif.get_ifd(0x8769), image.info["xmp"], image.info.get("photoshop", {}).get(0x0404)


@pytest.mark.parametrize("suffix", ["jpg", "avif", "png", "tif", "exr"])
def test_metadata_survives_two_conversions_without_stale_values(tmp_path, suffix):
    gmdata.write_hdr(tmp_path / f"a.{suffix}", HdrImage(LINEAR_RGB), metadata=METADATA)
    gmdata.convert(tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}")
    tags, exif_ifd, packet, iptc = read_with_other_library(tmp_path / f"b.{suffix}")
    assert (tags[0x010F], tags.get(0x0112, 1), exif_ifd[0x8827]) == ("Maker", 1, 200)
    properties = read_properties(packet)
    assert properties[RATING] == "4"
    assert properties["{http://purl.org/dc/elements/1.1/}rights"] == "XMP rights"
    assert not any(name in packet for name in (b"Orientation", b"MotionPhoto", b"GainMapMax"))
    assert (xmp.HDRGM.encode() in packet) == (suffix == "jpg")
    if suffix in ("jpg", "tif"):
        assert iptc == IPTC_DATASETS
    else:
        assert properties["{http://purl.org/dc/elements/1.1/}subject"] == "café|a<b"


@pytest.mark.parametrize("image_format", ["JPEG", "WEBP", "AVIF"])
def test_xmp_and_exif_are_read(image_format):
    stream = io.BytesIO()
    Image.fromarray(CODES).save(stream, image_format, xmp=XMP_PACKET, exif=create_rotated_exif())
    metadata = parse_image(stream.getvalue()).metadata
    assert metadata.xmp == XMP_PACKET
    assert b"Maker" in metadata.exif


@pytest.mark.parametrize("compress", [False, True])
def test_png_text_chunks_are_read(compress):
    chunks, stream = PngImagePlugin.PngInfo(), io.BytesIO()
    chunks.add_itxt("XML:com.adobe.xmp", XMP_PACKET.decode(), "en", "translation", zip=compress)
    chunks.add_text("Raw profile type iptc", f"\niptc\n{len(IPTC_DATASETS):8}\n{IPTC_DATASETS.hex()}\n", zip=compress)
    chunks.add_itxt("Title", "another chunk")
    Image.fromarray(CODES).save(stream, "PNG", pnginfo=chunks)
    assert parse_image(stream.getvalue()).metadata == ImageMetadata(b"", XMP_PACKET, IPTC_DATASETS)


def test_corrupt_metadata_is_dropped():
    data = insert_png_chunk(imagecodecs.png_encode(CODES), b"eXIf", b"no header")
    data = insert_png_chunk(data, b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(XMP_PACKET[:-20]))
    assert ultrahdr.encode_base(SdrImage(CODES), parse_image(data).metadata) == ultrahdr.encode_base(SdrImage(CODES))


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("bigtiff", [False, True])
def test_tiff_metadata_reaches_jpeg(tmp_path, byte_order, bigtiff):
    tags = [
        (700, 1, None, XMP_PACKET),
        (33723, 7, None, IPTC_DATASETS),
        (33432, 2, 0, "Owner"),
        (33434, 5, 1, (1, 250)),
    ]
    tifffile.imwrite(
        tmp_path / "a.tif", LINEAR_RGB, photometric="rgb", extratags=tags, byteorder=byte_order, bigtiff=bigtiff
    )
    assert open_image(tmp_path / "a.tif").exif.capture == {"exposure_seconds": 0.004}
    gmdata.convert(tmp_path / "a.tif", tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        assert dict(image.getexif()) == {305: "tifffile.py", 33432: "Owner", 33434: 0.004}
        assert IptcImagePlugin.getiptcinfo(image)[2, 116] == b"IPTC rights"
        assert read_properties(image.info["xmp"])[RATING] == "4"


@pytest.mark.parametrize("root", ["", "x:xapmeta", "meta:xmpmeta"])
def test_root_element_becomes_xmpmeta(root):
    packet = XMP_PACKET
    if root:
        declaration = b' xmlns:dc="http://purl.org/dc/elements/1.1/"'
        start = f'<{root} xmlns:{root.split(":")[0]}="adobe:ns:meta/"'.encode() + declaration
        packet = start + b">" + packet.replace(declaration, b"") + f"</{root}>".encode()
    data = ultrahdr.encode_ultrahdr(encode_jpeg(CODES, xmp=packet), HdrImage(LINEAR_RGB))
    output = Image.open(io.BytesIO(data)).info["xmp"]
    assert output.startswith(b"<x:xmpmeta")
    assert {"4", "XMP rights"} <= set(read_properties(output).values())


def test_large_xmp_is_written_as_extended_xmp(tmp_path):
    packet = XMP_PACKET.replace(b"<dc:rights>", b"<dc:source>" + b"a" * 150_000 + b"</dc:source><dc:rights>")
    source = write_file(tmp_path / "a.jpg", b"")
    gmdata.write_hdr(source, HdrImage(LINEAR_RGB), metadata=ImageMetadata(xmp=packet))
    with Image.open(source) as image:
        properties = read_properties(image.info["xmp"])
        guid = properties["{http://ns.adobe.com/xmp/note/}HasExtendedXMP"].encode()
        assert (
            sum(content.startswith(b"http://ns.adobe.com/xmp/extension/\0" + guid) for _, content in image.applist) == 3
        )
    assert properties[RATING] == "4"
    gmdata.convert(source, tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        assert "a" * 150_000 in read_properties(image.info["xmp"]).values()
        assert b"HasExtendedXMP" not in image.info["xmp"]
