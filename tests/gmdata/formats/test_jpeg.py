import io

import colour
import imagecodecs
import numpy as np
import pytest
from PIL import Image

import gmdata
from gmdata import read_hdr
from gmdata.formats import jpeg_segments as segments
from gmdata.formats.reader import parse_image
from tests.gmdata.formats.samples import CODES, HDRGM_PACKET, compute_cmyk_colour, create_cmyk_profile
from tests.support import (
    create_renditions,
    create_ultrahdr,
    encode_jpeg,
    write_file,
)

BASE = encode_jpeg(np.full((16, 16, 3), 200, np.uint8))


def assemble_gain_map_jpeg(map_codes, packet=HDRGM_PACKET, base=BASE):
    return base + encode_jpeg(map_codes, xmp=packet.encode(), quality=100, subsampling=0)


def test_grey_gain_map_with_three_maxima_matches_formula():
    gain = np.array([1, 2, 3]) * (64 / 255) ** (1 / 2)  # on the codes themselves: no sRGB curve
    expected = (colour.models.eotf_sRGB(200 / 255) + 1 / 64) * 2**gain - 0.25
    np.testing.assert_allclose(
        parse_image(assemble_gain_map_jpeg(np.full((4, 5), 64, np.uint8))).hdr().pixels[3, 4],
        expected,
        rtol=1e-5,
    )


@pytest.mark.parametrize(
    "create_file",
    [
        lambda codes: assemble_gain_map_jpeg(
            codes, f'\ufeff<?xpacket begin="\ufeff" id="W5"?>{HDRGM_PACKET}   \n<?xpacket end="w"?>\0'
        ),
        lambda codes: assemble_gain_map_jpeg(codes) + b"\0\0\0\x18ftypmp42" + b"\xff\xd8\xff\xe0 a video" * 100,
        lambda codes: assemble_gain_map_jpeg(codes, base=BASE + b"vendor data" + encode_jpeg(codes)),
        lambda codes: assemble_gain_map_jpeg(
            codes, base=BASE[:2] + segments.encode_segment(segments.EXIF, BASE) + BASE[2:]
        ),
    ],
    ids=["packet wrapper", "video after the map", "preview before the map", "thumbnail in EXIF"],
)
def test_container_variations_give_identical_pixels(create_file):
    codes = np.arange(64, dtype=np.uint8).reshape(8, 8) * 4
    np.testing.assert_array_equal(
        parse_image(create_file(codes)).hdr().pixels, parse_image(assemble_gain_map_jpeg(codes)).hdr().pixels
    )


def test_partly_neutral_colour_gain_map_keeps_its_channels():
    codes = np.full((16, 16, 3), 128, np.uint8)
    codes[8:, :, 0] = 255
    pixels = parse_image(assemble_gain_map_jpeg(codes)).hdr().pixels
    assert pixels[15, 0, 0] > 1.25 * pixels[0, 0, 0]
    assert pixels[15, 0, 1] == pytest.approx(pixels[0, 0, 1], rel=0.01)


def test_dropped_gain_map_is_reported(tmp_path):
    data = create_ultrahdr()
    with pytest.raises(gmdata.NoGainMapError, match="dropped"):
        read_hdr(write_file(tmp_path / "a.jpg", data[: segments.parse_segments(data).end]))


@pytest.mark.parametrize(
    "change",
    [('Gamma="2"', 'Gamma="0"'), ('Gamma="2"', 'Gamma="nan"'), ("<rdf:li>3</rdf:li>", ""), (">1<", ">-1<")],
)
def test_invalid_metadata_is_rejected(change):
    with pytest.raises(gmdata.InputError, match="gain"):
        parse_image(assemble_gain_map_jpeg(np.zeros((8, 8), np.uint8), HDRGM_PACKET.replace(*change))).hdr()


def test_cmyk_is_converted_through_its_profile():
    inks, stream = np.full((8, 8, 4), [200, 30, 90, 40], np.uint8), io.BytesIO()
    Image.frombytes("CMYK", (8, 8), inks.tobytes()).save(stream, "JPEG", quality=100, icc_profile=create_cmyk_profile())
    linear_rgb = parse_image(stream.getvalue()).sdr().to_linear().pixels
    np.testing.assert_allclose(linear_rgb, compute_cmyk_colour(inks / 255), atol=0.003)


@pytest.mark.parametrize("stored_space", ["CMYK", "YCCK"])
def test_cmyk_without_a_profile_matches_pillow(stored_space):
    data = bytes(
        imagecodecs.jpeg8_encode(
            np.dstack([CODES, CODES[..., 0]]), colorspace="CMYK", outcolorspace=stored_space, subsampling="444"
        )
    )
    expected = Image.open(io.BytesIO(data)).convert("RGB")
    np.testing.assert_allclose(parse_image(data).sdr().to_uint8().pixels, expected, atol=1)


def test_libultrahdr_output_is_read():
    hdr = create_renditions()[1]
    data = bytes(imagecodecs.ultrahdr_encode(np.dstack([hdr.pixels, np.ones((96, 128))]).astype(np.float16)))
    expected = imagecodecs.ultrahdr_decode(data)[..., :3]
    assert float(expected.mean(dtype=float)) == pytest.approx(
        parse_image(data).hdr().pixels.mean(dtype=float), rel=0.05
    )
