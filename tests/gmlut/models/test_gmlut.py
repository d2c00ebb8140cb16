import numpy as np
import pytest
import torch

from gmlut.models.base import TrainingTarget
from gmlut.ops import reference
from gmlut.ops.domains import DOMAINS
from tests.gmlut.models.helpers import create_perturbed_model, create_random_view


def test_folded_tables_match_the_separate_stages_of_the_paper():
    model, view = create_perturbed_model("gmlut"), create_random_view(2, (9, 11))
    features = model.encoder(view.thumbnail - 0.5).mean(dim=(2, 3))
    slices = reference.slice_grids(model.grids(features).view(2, 3, 3, 8, 8, 8), view.sdr, view.position)
    fused = model.fusion(torch.cat([*slices, view.sdr], dim=1)).clamp(0, 1)
    lut_output = reference.look_up_trilinear(model.lut(features).view(2, 3, 17, 17, 17), fused)
    alpha, beta = model.modulator(features)[..., None, None].chunk(2, dim=1)
    normalised = torch.tanh(lut_output * (1 + alpha) + beta)
    qmax = torch.nn.functional.softplus(model.qmax(features))[..., None, None]
    torch.testing.assert_close(model(view).value, qmax * normalised, atol=1e-4, rtol=0)


def test_loss_matches_equation_4():
    model, view = create_perturbed_model("gmlut").train(), create_random_view(2, (9, 11))
    gain, qmax = torch.rand(2, 3, 9, 11), torch.tensor([2.0, 3.0])
    output = model(view)
    lut = model.predict_components(view.thumbnail).lut.detach().numpy()
    weights = np.array([2] + [1] * 14 + [2])
    penalty = 0
    for axis in (2, 3, 4):
        decrease = np.moveaxis(-np.diff(lut, axis=axis), axis, -1)
        penalty += (decrease**2 * weights).mean() + decrease.clip(0).mean()
    normalised_error = (output.normalised - gain / qmax.view(2, 1, 1, 1)).abs().mean().item()
    gain_error = (output.value - gain).abs().mean().item()
    expected = normalised_error + 3 * gain_error + 0.1 * penalty

    target = TrainingTarget(DOMAINS["gain"].to_hdr(gain, view.sdr), qmax, None)
    assert model.compute_loss(output, view, target).item() == pytest.approx(expected, rel=1e-4)
