"""Selection between the CUDA kernels and the PyTorch reference, and the autograd operator for training."""

import logging

import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx

from . import cuda, reference
from .domains import DOMAINS
from .lookup_tables import LookupTables
from .nvrtc import launch_kernel

logger = logging.getLogger(__name__)
_kernels_by_device: dict[torch.device, cuda.CudaKernels | None] = {}


def get_kernels(device: torch.device) -> cuda.CudaKernels | None:
    """Return the verified kernels for `device`, or None if it must use the reference.

    The first call for a device compiles and synchronises, so it must precede any CUDA graph capture.
    """
    if device not in _kernels_by_device:
        _kernels_by_device[device] = load_verified_kernels(device) if device.type == "cuda" else None
    return _kernels_by_device[device]


def load_verified_kernels(device: torch.device) -> cuda.CudaKernels | None:
    """Compile the kernels and verify them on `device`. On any failure, log a warning and return None."""
    kernels = cuda.CudaKernels(launch_kernel)
    try:
        verify_kernels(kernels, device)
    except Exception as error:  # the driver, NVRTC and cuda.core each have their own exception types
        logger.warning("WARNING: the CUDA kernel is NOT in use, and plain PyTorch is much slower. %s", error)
        return None
    return kernels


def verify_kernels(kernels: cuda.CudaKernels, device: torch.device) -> None:
    """Raise `RuntimeError` unless every kernel on `device` matches the reference on the CPU for a small input."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
        generator = torch.Generator().manual_seed(0)
        shapes = (2, *cuda.GRID_SHAPE), (2, *cuda.LUT_SHAPE), (2,), (2, 3, 5, 7)
        grid, lut, scale, pixels = (torch.rand(shape, generator=generator, device="cpu") for shape in shapes)
        tables = LookupTables((grid / 2.5).requires_grad_(), (lut - 0.5).requires_grad_(), scale + 1)
        position, gain = reference.create_positions(pixels), reference.compute_gain(tables, pixels)
        normalised = reference.compute_normalised_gain(tables.grid, tables.lut, pixels, position)
        expected = {
            "apply_tables": [DOMAINS["gain"].to_hdr(gain, pixels)],
            "resize_area": [reference.resize_area(pixels, (2, 3))],
            "upsample_and_apply_gain": [reference.resize_bilinear(gain[..., :2, :3], (5, 7))],
            "forward": [normalised],
            "backward": list(torch.autograd.grad(normalised, (tables.grid, tables.lut), pixels)),
        }
    inputs = (*tables, pixels, position, gain)
    grid, lut, scale, pixels, position, gain = (tensor.detach().to(device) for tensor in inputs)
    actual = {
        "apply_tables": [kernels.apply_tables(LookupTables(grid, lut, scale), pixels, "gain")],
        "resize_area": [kernels.resize_area(pixels, (2, 3))],
        "upsample_and_apply_gain": [kernels.upsample_and_apply_gain(gain[..., :2, :3], pixels, None)],
        "forward": [kernels.forward(grid, lut, pixels, position)],
        "backward": list(kernels.backward(grid, lut, pixels, position, pixels)),
    }
    for name, results in actual.items():
        for result, expected_result in zip(results, expected[name], strict=True):
            if not torch.allclose(result.cpu(), expected_result.detach(), rtol=1e-3, atol=1e-3):
                raise RuntimeError(f"The kernel `{name}` disagrees with the reference.")


def compute_normalised_gain(grid: Tensor, lut: Tensor, pixels: Tensor, position: Tensor) -> Tensor:
    """Compute `reference.compute_normalised_gain`, shape (B, 3, H, W), on the CUDA kernels where possible.

    The kernels give gradients for `grid` and `lut` only. If another argument requires one, the reference is used.
    """
    needs_reference = pixels.requires_grad or position.requires_grad or torch.compiler.is_exporting()
    if not needs_reference and get_kernels(pixels.device) and cuda.supports_tables(grid, lut):
        return _forward_operator(grid, lut, pixels, position)
    return reference.compute_normalised_gain(grid, lut, pixels, position)


def _require_kernels(device: torch.device) -> cuda.CudaKernels:
    kernels = get_kernels(device)
    if kernels is None:
        raise RuntimeError(f"gmlut's CUDA kernels are not available on {device}")
    return kernels


@torch.library.custom_op("gmlut::normalised_gain", mutates_args=())
def _forward_operator(grid: Tensor, lut: Tensor, pixels: Tensor, position: Tensor) -> Tensor:
    return _require_kernels(pixels.device).forward(grid, lut, pixels, position)


@torch.library.custom_op("gmlut::normalised_gain_backward", mutates_args=())
def _backward_operator(
    grid: Tensor, lut: Tensor, pixels: Tensor, position: Tensor, output_gradient: Tensor
) -> tuple[Tensor, Tensor]:
    return _require_kernels(pixels.device).backward(grid, lut, pixels, position, output_gradient)


def _save_inputs(ctx: FunctionCtx, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


_forward_operator.register_fake(lambda grid, lut, pixels, position: pixels.new_empty(pixels.shape, dtype=torch.float32))
_backward_operator.register_fake(lambda grid, lut, *unused: (grid.new_empty(grid.shape), lut.new_empty(lut.shape)))
_forward_operator.register_autograd(
    lambda ctx, gradient: (*_backward_operator(*ctx.saved_tensors, gradient), None, None),
    setup_context=_save_inputs,
)
