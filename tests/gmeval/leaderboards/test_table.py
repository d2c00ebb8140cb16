import pandas as pd
import pytest

import gmeval
from gmdata import InputError
from tests.gmeval.support import BASE_SCORES, SPECIAL_NAME, write_score_file
from tests.support import invoke_command, write_file

SUFFIXES = ["csv", "md", "tex"]


def test_outputs_have_each_test_set_with_costs_and_escaped_names(tmp_path):
    files = [
        write_score_file(tmp_path / f"{name}.csv", fingerprint_prefix=name, dataset=name, method=SPECIAL_NAME)
        for name in ("day", "night")
    ]
    costs = write_file(tmp_path / "costs.csv", f"method;parameters;ms_4k\n{SPECIAL_NAME};641545;6,2\n".encode())
    gmeval.build_leaderboard(files, [tmp_path / f"out.{suffix}" for suffix in SUFFIXES], costs=costs)
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.dataset) == ["day", "night"]
    assert list(table.ms_4k) == [6.2, 6.2]
    assert table.method[0] == f"'{SPECIAL_NAME}"
    assert r'\<script\>window.ran=1\</script\> \& é\_"x" \| \$y\$ 50% |' in (tmp_path / "out.md").read_text()
    assert r"\& é\_{''}x{''} \textbar{} \$y\$ 50\% & " in (tmp_path / "out.tex").read_text()
    with pytest.raises(InputError, match="overwritten"):
        gmeval.build_leaderboard(files, files[0], overwrite=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_rerun_with_more_methods_replaces_the_leaderboard(tmp_path, suffix):
    files = [write_score_file(tmp_path / "a.csv"), write_score_file(tmp_path / "added.csv", BASE_SCORES + 1)]
    output = tmp_path / f"out.{suffix}"
    gmeval.build_leaderboard(files[0], output)
    gmeval.build_leaderboard(files, output)
    assert "added" in output.read_text()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_edited_leaderboard_is_kept_unless_overwrite_is_set(tmp_path, suffix):
    scores, output = write_score_file(tmp_path / "a.csv"), tmp_path / f"out.{suffix}"
    gmeval.build_leaderboard(scores, output)
    output.write_text(output.read_text().replace("\n", ",note\n", 1))
    arguments = ["leaderboard", scores, "--out", tmp_path / "new.csv", "--out", output]
    assert invoke_command("gmeval", *arguments).exit_code == 1
    assert ",note" in output.read_text()
    assert not (tmp_path / "new.csv").exists()
    assert invoke_command("gmeval", *arguments, "--overwrite").exit_code == 0
    assert ",note" not in output.read_text()


def test_unknown_suffix_is_rejected_before_any_output(tmp_path):
    with pytest.raises(InputError, match=r"got '\.pdf'"):
        gmeval.build_leaderboard(write_score_file(tmp_path / "a.csv"), [tmp_path / "out.md", tmp_path / "out.pdf"])
    assert not (tmp_path / "out.md").exists()
