import re

from gmeval import METRICS
from gmeval.leaderboards.citations import format_bibtex
from gmeval.presets import PRESETS


def list_keys(metrics, preset=None):
    return re.findall(r"^@\w+\{(\w+),", format_bibtex(metrics, preset), re.MULTILINE)


def test_only_the_metrics_and_benchmark_in_use_are_cited():
    assert list_keys(["ssim_linear", "pu21_ssim"], "gmnet-real") == ["wang2004ssim", "mantiuk2021pu21", "liao2025gmnet"]


def test_every_preset_and_every_metric_except_plain_psnr_has_a_citation():
    assert [name for name in METRICS if not list_keys([name])] == ["psnr_linear"]
    assert all(list_keys([], preset) for preset in PRESETS)
