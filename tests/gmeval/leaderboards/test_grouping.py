import pytest

import gmeval
from gmdata import InputError
from gmeval import Protocol
from tests.gmeval.support import BASE_SCORES, write_score_file


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": Protocol(primaries="bt709")}, "primaries bt709 against bt2020"),
        ({"protocol": Protocol(pixels_per_degree=60)}, "pixels_per_degree"),
        ({"fingerprint_prefix": "other"}, "different references"),
        ({"scores": BASE_SCORES[1:]}, "39 against 40"),
        ({"method": "a"}, "--method"),
    ],
)
def test_incomparable_score_files_are_rejected(tmp_path, options, message):
    files = [
        write_score_file(tmp_path / "a.csv", method="a"),
        write_score_file(tmp_path / "b.csv", **options),
    ]
    with pytest.raises(InputError, match=message):
        gmeval.build_leaderboard(files, tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
