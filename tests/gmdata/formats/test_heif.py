import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

import gmdata
from gmdata import read_hdr
from gmdata.formats.reader import parse_image
from tests.gmdata.formats.samples import CODES, create_rotated_exif
from tests.support import (
    write_file,
)


@pytest.mark.parametrize(("transfer", "white"), [(16, 0.58069), (18, 0.75)])
def test_pq_and_hlg_avif_reference_white_decodes_to_one(tmp_path, transfer, white):
    codes = np.full((16, 16, 3), round(white * 1023), np.uint16)
    data = imagecodecs.avif_encode(codes, 100, bitspersample=10, primaries=9, transfer=transfer)
    np.testing.assert_allclose(read_hdr(write_file(tmp_path / "a.avif", data)).pixels, 1, rtol=0.01)


def test_ten_bit_pq_heic_reference_white_decodes_to_one(tmp_path):
    codes = np.full((64, 64, 3), round(0.58069 * 1023) << 6, np.uint16)
    pillow_heif.from_bytes("RGB;16", (64, 64), codes.tobytes()).save(
        tmp_path / "a.heic", quality=-1, color_primaries=9, transfer_characteristics=16, matrix_coefficients=9
    )
    np.testing.assert_allclose(read_hdr(tmp_path / "a.heic").pixels, 1, rtol=0.02)


@pytest.mark.parametrize(("transfer", "white"), [(16, 0.58069), (18, 0.75)])
def test_avif_without_colr_uses_the_sequence_header(transfer, white):
    codes = np.full((16, 16, 3), round(white * 1023), np.uint16)
    data = bytes(imagecodecs.avif_encode(codes, 100, bitspersample=10, primaries=12, transfer=transfer))
    image = parse_image(data.replace(b"colr", b"free")).hdr()
    assert image.primaries == "display-p3"
    np.testing.assert_allclose(image.pixels, 1, rtol=0.01)


@pytest.mark.parametrize("header", [b"\0\0\0\6XXXXXXXXXX", b"\xff\0\0\0Exif\0\0MM\0*"])
def test_invalid_exif_item_does_not_prevent_decoding(header):
    stream = io.BytesIO()
    Image.fromarray(CODES).save(stream, "AVIF", exif=create_rotated_exif())
    data = stream.getvalue()
    end = data.index(b"MM\0*") + 4
    corrupt = data[: end - len(header)] + header + data[end:]
    np.testing.assert_array_equal(parse_image(corrupt).sdr().pixels, parse_image(data).sdr().pixels)


def test_inspect_reports_the_clean_aperture(tmp_path):
    codes = CODES.repeat(4, 0).repeat(4, 1)
    data = bytes(imagecodecs.avif_encode(codes, 100, iccprofile=bytes(28)))  # a box of the size of clap
    aperture = b"clap" + struct.pack(">8i", 30, 1, 20, 1, -3, 1, 1, 1)
    path = write_file(tmp_path / "a.avif", data.replace(b"colrprof" + bytes(28), aperture))
    entry = path.read_bytes().index(b"ipma") + 15
    data = bytearray(path.read_bytes())
    data[entry : entry + data[entry - 1]] = bytes(index | 0x80 for index in data[entry : entry + data[entry - 1]])
    assert gmdata.inspect(write_file(path, data))["size"] == [30, 20]  # every property is now essential
    np.testing.assert_array_equal(gmdata.read_sdr(path).pixels, codes[3:23, 2:32])
