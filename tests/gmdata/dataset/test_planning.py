"""Predictions are never used as references."""

import pytest

import gmdata
from gmdata import InputError
from gmdata.dataset import planning
from gmdata.formats import exr
from gmdata.formats.provenance import GAIN_MARKER, PREDICTION_MARKER
from tests.gmdata.dataset.helpers import build_dataset, downgrade_settings, get_splits
from tests.support import create_renditions, create_ultrahdr, encode_jpeg, write_file, write_scenes


def write_marked_exr(path, marker=PREDICTION_MARKER):
    return write_file(path, exr.encode_exr(create_renditions(1)[1], half=True, comment=marker))


def test_predictions_in_a_directory_are_skipped_by_content(tmp_path, caplog):
    write_file(tmp_path / "in/sunset_hdr.jpg", create_ultrahdr())
    write_marked_exr(tmp_path / "in/renamed.exr")
    write_marked_exr(tmp_path / "in/stops.exr", GAIN_MARKER)
    write_file(tmp_path / "in/preview.jpg", encode_jpeg(create_renditions()[0].pixels, comment=PREDICTION_MARKER))
    result = build_dataset(tmp_path / "in", tmp_path / "set")
    assert list(get_splits(result)) == ["sunset_hdr"]
    assert result.failures == []
    for name in ("renamed.exr", "stops.exr", "preview.jpg"):
        assert name in caplog.text


def test_named_prediction_is_a_failure(tmp_path):
    sources = [*write_scenes(tmp_path, [0]), write_marked_exr(tmp_path / "prediction.exr")]
    (failure,) = build_dataset(sources, tmp_path / "set").failures
    assert "gmlut predict" in failure.reason


def test_directory_of_only_predictions_is_an_error(tmp_path):
    with pytest.raises(InputError, match="only outputs of `gmlut predict`"):
        build_dataset(write_marked_exr(tmp_path / "in/a.exr").parent, tmp_path / "set")


def test_source_that_was_replaced_by_a_prediction_keeps_its_pair(tmp_path):
    sources = write_scenes(tmp_path / "in", [0, 1])
    expected = build_dataset(tmp_path / "in", tmp_path / "set").dataset.entries
    write_marked_exr(sources[0])
    assert build_dataset(tmp_path / "in", tmp_path / "set").dataset.entries == expected


def test_rerun_removes_version_1_pairs_of_predictions(tmp_path, monkeypatch):
    write_scenes(tmp_path / "in", [0])
    write_marked_exr(tmp_path / "in/prediction.exr")
    with monkeypatch.context() as patch:
        patch.setattr(planning, "is_prediction", lambda path: False)
        assert len(build_dataset(tmp_path / "in", tmp_path / "set").dataset) == 2
    downgrade_settings(tmp_path / "set")
    build_dataset(tmp_path / "in", tmp_path / "set")
    assert [entry.id for entry in gmdata.Dataset(tmp_path / "set").entries] == ["scene00"]
    assert not (tmp_path / "set/sdr/prediction.tif").exists()
