import numpy as np

from gmeval import ScoreSet
from gmeval.leaderboards.grouping import MethodScores
from gmeval.leaderboards.plots import plot_quality_against_speed, plot_score_distribution
from tests.gmeval.support import write_score_file


def test_speed_plot_shows_timed_methods_with_separate_labels():
    rows = [
        {"method": "a", "psnr_pq": 30.0, "ms_4k": 5.0},
        {"method": "b", "psnr_pq": 30.0, "ms_4k": 5.0},
        {"method": "untimed", "psnr_pq": 31.0},
    ]
    [axes] = plot_quality_against_speed(rows, "psnr_pq").axes
    assert axes.get_xlabel() == "Time for a 4K image (ms)"
    assert axes.get_ylabel() == "PSNR PQ"
    assert axes.collections[0].get_offsets().tolist() == [[5, 30], [5, 30]]
    assert [label.get_text() for label in axes.texts] == ["a", "b"]
    assert not axes.texts[0].get_window_extent().overlaps(axes.texts[1].get_window_extent())
    assert plot_quality_against_speed(rows[2:], "psnr_pq") is None


def test_distribution_plot_shows_finite_scores(tmp_path):
    scores = ScoreSet.read(write_score_file(tmp_path / "a.csv", [20, np.inf, 30]))
    [axes] = plot_score_distribution([MethodScores("a", scores)], "psnr_pq").axes
    assert axes.get_xlabel() == "PSNR PQ of each image"
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a"]
    assert axes.collections[0].get_offsets()[:, 0].tolist() == [20, 30]
