import shutil

import pandas as pd
import pytest

import gmeval
from gmdata import InputError
from gmeval import ScoreSet
from tests.gmeval.support import BASE_SCORES, write_score_file


def test_file_saved_by_a_spreadsheet_ranks_with_the_original(tmp_path):
    original = write_score_file(tmp_path / "a.csv")
    table = pd.read_csv(original).sort_values("psnr_pq")
    table.to_csv(tmp_path / "b.csv", sep=";", decimal=",", encoding="utf-8-sig")
    first, second = gmeval.build_leaderboard([original, tmp_path / "b.csv"]).rows
    assert first["psnr_pq"] == pytest.approx(second["psnr_pq"], abs=1e-9)


def test_frame_has_the_exact_scores(tmp_path):
    assert list(ScoreSet.read(write_score_file(tmp_path / "a.csv")).to_frame().psnr_pq) == list(BASE_SCORES)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("psnr_pq", "nan", "name='p0': psnr_pq must be a number, got 'nan'"),
        ("width", "inf", "width must be an integer"),
        ("format_version", "inf", "format_version must be an integer"),
        ("format_version", "2", "upgrade gmlut"),
        ("white_nits", "100", "different protocols"),
        ("gt_fingerprint", "", "gt_fingerprint is empty"),
        ("name", "p1", "occurs in 2 rows"),
    ],
)
def test_invalid_cell_is_reported(tmp_path, column, cell, message):
    path = write_score_file(tmp_path / "a.csv")
    table = pd.read_csv(path, dtype=str)
    table.loc[0, column] = cell
    table.to_csv(path, index=False)
    with pytest.raises(InputError, match=message):
        ScoreSet.read(path)


def test_paths_are_stored_relative_to_the_file(tmp_path):
    path = write_score_file(tmp_path / "old/a.csv")
    assert tmp_path.name not in path.read_text()
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert ScoreSet.read(tmp_path / "new/a.csv").metadata["references"] == str(tmp_path / "new/gt")


def test_path_in_another_top_level_directory_is_not_disclosed(tmp_path):
    path = write_score_file(tmp_path / "a.csv", predictions="/example/alice/gmnet")
    assert "alice" not in path.read_text()
    assert ScoreSet.read(path).metadata["predictions"] == "/example/alice/gmnet"
    published = shutil.copy(path, tmp_path.parent / f"{tmp_path.name}.csv")
    assert ScoreSet.read(published).metadata["predictions"].endswith("/gmnet")
