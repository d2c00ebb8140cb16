import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gmdata
import gmeval
from gmdata import HdrImage, InputError
from gmeval import batch_scoring
from tests.gmeval.support import invoke_score, write_image_pairs
from tests.support import IN_PROCESS, create_renditions, write_file, write_scenes

DEFAULT_COLUMNS = [
    "psnr_linear",
    "ssim_linear",
    "srsim_linear",
    "psnr_pq",
    "ssim_pq",
    "srsim_pq",
    "delta_e_itp",
    "hdrvdp3",
]


def test_scores_do_not_depend_on_the_file_format(tmp_path):
    reference = HdrImage(create_renditions()[1].pixels, "bt709")
    prediction = HdrImage(reference.pixels**0.8, "bt709")
    images_and_tolerances = {
        "bt709.exr": (prediction, 1e-9),
        "bt2020.exr": (prediction.to("bt2020"), 1e-5),
        "half.exr": (HdrImage(prediction.pixels.astype(np.float16)), 2e-4),
        "pq.png": (prediction, 1e-4),
        "ultra.jpg": (prediction, 0.02),
    }
    for name, (image, _) in images_and_tolerances.items():
        gmdata.write_hdr(tmp_path / "gt" / f"{Path(name).stem}.exr", reference)
        gmdata.write_hdr(tmp_path / "pred" / name, image)
    assert invoke_score(tmp_path).exit_code == 0
    table = pd.read_csv(tmp_path / "scores.csv", index_col=0)
    assert table.index.name == "name"
    assert list(table.columns[:8]) == DEFAULT_COLUMNS
    assert set(table.white_nits) == {203}
    assert set(table.primaries) == {"bt2020"}
    assert set(table.pixels_per_degree) == {50}
    assert set(table.width) == {128}
    expected = gmeval.score(prediction, reference)
    for name, (_, tolerance) in images_and_tolerances.items():
        assert dict(table.loc[Path(name).stem, list(expected)]) == pytest.approx(expected, rel=tolerance)


def test_failures_are_reported_and_no_mean_is_printed(tmp_path):
    write_scenes(tmp_path / "gt", range(5))
    write_scenes(tmp_path / "pred", [0])
    write_scenes(tmp_path / "pred", [1], (64, 95))
    gmdata.write_hdr(tmp_path / "pred/scene02.exr", HdrImage(np.full((64, 96, 3), np.inf)))
    write_file(tmp_path / "pred/scene03.exr", b"invalid")
    result = invoke_score(tmp_path)
    assert result.exit_code == 1
    assert result.stdout == ""
    assert "scene01: sizes differ" in result.stderr
    assert "scene02: the prediction has 6144 non-finite" in result.stderr
    assert "scene03.exr" in result.stderr
    assert "scene04: has no prediction" in result.stderr
    assert list(pd.read_csv(tmp_path / "scores.csv").psnr_pq.isna()) == [False, True, True, True, True]
    assert tmp_path.name not in (tmp_path / "scores.csv").read_text()
    with pytest.raises(InputError, match="4 of 5"):
        gmeval.build_leaderboard(tmp_path / "scores.csv")


def test_dataset_is_scored_on_its_test_split(dataset, tmp_path):
    pairs = dataset.pairs("test")
    predictions = tmp_path / "pred"
    for stored in pairs:
        gmdata.write_hdr(predictions / f"{stored.entry.id}.exr", stored.pair().hdr())
    scores = gmeval.score_folder(predictions, dataset.root, tmp_path / "s.csv", maps=tmp_path / "maps")
    assert [row["name"] for row in scores.rows] == [stored.entry.id for stored in pairs]
    stored_scores = gmeval.ScoreSet.read(tmp_path / "s.csv")
    assert stored_scores.means()["psnr_pq"] == np.inf
    assert [row["group"] for row in stored_scores.rows] == [stored.entry.group for stored in pairs]
    assert len(list((tmp_path / "maps").glob("*.png"))) == 2
    assert scores.rows == gmeval.score_folder(predictions, dataset.root, workers=IN_PROCESS).rows
    for path in (dataset.root / "manifest.csv", dataset.root / "dataset.json", pairs[0].path("gain")):
        with pytest.raises(InputError, match="overwritten"):
            gmeval.score_folder(predictions, dataset.root, path, overwrite=True)


