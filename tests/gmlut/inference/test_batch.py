import numpy as np
import pytest
from PIL import Image

import gmlut
from gmdata import read_hdr
from gmdata.gain import compute_max_gain
from tests.support import create_renditions, create_ultrahdr, encode_jpeg, invoke_command, write_file

CODES = create_renditions(3)[0].pixels


@pytest.mark.parametrize("content", [create_ultrahdr(5), b"not an image", b""], ids=["image", "unreadable", "empty"])
@pytest.mark.parametrize("name", ["album/a.jpg", "album/a.preview.jpg"])
def test_foreign_file_stops_all_work_unless_overwrite_is_set(tmp_path, name, content):
    sources = [write_file(tmp_path / "new" / source, encode_jpeg(CODES)) for source in ("a.jpg", "b.jpg")]
    foreign = write_file(tmp_path / name, content)
    (failure,) = gmlut.predict_files(sources, tmp_path / "album", preview=True).failures
    assert "--overwrite" in failure.reason
    assert list((tmp_path / "album").iterdir()) == [foreign]
    assert foreign.read_bytes() == content
    assert gmlut.predict_files(sources, tmp_path / "album", preview=True, overwrite=True).failures == []
    assert foreign.read_bytes() != content


@pytest.mark.parametrize("format", ["jpg", "exr", "png", "gain"])
def test_prediction_for_another_input_with_same_name_is_kept(tmp_path, format):
    first = write_file(tmp_path / "day1/IMG_1.jpg", encode_jpeg(CODES))
    second = write_file(tmp_path / "day2/IMG_1.jpg", encode_jpeg(CODES[::-1]))
    (target,) = gmlut.predict_files(first, tmp_path / "out", format=format).written
    expected = target.read_bytes()
    (failure,) = gmlut.predict_files(second, tmp_path / "out", format=format).failures
    assert str(target) in failure.reason
    assert target.read_bytes() == expected


def test_rerun_replaces_only_outdated_predictions(tmp_path):
    for name in ("a.jpg", "b.jpg"):
        write_file(tmp_path / "in" / name, encode_jpeg(CODES))

    def predict_inodes(directory, **options):
        return [path.stat().st_ino for path in gmlut.predict_files(directory, tmp_path / "out", **options).written]

    first = predict_inodes(tmp_path / "in")
    write_file(tmp_path / "in/b.jpg", encode_jpeg(CODES[::-1]))
    second = predict_inodes(tmp_path / "in")
    assert second[0] == first[0]
    assert second[1] != first[1]
    assert len(predict_inodes((tmp_path / "in").rename(tmp_path / "moved"), headroom=0.5)) == 2
    assert read_hdr(tmp_path / "out/a.jpg").pixels.max() < 1.5


def test_rerun_repairs_truncated_prediction(tmp_path):
    source = write_file(tmp_path / "a.jpg", encode_jpeg(CODES))
    (target,) = gmlut.predict_files(source, format="exr").written
    expected = target.read_bytes()
    target.write_bytes(expected[:-500])
    gmlut.predict_files(source, format="exr")
    assert target.read_bytes() == expected


def test_reference_max_gain_is_measured_for_each_pair(dataset, tmp_path):
    assert invoke_command("gmlut", "predict", dataset.root, "--out", tmp_path, "--max-gain", "reference").exit_code == 0
    for stored in dataset.pairs("test"):
        sdr, hdr = stored.sdr(), read_hdr(tmp_path / f"{stored.entry.id}.exr")
        base = sdr.to_linear().pixels
        actual, expected = (compute_max_gain(base, image.pixels, sdr.primaries) for image in (hdr, stored.pair().hdr()))
        assert actual == pytest.approx(expected, abs=0.02)


def test_reference_max_gain_is_rejected_for_image_file(tmp_path):
    source = write_file(tmp_path / "a.jpg", encode_jpeg(CODES))
    (failure,) = gmlut.predict_files(source, max_gain="reference").failures
    assert "only to data sets" in failure.reason


def test_changed_max_gain_replaces_prediction_and_preview(tmp_path):
    source = write_file(tmp_path / "a.jpg", encode_jpeg(CODES))
    peaks, gain_panels = [], []
    for max_gain in (0.3, 0.6):
        assert invoke_command("gmlut", "predict", source, "--max-gain", max_gain, "--preview").exit_code == 0
        peaks.append(read_hdr(tmp_path / "a_hdr.jpg").pixels.max())
        with Image.open(tmp_path / "a_hdr.preview.jpg") as preview:
            assert preview.width == 3 * CODES.shape[1]
            gain_panels.append(np.asarray(preview)[30:, 2 * CODES.shape[1] :].mean())
    assert peaks[1] > 1.1 * peaks[0]
    assert gain_panels[1] > 1.5 * gain_panels[0] > 0
