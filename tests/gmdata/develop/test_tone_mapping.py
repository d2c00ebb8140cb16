import colour
import numpy as np
import pytest

from gmdata import HdrImage, Pair, read_hdr
from gmdata.develop.parameters import ToneMappingParameters
from gmdata.develop.sdr_export import ExportParameters, export_sdr
from gmdata.develop.tone_mapping import develop_scene
from gmdata.synthetic import encode_dng, render_scene
from tests.gmdata.develop.helpers import compute_green_stops, create_grey_image
from tests.support import write_file


def test_gain_of_renditions_matches_equation_2():
    sdr, hdr = develop_scene(render_scene(0, (40, 60)))
    pair = Pair.from_images(sdr, hdr)
    expected = np.log2((hdr.pixels + 1 / 64) / ((sdr.pixels / 255) ** 2.2 + 1 / 64))
    np.testing.assert_allclose(pair.gain, expected, atol=2e-6)
    np.testing.assert_allclose(pair.hdr().pixels, hdr.pixels, rtol=1e-5, atol=1e-7)
    assert pair.qmax == pytest.approx(np.abs(expected).max(), rel=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_sampled_parameters_give_display_p3_within_three_stops(seed):
    rng = np.random.default_rng(seed)
    developed = develop_scene(render_scene(seed, (60, 80)), ToneMappingParameters.sample(rng))
    exported = export_sdr(developed[1], ExportParameters.sample(rng))
    for sdr, hdr in (developed, exported):
        assert sdr.primaries == hdr.primaries == "display-p3"
        assert 0 <= hdr.pixels.min() <= 1
        assert 1 < hdr.pixels.max() <= 8


@pytest.mark.parametrize("factor", [1e-6, 203, 1e8])
def test_automatic_exposure_is_independent_of_the_unit(factor):
    scene = render_scene(1, (60, 80))
    expected, _ = develop_scene(scene)
    sdr, _ = develop_scene(HdrImage(scene.pixels * factor))
    np.testing.assert_allclose(sdr.pixels, expected.pixels, atol=1)
    assert 70 < np.median(sdr.pixels) < 150


def test_edge_is_compressed_without_halo_or_loss_of_texture():
    texture = 2 ** (0.1 * np.sin(np.arange(600) * 0.8))[:, None]
    scene = create_grey_image(np.where(np.arange(1200) < 600, 1.0, 64.0) * texture)
    stops = compute_green_stops(develop_scene(scene)[0])
    uncompressed_stops = compute_green_stops(develop_scene(scene, ToneMappingParameters(edge_compression=0))[0])
    profile = stops.mean(axis=0)
    assert 1 < profile[900] - profile[300] < np.ptp(uncompressed_stops.mean(axis=0)) - 1.5
    profile_without_edge = np.delete(profile, [599, 600])
    overshoot = np.maximum.accumulate(profile_without_edge) - profile_without_edge
    assert overshoot.max() < 0.05
    assert stops[:, 300].std() > 0.9 * np.log2(texture).std()


def test_grey_ramp_stays_neutral_monotonic_and_free_of_banding():
    sdr, hdr = develop_scene(create_grey_image(np.tile(np.geomspace(0.001, 10, 2000), (50, 1))))
    assert np.ptp(sdr.pixels, axis=2).max() <= 1
    assert np.abs(np.diff(sdr.pixels[25, :, 1].astype(int))).max() <= 1
    assert (np.diff(hdr.pixels[25, ::40, 1]) > 0).all()


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (7, 5)])
@pytest.mark.parametrize("value", [0, 0.5, -1, np.nan, np.inf])
@pytest.mark.parametrize("render", [develop_scene, export_sdr])
def test_tiny_constant_and_non_finite_images_give_finite_gain(size, value, render):
    sdr, hdr = render(create_grey_image(np.full(size, value)))
    assert np.isfinite(Pair.from_images(sdr, hdr).gain).all()


def test_raw_colours_are_accurate_and_clipped_highlights_stay_neutral(tmp_path):
    scene = np.full((128, 128, 3), (0.3, 0.2, 0.1), np.float32)
    scene[:64] = 1
    scene[17:24, 17:24] = 50
    linear_rgb = read_hdr(write_file(tmp_path / "a.dng", encode_dng(HdrImage(scene)))).pixels
    expected = colour.RGB_to_RGB(scene[100, 60], "ITU-R BT.709", "Display P3")
    np.testing.assert_allclose(linear_rgb[100, 60], expected, rtol=0.02)
    highlight = linear_rgb[20, 20]
    assert np.ptp(highlight) < 0.02 * highlight.mean()
    assert highlight.mean() > 1.3  # red and blue saturate at a higher level than green
