import colour
import imagecodecs
import numpy as np
import OpenEXR
import pytest

import gmdata
from gmdata import HdrImage, read_hdr
from tests.gmdata.formats.samples import LINEAR_RGB
from tests.support import (
    compute_psnr_pq,
    create_renditions,
)


@pytest.mark.parametrize(
    ("suffix", "min_psnr"),
    [("exr", 200), ("tif", 200), ("pfm", 85), ("npy", 85), ("png", 90), ("hdr", 52), ("jpg", 45), ("avif", 43)],
)
def test_every_output_format_round_trips(tmp_path, suffix, min_psnr):
    hdr = create_renditions()[1]
    gmdata.write_hdr(tmp_path / f"a.{suffix.upper()}", hdr)
    assert compute_psnr_pq(read_hdr(tmp_path / f"a.{suffix.upper()}"), hdr) > min_psnr


def test_written_exr_and_png_are_tagged(tmp_path):
    gmdata.write_hdr(tmp_path / "a.exr", HdrImage(LINEAR_RGB, "display-p3"))
    gmdata.convert(tmp_path / "a.exr", tmp_path / "a.png")
    file = OpenEXR.File(str(tmp_path / "a.exr"))
    assert (file.header()["whiteLuminance"], file.header()["chromaticities"][0]) == pytest.approx((203, 0.68))
    png = (tmp_path / "a.png").read_bytes()
    assert png.index(b"cICP\x09\x10\x00\x01") < png.index(b"IDAT")
    expected = colour.models.eotf_inverse_ST2084(
        colour.RGB_to_RGB(LINEAR_RGB, "Display P3", "ITU-R BT.2020").clip(0) * 203
    )
    np.testing.assert_allclose(imagecodecs.png_decode(png) / 65535, expected, atol=1e-4)
