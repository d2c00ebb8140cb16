import numpy as np
import pytest

import gmeval
from gmdata import HdrImage
from tests.support import compute_psnr_pq


def test_highlight_score_uses_only_the_brightest_five_percent():
    reference = np.linspace(0.1, 8, 100)[:, None, None] * np.ones((100, 20, 3))
    prediction = reference * 0.9
    prediction[:95] = 0
    scores = gmeval.score(HdrImage(prediction), HdrImage(reference), ["psnr_pq_highlights"])
    expected = compute_psnr_pq(HdrImage(prediction[95:]), HdrImage(reference[95:]))
    assert scores["psnr_pq_highlights"] == pytest.approx(expected)
