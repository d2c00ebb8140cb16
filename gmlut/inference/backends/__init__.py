"""One implementation of prediction for each kind of device. Only these modules import torch."""

from __future__ import annotations

import ctypes
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

    from ...models.base import Model
    from .eager import EagerBackend


def create_backend(model: Model, device: str | torch.device | None) -> EagerBackend:
    """Return the fastest backend that supports `model` on `device`."""
    from ...devices import select_device
    from ...ops.dispatch import get_kernels
    from .cpu import CpuBackend
    from .cuda import CudaBackend
    from .curve import CurveBackend
    from .eager import EagerBackend

    eager = EagerBackend(model, select_device(device))
    if eager.device.type == "cpu" and CurveBackend.supports_model(model):
        return CurveBackend(model, eager.device)
    if eager.table_model is None:
        return eager
    if eager.device.type == "cpu":
        return CpuBackend(model, eager.device)
    kernels = get_kernels(eager.device)
    if kernels is not None and CudaBackend.supports_model(eager):
        return CudaBackend(model, eager.device, kernels)
    return eager


def selects_cpu(device: str | torch.device | None) -> bool:
    """Return whether `devices.select_device` gives the CPU. Import torch only if it might find a GPU."""
    if device is not None:
        return str(device) == "cpu"
    if "torch" not in sys.modules and not _has_gpu_driver():
        return True
    from ...devices import select_device

    return select_device().type == "cpu"


def _has_gpu_driver() -> bool:
    """Return whether the driver for CUDA, or for ROCm, which torch also calls "cuda", is installed."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()
    return True
