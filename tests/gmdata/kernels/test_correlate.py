import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from gmdata.kernels.correlate import correlate
from tests.gmdata.kernels.helpers import create_noise, deterministic_examples, image_sizes

SCIPY_MODES = {"reflect": "mirror", "edge": "nearest", "constant": "constant"}


@deterministic_examples
@given(image_sizes, st.sampled_from(list(SCIPY_MODES)), st.integers(1, 2))
def test_correlate_matches_scipy(size, mode, step):
    image, taps = create_noise(*size), create_noise(5, 7) - 0.4
    expected = ndimage.correlate(image.astype(float), taps, mode=SCIPY_MODES[mode])[::step, ::step]
    np.testing.assert_allclose(correlate(image, taps, mode, step), expected, atol=1e-5)
