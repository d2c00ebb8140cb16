"""Prediction in plain PyTorch, for any model on any device. The other backends extend this one."""

import math

import numpy as np
import torch
from torch import Tensor

from gmdata.errors import InputError

from ...models.base import Model, TableModel, convert_to_channels_last
from ...ops import reference
from ...ops.domains import DOMAINS
from ...ops.lookup_tables import LookupTables
from ..options import PredictionOptions
from .range_check import RangeChecker
from .tensor_strength import adjust_tensor_strength


class EagerBackend:
    """Runs a model with PyTorch's own operators.

    Attributes:
        model: The model, on `device` and in evaluation mode.
        device: The device on which it runs.
        table_model: The same model if it predicts a gain through lookup tables, as the fused kernels require.
            Otherwise None.
        is_pointwise: `Model.pointwise`.
    """

    def __init__(self, model: Model, device: torch.device) -> None:
        self.model = convert_to_channels_last(model.to(device)).eval()
        self.device = device
        predicts_gain = DOMAINS[model.domain].base is not None
        self.table_model = model if isinstance(model, TableModel) and predicts_gain else None
        self.is_pointwise = model.pointwise
        self._range_checker = RangeChecker()

    @property
    def torch_backend(self) -> "EagerBackend":
        """The backend for tensors, which is this one."""
        return self

    def predict_array(self, pixels: np.ndarray, primaries: str, options: PredictionOptions) -> np.ndarray:
        """Return float32 linear RGB for validated code values. Both have shape (H, W, 3)."""
        codes = torch.from_numpy(np.require(pixels, requirements="W")).permute(2, 0, 1)
        return self.predict_tensor(codes, primaries, options, None).permute(1, 2, 0).numpy()

    @torch.no_grad()
    def predict_tensor(
        self, sdr: Tensor, primaries: str, options: PredictionOptions, dtype: torch.dtype | None
    ) -> Tensor:
        """Return linear RGB with the shape and device of `sdr`, which is (3, H, W) or (B, 3, H, W)."""
        is_supported_dtype = sdr.is_floating_point() or sdr.dtype in (torch.uint8, torch.uint16)
        if sdr.ndim not in (3, 4) or sdr.shape[-3] != 3 or sdr.numel() == 0 or not is_supported_dtype:
            raise InputError(
                "sdr must have shape (3, H, W) or (B, 3, H, W) and dtype uint8, uint16 or floating point,"
                f" got {tuple(sdr.shape)} and {sdr.dtype}"
            )
        is_invalid = self._range_checker.check(sdr)
        dtype = dtype or torch.float32
        codes = (sdr if sdr.ndim == 4 else sdr[None]).detach().to(self.device)
        hdr = self._predict_adjusted(codes, primaries, options, dtype)
        hdr = (hdr if sdr.ndim == 4 else hdr[0]).to(sdr.device, dtype)
        return hdr if is_invalid is None else hdr.masked_fill_(is_invalid, math.nan)

    @torch.no_grad()
    def predict_eagerly(self, codes: Tensor, primaries: str, options: PredictionOptions) -> Tensor:
        """Return float32 linear RGB for `codes` of shape (B, 3, H, W), without kernels or a strength adjustment."""
        sdr = reference.normalise_codes(codes)
        gain_size = options.get_gain_size(sdr.shape[2:])
        if self.table_model is None and gain_size is None:
            return self.model.infer(sdr, primaries)
        resized = reference.resize_area(sdr, gain_size).clamp(0, 1) if gain_size else sdr
        if self.table_model is None:
            domain = DOMAINS["srgb-gain"]
            gain = domain.from_hdr(self.model.infer(resized, primaries).clamp(min=0), resized)
        else:
            domain = DOMAINS[self.model.domain]
            tables = self.predict_tables(reference.create_thumbnail(resized), options.max_gain)
            gain = reference.compute_gain(tables, resized)
        return domain.to_hdr(reference.resize_bilinear(gain, sdr.shape[2:]) if gain_size else gain, sdr)

    @torch.no_grad()
    def predict_tables(self, thumbnail: Tensor, max_gain: float | None = None) -> LookupTables[Tensor]:
        """Run the thumbnail network on code values from 0 to 1 with shape (B, 3, 256, 256)."""
        if not isinstance(self.model, TableModel):
            raise InputError(f"{type(self.model).__name__} has no lookup tables: only the GMLUT models do")
        max_gains = None if max_gain is None else thumbnail.new_full(thumbnail.shape[:1], max_gain)
        return self.model.predict_tables(thumbnail, max_gains)

    def _predict_adjusted(
        self, codes: Tensor, primaries: str, options: PredictionOptions, dtype: torch.dtype
    ) -> Tensor:
        """Return the result of `_predict_batch` with `options.max_gain` and `options.headroom` applied."""
        return adjust_tensor_strength(self._predict_batch(codes, primaries, options, dtype), codes, primaries, options)

    def _predict_batch(self, codes: Tensor, primaries: str, options: PredictionOptions, dtype: torch.dtype) -> Tensor:
        """Return linear RGB of shape (B, 3, H, W), as `dtype` or as float32. Subclasses override this."""
        return self.predict_eagerly(codes, primaries, options)
