import pytest
import torch

from gmdata import InputError
from gmdata.colour import compute_conversion_matrix
from gmlut.models import create_model
from gmlut.models.base import Output, TrainingTarget, View
from gmlut.models.baseline import Baseline
from gmlut.ops.domains import decode_srgb_tensor
from gmlut.ops.encodings import ENCODINGS, apply_colour_matrix, encode_srgb_tensor
from tests.kernel_cases import create_random_codes


class Scaling(Baseline):
    factor = 1.0

    def forward(self, view):
        return Output(self.factor * view.sdr)


def convert_primaries(linear_rgb, source, target):
    return apply_colour_matrix(compute_conversion_matrix(source, target), linear_rgb)


@pytest.mark.parametrize("name", ENCODINGS)
def test_output_conversions_are_inverses(name):
    sdr = create_random_codes(1, (5, 7)) / 300 + 0.1
    hdr, domain = 3 * sdr**2.2, ENCODINGS[name].output
    torch.testing.assert_close(domain.to_hdr(domain.from_hdr(hdr, sdr), sdr), hdr, rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize("primaries", ["display-p3", "bt2020"])
def test_result_does_not_depend_on_the_primaries_of_the_input(primaries):
    model, sdr = Scaling(encoding="hdrtv"), create_random_codes(1, (5, 7)) / 400 + 0.1
    converted = encode_srgb_tensor(convert_primaries(decode_srgb_tensor(sdr), "bt709", primaries))
    expected = convert_primaries(model.infer(sdr), "bt709", primaries)
    torch.testing.assert_close(model.infer(converted, primaries), expected, rtol=1e-3, atol=1e-3)


def test_input_colours_outside_bt709_are_kept():
    sdr = torch.cat([torch.eye(3), torch.zeros(3, 1)], dim=1)[None, :, None]
    torch.testing.assert_close(Scaling(encoding="srgb").infer(sdr, "display-p3"), sdr, rtol=0, atol=1e-5)


def test_scaled_input_is_8_bit_codes_divided_by_65535():
    codes = create_random_codes(1, (5, 7))
    value = Scaling(encoding="srgb-scaled")(View.from_image(codes / 255)).value
    torch.testing.assert_close(value, codes / 65535, rtol=1e-6, atol=0)


def test_sdr_output_is_clipped_until_training_targets_exceed_white():
    model, white = Scaling(encoding="srgb"), torch.ones(1, 3, 2, 2)
    model.factor = 4.0
    assert model.infer(white).max() == 1
    view = View.from_image(white)
    model.compute_loss(model(view), view, TrainingTarget(6 * white, torch.ones(1), torch.eye(3)[None]))
    assert model.infer(white).max() == 6


def test_encoding_excludes_a_domain():
    with pytest.raises(InputError, match="domain does not apply"):
        create_model("svdlut", domain="pq", encoding="srgb")
