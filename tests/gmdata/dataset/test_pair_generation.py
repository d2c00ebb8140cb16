import numpy as np
import pytest
from PIL import Image

import gmdata
from gmdata import HdrImage, SdrImage
from gmdata.formats import ultrahdr
from gmdata.synthetic import render_scene
from tests.gmdata.dataset.helpers import build_dataset, write_sdr
from tests.support import (
    compute_max_stops_error,
    compute_psnr_pq,
    create_renditions,
    create_ultrahdr,
    encode_jpeg,
    write_file,
    write_scenes,
)


def test_variants_are_distinct_and_seeded(tmp_path):
    sources = write_scenes(tmp_path, [0])
    two = [entry.crc32 for entry in build_dataset(sources, tmp_path / "two", variants=2).dataset.entries]
    three = [entry.crc32 for entry in build_dataset(sources, tmp_path / "three", variants=3).dataset.entries]
    assert two == three[:2]
    assert len(set(three)) == 3


def test_variants_of_a_gain_map_image_are_aligned_crops_of_its_pair(tmp_path):
    source = write_file(tmp_path / "a.jpg", create_ultrahdr())
    whole, *crops = [stored.pair() for stored in build_dataset(source, tmp_path / "set", variants=4).dataset.pairs()]
    assert compute_psnr_pq(whole.hdr(), gmdata.read_hdr(source)) > 70
    assert len({crop.gain.shape for crop in crops}) == 3
    for crop in crops:
        windows = np.lib.stride_tricks.sliding_window_view(whole.sdr.pixels, crop.gain.shape)
        ((top, left, _),) = np.argwhere((windows == crop.sdr.pixels).all(axis=(3, 4, 5)))
        height, width = crop.gain.shape[:2]
        np.testing.assert_allclose(crop.gain, whole.gain[top : top + height, left : left + width], atol=2e-4)


def test_variants_of_a_graded_image_keep_its_exposure(tmp_path):
    dark_image = HdrImage(render_scene(0, (48, 64)).pixels.clip(0.001, 0.004))
    medians = {}
    for name in ("graded.png", "scene.exr"):
        gmdata.write_hdr(tmp_path / name, dark_image)
        pairs = build_dataset(tmp_path / name, tmp_path / f"{name}-set", variants=8).dataset.pairs()
        medians[name] = np.median([np.median(stored.pair().hdr().pixels) for stored in pairs])
    assert 0.001 < medians["graded.png"] < 0.008
    assert medians["scene.exr"] > 0.05


def test_manifest_has_the_camera_and_no_personal_data(tmp_path):
    exif = Image.Exif()
    exif.update({0x010F: "Acme", 0x0110: "One", 0x013B: "Some Owner"})
    exif.get_ifd(0x8769).update({0x829A: 0.004, 0x8827: 200})
    exif.get_ifd(0x8825).update({1: "N", 2: (51.0, 30.0, 7.0)})
    sdr, hdr = create_renditions()
    data = ultrahdr.encode_ultrahdr(encode_jpeg(sdr.pixels, exif=exif.tobytes()), hdr)
    source = write_file(tmp_path / "Some Owner/images/a.jpg", data)
    entry = build_dataset(source.parent, tmp_path / "set").dataset["a"].entry
    assert entry.source == "images/a.jpg"
    assert entry.camera == "Acme One"
    assert entry.exposure_seconds == 0.004
    assert entry.iso == 200
    assert not any(b"Owner" in path.read_bytes() for path in (tmp_path / "set").rglob("*.*"))


def test_black_sources_are_rejected(tmp_path):
    black = HdrImage(np.zeros((64, 64, 3)))
    gmdata.write_hdr(tmp_path / "in/scene.exr", black)
    gmdata.write_hdr(tmp_path / "in/graded.png", black)
    gmdata.write_hdr(tmp_path / "in/gain-map.jpg", black)
    result = build_dataset(tmp_path / "in", tmp_path / "set")
    assert len(result.dataset) == 0
    assert ["entirely black" in failure.reason for failure in result.failures] == [True] * 3


@pytest.mark.parametrize(("sdr_code", "hdr_value"), [(0, 0.0), (0, 1.0), (100, 0.0)])
def test_own_pair_with_a_black_rendition_is_rejected(tmp_path, sdr_code, hdr_value):
    write_sdr(tmp_path / "sdr/a.png", SdrImage(np.full((32, 32, 3), sdr_code, np.uint8)))
    gmdata.write_hdr(tmp_path / "hdr/a.exr", HdrImage(np.full((32, 32, 3), hdr_value)))
    (failure,) = build_dataset(tmp_path / "hdr", tmp_path / "set", sdr=tmp_path / "sdr").failures
    assert "entirely black" in failure.reason


@pytest.mark.parametrize("suffix", [".hdr", ".pfm"])
def test_own_pair_in_nits_needs_the_unit_option(tmp_path, suffix):
    sdr, hdr = create_renditions()
    hdr = HdrImage(hdr.to("bt709").pixels.clip(0))
    write_sdr(tmp_path / "sdr/a.png", sdr)
    gmdata.write_hdr(tmp_path / f"hdr/a{suffix}", HdrImage(hdr.pixels * 203))
    (failure,) = build_dataset(tmp_path / "hdr", tmp_path / "set", sdr=tmp_path / "sdr").failures
    assert "--unit nits" in failure.reason
    stored = build_dataset(tmp_path / "hdr", tmp_path / "set", unit="nits").dataset["a"]
    assert compute_psnr_pq(stored.pair().hdr(), hdr) > 55

    gmdata.write_hdr(tmp_path / f"hdr/a{suffix}", hdr)
    (failure,) = build_dataset(tmp_path / "hdr", tmp_path / "set").failures
    assert "--unit white" in failure.reason


def test_developed_pair_is_independent_of_the_unit(tmp_path):
    scene = render_scene(0, (48, 64))
    gmdata.write_hdr(tmp_path / "in/white.pfm", scene)
    gmdata.write_hdr(tmp_path / "in/nits.pfm", HdrImage(scene.pixels * 203, scene.primaries))
    dataset = build_dataset(tmp_path / "in", tmp_path / "set").dataset
    assert compute_max_stops_error(dataset["nits"].pair().hdr().pixels, dataset["white"].pair().hdr().pixels) < 1e-3
