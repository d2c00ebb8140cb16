import pytest
import torch

from gmlut.models.base import View
from gmlut.ops.domains import DOMAINS
from tests.gmlut.models.helpers import create_perturbed_model, create_random_view
from tests.kernel_cases import create_random_codes

TILED_MODELS = ["hdrunet", "fmnet", "kunet", "gmnet"]


@pytest.mark.parametrize("name", TILED_MODELS)
def test_reach_bounds_the_receptive_field(name):
    model = create_perturbed_model(name, 0.002).double()
    view = create_random_view(1, (4, 4 * model.reach + 4))
    sdr = view.sdr.requires_grad_()
    for column in range(2 * model.reach, 2 * model.reach + model.multiple):
        value = model(View(sdr.double(), view.thumbnail.double(), view.position)).value
        (gradient,) = torch.autograd.grad(value[..., column].sum() * 1e30, sdr)
        input_columns = gradient.abs().sum(dim=(0, 1, 2)).nonzero()
        assert input_columns.min() >= column - model.reach
        assert input_columns.max() <= column + model.reach


@pytest.mark.parametrize("name", TILED_MODELS)
def test_tiled_inference_matches_untiled_inference(name):
    model = create_perturbed_model(name, 0.002)
    sdr = create_random_codes(1, (4, 4 * model.reach + 4)) / 255
    for image in (sdr[..., :-3], sdr[..., 1:].transpose(2, 3)):
        with torch.no_grad():
            tiled = model.infer(image, tile_side=3 * model.reach)
            untiled = model.infer(image, tile_side=10_000)
        torch.testing.assert_close(tiled, untiled, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)
def test_output_domain_round_trips(domain):
    sdr, hdr = torch.linspace(0, 1, 50), torch.linspace(0, 3, 50) ** 2
    torch.testing.assert_close(domain.to_hdr(domain.from_hdr(hdr, sdr), sdr), hdr, rtol=1e-3, atol=1e-5)
