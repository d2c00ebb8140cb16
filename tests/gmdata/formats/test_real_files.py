"""Files from cameras and editors, compared with values that were checked with Chromium and libavif."""

import json

import colour
import numpy as np
import pytest

import gmdata
from gmdata.formats.reader import open_image
from tests.support import (
    IN_PROCESS,
    compute_psnr_pq,
    invoke_command,
    load_shared_cases,
    write_file,
)

CASES = load_shared_cases("gain-maps/expected.json", "files")
PRIMARIES = {"sRGB": "bt709", "Display P3": "display-p3"}
METADATA_FIELDS = {
    "min": "min",
    "max": "max",
    "gamma": "gamma",
    "base_offset": "base_offset",
    "alt_offset": "alternate_offset",
}


def select_cases(*statuses):
    return [name for name, case in CASES.items() if case["status"] in statuses]


@pytest.mark.parametrize("name", select_cases("ok"))
def test_gain_map_files_decode(shared, name):
    expected, image = CASES[name]["hdr"], gmdata.read_hdr(shared / "gain-maps" / name)
    height, width = image.pixels.shape[:2]
    rows = np.add.reduceat(image.pixels, np.arange(4) * height // 4, dtype=float)
    sums = np.add.reduceat(rows, np.arange(4) * width // 4, axis=1)
    areas = np.outer(*(np.diff(np.arange(5) * side // 4) for side in (height, width)))
    grid = np.array(expected.get("grid_upright", expected["grid"]))
    assert image.primaries == PRIMARIES[CASES[name]["primaries"]]
    np.testing.assert_allclose(sums.sum(axis=(0, 1)) / (height * width), expected["mean"], rtol=0.001)
    np.testing.assert_allclose(sums / areas[..., None] + 1 / 64, grid + 1 / 64, rtol=0.002)


@pytest.mark.parametrize("name", [name for name in select_cases("ok", "parse_only") if "imazen" not in name])
def test_metadata_is_read(shared, name):
    case, gain_map = CASES[name], open_image(shared / "gain-maps" / name).gain_map
    expected = case["metadata"][case["metadata_used"]]
    assert gain_map.metadata.standard == case["metadata_used"]
    assert [gain_map.plane.width, gain_map.plane.height] == case["map"]["size"]
    assert gain_map.metadata.base_is_hdr == case["base_is_hdr"]
    if case["metadata_used"] == "apple":
        assert 2**gain_map.metadata.alternate_headroom == pytest.approx(expected["headroom"], rel=1e-5)
    else:
        for key, attribute in METADATA_FIELDS.items():
            assert getattr(gain_map.metadata, attribute) == pytest.approx(expected[key], abs=1e-5)


@pytest.mark.parametrize("name", select_cases("refuse"))
def test_corrupt_file_is_rejected_with_its_path(shared, name):
    with pytest.raises(gmdata.InputError, match=name.split("/")[-1]) as caught:
        gmdata.read_hdr(shared / "gain-maps" / name)
    assert not isinstance(caught.value, gmdata.NoGainMapError)
    assert invoke_command("gmdata", "inspect", shared / "gain-maps" / name).exit_code == 1


def test_files_without_a_usable_map_give_no_pair(shared, tmp_path):
    files = [shared / "gain-maps" / name for name in select_cases("no_gain_map")]
    result = gmdata.build(files, tmp_path / "set", workers=IN_PROCESS)
    assert len(result.dataset) == 0
    assert ["no gain map" in failure.reason for failure in result.failures] == [True] * len(files)
    assert [
        report["gain_map"] for report in json.loads(invoke_command("gmdata", "inspect", "--json", *files).stdout)
    ] == [None] * len(files)


def test_200_megapixels_are_within_the_limit(shared):
    report = gmdata.inspect(shared / "gain-maps/cases/pillow-heif_200MP.heic")
    assert report["size"] == [16320, 12240]
    assert report["orientation"] == 6


def test_adobe_hdr_export_matches_its_gain_map_jpeg(shared):
    names = "libavif_seine_hdr_srgb.avif", "libavif_seine_sdr_gainmap_srgb.jpg"
    assert compute_psnr_pq(*(gmdata.read_hdr(shared / "gain-maps/cases" / name) for name in names)) > 35


def test_radiance_aces_and_luminance_chroma_files_are_read(shared):

    radiance, aces, chroma = (
        gmdata.read_hdr(shared / "hdr-files" / name)
        for name in ("lebombo_1k.hdr", "openexr_Carrots.exr", "openexr_Flowers.exr")
    )
    np.testing.assert_allclose(radiance.pixels.mean(axis=(0, 1), dtype=float), [0.757, 0.624, 0.536], rtol=0.005)
    stored = colour.matrix_RGB_to_RGB("ITU-R BT.2020", "ACES2065-1", "Bradford") @ aces.pixels.mean(
        axis=(0, 1), dtype=float
    )
    np.testing.assert_allclose(stored, [0.1518, 0.1313, 0.0645], rtol=0.002)
    assert np.ptp(chroma.pixels, axis=2).mean() > 0.2 * chroma.pixels.mean()


def test_raw_files_give_plausibly_exposed_pairs_unless_black(shared, tmp_path):
    result = gmdata.build(shared / "raw", tmp_path / "set", long_side=256, workers=IN_PROCESS)
    assert (len(result.dataset), result.failures) == (7, [])
    for stored in result.dataset.pairs():
        pair = stored.pair()
        assert pair.hdr().pixels.max() <= 8.01
        min_median, max_median = (0, 10) if stored.entry.id == "DSC8695" else (50, 160)  # a dark frame
        assert min_median <= np.median(pair.sdr.pixels) < max_median
    assert result.dataset["RAW_NIKON_D1"].entry.camera == "NIKON D1"
    assert "Vecellio" not in (tmp_path / "set/manifest.csv").read_text()  # the owner named in the CRW


@pytest.mark.parametrize("fraction", [0.001, 0.5, 0.9])
@pytest.mark.parametrize(
    "name",
    ["RAW_NIKON_D1.NEF", "colorchart.dng", "RAW_CANON_G1.CRW", "RAW_KODAK_DC50.KDC", "canon_eos_6d.dng"],
)
def test_truncated_raw_file_is_rejected(shared, tmp_path, name, fraction):
    data = (shared / "raw" / name).read_bytes()
    with pytest.raises(gmdata.InputError, match=name):
        gmdata.read_hdr(write_file(tmp_path / name, data[: int(len(data) * fraction)]))


@pytest.mark.parametrize(
    "name",
    [
        "validation/lightroom-rickaby_Dreamy_Milky_Way_20240808.jpg",
        "cases/hdrify_moonless_golf_1k.jpg",
        "cases/gainmap-js_memorial.jpg",
    ],
)
def test_stored_pairs_reconstruct_dark_and_extreme_images(shared, tmp_path, name):
    source = shared / "gain-maps" / name
    (stored,) = gmdata.build(source, tmp_path / "set", workers=IN_PROCESS).dataset.pairs()
    assert compute_psnr_pq(stored.pair().hdr(), gmdata.read_hdr(source)) > 70
