import math

import pytest
import torch

from gmdata import InputError
from gmdata.colour import compute_conversion_matrix
from gmlut.models.base import Output, TrainingTarget, View
from gmlut.models.gmlut_plus import GmlutPlus
from gmlut.models.gmlut_plus_network import GmlutPlusNetwork, create_constants
from gmlut.ops.layers import NumpyLayers
from tests.kernel_cases import create_random_codes

THUMBNAIL = create_random_codes(2, (256, 256)) / 255 * torch.linspace(0, 1, 256)
CALIBRATION = {"estimate_scale": 0.8, "estimate_exponent": 0.5}


def create_conditioned_model():
    torch.manual_seed(0)
    model = GmlutPlus(conditioned=True, **CALIBRATION).eval()
    for parameter in model.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)
    return model


@pytest.mark.parametrize("max_gain", [None, torch.tensor([0.5, 3.0])])
def test_conditioned_numpy_network_matches_torch(max_gain):
    model = create_conditioned_model()
    weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    network = GmlutPlusNetwork(NumpyLayers(weights | create_constants()), conditioned=True, **CALIBRATION)
    actual = network.predict_output(THUMBNAIL.numpy(), None if max_gain is None else max_gain.numpy()).tables
    for array, expected in zip(actual, model.predict_tables(THUMBNAIL, max_gain), strict=True):
        torch.testing.assert_close(torch.from_numpy(array), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("estimate", "expected"), [(0.1, 0.3), (0.5, 0.5), (4, 1.6), (100, 4)])
def test_blind_tables_are_those_of_calibrated_estimate(estimate, expected):
    model = create_conditioned_model()
    model.estimate.weight.data.zero_()
    model.estimate.bias.data.fill_(math.log2(estimate))
    blind = model.predict_tables(THUMBNAIL)
    torch.testing.assert_close(blind, model.predict_tables(THUMBNAIL, torch.full((2,), float(expected))))
    assert not torch.allclose(blind.lut, model.predict_tables(THUMBNAIL, torch.full((2,), 2.5)).lut, atol=1e-3)


def test_conditioned_loss_separates_shape_from_amount():
    model = create_conditioned_model()
    view = View.from_image(THUMBNAIL[..., ::4, ::4])._replace(max_gain=torch.ones(2))
    gain = view.sdr.mean(dim=1, keepdim=True).expand_as(view.sdr)
    to_bt2020 = torch.tensor(compute_conversion_matrix("bt709", "bt2020")).float().expand(2, 3, 3)
    target = TrainingTarget(model.to_hdr(gain, view.sdr), torch.ones(2), to_bt2020)
    assert model.compute_loss(Output(gain), view, target) < 1e-4
    assert model.compute_loss(Output(2 * gain), view, target) == pytest.approx(math.log(2) ** 2, abs=1e-3)
    assert model.compute_loss(Output(gain.flip(3)), view, target) > 1


@pytest.mark.parametrize("options", [{"domain": "pq"}, {"estimate_scale": 0.0}, {"estimate_exponent": 2.0}])
def test_invalid_option_is_rejected(options):
    with pytest.raises(InputError, match=next(iter(options))):
        GmlutPlus(conditioned=True, **options)
