import numpy as np
import pytest

from gmdata import HdrImage, InputError, SdrImage


def test_sdr_codes_round_trip_through_linear_rgb():
    codes = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    np.testing.assert_array_equal(SdrImage.from_linear(SdrImage(codes).to_linear()).pixels, codes)


@pytest.mark.parametrize(
    ("pixels", "primaries", "reason"),
    [
        (np.ones((4, 4)), "bt709", "x 3"),
        (np.ones((4, 4, 3), "u1"), "bt709", "floating"),
        (np.ones((4, 4, 3)), "p3", "p3"),
    ],
)
def test_hdr_image_rejects_invalid_arguments(pixels, primaries, reason):
    with pytest.raises(InputError, match=reason):
        HdrImage(pixels, primaries)
