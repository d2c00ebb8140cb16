import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gmeval
from gmdata import InputError
from tests.gmeval.support import BASE_SCORES, NOISE, write_score_file
from tests.support import invoke_command


def write_methods(root, scores_by_method, **options):
    return [write_score_file(root / f"{name}.csv", scores, **options) for name, scores in scores_by_method.items()]


def test_ranks_intervals_and_significance(tmp_path):
    methods = {
        "baseline": BASE_SCORES,
        "noisy": BASE_SCORES + NOISE - NOISE.mean() + 0.02,
        "better": BASE_SCORES + 0.3 + NOISE / 5,
    }
    result = invoke_command("gmeval", "leaderboard", *write_methods(tmp_path, methods), "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.columns[:5]) == ["method", "dataset", "psnr_pq", "delta_e_itp", "parameters"]
    assert list(table.method) == ["better", "noisy", "baseline"]
    assert list(table.psnr_pq) == pytest.approx([methods[name].mean() for name in table.method])
    # The first margin is significant only in a paired test: the unpaired intervals overlap.
    assert list(table.not_significant.fillna("")) == ["", "psnr_pq delta_e_itp", ""]
    assert table.interval_low[0] < table.psnr_pq[2] < table.interval_high[0]
    expected = stats.bootstrap([methods["better"] - methods["noisy"]], np.mean, method="percentile", rng=0)
    assert table.lead_low[0] == pytest.approx(expected.confidence_interval.low, abs=0.02)
    assert table.lead_high[0] == pytest.approx(expected.confidence_interval.high, abs=0.02)
    assert re.search(r"noisy +\| +\d+\.\d\d†", result.stdout)


def test_infinite_score_on_few_images_is_not_significant(tmp_path):
    first, _ = gmeval.build_leaderboard(write_methods(tmp_path, {"a": [np.inf, 40], "b": [20, 21]})).rows
    assert first["psnr_pq"] == np.inf
    assert first["interval_high"] == np.inf
    assert "psnr_pq" in first["not_significant"]


def test_equal_means_have_equal_ranks(tmp_path):
    files = write_methods(tmp_path, {"c": [10, 11], "b": [20, 21], "a": [21, 20]})
    table = gmeval.build_leaderboard(files, rank_by="delta_e_itp").to_frame()
    assert list(table["method"]) == ["a", "b", "c"]
    assert list(table["rank"]) == [1, 1, 3]


def test_duplicated_variants_do_not_narrow_the_interval(tmp_path):
    [expected] = gmeval.build_leaderboard(write_score_file(tmp_path / "scenes.csv", BASE_SCORES[:10])).rows
    groups = [f"scene{index // 8}" for index in range(80)]
    leaderboard = gmeval.build_leaderboard(
        write_score_file(tmp_path / "a.csv", BASE_SCORES[:10].repeat(8), groups=groups)
    )
    [row] = leaderboard.rows
    assert row["interval_low"] == pytest.approx(expected["interval_low"])
    assert row["interval_high"] == pytest.approx(expected["interval_high"])
    assert "80 images in 10 groups" in leaderboard.to_markdown()


def test_groups_of_one_file_apply_to_files_without_groups(tmp_path):
    ungrouped = write_score_file(tmp_path / "a.csv", BASE_SCORES + 1)
    grouped = write_score_file(tmp_path / "b.csv", groups=[f"scene{index % 3}" for index in range(40)])
    first, _ = gmeval.build_leaderboard([ungrouped, grouped]).rows
    assert first["groups"] == 3
    assert "psnr_pq" in first["not_significant"]


def test_variants_of_a_single_scene_give_an_unbounded_interval(tmp_path):
    [row] = gmeval.build_leaderboard(write_score_file(tmp_path / "a.csv", groups=["scene"] * 40)).rows
    assert row["interval_low"] == -np.inf
    assert row["interval_high"] == np.inf


def write_seeds(root, method, offsets):
    return [
        write_score_file(root / f"{method}{seed}.csv", BASE_SCORES + offset, method=method)
        for seed, offset in enumerate(offsets)
    ]


def test_seeds_give_a_standard_deviation_and_widen_the_significance_test(tmp_path):
    offsets = {"best": [3.0, 3.1, 3.2], "second": [0.3, 0.5], "third": [0.0, 0.2]}
    files = [path for method in offsets for path in write_seeds(tmp_path, method, offsets[method])]
    for _ in range(2):  # the second run must recognise the header of the first
        result = invoke_command("gmeval", "leaderboard", *files, "--seeds", "--out", tmp_path / "out.csv")
        assert result.exit_code == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.seeds) == [3, 2, 2]
    assert list(table.psnr_pq) == pytest.approx([BASE_SCORES.mean() + np.mean(values) for values in offsets.values()])
    assert list(table.psnr_pq_std) == pytest.approx([np.std(values, ddof=1) for values in offsets.values()])
    # Both seeds of "second" beat both of "third" on every image, but a t-test gives p = 0.17.
    assert list(table.not_significant.fillna("")) == ["", "psnr_pq delta_e_itp", ""]
    assert re.search(r"second +\| +\d+\.\d\d ± 0\.14†", result.stdout)


def test_tracks_are_ranked_separately(tmp_path):
    files = write_methods(tmp_path, {"a": BASE_SCORES + 1, "b": BASE_SCORES})
    files += write_methods(tmp_path / "given", {"a": BASE_SCORES + 5, "b": BASE_SCORES + 6}, track="max-gain")
    leaderboard = gmeval.build_leaderboard(files, tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    expected = [["blind", "a", 1], ["blind", "b", 2], ["max-gain", "b", 1], ["max-gain", "a", 2]]
    assert table[["track", "method", "rank"]].to_numpy().tolist() == expected
    titles = ["scenes, blind: 40 images", "scenes, given the maximum gain: 40 images"]
    assert [table.title for table in leaderboard.format_tables()] == titles


def test_metrics_select_the_columns_and_the_ranking_metric(tmp_path):
    path = write_score_file(tmp_path / "a.csv")
    leaderboard = gmeval.build_leaderboard(path, metrics="delta_e_itp")
    assert leaderboard.ranked_by == "delta_e_itp"
    assert "PSNR" not in leaderboard.to_latex()
    with pytest.raises(InputError, match="none has ssim_pq"):
        gmeval.build_leaderboard(path, metrics="psnr_pq,ssim_pq")
