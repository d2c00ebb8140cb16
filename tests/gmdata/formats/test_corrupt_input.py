"""Mutation tests: any bytes give a result or an `InputError`. GMLUT_FUZZ sets the number of mutations."""

import contextlib
import io
import os
import random

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import gmdata
from gmdata import HdrImage, InputError, SdrImage, read_hdr, read_sdr
from gmdata.formats import heif, icc, image_file, jpeg, npy, pfm, png, radiance, tiff, xmp
from gmdata.formats import jpeg_segments as segments
from gmdata.formats.exif import reset_exif_orientation
from gmdata.formats.exr import encode_exr
from gmdata.formats.gain_metadata import encode_iso_record, parse_iso_record
from gmdata.formats.metadata import ImageMetadata, extract_exif, prepare_metadata
from gmdata.synthetic import encode_dng, render_scene
from tests.gmdata.formats.samples import (
    CODES,
    IPTC_DATASETS,
    LINEAR_RGB,
    METADATA,
    PQ_CODES,
    XMP_PACKET,
    create_gain_map_png,
    create_rotated_exif,
)
from tests.support import (
    SHARED,
    create_renditions,
    create_ultrahdr,
    write_file,
)

MUTATION_COUNT = int(os.environ.get("GMLUT_FUZZ", "400"))
REAL_FILE_NAMES = [
    "libavif_seine_sdr_gainmap_srgb.avif",
    "hyperdr_normal-512x384-repaired.heic",
    "libavif_apple_gainmap_old.jpg",
]
PARSER_CASES = {
    "exif": (reset_exif_orientation, create_rotated_exif),
    "ifd": (extract_exif, lambda: create_rotated_exif()[6:]),
    "iptc": (lambda data: prepare_metadata(ImageMetadata(iptc=data), has_iptc=False), lambda: IPTC_DATASETS),
    "xmp copy": (lambda data: prepare_metadata(ImageMetadata(xmp=data), has_iptc=True), lambda: XMP_PACKET),
    "jpeg": (jpeg.read_jpeg, lambda: create_ultrahdr(size=(16, 16))),
    "jpeg with XMP alone": (
        jpeg.read_jpeg,
        lambda: create_ultrahdr(size=(16, 16)).replace(b"urn:iso", b"urn:off"),
    ),
    "mpf": (
        lambda data: segments.parse_segments(data).read_mpf_offsets(),
        lambda: segments.SOI + segments.encode_mpf_segment(2, 2, 9) + segments.EOI,
    ),
    "iso": (parse_iso_record, lambda: encode_iso_record(METADATA)),
    "xmp": (xmp.parse_hdrgm, lambda: xmp.encode_hdrgm(METADATA)),
    "xmp merge": (
        lambda data: xmp.declare_gain_map(data, 5),
        lambda: xmp.declare_gain_map(xmp.encode_hdrgm(METADATA), 9),
    ),
    "avif": (heif.read_heif, lambda: bytes(imagecodecs.avif_encode(np.zeros((16, 16, 4), np.uint8)))),
} | {
    name: (
        jpeg.read_jpeg if name.endswith("jpg") else heif.read_heif,
        (SHARED / "gain-maps/cases" / name).read_bytes,
    )
    for name in REAL_FILE_NAMES
    if SHARED.is_dir()
}


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        index = rng.randrange(min(len(data), rng.choice([400, 3000, 10**9])) or 1)
        replacement = rng.choice([rng.randbytes(1), b"\xff" * 4, bytes(4), b"\0\0\0\1", b"\x7f\xff"])
        span = rng.choice([len(replacement)] * 8 + [0, 30, len(data)])
        data[index : index + span] = replacement
    return bytes(data)


@pytest.mark.parametrize("name", PARSER_CASES)
def test_parser_returns_or_raises_input_error(name):
    parse, create_data = PARSER_CASES[name]
    seed, rng = create_data(), random.Random(name)
    parse(seed)
    for _ in range(MUTATION_COUNT):
        data = mutate_bytes(seed, rng)
        with contextlib.suppress(InputError):
            parse(data)


@pytest.mark.parametrize("suffix", ["exr", "tif", "pfm", "npy", "png", "hdr", "jpg", "avif"])
@pytest.mark.parametrize("fraction", [0, 0.02, 0.5, 0.95])
def test_truncated_file_is_rejected_with_its_path(tmp_path, suffix, fraction):
    path = tmp_path / f"short.{suffix}"
    gmdata.write_hdr(path, create_renditions()[1])
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * fraction)])
    with pytest.raises(InputError, match=path.name):
        read_hdr(path)


def encode_with_pillow(image_format, **options):
    stream = io.BytesIO()
    Image.fromarray(CODES).save(stream, image_format, exif=create_rotated_exif(), **options)
    return stream.getvalue()


def encode_radiance_with_metadata():
    variables = b"\nEXPOSURE=2\nPRIMARIES=.64 .33 .3 .6 .15 .06 .31 .33\n"
    return radiance.encode_radiance(LINEAR_RGB).replace(b"\n", variables, 1)


FILE_ENCODERS = {
    "pq.png": lambda: png.encode_pq_png(HdrImage(LINEAR_RGB)),
    "icc.png": lambda: png.encode_sdr_png(SdrImage(CODES)),
    "float.tif": lambda: tiff.encode_tiff(HdrImage(LINEAR_RGB)),
    "lzw.tif": lambda: bytes(imagecodecs.tiff_encode(CODES, compression="lzw")),
    "jpeg.tif": lambda: bytes(imagecodecs.tiff_encode(CODES, compression="jpeg")),
    "a.exr": lambda: encode_exr(HdrImage(LINEAR_RGB)),
    "a.hdr": encode_radiance_with_metadata,
    "a.pfm": lambda: pfm.encode_pfm(LINEAR_RGB),
    "a.npy": lambda: npy.encode_npy(LINEAR_RGB),
    "a.webp": lambda: encode_with_pillow("WEBP", icc_profile=icc.create_srgb_curve_profile("bt709")),
    "gain-map.jpg": lambda: create_ultrahdr(size=(16, 16)),
    "progressive.jpg": lambda: encode_with_pillow("JPEG", progressive=True),
    "a.avif": lambda: encode_with_pillow("AVIF"),
    "a.jxl": lambda: bytes(imagecodecs.jpegxl_encode(PQ_CODES, primaries=9, transfer=16, usecontainer=True)),
    "a.jxr": lambda: bytes(imagecodecs.jpegxr_encode(LINEAR_RGB.astype(np.float16))),
    "gain-map.png": lambda: create_gain_map_png(imagecodecs.png_encode(CODES)),
    "a.dng": lambda: encode_dng(render_scene(0, (32, 32))),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FILE_ENCODERS)
def test_reader_returns_or_raises_input_error(tmp_path, monkeypatch, name):
    monkeypatch.setattr(image_file, "MAX_PIXELS", 100_000)  # mutated sizes would make the test slow
    original, rng = FILE_ENCODERS[name](), random.Random(name)
    path = write_file(tmp_path / name, original)
    gmdata.inspect(path)
    for _ in range(MUTATION_COUNT):
        path.write_bytes(mutate_bytes(original, rng))
        for read_image in (read_hdr, read_sdr):
            try:
                read_image(path)
            except InputError as error:
                assert error.file == path


def test_programming_error_in_reader_keeps_its_type(tmp_path, monkeypatch):
    monkeypatch.setattr(png, "read_exif", None)
    with pytest.raises(TypeError):
        read_sdr(write_file(tmp_path / "a.png", imagecodecs.png_encode(CODES)))
