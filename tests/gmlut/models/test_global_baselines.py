import numpy as np

from gmlut import Predictor
from gmlut.models import create_model
from gmlut.models.base import TrainingTarget
from gmlut.ops.domains import DOMAINS
from tests.gmlut.models.helpers import create_random_view
from tests.support import create_renditions


def test_bt2446a_matches_published_luminances():
    codes = np.array([[[0.1] * 3, [0.25] * 3, [0.5] * 3, [0.75] * 3, [1.0] * 3, [0.8, 0.4, 0.2]]])
    nits = Predictor(create_model("bt2446a"), "cpu").predict(codes, "bt2020").pixels[0] * 203
    np.testing.assert_allclose(nits[:5, 1], [1.10, 11.63, 76.28, 278.98, 999.52], atol=0.01)
    np.testing.assert_allclose(nits[5], [250.74, 42.54, 6.36], atol=0.01)


def test_sdr_baseline_applies_the_srgb_curve():
    sdr, _ = create_renditions()
    prediction = Predictor(create_model("sdr"), "cpu").predict(sdr)
    np.testing.assert_allclose(prediction.pixels, sdr.to_linear().pixels, atol=1e-6)


def test_global_curve_recovers_a_known_gain_curve():
    view, model = create_random_view(1, (60, 60)), create_model("curve")
    hdr = DOMAINS["gain"].to_hdr(2 * view.sdr**2, view.sdr)
    model.initialise_from_data(view, TrainingTarget(hdr, None, None))
    np.testing.assert_allclose(model.stops.detach(), 2 * np.linspace(0, 1, 256) ** 2, atol=1e-3)
