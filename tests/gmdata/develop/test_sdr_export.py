import colour
import numpy as np
import pytest

from gmdata import SdrImage, read_hdr, read_sdr
from gmdata.develop.sdr_export import ExportParameters, export_sdr
from tests.gmdata.develop.helpers import compute_green_stops, create_grey_image
from tests.support import compute_psnr_pq


@pytest.mark.parametrize("luminance", [0.002, 0.18, 1, 5, 30])
def test_constant_image_keeps_its_hdr_value_and_follows_reinhard_curve(luminance):
    image = create_grey_image(np.full((40, 50), luminance))
    sdr, hdr = export_sdr(image, ExportParameters(sdr_exposure=0, sdr_contrast=1))
    np.testing.assert_allclose(hdr.pixels, luminance, rtol=1e-5)
    expected = 255 * colour.models.eotf_inverse_sRGB(min(luminance / (1 + luminance / 1.12), 1))
    np.testing.assert_allclose(sdr.pixels, expected, atol=0.51)


def test_clarity_amplifies_texture_with_little_halo():
    texture = 2 ** (0.2 * np.sin(np.arange(300) * 0.4))[:, None]
    image = create_grey_image(np.where(np.arange(600) < 300, 0.05, 5.0) * texture)
    enhanced = compute_green_stops(export_sdr(image, ExportParameters(clarity=0.4))[0])
    baseline = compute_green_stops(export_sdr(image, ExportParameters(clarity=0))[0])
    assert enhanced[:, 50].std() / baseline[:, 50].std() == pytest.approx(1.4, abs=0.07)
    unsharp_mask_halo = 0.4 * np.log2(100) / 2
    assert np.abs((enhanced - baseline).mean(axis=0)).max() < unsharp_mask_halo / 2


def test_export_is_closer_than_clipping_to_real_editor_exports(shared):
    directory = shared / "gain-maps/validation"
    psnr_improvements = []
    for path in (*directory.glob("adobe*"), *directory.glob("lightroom*")):
        reference, hdr = read_sdr(path).limit_size(512).to_linear(), read_hdr(path).limit_size(512)
        exported, clipped = export_sdr(hdr)[0].to_linear(), SdrImage.from_linear(hdr).to_linear()
        psnr_improvements.append(compute_psnr_pq(exported, reference) - compute_psnr_pq(clipped, reference))
    assert len(psnr_improvements) == 7
    assert np.mean(psnr_improvements) > 2
