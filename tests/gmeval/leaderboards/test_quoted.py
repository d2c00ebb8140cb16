import pandas as pd
import pytest

import gmeval
from gmdata import InputError
from tests.gmeval.support import write_score_file
from tests.support import invoke_command, write_file

TABLE = b"""method;psnr_pq;ssim_pq;PSNR;source
Other;;0,9;1;
Published;45,5;-;1;Doe 2020
"""


def test_quoted_scores_are_labelled_and_keep_their_digits(tmp_path):
    scores, quoted = write_score_file(tmp_path / "a.csv"), write_file(tmp_path / "quoted.csv", TABLE)
    for _ in range(2):  # the second run must recognise the header of the first
        result = invoke_command("gmeval", "leaderboard", scores, "--quoted", quoted, "--out", tmp_path / "out.csv")
        assert result.exit_code == 0
    cells = [[cell.strip() for cell in line.split("|")[1:4]] for line in result.stdout.splitlines()[4:7]]
    assert cells[0] == ["Published (quoted)", "45.5", ""]
    assert cells[2] == ["Other (quoted)", "", "0.9"]
    assert "come from Doe 2020; quoted.csv" in result.stdout
    assert "are ignored: psnr" in result.stderr
    table = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert list(table.quoted) == ["Doe 2020", "", "quoted.csv"]
    assert list(table["rank"]) == ["", "1", ""]
    gmeval.write_report(scores, tmp_path / "report.html", quoted=quoted, worst=0)
    assert "Published (quoted)" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="is an input"):
        gmeval.build_leaderboard(scores, quoted, quoted=quoted, overwrite=True)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("method,psnr\nx,30", "has no score"),
        ("method,psnr_pq\nx,30 dB", "finite number, got '30 dB'"),
        ("method,psnr_pq\nx,1e999", "finite number"),
        ("method,psnr_pq\nx,30\nx,31", "more than one row"),
        ("method,psnr_pq,preset\nx,30,hdrtv1k", "preset='hdrtv1k'"),
        ("method,psnr_pq,dataset\nx,30,other", "one of scenes, got 'other'"),
        ("method,psnr_pq,track\nx,30,max-gain", "track='max-gain'"),
    ],
)
def test_invalid_table_is_rejected(tmp_path, table, message):
    quoted = write_file(tmp_path / "quoted.csv", table.encode())
    with pytest.raises(InputError, match=message):
        gmeval.build_leaderboard(write_score_file(tmp_path / "a.csv"), quoted=quoted)
