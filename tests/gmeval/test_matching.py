import pytest

from gmdata import InputError
from gmdata.formats.provenance import GAIN_MARKER, PREDICTION_MARKER
from gmeval.matching import match_predictions
from tests.support import write_file


def match_names(root, references, predictions):
    for directory, names in (("gt", references), ("pred", predictions)):
        for name in names.split():
            write_file(root / directory / name, b"")
    return match_predictions(root / "pred", root / "gt")


def list_prediction_names(matches):
    return [match.prediction and match.prediction.name for match in matches]


@pytest.mark.parametrize(
    ("references", "predictions", "expected"),
    [
        ("a.exr B.exr", "A.PNG b.jpg extra.exr", ["b.jpg", "A.PNG"]),
        (
            "a.exr a_1.exr a_10.exr",
            "a_pred.exr a_1_pred.exr a_10_pred.png",
            ["a_pred.exr", "a_1_pred.exr", "a_10_pred.png"],
        ),
        ("a_gt.exr b_gt.exr", "a_out.exr b_out.exr", ["a_out.exr", "b_out.exr"]),
        ("a_gt.exr b_gt.exr", "a_gt.exr b_gt.exr", ["a_gt.exr", "b_gt.exr"]),
        ("a_gt.exr", "a_gt_hdr.jpg", ["a_gt_hdr.jpg"]),
        ("a_hdr.exr b_hdr.exr", "a.exr b_hdr.jpg", ["a.exr", "b_hdr.jpg"]),
        ("a.exr red_target.exr", "a.exr red.exr red_target.exr", ["a.exr", "red_target.exr"]),
        ("a.exr b.exr", "a_gmnet.exr b_gmnet.exr", ["a_gmnet.exr", "b_gmnet.exr"]),
        ("a.exr b.exr", "a_bt2446a_v2.exr b_bt2446a_v2.exr", ["a_bt2446a_v2.exr", "b_bt2446a_v2.exr"]),
        ("a.exr", "a_gmnet.exr b_gmnet.exr", ["a_gmnet.exr"]),
        ("a.exr b.exr c.exr", "a.exr b.exr c_old.exr", ["a.exr", "b.exr", None]),
        ("a.exr a_1.exr", "a_1.exr", [None, "a_1.exr"]),
        ("img1.exr", "img10.exr", [None]),
        ("img.exr", "img_night.exr", [None]),
        ("a.exr b.exr", "a.exr a.png b.exr", [None, "b.exr"]),
        ("a.exr b.exr", "a.exr a_pred.exr b_pred.exr", [None, "b_pred.exr"]),
        ("a.exr", "a_first.exr a_second.exr", [None]),
        ("a.exr b.exr c.exr", "a.exr B_PRED.png c.exr", ["a.exr", "B_PRED.png", "c.exr"]),
        ("a.exr a.png", "a.exr", [None, None]),
        ("x/a.exr y/a.exr", "y/a.png x/a.exr", ["a.exr", "a.png"]),
        ("x/a.exr y/b.exr", "a.png b.exr", ["a.png", "b.exr"]),
        ("a.exr b.exr", "a.jpg a.preview.jpg b.jpg b.preview.jpg", ["a.jpg", "b.jpg"]),
    ],
)
def test_names_match_across_decorations(tmp_path, references, predictions, expected):
    assert list_prediction_names(match_names(tmp_path, references, predictions)) == expected


@pytest.mark.parametrize("stems", [["img"], ["a", "b", "c"]])
@pytest.mark.parametrize("suffix", ["_2", "-002", ".2", "_(2)", "_v1", "_b", "_frame3", "_2_pred", "_pred_2"])
def test_identifying_suffix_is_not_ignored(tmp_path, stems, suffix):
    references = " ".join(f"{stem}.exr" for stem in stems)
    predictions = " ".join(f"{stem}{suffix}.exr" for stem in stems)
    assert list_prediction_names(match_names(tmp_path, references, predictions)) == [None] * len(stems)


