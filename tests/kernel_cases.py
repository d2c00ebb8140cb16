"""Checks of the CUDA kernels, for the host emulation and for a device. They need only torch and NumPy."""

import itertools

import torch
from torch.testing import assert_close

from gmlut.models import create_model
from gmlut.ops import cuda, reference
from gmlut.ops.domains import DOMAINS
from gmlut.ops.lookup_tables import LookupTables

SIZES = [(1, 1), (1, 9), (9, 1), (13, 17), (5, 301)]


def create_random_tables(batch_size, seed=0):
    """Return noisy tables, whose grid drives some pixels into the clamp at each end."""
    generator = torch.Generator().manual_seed(seed)
    grid = torch.rand(batch_size, *cuda.GRID_SHAPE, generator=generator)
    lut = torch.rand(batch_size, *cuda.LUT_SHAPE, generator=generator)
    return LookupTables(grid * 0.9 - 0.28, (lut - 0.5) * 0.6, torch.linspace(2, 3, batch_size))


def create_random_codes(batch_size, size, seed=0):
    """Return uint8 images of shape (B, 3, H, W) with channels last in memory, and many values at 0 and 255."""
    codes = torch.randint(-40, 296, (batch_size, *size, 3), generator=torch.Generator().manual_seed(seed))
    return codes.clamp(0, 255).to(torch.uint8).permute(0, 3, 1, 2)


def create_perturbed_model(name, deviation=0.02):
    """Return a model with seeded noise on its weights, so that no table is zero."""
    torch.manual_seed(0)
    model = create_model(name)
    for parameter in model.parameters():
        parameter.data += deviation * torch.randn_like(parameter)
    return model


def move_to_device(device, *tensors):
    return [tensor.detach().to(device) for tensor in tensors]


def check_inference(kernels, device):
    tables = create_random_tables(2)
    device_tables = LookupTables(*move_to_device(device, *tables))
    dtypes = torch.uint8, torch.float16, torch.float32
    for size, dtype, domain in itertools.product(SIZES, dtypes, (None, "gain", "srgb-gain")):
        codes = create_random_codes(2, size)
        codes = codes if dtype == torch.uint8 else (codes / 255).to(dtype).contiguous()
        sdr = reference.normalise_codes(codes)
        gain = reference.compute_gain(tables, sdr)
        expected = DOMAINS[domain].to_hdr(gain, sdr) if domain else gain
        actual = kernels.apply_tables(device_tables, codes.to(device), domain)
        assert_close(actual.cpu(), expected, rtol=1e-4, atol=1e-4)
    actual = kernels.apply_tables(device_tables, codes.to(device), domain, torch.float16)
    assert_close(actual.cpu().float(), expected, rtol=1e-3, atol=1e-3)
    strided = create_random_codes(2, (20, 30)).to(device)[..., 3:17:2, 4:25]
    expected = reference.compute_gain(tables, strided.cpu() / 255)
    assert_close(kernels.apply_tables(device_tables, strided, None).cpu(), expected, rtol=0, atol=1e-4)


def check_resizing(kernels, device):
    for size, other_size in [((1, 1), (3, 4)), ((37, 301), (5, 7)), ((9, 40), (16, 16)), ((30, 1), (30, 1))]:
        codes = create_random_codes(2, size)
        actual = kernels.resize_area(codes.to(device), other_size)
        assert_close(actual.cpu(), reference.resize_area(codes / 255, other_size), rtol=0, atol=1e-5)
        gain = create_random_codes(2, other_size, seed=1) / 100
        expected = DOMAINS["gain"].to_hdr(reference.resize_bilinear(gain, size), codes / 255)
        actual = kernels.upsample_and_apply_gain(gain.to(device), codes.to(device), "gain")
        assert_close(actual.cpu(), expected, rtol=1e-4, atol=1e-4)


def check_training(kernels, device):
    for height, width in [*SIZES, (70, 71)]:
        tables = create_random_tables(2)
        grid, lut = tables.grid.requires_grad_(), tables.lut.requires_grad_()
        pixels = create_random_codes(2, (height, width)) / 255
        position = reference.create_positions(torch.empty(2, 3, height + 6, width))[:, :, 6:]  # a bottom crop
        expected = reference.compute_normalised_gain(grid, lut, pixels, position)
        inputs = move_to_device(device, grid, lut, pixels, position)
        assert_close(kernels.forward(*inputs).cpu(), expected, rtol=0, atol=2e-5)
        cotangent = torch.randn(expected.shape, generator=torch.Generator().manual_seed(1))
        gradients = kernels.backward(*inputs, cotangent.to(device))
        expected_gradients = torch.autograd.grad(expected, (grid, lut), cotangent)
        for actual, expected in zip(gradients, expected_gradients, strict=True):
            assert_close(actual.cpu(), expected, rtol=1e-3, atol=1e-4 * expected.abs().max().item())


CHECKS = [check_inference, check_resizing, check_training]
