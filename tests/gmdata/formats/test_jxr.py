import struct

import imagecodecs
import numpy as np
import pytest

from gmdata import InputError
from gmdata.formats.reader import parse_image
from tests.gmdata.formats.samples import CODES, LINEAR_RGB

SCRGB = (LINEAR_RGB - 0.5).repeat(4, 0).repeat(4, 1)
SCRGB_WITH_ALPHA = np.dstack([SCRGB, np.ones_like(SCRGB[..., 0])])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("pixels", [SCRGB, SCRGB_WITH_ALPHA, SCRGB[..., 0]], ids=["rgb", "rgba", "grey"])
def test_floats_are_scrgb(pixels, dtype):
    image = parse_image(bytes(imagecodecs.jpegxr_encode(pixels.astype(dtype)))).hdr()
    assert image.primaries == "bt709"
    expected = np.broadcast_to(np.atleast_3d(pixels)[..., :3], SCRGB.shape) * 80 / 203
    np.testing.assert_allclose(image.pixels, expected, rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("codes", [CODES, CODES.astype(np.uint16) * 251], ids=["8", "16"])
def test_integers_are_srgb(codes):
    np.testing.assert_array_equal(parse_image(bytes(imagecodecs.jpegxr_encode(codes))).sdr().pixels, codes)


@pytest.mark.parametrize(("format_code", "expected"), [(0x0F, 173), (0x10, 203)], ids=["BGRA", "PBGRA"])
def test_alpha_is_composited_by_pixel_format(format_code, expected):
    data = bytearray(imagecodecs.jpegxr_encode(np.full((16, 16, 4), [50, 50, 50, 102], np.uint8), hasalpha=True))
    data[8:24] = bytes.fromhex("24c3dd6f034efe4bb1853d77768dc9") + bytes([format_code])
    np.testing.assert_array_equal(parse_image(bytes(data)).sdr(flatten=True).pixels, expected)


@pytest.mark.parametrize("transform", range(8))
def test_spatial_transform_rotates_and_then_flips(transform):
    entry = struct.pack("<HHI", 0xBC02, 4, 1)
    data = bytes(imagecodecs.jpegxr_encode(CODES)).replace(entry + bytes(4), entry + struct.pack("<I", transform))
    expected = np.rot90(CODES, -(transform >> 2))[:: -1 if transform & 1 else 1, :: -1 if transform & 2 else 1]
    np.testing.assert_array_equal(parse_image(data).sdr().pixels, expected)


@pytest.mark.parametrize("pixels", [SCRGB, SCRGB_WITH_ALPHA], ids=["rgb", "rgba"])
def test_truncated_file_is_rejected(pixels):
    with pytest.raises(InputError, match="truncated"):
        parse_image(bytes(imagecodecs.jpegxr_encode(pixels.astype(np.float16)))[:-10])