@pytest.mark.parametrize(("white_nits", "expected_indices"), [(203.0, [0, 2, 3]), (100.0, [0, 1, 2, 3])])
def test_resumed_run_reuses_only_unchanged_rows(tmp_path, monkeypatch, white_nits, expected_indices):
    write_scenes(tmp_path / "gt", range(4))
    write_scenes(tmp_path / "pred", range(4))
    arguments = tmp_path / "pred", tmp_path / "gt", tmp_path / "s.csv"
    score_match = batch_scoring._score_match
    scored_indices = []

    def interrupt_third_image(settings, match):
        if match.name == "scene02":
            raise KeyboardInterrupt
        return score_match(settings, match)

    def record_index(settings, match):
        scored_indices.append(int(match.name[-2:]))
        return score_match(settings, match)

    monkeypatch.setattr(batch_scoring, "_score_match", interrupt_third_image)
    with pytest.raises(KeyboardInterrupt):
        gmeval.score_folder(*arguments, workers=IN_PROCESS)
    gmdata.write_hdr(tmp_path / "pred/scene00.exr", HdrImage(np.ones((64, 96, 3))))
    monkeypatch.setattr(batch_scoring, "_score_match", record_index)
    scores = gmeval.score_folder(*arguments, protocol=gmeval.Protocol(white_nits=white_nits), workers=IN_PROCESS)
    assert [row["psnr_pq"] < np.inf for row in scores.rows] == [True, False, False, False]
    assert scored_indices == expected_indices


def test_scoring_imports_neither_torch_nor_pandas(tmp_path):
    write_image_pairs(tmp_path, 1)
    script = """
import sys
from gmlut_cli.evaluate import main
main(["score", "pred", "gt", "--metrics", "all", "--workers", "0"], standalone_mode=False)
assert not {"torch", "pandas"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_rerun_replaces_its_score_file_and_maps(tmp_path):
    write_image_pairs(tmp_path, 1)
    for metrics in ("psnr_pq", "ssim_pq"):
        assert invoke_score(tmp_path, "--metrics", metrics, "--maps", tmp_path / "maps").exit_code == 0
        assert gmeval.ScoreSet.read(tmp_path / "scores.csv").metrics == (metrics,)
    images = [gmdata.read_hdr(tmp_path / directory / "scene00.exr") for directory in ("pred", "gt")]
    with Image.open(tmp_path / "maps/scene00.png") as stored_map:
        np.testing.assert_allclose(np.asarray(stored_map) / 255, gmeval.visibility_map(*images), atol=0.51 / 255)


@pytest.mark.parametrize("name", ["scores.csv", "maps/scene01.png"])
def test_foreign_output_is_kept_unless_overwrite_is_set(tmp_path, name):
    write_image_pairs(tmp_path)
    path = write_file(tmp_path / name, b"name,grade\nAda,1\n")
    options = "--metrics", "psnr_pq", "--maps", tmp_path / "maps"
    result = invoke_score(tmp_path, *options)
    assert result.exit_code == 1
    assert "--overwrite" in result.stderr
    assert path.read_bytes() == b"name,grade\nAda,1\n"
    assert not (tmp_path / "maps/scene00.png").exists()
    assert invoke_score(tmp_path, *options, "--overwrite").exit_code == 0
    assert b"Ada,1" not in path.read_bytes()


def test_outputs_of_another_method_are_kept(tmp_path):
    write_image_pairs(tmp_path, 1)
    invoke_score(tmp_path, "--metrics", "psnr_pq", "--maps", tmp_path / "maps")
    other = shutil.copytree(tmp_path / "pred", tmp_path / "other")
    for output in ({"out": tmp_path / "scores.csv"}, {"maps": tmp_path / "maps"}):
        with pytest.raises(InputError, match="--overwrite"):
            gmeval.score_folder(other, tmp_path / "gt", **output)


def test_score_file_with_an_added_column_is_kept(tmp_path):
    write_image_pairs(tmp_path, 1)
    invoke_score(tmp_path, "--metrics", "psnr_pq")
    pd.read_csv(tmp_path / "scores.csv").assign(note="halo").to_csv(tmp_path / "scores.csv", index=False)
    assert "--overwrite" in invoke_score(tmp_path).stderr


def test_version_1_score_file_is_replaced_by_a_rerun(tmp_path):
    root = shutil.copytree(Path(__file__).parents[1] / "fixtures/v1", tmp_path / "v1")
    gmeval.score_folder(
        root / "predictions", root / "dataset", root / "scores.csv", metrics="psnr_pq", workers=IN_PROCESS
    )
    assert gmeval.ScoreSet.read(root / "scores.csv").metrics == ("psnr_pq",)
