import torch

from gmlut.ops import dispatch, reference
from tests.kernel_cases import create_random_codes, create_random_tables

CPU = torch.device("cpu")


def test_verification_leaves_inference_mode_and_autocast_enabled(host_kernels):
    with torch.inference_mode(), torch.autocast("cpu"):
        dispatch.verify_kernels(host_kernels, CPU)
        assert torch.is_inference_mode_enabled()
        assert torch.is_autocast_enabled("cpu")


def test_unusable_device_logs_warning(caplog):
    assert dispatch.load_verified_kernels(torch.device("cuda", 99)) is None
    assert "NOT in use" in caplog.text


def test_custom_operator_gradients_match_reference(host_kernels, monkeypatch):
    tables, pixels = create_random_tables(2), create_random_codes(2, (6, 7)) / 255
    grid, lut = tables.grid.requires_grad_(), tables.lut.requires_grad_()
    inputs = grid, lut, pixels, reference.create_positions(pixels)
    expected = torch.autograd.grad(dispatch.compute_normalised_gain(*inputs).square().sum(), (grid, lut))
    monkeypatch.setitem(dispatch._kernels_by_device, CPU, host_kernels)
    result = dispatch.compute_normalised_gain(*inputs)
    assert "gmlut" in result.grad_fn.name()
    actual = torch.autograd.grad(result.square().sum(), (grid, lut))
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)
    torch.library.opcheck(torch.ops.gmlut.normalised_gain.default, inputs)
