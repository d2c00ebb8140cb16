import numpy as np

from gmdata.develop.projection import is_panorama, sample_perspective_view
from tests.gmdata.develop.helpers import create_grey_image

LONGITUDE, VERTICAL_RAMP = np.meshgrid(np.linspace(0, 2 * np.pi, 256, endpoint=False), np.linspace(4, 1, 128))
PANORAMA = create_grey_image(VERTICAL_RAMP * (1 + 0.1 * np.sin(LONGITUDE)))


def test_panorama_must_be_continuous_at_its_seam():
    assert is_panorama(PANORAMA)
    assert not is_panorama(create_grey_image(VERTICAL_RAMP * (1 + LONGITUDE)))


def test_perspective_view_is_upright_with_aspect_ratio_4_to_3():
    view = sample_perspective_view(PANORAMA, np.random.default_rng(0)).pixels
    assert sorted(view.shape) == [3, 72, 96]
    assert view[0].mean() > view[-1].mean() + 0.4
