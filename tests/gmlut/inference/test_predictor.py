import numpy as np
import pytest
import torch

from gmdata import InputError, SdrImage
from gmlut import Predictor
from gmlut.models import create_model
from tests.kernel_cases import create_perturbed_model, create_random_codes
from tests.support import compute_max_stops_error


@pytest.fixture(scope="module", params=["gmlut", "gmlut-plus"])
def predictor(request):
    return Predictor(create_perturbed_model(request.param, 0.03), "cpu")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gmlut", "CpuBackend"), ("gmlut-no-gain", "EagerBackend"), ("svdlut", "EagerBackend")],
)
def test_backend_is_selected_at_load_time(name, expected):
    assert type(Predictor(create_model(name), "cpu").backend).__name__ == expected


@pytest.mark.parametrize("gain_side", [None, 100, 1])
@pytest.mark.parametrize("size", [(7, 5), (1, 300), (512, 601)])
def test_every_input_type_matches_eager(predictor, size, gain_side):
    codes = create_random_codes(2, size)
    expected = predictor.eager(codes, gain_side=gain_side)
    for tensor in (codes, codes / 255):
        assert compute_max_stops_error(predictor.predict(tensor, gain_side=gain_side), expected) < 1e-4
    arrays = codes.permute(0, 2, 3, 1).numpy()
    for batch in (arrays, arrays / 255, list(arrays.astype(np.uint16) * 257), list(map(SdrImage, arrays))):
        actual = [image.pixels for image in predictor.predict(batch, gain_side=gain_side)]
        assert compute_max_stops_error(actual, expected.permute(0, 2, 3, 1)) < 1e-4


def test_result_keeps_primaries_and_is_not_overwritten_by_next_call(predictor):
    codes = create_random_codes(2, (600, 700)).permute(0, 2, 3, 1).numpy()
    first = predictor.predict(codes[0, ::-1], primaries="display-p3")
    expected = first.pixels.copy()
    predictor.predict(codes[1])
    assert first.primaries == "display-p3"
    assert first.pixels.dtype == np.float32
    np.testing.assert_array_equal(first.pixels, expected)


@pytest.mark.parametrize(
    "sdr",
    [
        np.zeros((4, 4), "u1"),
        np.zeros((4, 4, 4), "u1"),
        np.zeros((4, 4, 3), int),
        torch.zeros(4, 4, 3),
        "a.jpg",
    ],
    ids=["2D", "RGBA", "int64", "channels-last tensor", "path"],
)
def test_invalid_shape_or_type_is_rejected(predictor, sdr):
    with pytest.raises(InputError):
        predictor.predict(sdr)


@pytest.mark.parametrize("name", ["gmlut", "svdlut"])
@pytest.mark.parametrize("value", [255, 1.1, -0.5, np.nan, np.inf])
def test_floating_point_input_outside_unit_range_is_rejected(name, value):
    predictor, tensor = Predictor(create_model(name), "cpu"), torch.full((3, 4, 5), 0.5)
    predictor.predict(tensor)
    tensor[1, 2, 3] = value
    for sdr in (tensor, tensor[None].half(), tensor.double(), tensor.permute(1, 2, 0).numpy()):
        with pytest.raises(InputError, match="from 0 to 1"):
            predictor.predict(sdr)


def test_rounding_error_outside_unit_range_is_clamped(predictor):
    tensor = torch.linspace(-1e-6, 1 + 1e-6, 60).view(3, 4, 5)
    expected = predictor.predict(tensor.clamp(0, 1))
    torch.testing.assert_close(predictor.predict(tensor), expected)
    actual = predictor.predict(tensor.permute(1, 2, 0).numpy()).pixels
    np.testing.assert_array_equal(actual, expected.permute(1, 2, 0))


def test_headroom_compresses_without_clipping(shipped_predictor):
    ramp = np.arange(256, dtype=np.uint8)[None, :, None] * np.ones((8, 1, 3), np.uint8)
    limited = shipped_predictor.predict(ramp, headroom=0.5).pixels[4, :, 1]
    assert 1.3 < limited.max() <= 2**0.5 + 1e-6
    assert (np.diff(limited) > 0).all()
    without_gain = shipped_predictor.predict(ramp, headroom=0).pixels
    np.testing.assert_allclose(without_gain, SdrImage(ramp).to_linear().pixels, atol=1e-5)
