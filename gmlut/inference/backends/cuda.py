"""Prediction with the CUDA kernels."""

import torch
from torch import Tensor

from gmdata.gain import THUMBNAIL_SIZE

from ...models.base import Model
from ...ops import reference
from ...ops.cuda import CudaKernels, supports_tables
from ..options import PredictionOptions
from .eager import EagerBackend


class CudaBackend(EagerBackend):
    """Runs a table model's thumbnail network in PyTorch, and its full-resolution operator in `kernels`."""

    def __init__(self, model: Model, device: torch.device, kernels: CudaKernels) -> None:
        super().__init__(model, device)
        self._kernels = kernels

    @staticmethod
    def supports_model(backend: EagerBackend) -> bool:
        """Return whether the model of `backend` gives tables of the sizes that the kernels are compiled for."""
        tables = backend.predict_tables(torch.zeros(1, 3, THUMBNAIL_SIZE, THUMBNAIL_SIZE, device=backend.device))
        return supports_tables(tables.grid, tables.lut)

    def _predict_batch(self, codes: Tensor, primaries: str, options: PredictionOptions, dtype: torch.dtype) -> Tensor:
        kernels, domain = self._kernels, self.model.domain
        if codes.dtype not in (torch.uint8, torch.float16, torch.float32):
            codes = reference.normalise_codes(codes)
        dtype = torch.float16 if dtype == torch.float16 else torch.float32
        gain_size = options.get_gain_size(codes.shape[2:])
        resized = kernels.resize_area(codes, gain_size) if gain_size else codes
        thumbnail = reference.quantise_thumbnail(kernels.resize_area(resized, (THUMBNAIL_SIZE, THUMBNAIL_SIZE)))
        tables = self.predict_tables(thumbnail, options.max_gain)
        if gain_size:
            return kernels.upsample_and_apply_gain(kernels.apply_tables(tables, resized, None), codes, domain, dtype)
        return kernels.apply_tables(tables, codes, domain, dtype)
