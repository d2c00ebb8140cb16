import colour
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import gmdata
from gmdata import read_sdr
from gmdata.formats import icc
from gmdata.formats.reader import open_image
from tests.gmdata.formats.samples import CODES, PQ_CODES


@pytest.mark.parametrize("primaries", ["bt709", "display-p3", "bt2020"])
def test_created_profile_parses_to_its_primaries(primaries):
    encoding = icc.parse_profile(icc.create_srgb_curve_profile(primaries))
    assert encoding.primaries == primaries
    assert encoding.is_plain_srgb


def test_adobe_rgb_is_converted(tmp_path):
    Image.fromarray(CODES).save(tmp_path / "a.png", icc_profile=imagecodecs.cms_profile("adobergb"))
    image = read_sdr(tmp_path / "a.png")
    linear = colour.RGB_to_RGB(CODES / 255, "Adobe RGB (1998)", "ITU-R BT.2020", apply_cctf_decoding=True)
    assert image.primaries == "bt2020"
    np.testing.assert_allclose(image.pixels, colour.models.eotf_inverse_sRGB(linear) * 255, atol=1)


def create_bt2020_profile(curve):
    primaries = [0.708, 0.292, 1, 0.170, 0.797, 1, 0.131, 0.046, 1]
    table = np.rint(np.clip(curve, 0, 1) * 65535).astype(np.uint16)
    return imagecodecs.cms_profile("rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, transferfunction=table)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("entry_count", [256, 1024, 4096])
@pytest.mark.parametrize("transfer", ["pq", "hlg"])
def test_hdr_curves_are_recognised(tmp_path, transfer, entry_count):
    signal, models = np.linspace(0, 1, entry_count), colour.models
    curve = models.eotf_ST2084(signal) / 10_000 if transfer == "pq" else models.oetf_inverse_BT2100_HLG(signal)
    tifffile.imwrite(tmp_path / "a.tif", PQ_CODES, photometric="rgb", iccprofile=create_bt2020_profile(curve))
    nits = (models.eotf_ST2084 if transfer == "pq" else models.eotf_BT2100_HLG)(PQ_CODES / 65535)
    np.testing.assert_allclose(gmdata.read_hdr(tmp_path / "a.tif").pixels, nits / 203, rtol=1e-3)


def test_sixteen_bit_adobe_rgb_keeps_its_precision(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PQ_CODES, photometric="rgb", iccprofile=imagecodecs.cms_profile("adobergb"))
    linear_rgb = colour.RGB_to_RGB(PQ_CODES / 65535, "Adobe RGB (1998)", "ITU-R BT.2020", apply_cctf_decoding=True)
    expected = colour.models.eotf_inverse_sRGB(linear_rgb) * 65535
    np.testing.assert_allclose(read_sdr(tmp_path / "a.tif").pixels, expected, atol=16)  # an 8-bit step is 257


def test_linear_integers_are_both_sdr_and_hdr(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PQ_CODES, photometric="rgb", iccprofile=icc.create_linear_profile("bt709"))
    expected = colour.models.eotf_inverse_sRGB(PQ_CODES / 65535) * 65535
    np.testing.assert_allclose(read_sdr(tmp_path / "a.tif").pixels, expected, atol=1)
    np.testing.assert_allclose(gmdata.read_hdr(tmp_path / "a.tif").pixels, PQ_CODES / 65535, rtol=1e-6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("size", [10, 140, 400])
def test_truncated_profile_is_ignored_and_reported(tmp_path, suffix, size):
    Image.fromarray(CODES).save(tmp_path / f"a.{suffix}", icc_profile=imagecodecs.cms_profile("adobergb")[:size])
    image_file = open_image(tmp_path / f"a.{suffix}")
    assert image_file.sdr().primaries == "bt709"
    np.testing.assert_array_equal(image_file.sdr().pixels, image_file.base.decode_rgb())
    assert any("ICC profile" in note for note in gmdata.inspect(tmp_path / f"a.{suffix}")["notes"])
