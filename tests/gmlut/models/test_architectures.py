"""Properties that several or all of the registered models must have."""

import numpy as np
import pytest
import torch

from gmdata import Pair
from gmlut import Predictor
from gmlut.experiments.profiling import count_multiply_adds
from gmlut.models import MODELS, create_model, resolve_model_class
from gmlut.models.base import TrainingTarget, View
from gmlut.ops.domains import DOMAINS
from tests.gmlut.models.helpers import create_perturbed_model
from tests.kernel_cases import create_random_codes
from tests.support import create_renditions

# Parameter counts of the official code, and billions of multiply-adds at 4K from the GMLUT paper's Table 3.
# For KUNet, that table gives half of the multiply-adds that the official code performs.
OFFICIAL_COSTS = [
    ("gmlut", {}, 641_545, 0.48),
    ("hdrunet", {}, 1_651_494, 2946),
    ("fmnet", {}, 1_302_191, 2935),
    ("kunet", {}, 1_136_643, 5333),
    ("gmnet", {}, 1_922_981, 3155),
    ("gmnet", {"channels": 1}, 1_921_827, 3146),
    ("lutwithgrid", {}, 463_791, 0.25),
    ("svdlut", {}, 160_478, 0.02),
    ("svdlut", {"nodes": 17, "rank": 24}, 271_518, 0.02),
    ("itmlut", {}, 596_652, 41.9),
    ("bpam", {}, 611_557, 7.7),
    ("bpam", {"setting": "480p"}, 623_909, 177),
]


@pytest.mark.parametrize(("name", "options", "parameter_count", "giga_multiply_adds"), OFFICIAL_COSTS)
def test_size_and_cost_match_official_values(name, options, parameter_count, giga_multiply_adds):
    assert create_model(name, **options).count_parameters() == parameter_count
    multiply_adds = count_multiply_adds(create_model(name, **options), (2160, 3840))
    assert multiply_adds / 1e9 == pytest.approx(giga_multiply_adds, rel=0.03)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("size", [(1, 1), (7, 5), (41, 50)])
def test_model_accepts_any_image_size(name, size):
    codes = create_random_codes(1, size)[0].permute(1, 2, 0).numpy()
    pixels = Predictor(create_model(name), "cpu").predict(codes).pixels
    assert pixels.shape == (*size, 3)
    assert np.isfinite(pixels).all()


@pytest.mark.parametrize("name", ["gmlut", "gmlut-plus", "lutwithgrid", "svdlut"])
def test_grid_output_depends_on_both_coordinates(name):
    value = create_perturbed_model(name)(View.from_image(torch.full((1, 3, 9, 9), 0.5))).value
    assert (value[..., 3, 3] - value[..., 3, 6]).abs().max() > 1e-5
    assert (value[..., 3, 3] - value[..., 6, 3]).abs().max() > 1e-5


@pytest.mark.parametrize("name", [name for name in MODELS if resolve_model_class(name).learned])
def test_model_can_overfit_one_image(name):
    sdr, hdr = create_renditions(1, (16, 16))
    view = View.from_image(torch.from_numpy(sdr.pixels).permute(2, 0, 1)[None] / 255)
    linear_rgb = torch.from_numpy(hdr.pixels).permute(2, 0, 1)[None]
    target = TrainingTarget(linear_rgb, torch.tensor([Pair.from_images(sdr, hdr).qmax]), torch.eye(3)[None])
    if name == "gmnet":  # its thumbnail branch accepts any size, and dominates the run time
        view = view._replace(thumbnail=view.sdr)
    torch.manual_seed(0)
    model = create_model(name).eval()
    model.initialise_from_data(view, target)
    expected = DOMAINS[model.domain].from_hdr(linear_rgb, view.sdr)
    best_constant_error = (expected - expected.median()).abs().mean()
    optimiser = torch.optim.Adam(model.parameters(), 5e-4 if model.reach else 3e-3, (0.9, 0.99))
    for _ in range(400):
        output = model(view)
        if (output.value - expected).abs().mean() < 0.35 * best_constant_error:
            return
        optimiser.zero_grad()
        model.compute_loss(output, view, target).backward()
        optimiser.step()
    pytest.fail(f"{name} did not converge in 400 steps")
