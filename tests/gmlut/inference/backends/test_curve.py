import numpy as np
import pytest

from gmlut import Predictor
from gmlut.inference.backends.curve import CurveBackend
from tests.kernel_cases import create_perturbed_model, create_random_codes
from tests.support import compute_max_stops_error


@pytest.mark.parametrize("gain_side", [None, 20])
@pytest.mark.parametrize("name", ["sdr", "curve"])
def test_every_input_type_matches_eager(name, gain_side):
    predictor = Predictor(create_perturbed_model(name, 0.1), "cpu")
    assert isinstance(predictor.backend, CurveBackend)
    codes = create_random_codes(1, (31, 45))
    expected = predictor.eager(codes, gain_side=gain_side)
    assert compute_max_stops_error(predictor.predict(codes, gain_side=gain_side), expected) < 1e-4
    pixels = codes[0].permute(1, 2, 0).numpy()
    for array in (pixels, pixels.astype(np.uint16) * 257, pixels / 255):
        actual = predictor.predict(array, gain_side=gain_side).pixels
        assert compute_max_stops_error(actual, expected[0].permute(1, 2, 0)) < 1e-4