@pytest.mark.parametrize(
    ("references", "predictions", "expected"),
    [
        ("1_gt.exr 2_gt.exr", "1_gt.exr 1_pd.exr 2_gt.exr 2_pd.exr", ["1_pd.exr", "2_pd.exr"]),
        ("1.exr 2.exr", "1_gt.exr 1_pd.exr 2_gt.exr 2_pd.exr", ["1_pd.exr", "2_pd.exr"]),
        ("1_gt.exr 2_gt.exr", "1_pd.exr 2_gt.exr", ["1_pd.exr", None]),
        ("1.exr 2.exr", "1_gt.exr 2_gt.exr", [None, None]),
        ("1_gt.exr 1_pd.exr", "1_gt.exr 1_pd.exr", ["1_pd.exr"]),
    ],
)
def test_copies_of_references_are_not_predictions(tmp_path, references, predictions, expected):
    assert list_prediction_names(match_names(tmp_path, references, predictions)) == expected


@pytest.mark.parametrize(
    ("prediction_suffix", "reference_suffix"),
    [
        ("_pd", "_gt"),
        ("-pred", "-ref"),
        ("_gmnet", "_GT"),
        ("", "_gt"),
        ("_out", ""),
        ("_pred", "_hdr"),
        ("_hdr", ""),
    ],
)
def test_one_directory_is_split_by_suffix(tmp_path, prediction_suffix, reference_suffix):
    expected = [
        (
            write_file(tmp_path / f"{stem}{prediction_suffix}.exr", b""),
            write_file(tmp_path / f"{stem}{reference_suffix}.exr", b""),
        )
        for stem in "12"
    ]
    assert [(match.prediction, match.reference) for match in match_predictions(tmp_path, tmp_path)] == expected


def test_directory_or_file_is_not_scored_against_itself(tmp_path):
    path = write_file(tmp_path / "images/a.exr", b"")
    (tmp_path / "link").symlink_to(path.parent)
    for predictions, references in [
        (path, path),
        (path.parent, path.parent),
        (tmp_path / "link", path.parent),
    ]:
        with pytest.raises(InputError, match="against itself"):
            match_predictions(predictions, references)


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
def test_link_to_the_reference_is_not_a_prediction(tmp_path, link_method):
    reference = write_file(tmp_path / "gt/a.exr", b"")
    (tmp_path / "pred").mkdir()
    getattr(tmp_path / "pred/a.exr", link_method)(reference)
    [match] = match_predictions(tmp_path / "pred", tmp_path / "gt")
    assert match.prediction is None
    assert "against itself" in match.reason


def test_gain_files_are_ignored_next_to_images(tmp_path):
    matches = match_names(tmp_path, "a.exr a.gain.exr b.exr", "a.exr a.gain.exr b_hdr.jpg b.gain.exr")
    assert list_prediction_names(matches) == ["a.exr", "b_hdr.jpg"]


@pytest.mark.parametrize(
    ("references", "predictions", "reason"),
    [
        ("a.exr", "a.gain.exr", "the prediction a.gain.exr holds gain in stops"),
        ("a.gain.exr", "a.exr", "the reference a.gain.exr holds gain in stops"),
        ("a.gain.exr", "a.gain.exr", "holds gain in stops"),
        ("a.psd", "a.exr", "the reference a.psd has the unsupported file type"),
        ("a.exr", "a.psd", "the prediction a.psd has the unsupported file type"),
    ],
)
def test_unusable_file_gives_a_failed_match(tmp_path, references, predictions, reason):
    matches = match_names(tmp_path, f"0.exr {references}", f"0.exr {predictions}")
    assert list_prediction_names(matches) == ["0.exr", None]
    assert reason in matches[1].reason


@pytest.mark.parametrize(("name", "content"), [("a.gain.exr", b""), ("a.exr", GAIN_MARKER.encode())])
def test_single_gain_file_is_rejected_on_either_side(tmp_path, name, content):
    gain, image = write_file(tmp_path / name, content), write_file(tmp_path / "b.exr", b"")
    for predictions, references in [(gain, image), (image, gain)]:
        with pytest.raises(InputError, match="gain in stops"):
            match_predictions(predictions, references)


@pytest.mark.parametrize(("content", "expects_warning"), [(b"other", True), (PREDICTION_MARKER.encode(), False)])
def test_swapped_arguments_give_a_warning(tmp_path, caplog, content, expects_warning):
    prediction = write_file(tmp_path / "a.exr", content)
    [match] = match_predictions(prediction, write_file(tmp_path / "b.exr", PREDICTION_MARKER.encode()))
    assert match.prediction == prediction
    assert ("written by gmlut predict" in caplog.text) == expects_warning
