import colour
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import gmdata
from gmdata import HdrImage, InputError, NoGainMapError, read_hdr, read_sdr
from gmdata.formats import icc
from tests.gmdata.formats.samples import CODES, LINEAR_RGB, PQ_CODES
from tests.support import (
    compute_psnr_pq,
    encode_jpeg,
    write_file,
)


def test_untagged_sixteen_bit_file_requires_transfer_option(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PQ_CODES, photometric="rgb")
    for path in (write_file(tmp_path / "a.png", imagecodecs.png_encode(PQ_CODES)), tmp_path / "a.tif"):
        with pytest.raises(InputError, match="--transfer"):
            read_hdr(path)
        image = read_hdr(path, transfer="pq")
        assert image.primaries == "bt2020"
        np.testing.assert_allclose(image.pixels, LINEAR_RGB, rtol=3e-4)


def test_planar_and_big_endian_floats_are_read(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif",
        LINEAR_RGB.transpose(2, 0, 1),
        photometric="rgb",
        planarconfig="separate",
        byteorder=">",
    )
    write_file(tmp_path / "a.pfm", b"PF\n10 6\n1.0\n" + LINEAR_RGB[::-1].astype(">f4").tobytes())
    np.save(tmp_path / "a.npy", LINEAR_RGB.transpose(2, 0, 1)[None].astype(float))
    for name in ("a.tif", "a.pfm", "a.npy"):
        np.testing.assert_array_equal(read_hdr(tmp_path / name).pixels, LINEAR_RGB)


def test_grey_palette_and_sixteen_bit_images_are_read(tmp_path):
    Image.fromarray(CODES[..., 0]).save(tmp_path / "grey.png", icc_profile=imagecodecs.cms_profile("gray", gamma=1.8))
    expected = colour.models.eotf_inverse_sRGB((CODES[..., 0] / 255) ** 1.8) * 255
    np.testing.assert_allclose(read_sdr(tmp_path / "grey.png").pixels[..., 1], expected, atol=1)
    palette = Image.fromarray(CODES).quantize(8)
    for name in ("palette.png", "palette.tif"):
        palette.save(tmp_path / name)
        np.testing.assert_allclose(
            read_sdr(tmp_path / name).to_uint8().pixels, np.asarray(palette.convert("RGB")), atol=1
        )
    tifffile.imwrite(
        tmp_path / "deep.tif",
        PQ_CODES,
        photometric="rgb",
        iccprofile=icc.create_srgb_curve_profile("display-p3"),
    )
    np.testing.assert_array_equal(read_sdr(tmp_path / "deep.tif").pixels, PQ_CODES)


def test_read_hdr_rejects_sdr_image(tmp_path):
    with pytest.raises(NoGainMapError, match=r"plain\.jpg.*no gain map"):
        read_hdr(write_file(tmp_path / "plain.jpg", encode_jpeg(CODES)))


def test_colour_defaults_do_not_affect_eight_bit_jpegs(tmp_path):
    gmdata.write_hdr(tmp_path / "mapped.jpg", HdrImage(LINEAR_RGB), encode_jpeg(CODES))
    image = read_hdr(tmp_path / "mapped.jpg", transfer="pq", primaries="bt2020")
    assert compute_psnr_pq(image, read_hdr(tmp_path / "mapped.jpg")) == np.inf
    with pytest.raises(NoGainMapError):
        read_hdr(write_file(tmp_path / "plain.jpg", encode_jpeg(CODES)), transfer="pq")


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_transfer_option_applies_to_untagged_floats_only(tmp_path, dtype):
    signal = (PQ_CODES / 65535).astype(dtype)
    np.save(tmp_path / "a.npy", signal)
    tifffile.imwrite(tmp_path / "a.tif", signal, photometric="rgb")
    tifffile.imwrite(tmp_path / "tagged.tif", signal, photometric="rgb", iccprofile=icc.create_linear_profile("bt709"))
    expected = colour.models.eotf_ST2084(signal.astype(float)) / 203
    for name in ("a.npy", "a.tif"):
        np.testing.assert_allclose(read_hdr(tmp_path / name, transfer="pq").pixels, expected, rtol=1e-5)
        with pytest.raises(InputError, match="is HDR"):
            read_sdr(tmp_path / name)
    np.testing.assert_array_equal(read_hdr(tmp_path / "tagged.tif", transfer="pq").pixels, signal)
