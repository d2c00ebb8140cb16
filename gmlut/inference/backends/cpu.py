"""Prediction with a thumbnail network in PyTorch and the fused numba kernel."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ...ops import reference
from ...ops.domains import DOMAINS
from ...ops.lookup_tables import LookupTables
from ..options import PredictionOptions
from ..strength import adjust_strength
from .eager import EagerBackend
from .fused import predict_with_kernel


class CpuBackend(EagerBackend):
    """Runs a table model's thumbnail network in PyTorch, and its full-resolution operator in `ops.cpu`."""

    def predict_array(self, pixels: np.ndarray, primaries: str, options: PredictionOptions) -> np.ndarray:
        """Return float32 linear RGB for validated code values. Both have shape (H, W, 3)."""
        hdr = predict_with_kernel(pixels, options, self.predict_array_tables, self._linearise)
        return adjust_strength(hdr, pixels, primaries, options)

    def _predict_adjusted(
        self, codes: Tensor, primaries: str, options: PredictionOptions, dtype: torch.dtype
    ) -> Tensor:
        images = (reference.normalise_codes(codes) if codes.is_floating_point() else codes).permute(0, 2, 3, 1)
        arrays = [np.ascontiguousarray(image.numpy()) for image in images]
        results = [torch.from_numpy(self.predict_array(pixels, primaries, options)) for pixels in arrays]
        batch = torch.stack(results) if len(results) > 1 else results[0][None]  # stacking would copy
        return batch.permute(0, 3, 1, 2)

    def predict_array_tables(self, thumbnail: np.ndarray, max_gain: float | None) -> LookupTables[np.ndarray]:
        """Run the thumbnail network on float32 code values from 0 to 1 with shape (1, 3, 256, 256)."""
        with _use_one_torch_thread():
            tensors = self.predict_tables(torch.from_numpy(thumbnail), max_gain)
        return LookupTables(*(tensor.detach().float().numpy() for tensor in tensors))

    def _linearise(self, signal: np.ndarray) -> np.ndarray:
        base = DOMAINS[self.model.domain].base
        assert base is not None
        return base(torch.from_numpy(signal)).numpy()


@contextmanager
def _use_one_torch_thread() -> Iterator[None]:
    """Prevent torch's threads from spinning after a parallel operation, which would slow the numba kernel."""
    previous = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous)
