import numpy as np
import pytest
import torch

from gmdata import HdrImage
from gmdata.colour import compute_conversion_matrix
from gmlut.metrics.psnr import compute_pq_mse
from tests.support import compute_psnr_pq


def test_pq_mse_matches_psnr_pq_in_the_primaries_of_each_image():
    prediction, reference = np.random.default_rng(0).uniform(0.01, 8, (2, 2, 6, 7, 3))
    primaries = ["bt709", "display-p3"]
    to_bt2020 = np.stack([compute_conversion_matrix(name, "bt2020") for name in primaries])
    errors = compute_pq_mse(
        torch.tensor(prediction).movedim(3, 1), torch.tensor(reference).movedim(3, 1), torch.tensor(to_bt2020)
    )
    for index, name in enumerate(primaries):
        expected = compute_psnr_pq(HdrImage(prediction[index], name), HdrImage(reference[index], name))
        assert -10 * errors[index].log10().item() == pytest.approx(expected, abs=1e-3)
