import imagecodecs
import numpy as np
import pytest

from gmdata import HdrImage, InputError, read_hdr, read_sdr
from gmdata.formats import jpeg_segments as segments
from gmdata.formats import ultrahdr
from gmdata.formats.reader import parse_image
from tests.support import encode_jpeg, write_file

NOISE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
ENCODER_OPTIONS = {
    "baseline": {},
    "progressive": {"progressive": True},
    "restart": {"restart_marker_rows": 1},
}
HARMLESS_CHANGES = {
    "none": lambda data: data,
    "bytes between segments": lambda data: data.replace(b"\xff\xdb", b"extraneous\xff\xdb", 1),
    "zeros before EOI": lambda data: data[:-2] + bytes(500) + segments.EOI,
    "bytes before EOI": lambda data: data[:-2] + b"extraneous" + segments.EOI,
    "zeros before RST": lambda data: data.replace(b"\xff\xd0", bytes(12) + b"\xff\xd0"),
    "JFIF version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\3"),
    "sequential scan parameters": lambda data: data.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"),
}
CORRUPTIONS = {
    "truncated": lambda data: data[:-600] + segments.EOI,
    "deleted range": lambda data: data[:-900] + data[-300:],
    "duplicated range": lambda data: data[:-300] + data[-900:],
    "zeroed end": lambda data: data[:-300] + bytes(5000) + segments.EOI,
}


@pytest.fixture(params=ENCODER_OPTIONS)
def jpeg_data(request):
    return encode_jpeg(NOISE, **ENCODER_OPTIONS[request.param])


@pytest.mark.parametrize("change", HARMLESS_CHANGES)
def test_harmless_warning_does_not_change_pixels(tmp_path, jpeg_data, change):
    path = write_file(tmp_path / "a.jpg", HARMLESS_CHANGES[change](jpeg_data))
    np.testing.assert_array_equal(read_sdr(path).pixels, imagecodecs.jpeg8_decode(jpeg_data))


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_scan_is_rejected(tmp_path, jpeg_data, corruption):
    with pytest.raises(InputError, match=r"a\.jpg: the JPEG scan data is corrupt"):
        read_sdr(write_file(tmp_path / "a.jpg", CORRUPTIONS[corruption](jpeg_data)))


@pytest.mark.parametrize("change", ["bytes between segments", "zeros before RST", "JFIF version"])
def test_harmless_warning_does_not_hide_truncated_scan(tmp_path, jpeg_data, change):
    data = CORRUPTIONS["truncated"](HARMLESS_CHANGES[change](jpeg_data))
    with pytest.raises(InputError, match="scan data is corrupt"):
        read_sdr(write_file(tmp_path / "a.jpg", data))


def test_corrupt_gain_map_scan_is_rejected(tmp_path, jpeg_data):
    data = ultrahdr.encode_ultrahdr(jpeg_data, HdrImage(np.full(NOISE.shape, 2.0)))
    with pytest.raises(InputError, match="scan data is corrupt"):
        read_hdr(write_file(tmp_path / "a.jpg", CORRUPTIONS["truncated"](data)))


def test_twelve_bit_scan_is_checked(tmp_path):
    data = bytes(imagecodecs.jpeg8_encode(NOISE.astype(np.uint16) * 16, bitspersample=12))
    assert read_sdr(write_file(tmp_path / "a.jpg", data)).pixels.shape == NOISE.shape
    with pytest.raises(InputError, match="scan data is corrupt"):
        read_sdr(write_file(tmp_path / "b.jpg", CORRUPTIONS["truncated"](data)))


TRAILERS = {"none": b"", "Samsung": b"\0\0\1\x0a" + NOISE.tobytes() + b"SEFT", "image": encode_jpeg(NOISE[:8])}


@pytest.mark.parametrize("trailer", TRAILERS)
def test_complete_image_needs_no_eoi(jpeg_data, trailer):
    image_file = parse_image(jpeg_data[:-2] + TRAILERS[trailer])
    np.testing.assert_array_equal(image_file.sdr().pixels, imagecodecs.jpeg8_decode(jpeg_data))
    assert not ultrahdr.can_be_base(image_file)


@pytest.mark.parametrize(("missing_bytes", "padding"), [(4, 0), (600, 0), (600, 5000)])
def test_incomplete_image_without_eoi_is_rejected(jpeg_data, missing_bytes, padding):
    with pytest.raises(InputError, match=r"truncated|corrupt"):
        parse_image(jpeg_data[:-missing_bytes] + bytes(padding)).sdr()


def test_progressive_image_without_its_last_scan_is_rejected():
    data = encode_jpeg(NOISE, progressive=True)
    with pytest.raises(InputError, match="truncated"):
        parse_image(data[: data.rindex(b"\xff\xc4")])
