import colour
import numpy as np
import pytest

from gmdata.colour import (
    compute_conversion_matrix,
    compute_rgb_to_xyz_matrix,
    decode_pq,
    decode_srgb,
    encode_pq,
)
from gmdata.kernels.pointwise import encode_pq_codes

SPACES = {"bt709": "ITU-R BT.709", "display-p3": "Display P3", "bt2020": "ITU-R BT.2020"}
SIGNAL = np.linspace(0, 1, 1001)


@pytest.mark.parametrize("source", SPACES)
@pytest.mark.parametrize("target", SPACES)
def test_matrices_match_colour_science(source, target):
    expected = colour.matrix_RGB_to_RGB(SPACES[source], SPACES[target])
    np.testing.assert_allclose(compute_conversion_matrix(source, target), expected, atol=1e-9)


def test_other_white_points_use_bradford_adaptation():
    aces = colour.RGB_COLOURSPACES["ACES2065-1"]
    actual = np.linalg.solve(
        compute_rgb_to_xyz_matrix("bt2020"),
        compute_rgb_to_xyz_matrix([*aces.primaries.ravel(), *aces.whitepoint]),
    )
    np.testing.assert_allclose(actual, colour.matrix_RGB_to_RGB(aces, "ITU-R BT.2020", "Bradford"), atol=1e-8)


def test_transfer_functions_match_colour_science():
    np.testing.assert_allclose(decode_srgb(SIGNAL), colour.models.eotf_sRGB(SIGNAL), atol=1e-12)
    np.testing.assert_allclose(decode_pq(SIGNAL), colour.models.eotf_ST2084(SIGNAL), rtol=1e-9)
    np.testing.assert_allclose(encode_pq(SIGNAL * 1e4), colour.models.eotf_inverse_ST2084(SIGNAL * 1e4))


def test_pq_kernel_matches_formula_within_rounding():
    nits = np.geomspace(1e-5, 2e4, 3000, dtype=np.float32).reshape(1, -1, 3)
    expected = colour.models.eotf_inverse_ST2084(np.minimum(nits, 1e4)) * 65535
    assert np.abs(encode_pq_codes(nits, 1.0) - expected).max() < 0.53
