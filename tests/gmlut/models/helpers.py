"""Inputs and models for the model tests."""

import torch

from gmlut.models import create_model
from gmlut.models.base import View
from tests.kernel_cases import create_random_codes


def create_perturbed_model(name, noise=0.03):
    """Create a model in evaluation mode, with noise added so that no layer is zero."""
    torch.manual_seed(0)
    model = create_model(name).eval()
    for parameter in model.parameters():
        parameter.data += noise * torch.randn_like(parameter)
    return model


def create_random_view(batch_size, size):
    return View.from_image(create_random_codes(batch_size, size) / 255)
