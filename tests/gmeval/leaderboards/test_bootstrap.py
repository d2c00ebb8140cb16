import numpy as np
import pytest
from scipy import stats

from gmeval.leaderboards.bootstrap import RESAMPLE_COUNT, compute_interval, resample_seeds


def resample(seed_means, rng):
    return resample_seeds(np.broadcast_to(seed_means[:, None], (RESAMPLE_COUNT, len(seed_means), 1)), rng)[:, 0]


@pytest.mark.parametrize("seed_count", [2, 3, 5])
def test_identical_models_differ_significantly_in_at_most_5_percent_of_experiments(seed_count):
    rng = np.random.default_rng(0)
    intervals = [
        compute_interval(resample(first, rng) - resample(second, rng))
        for first, second in rng.normal(30, 1, (300, 2, seed_count))
    ]
    assert np.mean([low > 0 or high < 0 for low, high in intervals]) <= 0.05


def test_interval_over_seeds_is_that_of_a_t_test():
    rng = np.random.default_rng(0)
    seed_means = rng.normal(30, 1, 5)
    expected = stats.ttest_1samp(seed_means, 0).confidence_interval()
    low, high = compute_interval(resample(seed_means, rng))
    assert high - low == pytest.approx(expected.high - expected.low, rel=0.1)
