"""Tensor operations that several metrics use.

None uses a matrix product, whose precision the caller's TF32 setting would reduce.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx
from torch.nn import functional

from gmdata.kernels.resample import compute_axis_taps


def create_constant(values: np.ndarray, like: Tensor) -> Tensor:
    """Copy `values` to the device and dtype of `like`, without waiting for the device."""
    return torch.tensor(values, dtype=like.dtype, device="cpu").to(like.device, non_blocking=True)


def mix_channels(images: Tensor, matrices: np.ndarray) -> Tensor:
    """Multiply each pixel of `images` (B, 3, H, W) by `matrices`, shape (N, 3) or (B, N, 3). Returns (B, N, H, W)."""
    red, green, blue = images.split(1, dim=1)
    red_weights, green_weights, blue_weights = create_constant(matrices[..., None, None], images).unbind(-3)
    return (red * red_weights).addcmul_(green, green_weights).addcmul_(blue, blue_weights)


def correlate_separable(images: Tensor, taps: np.ndarray) -> Tensor:
    """Filter `images` (B, C, H, W) with `taps` (N,) along both axes. Returns shape (B, C, H - N + 1, W - N + 1)."""
    return _ShiftedSum.apply(images, taps.tolist()) if images.is_cpu else correlate_depthwise(images, taps)


def correlate_depthwise(images: Tensor, taps: np.ndarray) -> Tensor:
    """Compute `correlate_separable` with two convolutions, which suits a GPU."""
    # With contiguous planes and two or more groups, CUDA uses PyTorch's depthwise kernel, which never uses TF32.
    plane_count = images.shape[0] * images.shape[1]
    group_count = max(plane_count, 2)
    planes = images.flatten(0, 1).expand(1, group_count, -1, -1).contiguous()
    weights = create_constant(np.tile(taps, (group_count, 1, 1, 1)), images)
    planes = functional.conv2d(planes, weights, groups=group_count)
    planes = functional.conv2d(planes, weights.view(group_count, 1, -1, 1), groups=group_count)
    return planes[0, :plane_count].unflatten(0, images.shape[:2])


class _ShiftedSum(torch.autograd.Function):
    """Computes `correlate_separable` by adding shifted views, which is faster than `conv2d` on the CPU."""

    @staticmethod
    def forward(images: Tensor, taps: list[float]) -> Tensor:
        for axis in (2, 3):
            length = images.shape[axis] - len(taps) + 1
            result = images.narrow(axis, 0, length) * taps[0]
            for offset in range(1, len(taps)):
                result.add_(images.narrow(axis, offset, length), alpha=taps[offset])
            images = result
        return images

    @staticmethod
    def setup_context(ctx: FunctionCtx, inputs: tuple[Tensor, list[float]], output: Tensor) -> None:
        ctx.taps = inputs[1]  # type: ignore[attr-defined]

    @staticmethod
    def backward(ctx: FunctionCtx, gradient: Tensor) -> tuple[Tensor, None]:
        taps = ctx.taps  # type: ignore[attr-defined]
        return _ShiftedSum.apply(functional.pad(gradient, [len(taps) - 1] * 4), taps[::-1]), None


def resize_cubic(images: Tensor, size: tuple[int, int], scale: float | None = None) -> Tensor:
    """Resize `images` (..., H, W) to `size` (height, width), as gmdata's `resize` does with the "cubic" method."""

    def resize_vertically(planes: Tensor, height: int) -> Tensor:
        first_rows, weights = compute_axis_taps(planes.shape[-2], height, "cubic", scale)
        rows = torch.from_numpy(first_rows[:, None] + np.arange(weights.shape[1])).to(planes.device, non_blocking=True)
        windows = planes.contiguous().index_select(-2, rows.flatten()).unflatten(-2, weights.shape)
        return (windows * create_constant(weights[..., None], planes)).sum(-2)

    return resize_vertically(resize_vertically(images.mT, size[1]).mT, size[0])


def compute_safe_sqrt(squares: Tensor) -> Tensor:
    """Compute the square root with a finite gradient at 0. It is exact at 0, and otherwise within 1e-8."""
    return squares / functional.threshold(squares, 1e-16, 1e-16).sqrt()


def clip_to_maximum(values: Tensor, maximum: float) -> Tensor:
    """Compute `values.clamp(max=maximum)`, with a backward pass that is several times as fast on the CPU."""
    return functional.hardtanh(values, -math.inf, maximum)
