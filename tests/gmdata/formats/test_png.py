import struct
from dataclasses import replace

import colour
import imagecodecs
import numpy as np
import pytest

from gmdata import InputError, read_hdr, read_sdr
from gmdata.formats.reader import parse_image
from tests.gmdata.formats.samples import (
    CODES,
    LINEAR_RGB,
    METADATA,
    PQ_CODES,
    apply_iso_formula,
    create_gain_map_png,
    insert_png_chunk,
)
from tests.support import (
    write_file,
)


def test_narrow_range_cicp_overrides_options(tmp_path):
    narrow = np.rint((PQ_CODES / 65535 * 219 + 16) * 256).astype(np.uint16)
    path = write_file(
        tmp_path / "a.png", insert_png_chunk(imagecodecs.png_encode(narrow), b"cICP", bytes([12, 16, 0, 0]))
    )
    image = read_hdr(path, transfer="hlg", primaries="bt709")
    assert image.primaries == "display-p3"
    np.testing.assert_allclose(image.pixels, LINEAR_RGB, rtol=5e-4)


def test_oversized_image_is_rejected_before_decoding(tmp_path):
    png = bytearray(imagecodecs.png_encode(CODES))
    png[16:24] = struct.pack(">II", 20_000, 20_000)
    with pytest.raises(InputError, match="300 megapixels"):
        read_sdr(write_file(tmp_path / "a.png", png))


def test_colour_chunk_with_invalid_crc_is_rejected(tmp_path):
    data = insert_png_chunk(imagecodecs.png_encode(PQ_CODES), b"cICP", bytes([9, 16, 0, 1]))
    with pytest.raises(InputError, match="CRC"):
        read_hdr(write_file(tmp_path / "a.png", data.replace(b"cICP\x09", b"cICP\x01")))


@pytest.mark.parametrize("map_codes", [CODES[::-1], CODES[..., 0], PQ_CODES], ids=["rgb", "grey", "16 bits"])
def test_gain_map_is_applied(map_codes):
    image_file = parse_image(create_gain_map_png(imagecodecs.png_encode(np.ascontiguousarray(map_codes))))
    expected = apply_iso_formula(CODES / 255, np.atleast_3d(map_codes) / np.iinfo(map_codes.dtype).max)
    np.testing.assert_allclose(image_file.hdr().pixels, expected, rtol=1e-4)
    np.testing.assert_array_equal(image_file.sdr().pixels, CODES)


def test_gain_in_wider_primaries_keeps_colours_outside_the_base_gamut():
    map_png = insert_png_chunk(imagecodecs.png_encode(CODES[::-1].copy()), b"cICP", bytes([9, 16, 0, 1]))
    hdr = parse_image(create_gain_map_png(map_png, replace(METADATA, use_base_space=False))).read_renditions()[1]
    base = colour.RGB_to_RGB(colour.models.eotf_sRGB(CODES / 255), "ITU-R BT.709", "ITU-R BT.2020")
    expected = apply_iso_formula(colour.models.eotf_inverse_sRGB(base), CODES[::-1] / 255)
    assert hdr.pixels.min() < -0.1
    np.testing.assert_allclose(hdr.to("bt2020").pixels, expected, rtol=1e-3)


def test_truncated_gain_map_leaves_the_base_readable():
    image_file = parse_image(create_gain_map_png(imagecodecs.png_encode(CODES)[:-30]))
    np.testing.assert_array_equal(image_file.sdr().pixels, CODES)
    with pytest.raises(InputError, match="truncated"):
        image_file.hdr()
