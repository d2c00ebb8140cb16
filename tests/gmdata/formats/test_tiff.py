import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from gmdata import InputError, read_hdr, read_sdr
from gmdata.formats import jpeg_segments as segments
from gmdata.formats.reader import open_image
from tests.gmdata.formats.samples import CODES, LINEAR_RGB, compute_cmyk_colour, create_cmyk_profile
from tests.support import (
    create_renditions,
    write_file,
)


@pytest.mark.parametrize("tag", ["StripOffsets", "StripByteCounts"])
def test_missing_strip_is_rejected(tmp_path, tag):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, LINEAR_RGB, photometric="rgb", rowsperstrip=2, compression="zlib")
    with tifffile.TiffFile(path, mode="r+") as file:
        entry = file.pages.first.tags[tag]
        entry.overwrite((*entry.value[:-1], 0))
    with pytest.raises(InputError, match="strip or tile 2 is missing"):
        read_hdr(path)


@pytest.mark.parametrize("layout", [{"rowsperstrip": 32}, {"tile": (64, 64)}])
def test_corrupt_jpeg_segment_is_rejected(tmp_path, layout):
    path, codes = tmp_path / "a.tif", create_renditions()[0].pixels
    tifffile.imwrite(path, codes, photometric="rgb", compression="jpeg", **layout)
    assert read_sdr(path).pixels.shape == codes.shape
    data = path.read_bytes()
    offset = data.rindex(b"\xff\xda") + 30
    path.write_bytes(data[:offset] + segments.EOI + data[offset + 2 :])
    with pytest.raises(InputError, match="scan data"):
        read_sdr(path)


def test_jpeg_segments_with_shared_tables_are_read(tmp_path):
    Image.fromarray(CODES).save(tmp_path / "a.tif", compression="jpeg")
    with Image.open(tmp_path / "a.tif") as expected:
        np.testing.assert_allclose(read_sdr(tmp_path / "a.tif").pixels, np.asarray(expected), atol=1)


def test_oversized_jpeg_segment_is_rejected_before_decoding(tmp_path):
    data = bytearray(imagecodecs.tiff_encode(CODES, compression="jpeg"))
    size_offset = data.index(b"\xff\xc0") + 5
    data[size_offset : size_offset + 4] = (20_000).to_bytes(2) * 2
    with pytest.raises(InputError, match="300 megapixels"):
        read_sdr(write_file(tmp_path / "a.tif", data))


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("colour_count", [1, 3])
@pytest.mark.parametrize("extra_samples", [(0,), (1,), (2,), (0, 0), (0, 1), (0, 0, 2), (2, 0)], ids=str)
def test_extra_samples_are_composited_by_their_meaning(tmp_path, extra_samples, colour_count, dtype, planar):
    white, signal = np.iinfo(dtype).max, CODES[..., :colour_count] / 255
    opacity = 0.4 if any(extra_samples) else 1
    stored = signal * opacity if 1 in extra_samples else signal
    extras = [np.full(CODES.shape[:2], opacity if meaning else 0.1) for meaning in extra_samples]
    codes = np.rint(np.dstack([stored, *extras]) * white).astype(dtype)
    tifffile.imwrite(
        tmp_path / "a.tif",
        codes.transpose(2, 0, 1) if planar else codes,
        photometric="rgb" if colour_count == 3 else "minisblack",
        planarconfig="separate" if planar else "contig",
        extrasamples=extra_samples,
    )
    expected = np.broadcast_to(signal * opacity + 1 - opacity, CODES.shape) * white
    np.testing.assert_allclose(open_image(tmp_path / "a.tif").sdr(flatten=True).pixels, expected, atol=1)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("orientation", range(1, 9))
def test_bigtiff_orientation_is_applied(tmp_path, orientation, byte_order):
    tifffile.imwrite(
        tmp_path / "a.tif", CODES, bigtiff=True, byteorder=byte_order, extratags=[(274, 3, 1, orientation)]
    )
    expected = Image.fromarray(CODES)
    expected.getexif()[274] = orientation
    np.testing.assert_array_equal(read_sdr(tmp_path / "a.tif").pixels, ImageOps.exif_transpose(expected))


def test_white_is_zero_is_inverted(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", CODES[..., 0], photometric="miniswhite")
    np.testing.assert_array_equal(read_sdr(tmp_path / "a.tif").pixels[..., 2], 255 - CODES[..., 0])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_cmyk_is_converted_through_its_profile(tmp_path, dtype):
    inks = np.dstack([CODES, CODES[::-1, :, 0]]) / 255
    codes = np.rint(inks * np.iinfo(dtype).max).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", codes, photometric="separated", iccprofile=create_cmyk_profile())
    np.testing.assert_allclose(read_sdr(tmp_path / "a.tif").to_linear().pixels, compute_cmyk_colour(inks), atol=0.003)
