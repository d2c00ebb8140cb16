import numpy as np
import pytest

from gmdata.kernels.pointwise import compute_min_max
from tests.gmdata.kernels.helpers import create_noise


@pytest.mark.parametrize(("size", "offset"), [((9, 70), -0.5), ((9, 70), -2), ((1, 1), 0)])
def test_min_max_matches_numpy_and_propagates_non_finite_values(size, offset):
    image = create_noise(*size, 3) + offset
    assert compute_min_max(image) == (image.min(), image.max())
    for value in (np.nan, -np.nan, np.inf):
        image[0, 0, 1] = value
        assert not np.isfinite(compute_min_max(image)).all()
