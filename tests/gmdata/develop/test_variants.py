import numpy as np
import pytest

import gmdata
from gmdata import InputError, SdrImage
from gmdata.develop.phone_gain import PROFILES, render_phone_rendition
from gmdata.develop.portraits import render_portrait
from gmdata.develop.variants import PAGE_MAX_GAIN
from gmdata.gain import OFFSET, compute_max_gain
from gmdata.synthetic import render_scene

RAMP = SdrImage(np.tile(np.arange(256, dtype=np.uint8)[:, None], (40, 1, 3)))


def compute_gain(sdr, hdr):
    return np.log2((hdr.pixels + OFFSET) / (sdr.to_linear().pixels + OFFSET))


def build_pairs(directory, **options):
    directory.mkdir()
    gmdata.write_hdr(directory / "scene.exr", render_scene(0, (48, 64)))
    result = gmdata.build(directory / "scene.exr", directory / "data", variants=6, workers=gmdata.Workers(0), **options)
    return [stored.pair() for stored in result.dataset.pairs()]


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
@pytest.mark.parametrize("max_gain", [0.3, 4])
def test_phone_rendition_has_requested_max_gain(profile, max_gain):
    hdr = render_phone_rendition(RAMP, profile, max_gain)
    assert compute_max_gain(RAMP.to_linear().pixels, hdr.pixels, "bt709") == pytest.approx(max_gain, abs=0.01)
    assert not hdr.pixels[:, 0].any()
    assert (np.diff(hdr.pixels, axis=1) > 0).all()


def test_large_skin_area_gets_less_gain_than_small_lamp_of_same_colour():
    codes = np.full((128, 128, 3), 30, np.uint8)
    codes[32:96, :48] = codes[63:65, 100:102] = (240, 190, 160)
    codes[:4, 60:70] = 255
    gain = compute_gain(SdrImage(codes), render_phone_rendition(SdrImage(codes), PROFILES["pixel-highlights"], 2))
    assert gain[64, 24, 1] < 0.8 * gain[64, 100, 1]


def test_portrait_gives_faces_less_gain_than_lamps():
    pair = render_portrait(SdrImage(np.zeros((128, 128, 3), np.uint8)), np.random.default_rng(0))
    gains = compute_gain(pair.sdr, pair.hdr())[..., 1][pair.sdr.pixels[..., 0] > 140]
    assert 0 < np.median(gains) < 0.41 * gains.max()


def test_phone_percent_replaces_only_the_gain_of_some_variants(tmp_path):
    originals, mixed = build_pairs(tmp_path / "a"), build_pairs(tmp_path / "b", phone_percent=50)
    replaced = [new for old, new in zip(originals, mixed, strict=True) if not np.array_equal(old.gain, new.gain)]
    assert 0 < len(replaced) < len(originals)
    assert all(np.array_equal(old.sdr.pixels, new.sdr.pixels) for old, new in zip(originals, mixed, strict=True))
    assert all(np.ptp(compute_gain(pair.sdr, pair.hdr()), axis=2).max() < 0.01 for pair in replaced)


def test_pages_have_little_gain(tmp_path):
    pairs = build_pairs(tmp_path / "a", page_percent=100)
    assert max((pair.sdr.pixels >= 238).mean() for pair in pairs) > 0.5
    for pair in pairs:
        max_gain = compute_max_gain(pair.sdr.to_linear().pixels, pair.hdr().pixels, pair.sdr.primaries)
        assert max_gain == pytest.approx(PAGE_MAX_GAIN, abs=0.01)


@pytest.mark.parametrize("options", [{"phone_percent": 101}, {"page_percent": -1}, {"portrait_percent": 101}])
def test_percentage_outside_range_is_rejected(tmp_path, options):
    with pytest.raises(InputError, match="percent"):
        build_pairs(tmp_path / "a", **options)
