"""Prediction on the CPU for models that apply one curve to each channel."""

import numpy as np

from gmdata.image import get_max_code
from gmdata.kernels.pointwise import apply_table

from ...models.base import Model
from ...models.global_baselines import GlobalCurve, SdrIdentity
from ...ops.reference import to_batch
from ..options import PredictionOptions
from ..strength import adjust_strength
from .cpu import CpuBackend


class CurveBackend(CpuBackend):
    """Runs the model once on every code value, and looks the pixels up in the result."""

    @staticmethod
    def supports_model(model: Model) -> bool:
        """Return whether each output value of `model` depends only on the same input value."""
        return type(model) in (SdrIdentity, GlobalCurve)  # a subclass might not keep that property

    def predict_array(self, pixels: np.ndarray, primaries: str, options: PredictionOptions) -> np.ndarray:
        """Return float32 linear RGB for validated code values. Both have shape (H, W, 3)."""

        def predict_eagerly(codes: np.ndarray, options: PredictionOptions) -> np.ndarray:
            return self.predict_eagerly(to_batch(codes), primaries, options)[0].permute(1, 2, 0).contiguous().numpy()

        if pixels.dtype.kind == "f" or options.get_gain_size(pixels.shape[:2]):
            hdr = predict_eagerly(np.require(pixels, requirements="W"), options)
        else:
            ramp = np.arange(get_max_code(pixels) + 1, dtype=pixels.dtype).repeat(3).reshape(-1, 256, 3)
            hdr = apply_table(pixels, predict_eagerly(ramp, PredictionOptions())[..., 0].ravel())
        return adjust_strength(hdr, pixels, primaries, options)
