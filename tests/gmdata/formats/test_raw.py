"""RAW formats other than DNG."""

import numpy as np
import pytest
import rawpy

import gmdata
from gmdata.formats.raw import find_saturation_level
from tests.gmdata.formats.dng_writer import (
    NEUTRAL,
    RGGB,
    capture_scene,
    create_scene,
    decode_raw,
    encode_dng,
    quantise_values,
)


def test_sensor_that_clips_below_its_white_level_keeps_its_brightness_and_neutral_highlights(monkeypatch):
    monkeypatch.setattr("gmdata.formats.raw.parse_dng", lambda data: None)
    scene = create_scene()
    scene[:, 40:] = 9
    pixels = decode_raw(encode_dng(quantise_values(np.minimum(capture_scene(scene), 0.8)), RGGB))
    np.testing.assert_allclose(pixels[4:-4, 4:34], scene[4:-4, 4:34], rtol=0.01)
    np.testing.assert_allclose(pixels[4:-4, 46:-4], 0.8 * np.mean(1 / NEUTRAL), rtol=0.01)


def test_only_a_plateau_near_the_white_level_is_saturation():
    ramp = np.linspace(0, 1, 300 * 400).reshape(300, 400) ** 100
    assert find_saturation_level((ramp * 800).astype("u2"), 0, 1000) == 1000
    assert find_saturation_level(np.minimum(ramp * 900, 800).astype("u2"), 0, 1000) == 800
    assert find_saturation_level(np.minimum(ramp * 900, 500).astype("u2"), 0, 1000) == 1000


@pytest.mark.parametrize("name", ["RAW_NIKON_D1.NEF", "RAW_CANON_G1.CRW", "RAW_KODAK_DC50.KDC"])
def test_real_file_has_the_scale_of_libraw_without_highlight_recovery(shared, name):
    with rawpy.imread(str(shared / "raw" / name)) as raw:
        options = {"no_auto_bright": True, "gamma": (1, 1), "output_bps": 16, "adjust_maximum_thr": 0}
        has_white_balance = min(raw.camera_whitebalance[:3]) > 0
        codes = raw.postprocess(use_camera_wb=has_white_balance, output_color=rawpy.ColorSpace.P3D65, **options)
    pixels = gmdata.read_hdr(shared / "raw" / name).pixels
    np.testing.assert_allclose(np.median(pixels[::4, ::4], (0, 1)), np.median(codes[::4, ::4], (0, 1)) / 65535, 0.01)
