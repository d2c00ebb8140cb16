import colour
import numpy as np
import pytest
from scipy.signal import convolve2d

import gmeval
from gmeval.metrics.srsim import compute_srsim
from tests.gmeval.metrics.helpers import create_distorted_pair


def decimate_pq_luma(image, factor):
    luma = colour.models.eotf_inverse_ST2084(image.pixels.clip(0) * 203) @ [0.299, 0.587, 0.114]
    height, width = luma.shape
    start = factor // 2  # the offset of MATLAB's conv2(..., 'same') in the full convolution
    blurred = convolve2d(luma, np.ones((factor, factor)) / factor**2)[start:, start:]
    return blurred[:height:factor, :width:factor]


@pytest.mark.parametrize(("size", "factor"), [((383, 400), 1), ((640, 701), 3), ((1030, 900), 4)])
def test_decimation_matches_official_code(size, factor):
    prediction, reference = create_distorted_pair(size, "bt2020")
    expected = compute_srsim(decimate_pq_luma(prediction, factor), decimate_pq_luma(reference, factor), 1)
    assert gmeval.score(prediction, reference, "srsim_pq")["srsim_pq"] == pytest.approx(expected, abs=1e-5)
