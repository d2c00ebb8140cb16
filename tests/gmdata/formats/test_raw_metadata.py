import random
import struct

import numpy as np
import pytest
from PIL import ExifTags, Image

import gmdata
from gmdata.formats.raw_metadata import read_raw_metadata
from tests.gmdata.formats.dng_writer import (
    ASCII,
    BYTE,
    ORIENTATION,
    RGGB,
    SHORT,
    capture_scene,
    create_scene,
    encode_dng,
    quantise_values,
)
from tests.gmdata.formats.test_corrupt_input import MUTATION_COUNT, mutate_bytes
from tests.support import encode_jpeg, write_file

XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Label="Keeper"/></rdf:RDF></x:xmpmeta>'
)
COPYRIGHT, ISO = ExifTags.Base.Copyright, ExifTags.Base.ISOSpeedRatings


def encode_exif(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes()


def encode_raf():
    jpeg = encode_jpeg(np.zeros((8, 8, 3), "u1"), exif=encode_exif({COPYRIGHT: "Zoe", 0x8769: {ISO: 400}}), xmp=XMP)
    return struct.pack(">84sII", b"FUJIFILMCCD-RAW ", 92, len(jpeg)) + jpeg


def encode_cr3():
    def encode_box(box_type, payload):
        return struct.pack(">I4s", 8 + len(payload), box_type) + payload

    ifds = encode_box(b"CMT1", encode_exif({COPYRIGHT: "Zoe"})[6:]) + encode_box(b"CMT2", encode_exif({ISO: 400})[6:])
    xmp = encode_box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + XMP)
    return encode_box(b"ftyp", b"crx ") + encode_box(b"moov", encode_box(b"uuid", bytes(16) + ifds)) + xmp


@pytest.mark.parametrize("is_float", [False, True])
def test_converted_dng_keeps_its_metadata_and_is_not_rotated_twice(tmp_path, is_float):
    values = capture_scene(create_scene())
    tags = {700: (BYTE, XMP), COPYRIGHT: (ASCII, b"Zoe Owner\0"), ORIENTATION: (SHORT, 6)}
    source = write_file(tmp_path / "a.dng", encode_dng(values if is_float else quantise_values(values), RGGB, tags))
    gmdata.convert(source, tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        assert (image.size, image.getexif().get(ORIENTATION, 1)) == ((48, 60), 1)
        assert image.getexif()[COPYRIGHT] == "Zoe Owner"
        assert b"Keeper" in image.info["xmp"]


@pytest.mark.parametrize("encode_file", [encode_raf, encode_cr3])
def test_containers_that_are_not_tiff(encode_file):
    data, exif, rng = encode_file(), Image.Exif(), random.Random(0)
    metadata = read_raw_metadata(data)
    exif.load(metadata.exif)
    assert (exif[COPYRIGHT], exif.get_ifd(ExifTags.IFD.Exif)[ISO], metadata.xmp) == ("Zoe", 400, XMP)
    for _ in range(MUTATION_COUNT):
        assert isinstance(read_raw_metadata(mutate_bytes(data, rng)).exif, bytes)
