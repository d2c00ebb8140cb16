import shutil

import pandas
import pytest

import gmdata
import gmlut
from gmlut.experiments import demo
from tests.gmlut.training.support import read_files
from tests.support import invoke_command, write_file


def test_demo_ranks_gmlut_above_the_sdr_baseline_and_can_be_repeated(tmp_path, monkeypatch):
    for name, count in {"SCENE_COUNT": 12, "TEST_SCENE_COUNT": 3, "VAL_SCENE_COUNT": 2}.items():
        monkeypatch.setattr(demo, name, count)
    result = invoke_command("gmlut", "demo", "--out", tmp_path, "--steps", 30)
    assert result.exit_code == 0
    assert "| gmlut " in result.stdout
    table = pandas.read_csv(tmp_path / "leaderboard.csv").set_index("method")
    assert table.psnr_pq["gmlut"] > table.psnr_pq["sdr"] + 3
    assert set(pandas.read_csv(tmp_path / "dataset/manifest.csv").kind) == {"raw", "gain-map"}
    assert [gmdata.inspect(path)["kind"] for path in (tmp_path / "ultrahdr").glob("*.jpg")] == ["gain-map"] * 3
    assert invoke_command("gmlut", "demo", "--out", tmp_path, "--steps", 30).stdout == result.stdout


@pytest.mark.parametrize("name", ["sources/scene01.jpg", "dataset/manifest.csv", "dataset/dataset.json", "report.html"])
def test_foreign_file_stops_the_demo_before_any_write(tmp_path, monkeypatch, name):
    monkeypatch.setattr(demo, "SCENE_COUNT", 2)
    write_file(tmp_path / name, b"user data")
    result = invoke_command("gmlut", "demo", "--out", tmp_path)
    assert result.exit_code == 1
    assert "--overwrite" in result.stderr
    assert read_files(tmp_path) == {name: b"user data"}


def test_demo_never_adds_to_another_data_set(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "SCENE_COUNT", 2)
    shutil.copytree(dataset.root, tmp_path / "dataset")
    expected = read_files(tmp_path)
    with pytest.raises(gmdata.InputError, match="did not build"):
        gmlut.run_demo(tmp_path, overwrite=True)
    assert read_files(tmp_path) == expected
