"""Sample data for the tests of the file formats."""

import struct
import zlib

import colour
import imagecodecs
import numpy as np
import OpenEXR
from PIL import Image

from gmdata.formats.gain_metadata import GainMetadata, encode_iso_record

LINEAR_RGB = np.random.default_rng(0).random((6, 10, 3), np.float32) * 4
CODES = np.random.default_rng(1).integers(0, 256, (6, 10, 3), np.uint8)
PQ_CODES = np.rint(colour.models.eotf_inverse_ST2084(LINEAR_RGB * 203) * 65535).astype(np.uint16)


def write_exr(path, channels, **header):
    OpenEXR.File({"type": OpenEXR.scanlineimage, **header}, channels).write(str(path))
    return path


def insert_png_chunk(png, kind, content):
    chunk = struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
    return bytes(png[:33]) + chunk + bytes(png[33:])


METADATA = GainMetadata("iso", (-1, 0, 0.5), (1, 2, 3), (1, 0.5, 2), (0.25,) * 3, (0.0,) * 3, 0, 3)
HDRGM_PACKET = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" g:Version="1.0" g:HDRCapacityMax="2" g:Gamma="2">
<g:GainMapMax><rdf:Seq><rdf:li>1</rdf:li><rdf:li>2</rdf:li><rdf:li>3</rdf:li></rdf:Seq></g:GainMapMax>
<g:OffsetHDR>0.25</g:OffsetHDR></rdf:Description></rdf:RDF></x:xmpmeta>"""


def create_rotated_exif():
    exif = Image.Exif()
    exif.update({0x010F: "Maker", 0x0112: 6, 0x011A: 72.0})
    exif.get_ifd(0x8769).update({0x829A: 0.004, 0x8827: 200})
    return exif.tobytes()


XMP_PACKET = (
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/">'
    b'<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"'
    b' xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"'
    b' xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" g:GainMapMax="2"'
    b' xmlns:camera="http://ns.google.com/photos/1.0/camera/" camera:MotionPhoto="1">'
    b'<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">XMP rights</rdf:li></rdf:Alt></dc:rights>'
    b"</rdf:Description></rdf:RDF>"
)
IPTC_DATASETS = b"".join(
    struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value
    for number, value in [(0, b"\0\4"), (25, b"caf\xe9"), (25, b"a<b"), (116, b"IPTC rights")]
)


def apply_iso_formula(base_signal, map_signal):
    """Return the HDR rendition of ISO 21496-1 for `METADATA` and an sRGB base."""
    low, high, gamma = np.array([METADATA.min, METADATA.max, METADATA.gamma])
    return (colour.models.eotf_sRGB(base_signal) + 0.25) * 2 ** (low + (high - low) * map_signal ** (1 / gamma))


def create_gain_map_png(map_png, metadata=METADATA):
    base = insert_png_chunk(
        imagecodecs.png_encode(CODES), b"gdAT", insert_png_chunk(map_png, b"gmAP", encode_iso_record(metadata))
    )
    return insert_png_chunk(base, b"gmAP", bytes(4))


def create_cmyk_profile():
    """Return a profile whose table has L* = 100 - 20 C - 20 M - 10 Y - 50 K and a* = 20 M - 20 C, with b* = 0."""
    cyan, magenta, yellow, black = np.indices((2, 2, 2, 2)).reshape(4, -1)
    lightness = 100 - 20 * cyan - 20 * magenta - 10 * yellow - 50 * black
    table = np.stack([lightness * 652.8, (20 * (magenta - cyan) + 128) * 256, np.full(16, 128 * 256)], axis=1)
    identity = (np.eye(3) * 65536).astype(">i4").tobytes()
    ramp = struct.pack(">2H", 0, 65535)
    tag = b"mft2" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + struct.pack(">2H", 2, 2)
    tag += ramp * 4 + np.rint(table).astype(">u2").tobytes() + ramp * 3
    header = struct.pack(
        ">I4xI12s12x4s28x3I48x", 144 + len(tag), 0x02100000, b"scnrCMYKLab ", b"acsp", 63190, 65536, 54061
    )
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(tag)) + tag


def compute_cmyk_colour(inks):
    """Return the linear BT.2020 colours that `create_cmyk_profile` gives for `inks` from 0 to 1."""
    lab = inks @ np.array([[-20, -20, 0], [-20, 20, 0], [-10, 0, 0], [-50, 0, 0]]) + [100, 0, 0]
    white = colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"]["ICC D50"]
    return colour.XYZ_to_RGB(colour.Lab_to_XYZ(lab, white), "ITU-R BT.2020", white, "Bradford")
