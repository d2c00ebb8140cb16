import numpy as np
import pytest
import torch

from gmdata import InputError, SdrImage
from gmdata.gain import compute_max_gain
from gmlut import Predictor, load
from gmlut.inference.backends.eager import EagerBackend
from gmlut.inference.options import PredictionOptions
from gmlut.inference.strength import MAX_WEIGHT, solve_max_gain_weight
from tests.support import compute_max_stops_error


def create_scene(height, width):
    """Return a dim, noisy gradient with one clipped light source."""
    y, x = np.meshgrid(np.linspace(0, 1, height), np.linspace(0, 1, width), indexing="ij")
    light = 1.5 * np.exp(-((x - 0.7) ** 2 + (y - 0.2) ** 2) / 0.01)
    signal = (0.5 * x + light)[..., None] * [1, 0.9, 0.7] + np.random.default_rng(0).normal(0, 0.01, (height, width, 3))
    return (signal.clip(0, 1) * 255).astype(np.uint8)


@pytest.mark.parametrize("max_gain", [0.3, 1.2, 4])
@pytest.mark.parametrize(("size", "primaries"), [((90, 120), "bt709"), ((900, 1300), "display-p3")])
@pytest.mark.parametrize("model", [None, "bt2446a"])
def test_measured_max_gain_equals_requested(model, size, primaries, max_gain):
    sdr = SdrImage(create_scene(*size), primaries)
    hdr = load(device="cpu", model=model).predict(sdr, max_gain=max_gain)
    assert compute_max_gain(sdr.to_linear().pixels, hdr.pixels, primaries) == pytest.approx(max_gain, rel=0.01)


@pytest.mark.parametrize("options", [{"max_gain": 3}, {"headroom": 0.4}, {"max_gain": 3, "headroom": 1}])
def test_kernel_matches_eager_for_every_input_type(shipped_predictor, options):
    codes = create_scene(90, 120)
    eager = EagerBackend(shipped_predictor.model, torch.device("cpu"))
    expected = eager.predict_array(codes, "bt709", PredictionOptions(**options))
    assert expected.max() <= 2 ** options.get("headroom", np.inf) + 1e-6
    for pixels in (codes, codes.astype(np.uint16) * 257, codes / 255):
        assert compute_max_stops_error(shipped_predictor.predict(pixels, **options).pixels, expected) < 1e-4
    tensor = Predictor(shipped_predictor.model, "cpu").predict(torch.from_numpy(codes).permute(2, 0, 1), **options)
    assert compute_max_stops_error(tensor.permute(1, 2, 0), expected) < 1e-4


def test_prediction_without_gain_is_unchanged():
    codes = create_scene(20, 30)
    hdr = load(device="cpu", model="sdr").predict(codes, max_gain=2)
    np.testing.assert_allclose(hdr.pixels, SdrImage(codes).to_linear().pixels, atol=1e-5)


@pytest.mark.parametrize(("gain", "expected"), [(1, 2), (4, 0.5), (0.01, MAX_WEIGHT), (-1, 1)])
@pytest.mark.parametrize("pixel_count", [1, 1000])
def test_weight_for_uniform_gain(pixel_count, gain, expected):
    base = np.full((pixel_count, 3), 0.5, np.float32)
    assert solve_max_gain_weight(base, (base + 1 / 64) * 2**gain - 1 / 64, "bt709", 2) == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize("max_gain", [0.29, 4.1, float("nan"), "reference"])
def test_max_gain_outside_range_is_rejected(shipped_predictor, max_gain):
    with pytest.raises(InputError, match=r"max_gain must be from 0\.3 to 4 stops"):
        shipped_predictor.predict(create_scene(4, 4), max_gain=max_gain)
