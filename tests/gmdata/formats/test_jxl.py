import colour
import imagecodecs
import numpy as np
import pytest

from gmdata import InputError
from gmdata.formats.gain_metadata import encode_iso_record
from gmdata.formats.heif_boxes import encode_box
from gmdata.formats.reader import parse_image
from tests.gmdata.formats.samples import (
    CODES,
    LINEAR_RGB,
    METADATA,
    PQ_CODES,
    XMP_PACKET,
    apply_iso_formula,
    create_rotated_exif,
)
from tests.support import encode_jpeg


def encode_jxl(pixels, **options):
    return bytes(imagecodecs.jpegxl_encode(pixels, **{"lossless": True, "effort": 1} | options))


@pytest.mark.parametrize("container", [False, True])
@pytest.mark.parametrize(("bits", "tolerance"), [(10, 0.02), (16, 3e-4)])
@pytest.mark.parametrize(("primaries", "name"), [(1, "bt709"), (9, "bt2020"), (11, "display-p3")])
def test_pq_is_decoded(container, bits, tolerance, primaries, name):
    codes = np.rint(PQ_CODES / 65535 * (2**bits - 1)).astype(np.uint16)
    data = encode_jxl(codes, bitspersample=bits, primaries=primaries, transfer=16, usecontainer=container)
    image = parse_image(data).hdr()
    assert image.primaries == name
    np.testing.assert_allclose(image.pixels, LINEAR_RGB, rtol=tolerance)


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("shape", [(16, 16), (16, 16, 3)])
@pytest.mark.parametrize(("transfer", "white"), [(16, 0.58069), (18, 0.75)])
def test_reference_white_decodes_to_one(lossless, shape, transfer, white):
    data = encode_jxl(np.full(shape, round(white * 65535), np.uint16), lossless=lossless, transfer=transfer)
    np.testing.assert_allclose(parse_image(data).hdr().pixels, 1, rtol=0.02)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_linear_floats_keep_their_range(dtype):
    pixels = LINEAR_RGB.astype(dtype)
    np.testing.assert_array_equal(parse_image(encode_jxl(pixels, transfer=8, effort=3)).hdr().pixels, pixels)


@pytest.mark.parametrize("lossless", [False, True])
def test_icc_profile_is_applied(lossless):
    codes = np.full((16, 16, 3), [20, 200, 40], np.uint8)  # outside BT.709
    data = encode_jxl(codes, lossless=lossless, iccprofile=imagecodecs.cms_profile("adobergb"))
    expected = colour.RGB_to_RGB(codes / 255, "Adobe RGB (1998)", "ITU-R BT.2020", apply_cctf_decoding=True)
    np.testing.assert_allclose(parse_image(data).sdr().to_linear().to("bt2020").pixels, expected, atol=0.01)


def test_alpha_and_first_frame_are_read():
    frame = np.dstack([CODES, np.zeros_like(CODES[..., 0])])
    image_file = parse_image(encode_jxl(np.stack([frame, ~frame])))
    np.testing.assert_array_equal(image_file.sdr().pixels, CODES)
    assert image_file.sdr(flatten=True).pixels.min() == 255


def test_metadata_boxes_are_read_and_exif_orientation_is_ignored():
    data = encode_jxl(CODES, usecontainer=True) + encode_box(b"Exif", bytes(4), create_rotated_exif()[6:])
    image_file = parse_image(data + encode_box(b"brob", b"xml ", imagecodecs.brotli_encode(XMP_PACKET)))
    assert (image_file.metadata.xmp, image_file.exif.capture["iso"]) == (XMP_PACKET, 200)
    np.testing.assert_array_equal(image_file.sdr().pixels, CODES)


def test_codestream_orientation_is_applied():
    data = imagecodecs.jpegxl_encode_jpeg(encode_jpeg(CODES, exif=create_rotated_exif()))
    pixels = parse_image(bytes(data)).sdr().pixels
    assert pixels.shape == (10, 6, 3)
    np.testing.assert_allclose(pixels, imagecodecs.jpegxl_decode(data), atol=1)


def test_gain_map_box_is_applied():
    record = encode_iso_record(METADATA)
    bundle = encode_box(b"jhgm", b"\0", len(record).to_bytes(2), record, bytes(5), encode_jxl(CODES[::-1]))
    image = parse_image(encode_jxl(CODES, usecontainer=True) + bundle).hdr()
    np.testing.assert_allclose(image.pixels, apply_iso_formula(CODES / 255, CODES[::-1] / 255), rtol=1e-4)


@pytest.mark.parametrize("container", [False, True])
def test_truncated_file_is_rejected(container):
    with pytest.raises(InputError):
        parse_image(encode_jxl(CODES, usecontainer=container)[:-20]).sdr()


def test_gain_map_applies_to_a_floating_point_base():
    record, signal = encode_iso_record(METADATA), (CODES / 255).astype(np.float16)
    plane = encode_jxl(signal, transfer=13, effort=3, usecontainer=True)
    image = parse_image(plane + encode_box(b"jhgm", b"\0", len(record).to_bytes(2), record, bytes(5), plane)).hdr()
    np.testing.assert_allclose(image.pixels, apply_iso_formula(*[signal.astype(float)] * 2), rtol=1e-3)
